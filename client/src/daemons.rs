//! `millrun jobtracker` and `millrun tasktracker`.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use millrun_jobtracker::JobTracker;
use millrun_protocol::net::{Credentials, Endpoint, Listener};
use millrun_protocol::rpc::RETRY_PAUSE;
use millrun_protocol::umbilical::ENV_SECRET_FILE;
use millrun_storage::files;
use tokio::signal::unix::{SignalKind, signal};

use crate::master::{self, ENV_JOBTRACKER};

pub const DEFAULT_RACK: &str = "/default-rack";

#[derive(Args)]
pub struct JobTrackerArguments {
    /// Where to accept clients and trackers. The address is also written to DIR/address
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8021")]
    listen: String,
    /// For the journal, history and bundles. The first start writes DIR/secret
    #[arg(long)]
    dir: PathBuf,
    /// How long a tracker may stay silent before its work is run again
    #[arg(long, value_name = "SECONDS", default_value = "20")]
    #[arg(value_parser = clap::value_parser!(u32).range(5..))]
    tracker_expiry: u32,
}

#[derive(Args)]
pub struct TaskTrackerArguments {
    /// The master
    #[arg(long, value_name = "HOST:PORT", env = ENV_JOBTRACKER)]
    jobtracker: String,
    /// For tasks' files and map output. Repeat it for each disk
    #[arg(long, required = true)]
    dir: Vec<PathBuf>,
    /// A copy of the JobTracker's DIR/secret
    #[arg(long, value_name = "FILE", env = ENV_SECRET_FILE)]
    secret_file: PathBuf,
    /// What input splits call this host [default: its host name]
    #[arg(long)]
    name: Option<String>,
    /// Trackers in one rack are near each other's data [default: as Hadoop's topology script says]
    #[arg(long)]
    rack: Option<String>,
    /// How many tasks run at once [default: the number of cores]
    #[arg(long)]
    slots: Option<NonZeroU32>,
    /// Where to serve map output [default: a free port of the address that reaches the JobTracker]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// The host by which other trackers reach this one
    #[arg(long, value_name = "HOST")]
    advertise: Option<String>,
    /// A program that stops new tasks while it prints a line that starts with ERROR
    #[arg(long, value_name = "FILE")]
    health_script: Option<PathBuf>,
    /// How often the health script runs and the disks are tried
    #[arg(long, value_name = "SECONDS", default_value = "10")]
    health_interval: NonZeroU32,
}

pub async fn jobtracker(arguments: JobTrackerArguments) -> Result<()> {
    let JobTrackerArguments { listen, dir, tracker_expiry } = arguments;
    let stop = stop_signal()?;
    let jobtracker = JobTracker::open(millrun_jobtracker::Config {
        dir: dir.clone(),
        is_one_of_many: false,
        durable: true,
        tracker_expiry: Duration::from_secs(tracker_expiry.into()),
    })?;
    let credentials = Credentials::load_or_create(&dir.join("secret"))?;
    let (listener, address) = Listener::bind(&listen, credentials).await?;
    files::replace(&dir.join("address"), format!("{address}\n").as_bytes(), false)?;
    log::info!(
        "listening on {address}; the cluster's secret is in {}",
        dir.join("secret").display()
    );
    jobtracker.serve(listener, stop).await
}

pub async fn tasktracker(arguments: TaskTrackerArguments) -> Result<()> {
    let mut stop = std::pin::pin!(stop_signal()?);
    let address = master::check_address(arguments.jobtracker)?;
    tokio::select! {
        () = await_file(&arguments.secret_file) => {}
        () = &mut stop => return Ok(()),
    }
    let health_script = arguments.health_script.map(|script| {
        // Or a bare name would be looked up on PATH.
        script.canonicalize().with_context(|| format!("cannot use {}", script.display()))
    });
    let credentials = Credentials::load(&arguments.secret_file)?;
    let name = arguments.name.unwrap_or_else(host_name);
    let rack = arguments.rack.unwrap_or_else(|| configured_rack(&name));
    let config = millrun_tasktracker::Config {
        jobtracker: Endpoint::Remote { address, credentials },
        dirs: arguments.dir,
        name,
        rack,
        slots: arguments.slots.map_or_else(cores, NonZeroU32::get),
        memory_mb: None,
        listen: arguments.listen,
        advertise: arguments.advertise,
        health_script: health_script.transpose()?,
        health_interval: Duration::from_secs(arguments.health_interval.get().into()),
    };
    millrun_tasktracker::run(config, stop).await
}

/// A tracker in the wrong rack only gets less suitable tasks, so it starts in any case.
fn configured_rack(host: &str) -> String {
    let rack = millrun_remote::hdfs::rack_of(host).unwrap_or_else(|error| {
        log::warn!("{error:#}\nhelp: give this tracker its --rack");
        None
    });
    rack.unwrap_or_else(|| DEFAULT_RACK.into())
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

pub fn cores() -> u32 {
    std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32)
}

/// A tracker may start before the JobTracker has written the secret.
async fn await_file(secret: &Path) {
    if matches!(secret.try_exists(), Ok(false)) {
        log::warn!("waiting for the secret {}, which does not exist yet", secret.display());
    }
    while matches!(secret.try_exists(), Ok(false)) {
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}

fn stop_signal() -> Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        log::info!("stopping");
    })
}
