//! Keeps connections to other trackers between fetches, since a handshake costs more than a small one.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use millrun_protocol::data::{DataConnection, PATIENCE};
use millrun_protocol::heartbeat::TrackerId;
use rustix::process::{Resource, getrlimit};
use tokio::time::{Instant, sleep_until};

use crate::site::lock;

/// Well before the holder would close it.
const IDLE_LIFE: Duration = Duration::from_secs(PATIENCE.as_secs() / 2);

/// About as many are open the other way, and tasks need descriptors too.
static MAX_IDLE: LazyLock<usize> = LazyLock::new(|| {
    (getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) / 8).min(2_048) as usize
});

#[derive(Default)]
pub struct Pool(Arc<Mutex<Idle>>);

#[derive(Default)]
struct Idle {
    oldest_first: VecDeque<(TrackerId, Instant, DataConnection)>,
    is_swept: bool,
}

impl Pool {
    pub fn take(&self, peer: TrackerId) -> Option<DataConnection> {
        let idle = &mut lock(&self.0).oldest_first;
        let place = idle.iter().rposition(|(to, ..)| *to == peer)?;
        idle.remove(place).map(|(.., connection)| connection)
    }

    /// Takes a connection whose last answer has been read to its end.
    pub fn keep(&self, peer: TrackerId, connection: DataConnection) {
        let mut idle = lock(&self.0);
        // Peers come round in turn, so dropping the oldest would drop the next that is needed.
        if idle.oldest_first.len() < *MAX_IDLE {
            idle.oldest_first.push_back((peer, Instant::now() + IDLE_LIFE, connection));
        }
        if !std::mem::replace(&mut idle.is_swept, true) {
            tokio::spawn(sweep(self.0.clone()));
        }
    }
}

/// Ends with the last connection, so that an idle tracker never wakes.
async fn sweep(idle: Arc<Mutex<Idle>>) {
    let close_expired = || {
        let Idle { oldest_first, is_swept } = &mut *lock(&idle);
        while oldest_first.pop_front_if(|(_, expiry, _)| *expiry <= Instant::now()).is_some() {}
        *is_swept = !oldest_first.is_empty();
        oldest_first.front().map(|(_, expiry, _)| *expiry)
    };
    while let Some(next) = close_expired() {
        sleep_until(next).await;
    }
}
