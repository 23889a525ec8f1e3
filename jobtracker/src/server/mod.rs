//! Serves clients and trackers. Handlers hold no state of the jobs: they ask the driver.

mod control;
mod live_logs;
mod relay;
mod staging;

use std::sync::Arc;

use millrun_protocol::data::DataConnection;
use millrun_protocol::net::{Credentials, Incoming, Listener, Purpose};
use tokio::task::JoinSet;

use self::relay::Relay;
use crate::Tuner;
use crate::driver::Inbox;
use crate::store::Layout;

/// What all connections use.
struct Shared {
    inbox: Inbox,
    layout: Layout,
    relay: Relay,
    tuner: Tuner,
    pages_url: Option<String>,
    /// For calling trackers. An embedded JobTracker has none.
    credentials: Option<Credentials>,
}

/// Dropping this closes every connection.
pub async fn serve(
    mut listener: Listener,
    inbox: Inbox,
    layout: Layout,
    tuner: Tuner,
    pages_url: Option<String>,
) {
    let (relay, credentials) = (Relay::default(), listener.credentials().cloned());
    let shared = Arc::new(Shared { inbox, layout, relay, tuner, pages_url, credentials });
    let mut connections = JoinSet::new();
    loop {
        let Incoming { purpose, stream } = listener.accept().await;
        while connections.try_join_next().is_some() {}
        let shared = shared.clone();
        match purpose {
            Purpose::Control => connections.spawn(control::serve(stream, shared)),
            Purpose::Data => connections.spawn(staging::serve(DataConnection::new(stream), shared)),
        };
    }
}
