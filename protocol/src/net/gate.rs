//! Accepts connections so that strangers cannot crowd members out.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::runtime::Runtime;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::sleep_until;

use super::HANDSHAKE_PATIENCE;

/// Callers that have yet to prove themselves. Further ones wait in the backlog.
const MAX_STRANGERS: usize = 512;

/// With that many, the oldest is dropped after this long. A member is quicker, and even a full
/// backlog of silent callers is worked off before one gives up.
const PATIENCE_WHEN_FULL: Duration = Duration::from_millis(400);

/// A whole cluster calls at once when its JobTracker restarts.
const BACKLOG: u32 = 4_096;

/// After this, a peer whose machine has gone is probed, and soon given up.
const KEEPALIVE: Duration = Duration::from_secs(60);

/// Handshakes are costly. On threads of their own, a rush of them delays no heartbeat and no page.
static GREETERS: LazyLock<Runtime> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime.worker_threads(cores.div_ceil(8)).build().expect("a daemon can start a thread")
});

pub async fn listen(address: &str) -> std::io::Result<TcpListener> {
    let mut outcome = Err(std::io::ErrorKind::AddrNotAvailable.into());
    for address in tokio::net::lookup_host(address).await? {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() };
        outcome = socket.and_then(|socket| {
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            socket.listen(BACKLOG)
        });
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}

/// The next connection, set up for short messages and to notice a peer that has gone.
pub async fn accept(socket: &TcpListener) -> (TcpStream, SocketAddr) {
    loop {
        match socket.accept().await {
            Ok((stream, peer)) => {
                let probes = TcpKeepalive::new().with_time(KEEPALIVE).with_interval(KEEPALIVE / 6);
                // Either fails only on a connection that has already closed.
                let _ =
                    SockRef::from(&stream).set_tcp_keepalive(&probes).and(stream.set_nodelay(true));
                return (stream, peer);
            }
            Err(cause) => {
                // Most likely out of descriptors, which takes a moment to pass.
                log::warn!("cannot accept a connection: {cause}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

/// Runs `greet` on each connection, and `admit` on what that gives in time.
pub async fn keep<Never, T: Send + 'static, Greeting>(
    socket: TcpListener,
    greet: impl Fn(TcpStream) -> Greeting,
    admit: impl Fn(T),
) -> Never
where
    Greeting: Future<Output = Result<T>> + Send + 'static,
{
    let mut greetings = JoinSet::new();
    let mut oldest_first: VecDeque<(Instant, AbortHandle)> = VecDeque::new();
    loop {
        while oldest_first.pop_front_if(|(_, greeting)| greeting.is_finished()).is_some() {}
        let is_full = greetings.len() >= MAX_STRANGERS;
        let oldest = oldest_first.front().map_or_else(Instant::now, |(since, _)| *since);
        let (stream, peer) = tokio::select! {
            biased;
            Some(greeted) = greetings.join_next() => {
                greeted.into_iter().flatten().for_each(&admit);
                continue;
            }
            () = sleep_until((oldest + PATIENCE_WHEN_FULL).into()), if is_full => {
                oldest_first.pop_front().inspect(|(_, greeting)| greeting.abort());
                // Its descriptor is free only once it has ended.
                greetings.join_next().await.into_iter().flatten().flatten().for_each(&admit);
                continue;
            }
            accepted = accept(&socket), if !is_full => accepted,
        };
        let greeting = tokio::time::timeout(HANDSHAKE_PATIENCE, greet(stream));
        let greeting = async move {
            let outcome = greeting.await.unwrap_or_else(|_| Err(anyhow!("it stayed silent")));
            outcome.inspect_err(|error| log_refusal(peer, error)).ok()
        };
        oldest_first.push_back((Instant::now(), greetings.spawn_on(greeting, GREETERS.handle())));
    }
}

/// A flood of callers must not fill the log.
fn log_refusal(peer: SocketAddr, error: &anyhow::Error) {
    const MAX_A_MINUTE: u32 = 20;
    static WINDOW: Mutex<Option<(Instant, u32)>> = Mutex::new(None);
    let mut window = WINDOW.lock().expect("nothing panics under this lock");
    window.take_if(|(start, _)| start.elapsed().as_secs() >= 60);
    let (_, refusals) = window.get_or_insert_with(|| (Instant::now(), 0));
    *refusals = refusals.saturating_add(1);
    match *refusals {
        ..MAX_A_MINUTE => log::warn!("refused a connection from {peer}: {error:#}"),
        MAX_A_MINUTE => log::warn!("refused {peer} too; more in this minute are not logged"),
        _ => {}
    }
}
