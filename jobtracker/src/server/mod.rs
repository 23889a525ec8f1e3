//! Serves clients and trackers. Handlers hold no state of the jobs: they ask the driver.

mod control;
mod relay;
mod staging;

use std::sync::Arc;

use millrun_protocol::data::DataConnection;
use millrun_protocol::net::{Incoming, Listener, Purpose};
use tokio::task::JoinSet;

use self::relay::Relay;
use crate::driver::Inbox;
use crate::store::Layout;

/// Dropping this closes every connection.
pub async fn serve(mut listener: Listener, inbox: Inbox, layout: Layout) {
    let mut connections = JoinSet::new();
    let relay = Arc::new(Relay::default());
    while let Some(Incoming { purpose, stream }) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        let (inbox, layout) = (inbox.clone(), layout.clone());
        match purpose {
            Purpose::Control => connections.spawn(control::serve(stream, inbox, layout)),
            Purpose::Data => connections.spawn(staging::serve(
                DataConnection::new(stream),
                layout,
                relay.clone(),
            )),
        };
    }
}
