//! `millrun jobtracker`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use millrun_jobtracker::core::Rules;
use millrun_jobtracker::{JobTracker, Retention, Tuning};
use millrun_protocol::net::{Credentials, Endpoint, Listener};
use millrun_protocol::report::QueueRules;
use millrun_protocol::rpc::Link;
use millrun_storage::files;
use tokio::signal::unix::{Signal, SignalKind, signal};
use toml::{Table, Value};

use super::{Signals, capacity, config};
use crate::web::{HttpArguments, HttpPort};

const QUEUES: &str = "queues";

/// Runs a cluster's master
#[derive(Args)]
pub struct Arguments {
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
    /// Hadoop's capacity-scheduler.xml, to take queues from
    #[arg(long, value_name = "FILE")]
    capacity_file: Option<PathBuf>,
    /// How many jobs may run or wait. More are refused
    #[arg(long, value_name = "N", default_value_t = Rules::default().max_jobs)]
    max_jobs: u32,
    /// How many of the jobs that have ended are kept
    #[arg(long, value_name = "N", default_value_t = Retention::default().jobs)]
    history_jobs: usize,
    /// For how long they are kept
    #[arg(long, value_name = "DAYS", default_value = "30")]
    history_days: u32,
    /// How much disk they may take, with their logs
    #[arg(long, value_name = "MB", default_value = "10240")]
    history_mb: u32,
    #[command(flatten)]
    http: HttpArguments,
}

pub async fn run(args: Vec<OsString>) -> Result<()> {
    let (Arguments { listen, dir, tracker_expiry, http, .. }, _) = configure(&args)?;
    let (mut signals, hangups) = (Signals::listen()?, signal(SignalKind::hangup())?);
    let jobtracker = JobTracker::open(millrun_jobtracker::Config {
        dir: dir.clone(),
        is_one_of_many: false,
        durable: true,
        tracker_expiry: Duration::from_secs(tracker_expiry.into()),
    })?;
    let jobtracker = jobtracker.tuned_by(move || configure(&args).map(|(_, tuning)| tuning));
    let credentials = Credentials::load_or_create(&dir.join("secret"))?;
    let (listener, address) = Listener::bind(&listen, credentials.clone()).await?;
    let http = http.bind_for_jobtracker(&dir).await?;
    let jobtracker = jobtracker.with_pages_at(http.as_ref().map(HttpPort::url));
    let _pages =
        http.map(|it| it.serve_jobtracker(listener.local_endpoint(), &credentials)).transpose()?;
    files::replace(&dir.join("address"), format!("{address}\n").as_bytes(), false)?;
    log::info!(
        "listening on {address}; the cluster's secret is in {}",
        dir.join("secret").display()
    );
    tokio::spawn(reload_on(hangups, listener.local_endpoint()));
    let stop = async {
        signals.next().await;
        log::info!("stopping; running jobs go on at the next start");
    };
    jobtracker.serve(listener, stop).await
}

fn configure(args: &[OsString]) -> Result<(Arguments, Tuning)> {
    let (arguments, mut tables) = config::resolve::<Arguments>("jobtracker", args, &[QUEUES])?;
    let mut queues = arguments.capacity_file.as_deref().map(capacity::read).transpose()?;
    queues.get_or_insert_default().extend(read_queues(tables.remove(QUEUES))?);
    let rules = Rules { queues: queues.unwrap_or_default(), max_jobs: arguments.max_jobs };
    rules.check()?;
    let retention = Retention {
        jobs: arguments.history_jobs,
        age_ms: u64::from(arguments.history_days) * 24 * 3_600_000,
        bytes: u64::from(arguments.history_mb) << 20,
    };
    Ok((arguments, Tuning { rules, retention }))
}

fn read_queues(tables: Option<Value>) -> Result<BTreeMap<String, QueueRules>> {
    let tables = tables.map(Value::try_into::<BTreeMap<String, Table>>).transpose();
    let Ok(tables) = tables else { bail!("write each queue as a table, [queues.NAME]") };
    let known = serde_json::to_value(QueueRules::default())?;
    let known: Vec<_> = known.as_object().into_iter().flat_map(|it| it.keys().cloned()).collect();
    let read = |(name, table): (String, Table)| {
        if let Some((child, _)) = table.iter().find(|(_, value)| value.is_table()) {
            bail!("queues do not nest\nhelp: write [queues.\"{name}.{child}\"], with the quotes");
        }
        let checked = table.keys().try_for_each(|key| config::check_key(key, &known));
        let rules = checked.and_then(|()| Ok(table.try_into()?));
        rules.with_context(|| format!("in [queues.{name}]")).map(|rules| (name, rules))
    };
    tables.into_iter().flatten().map(read).collect()
}

async fn reload_on(mut hangups: Signal, jobtracker: Endpoint) {
    while hangups.recv().await.is_some()
        && let Ok(link) = Link::open(&jobtracker).await
    {
        // The JobTracker logs how it went.
        let _ = link.call(|client, context| client.reload(context)).await;
    }
}
