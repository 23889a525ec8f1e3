//! `millrun tasktracker`.

use std::ffi::OsString;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use millrun_protocol::net::{Credentials, Endpoint};
use millrun_protocol::rpc::RETRY_PAUSE;
use millrun_tasktracker::Monitor;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::{DEFAULT_RACK, Signals, config, cores, host_name};
use crate::master;
use crate::web::HttpArguments;

/// Runs one of a cluster's workers
#[derive(Args)]
pub struct Arguments {
    /// The master
    #[arg(long, value_name = "HOST:PORT")]
    jobtracker: String,
    /// For tasks' files and map output. Repeat it for each disk
    #[arg(long, required = true)]
    dir: Vec<PathBuf>,
    /// A copy of the JobTracker's DIR/secret
    #[arg(long, value_name = "FILE")]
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
    /// The memory for all tasks together [default: the machine's]
    #[arg(long, value_name = "MB")]
    memory_mb: Option<NonZeroU32>,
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
    /// After SIGTERM, the longest that it waits for jobs to have no more need of it
    #[arg(long, value_name = "SECONDS", default_value = "300")]
    drain_timeout: u32,
    #[command(flatten)]
    http: HttpArguments,
}

pub async fn run(args: Vec<OsString>) -> Result<()> {
    let (arguments, _) = config::resolve::<Arguments>("tasktracker", &args, &[])?;
    let mut signals = Signals::listen()?;
    // There is nothing to reload, and a signal meant for a JobTracker must not kill tasks.
    let _ignored = signal(SignalKind::hangup())?;
    let address = master::check_address(arguments.jobtracker)?;
    tokio::select! {
        () = await_file(&arguments.secret_file) => {}
        _ = signals.next() => return Ok(()),
    }
    let health_script = arguments.health_script.map(|script| {
        // Or a bare name would be looked up on PATH.
        script.canonicalize().with_context(|| format!("cannot use {}", script.display()))
    });
    let credentials = Credentials::load(&arguments.secret_file)?;
    let (http, monitor) =
        (arguments.http.bind_as_given(&arguments.dir[0]).await?, Monitor::default());
    let _metrics =
        http.map(|it| it.serve_tasktracker(monitor.clone(), &credentials)).transpose()?;
    let name = arguments.name.unwrap_or_else(host_name);
    let rack = arguments.rack.unwrap_or_else(|| configured_rack(&name));
    let config = millrun_tasktracker::Config {
        jobtracker: Endpoint::Remote { address, credentials },
        dirs: arguments.dir,
        name,
        rack,
        slots: arguments.slots.map_or_else(cores, NonZeroU32::get),
        memory_mb: arguments.memory_mb.map(|mb| mb.get().into()),
        listen: arguments.listen,
        advertise: arguments.advertise,
        health_script: health_script.transpose()?,
        health_interval: Duration::from_secs(arguments.health_interval.get().into()),
    };
    let (drain, patience) =
        (CancellationToken::new(), Duration::from_secs(arguments.drain_timeout.into()));
    let draining = drain.clone().cancelled_owned();
    let stop = async move {
        if signals.next().await == SignalKind::terminate() {
            log::info!("draining, for up to {patience:?}; another signal stops this tracker now");
            drain.cancel();
            // Either way, it is time.
            let _ = tokio::time::timeout(patience, signals.next()).await;
        }
        log::info!("stopping");
    };
    // On a worker, where its heartbeats and attempts take turns without waking another thread.
    tokio::spawn(millrun_tasktracker::run_until_drained(config, monitor, draining, stop)).await?
}

/// A tracker in the wrong rack only gets less suitable tasks, so it starts in any case.
fn configured_rack(host: &str) -> String {
    let rack = millrun_remote::hdfs::rack_of(host).unwrap_or_else(|error| {
        log::warn!("{error:#}\nhelp: give this tracker its --rack");
        None
    });
    rack.unwrap_or_else(|| DEFAULT_RACK.into())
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
