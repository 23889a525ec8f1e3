//! Keeps the port open to real clients, whatever others do with it.
//!
//! A full room drops its oldest connection and never turns a new one away. Strangers have a room of
//! their own, so they cannot push out a connection that has shown a token.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use millrun_protocol::net::Stream;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

/// Both rooms together leave half of the usual 1,024 descriptors to the daemon's real work.
const ROOM_SEATS: usize = 256;

/// For a TLS handshake, and for each request's head.
const HEAD_PATIENCE: Duration = Duration::from_secs(10);

/// A connection takes requests for this long, and has as long again to read its last answer.
const LIFETIME: Duration = Duration::from_secs(30);

const MAX_HEAD_BYTES: usize = 64 << 10;

/// What ends each connection, by its order of arrival.
#[derive(Default)]
struct Room(BTreeMap<u64, CancellationToken>);

impl Room {
    fn seat(&mut self, number: u64, end: CancellationToken) {
        if self.0.len() >= ROOM_SEATS {
            self.0.pop_first().iter().for_each(|(_, oldest)| oldest.cancel());
        }
        self.0.insert(number, end);
    }
}

#[derive(Default)]
struct Rooms {
    strangers: Room,
    guests: Room,
}

/// A connection's place. Each of its requests carries one.
#[derive(Clone)]
pub struct Seat {
    rooms: Arc<Mutex<Rooms>>,
    number: u64,
}

impl Seat {
    /// For a connection that has shown a token.
    pub fn upgrade(&self) {
        let mut rooms = self.rooms();
        if let Some(end) = rooms.strangers.0.remove(&self.number) {
            rooms.guests.seat(self.number, end);
        }
    }

    fn leave(&self) {
        let mut rooms = self.rooms();
        rooms.strangers.0.remove(&self.number);
        rooms.guests.0.remove(&self.number);
    }

    fn rooms(&self) -> MutexGuard<'_, Rooms> {
        self.rooms.lock().expect("nothing panics under this lock")
    }
}

pub async fn accept_all<Never>(
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
    routes: Router,
) -> Never {
    let closing = CancellationToken::new();
    let _close_on_drop = closing.drop_guard_ref();
    let mut seat = Seat { rooms: Arc::default(), number: 0 };
    loop {
        let (stream, peer) = millrun_protocol::net::accept(&socket).await;
        let end = closing.child_token();
        seat.number += 1;
        seat.rooms().strangers.seat(seat.number, end.clone());
        let (seat, tls, routes) = (seat.clone(), tls.clone(), routes.clone());
        tokio::spawn(async move {
            let conversation = converse(stream, tls, routes, &seat);
            if let Some(Err(error)) = end.run_until_cancelled(conversation).await {
                // At a higher level, anyone could fill the log.
                log::debug!("dropped an HTTP connection from {peer}: {error:#}");
            }
            seat.leave();
        });
        // Lets it read its request before a burst of newer ones can push it out.
        tokio::task::yield_now().await;
    }
}

async fn converse(
    socket: TcpStream,
    tls: Option<TlsAcceptor>,
    routes: Router,
    seat: &Seat,
) -> anyhow::Result<()> {
    let stream: Stream = match tls {
        Some(tls) => Box::new(timeout(HEAD_PATIENCE, tls.accept(socket)).await??),
        None => Box::new(socket),
    };
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(|mut request: hyper::Request<hyper::body::Incoming>| {
        request.extensions_mut().insert(seat.clone());
        routes.call(request)
    });
    let mut connection = std::pin::pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_PATIENCE)
            .max_buf_size(MAX_HEAD_BYTES)
            .serve_connection(TokioIo::new(stream), service)
    );
    tokio::select! {
        outcome = &mut connection => return Ok(outcome?),
        () = sleep(LIFETIME) => connection.as_mut().graceful_shutdown(),
    }
    Ok(timeout(LIFETIME, connection).await??)
}
