//! Millrun's worker.
//!
//! [`ledger`] knows what the tracker has and what the JobTracker has been told, and touches nothing.
//! `link` carries its heartbeats, and `worker` carries out the orders that come back: each `attempt`
//! gets its files (`localize`, `shuffle`) onto one of the `disks`, and is run by a `runner`.
//! A `chore` sets up or commits a job's output. Both reach input and output through `access`.
//! A `workshop` runs tasks with no tracker.

mod access;
mod attempt;
mod attempt_dirs;
mod chore;
mod container;
mod disks;
mod health;
pub mod ledger;
mod link;
mod live_logs;
mod localize;
mod monitor;
mod runner;
mod service;
mod shuffle;
mod site;
mod worker;
mod workshop;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use millrun_protocol::heartbeat::TrackerId;
use millrun_protocol::net::Endpoint;

pub use self::container::Container;
use self::disks::Disks;
pub use self::localize::download;
pub use self::monitor::Monitor;
use self::site::Site;
use self::worker::Worker;
pub use self::workshop::Workshop;

pub struct Config {
    pub jobtracker: Endpoint,
    /// One on each disk.
    pub dirs: Vec<PathBuf>,
    pub name: String,
    pub rack: String,
    pub slots: u32,
    /// For all tasks together. By default, all that the machine has.
    pub memory_mb: Option<u64>,
    /// Where to serve map output. By default, on the address that reaches the JobTracker.
    pub listen: Option<String>,
    /// The host by which other trackers reach that service.
    pub advertise: Option<String>,
    pub health_script: Option<PathBuf>,
    pub health_interval: Duration,
}

impl Config {
    /// An embedded tracker is its job's only one. So it keeps its name and its map output from one
    /// run to the next, and stops at a full disk instead of failing the job.
    fn is_embedded(&self) -> bool {
        matches!(self.jobtracker, Endpoint::Embedded(_))
    }
}

/// Why an embedded tracker has stopped, with its job's finished work intact.
#[derive(Debug, thiserror::Error)]
#[error("a disk is full: {0}")]
pub struct OutOfSpace(String);

/// Works for the JobTracker until `stop`, and leaves no process behind.
pub async fn run(config: Config, stop: impl Future<Output = ()>) -> Result<()> {
    run_until_drained(config, Monitor::default(), std::future::pending(), stop).await
}

/// Works until the process is killed.
pub async fn run_in(container: Option<Container>, config: Config) -> Result<()> {
    work(config, container, Monitor::default(), std::future::pending(), std::future::pending())
        .await
}

/// As [`run`]. From `drain` on it takes no new task, and stops once no job needs it.
pub async fn run_until_drained(
    config: Config,
    monitor: Monitor,
    drain: impl Future<Output = ()>,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    work(config, None, monitor, drain, stop).await
}

async fn work(
    config: Config,
    container: Option<Container>,
    monitor: Monitor,
    drain: impl Future<Output = ()>,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let disks = Disks::open(&config.dirs)?;
    let (id, map_outputs) = if config.is_embedded() {
        (TrackerId(0), disks.keep_only_map_outputs()?)
    } else {
        disks.clear()?;
        let id = getrandom::u64().map_err(|cause| anyhow!("no random numbers: {cause}"))?;
        (container.as_ref().map_or(TrackerId(id), |it| it.id), Vec::new())
    };
    let millrun = std::env::current_exe().context("cannot find the millrun binary")?;
    let site = Arc::new(Site::new(config, id, container, disks, millrun, map_outputs));
    monitor.watch(&site);
    let mut worker = Worker::new(site.clone());
    let outcome = tokio::select! {
        outcome = link::keep_beating(&site, &mut worker) => outcome,
        never = health::watch(&site) => never,
        full = site.out_of_space() => Err(full.into()),
        () = drained(&site, drain) => Ok(()),
        () = stop => Ok(()),
    };
    worker.shut_down().await;
    if !site.config.is_embedded() {
        site.disks.clear()?;
    }
    outcome
}

async fn drained(site: &Site, drain: impl Future<Output = ()>) {
    drain.await;
    site.ledger().give_notice();
    site.news.notify_one();
    while !site.ledger().is_drained() {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    log::info!("no job needs this tracker any more");
}
