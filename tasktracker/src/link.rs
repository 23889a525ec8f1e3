//! Keeps a connection to the JobTracker, and a heartbeat on it.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::FutureExt;
use millrun_protocol::heartbeat::TrackerInfo;
use millrun_protocol::net::ConnectError;
use millrun_protocol::rpc::{Disconnected, Link, RETRY_PAUSE};
use tokio::time::{sleep, timeout};

use crate::ledger::Order;
use crate::runner::machine_memory_mb;
use crate::service::Service;
use crate::site::Site;
use crate::worker::Worker;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(400);

/// A tracker that has just filled its slots gives a task this long to end, before it opens an idle
/// beat that it would only have to give up.
const SHORT_TASK: Duration = Duration::from_millis(5);

/// Returns only if this tracker is set up wrongly.
pub async fn keep_beating(site: &Arc<Site>, worker: &mut Worker) -> Result<()> {
    let mut link = connect(site, |error| matches!(error, ConnectError::Unreachable { .. })).await?;
    let shuffle = Service::start(site, link.local_ip).await?;
    let info = TrackerInfo {
        name: site.config.name.clone(),
        rack: site.config.rack.clone(),
        slots: site.config.slots,
        memory_mb: site.config.memory_mb.unwrap_or_else(machine_memory_mb),
        takes_any_task: site.config.is_embedded(),
        shuffle_address: shuffle.address.clone(),
    };
    loop {
        log::info!(
            "joined the JobTracker as {}, serving map output on {}",
            info.name,
            shuffle.address
        );
        let Err(cause) = beat(&link, &info, site, worker).await;
        log::warn!("{cause}");
        drop(link);
        site.ledger().on_disconnected();
        // A master that was once right is worth waiting for, even through a botched upgrade.
        link = connect(site, |_| true).await?;
    }
}

async fn connect(site: &Site, may_pass: fn(&ConnectError) -> bool) -> Result<Link> {
    let mut last_complaint = String::new();
    loop {
        match Link::open(&site.config.jobtracker).await {
            Ok(link) => return Ok(link),
            Err(error) if !may_pass(&error) => return Err(error.into()),
            Err(error) if error.to_string() != last_complaint => {
                last_complaint = error.to_string();
                log::warn!("waiting for the JobTracker: {error}");
            }
            Err(_) => {}
        }
        sleep(RETRY_PAUSE).await;
    }
}

async fn beat(
    link: &Link,
    info: &TrackerInfo,
    site: &Site,
    worker: &mut Worker,
) -> Result<Infallible, Disconnected> {
    loop {
        // The beat carries all news so far.
        site.news.notified().now_or_never();
        let beat = site.ledger().next_beat(info);
        let may_be_held = beat.may_be_held();
        let reply = tokio::select! {
            biased;
            reply = link.call(|client, context| client.heartbeat(context, beat)) => reply?,
            () = site.news.notified(), if may_be_held => continue,
            () = progress_is_due(site), if may_be_held => continue,
        };
        let orders = site.ledger().on_reply(reply);
        let has_launched = orders.iter().any(|order| matches!(order, Order::Launch(..)));
        orders.into_iter().for_each(|order| worker.carry_out(order));
        if has_launched && site.ledger().is_occupied(info.slots) {
            let _ = timeout(SHORT_TASK, site.news.notified()).await;
        }
    }
}

async fn progress_is_due(site: &Site) {
    while site.ledger().is_running_any() {
        sleep(PROGRESS_INTERVAL).await;
        if site.ledger().has_progress() {
            return;
        }
    }
    // Only a reply starts an attempt.
    std::future::pending().await
}
