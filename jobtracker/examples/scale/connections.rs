//! Trackers that speak the real protocol over TLS, with real ledgers, and only pretend to run tasks.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Error, Result, ensure};
use clap::Args;
use millrun::model::AttemptId;
use millrun::runner::protocol::Progress;
use millrun_protocol::data::{DataConnection, Receipt, StagingRequest};
use millrun_protocol::heartbeat::TrackerId;
use millrun_protocol::net::{Credentials, Endpoint};
use millrun_protocol::report::JobState;
use millrun_protocol::rpc::Link;
use millrun_tasktracker::ledger::{Ledger, Order};
use rand::SeedableRng;
use rand_pcg::Pcg64;
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use crate::fixture::{self, Size, milliseconds};

/// As often as a real tracker passes progress on.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(400);

#[derive(Args)]
pub struct Arguments {
    #[arg(long)]
    jobtracker: String,
    #[arg(long)]
    secret_file: PathBuf,
    #[command(flatten)]
    size: Size,
    /// The job is killed if it runs for longer
    #[arg(long)]
    seconds: u64,
}

/// How long a beat took. `None` for one that the JobTracker may hold open.
type Timing = Option<Duration>;

pub fn run(Arguments { jobtracker, secret_file, size, seconds }: Arguments) -> Result<Value> {
    let credentials = Credentials::load(&secret_file)?;
    let endpoint = Endpoint::Remote { address: jobtracker, credentials };
    let (timer, timings) = mpsc::channel();
    // The trackers have a thread to themselves, so that sending the job delays none of them.
    let trackers = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let mut running = JoinSet::new();
    for number in 0..size.trackers {
        let link = trackers.block_on(Link::open(&endpoint))?;
        running.spawn_on(play_tracker(number, link, size, timer.clone()), trackers.handle());
    }
    let mut figures = Runtime::new()?.block_on(play_client(&endpoint, size, seconds))?;
    if let Some(stopped) = running.try_join_next() {
        stopped?.context("a tracker has stopped")?;
    }

    let all: Vec<Timing> = timings.try_iter().collect();
    let mut timed: Vec<Duration> = all.iter().flatten().copied().collect();
    timed.sort_unstable();
    let at = |share: f64| milliseconds(timed[((timed.len() - 1) as f64 * share) as usize]);
    figures["beats"] = json!({ "all": all.len(), "timed": timed.len() });
    figures["latency_ms"] =
        json!({ "50%": at(0.5), "99%": at(0.99), "99.9%": at(0.999), "worst": at(1.0) });
    Ok(figures)
}

async fn play_client(endpoint: &Endpoint, size: Size, seconds: u64) -> Result<Value> {
    let link = Link::open(endpoint).await?;
    let job = link.call(|it, context| it.get_new_job_id(context)).await?.map_err(Error::msg)?;
    let request = StagingRequest::PutSpec(size.job(job)?);
    let sent = Instant::now();
    let mut staging = DataConnection::open(endpoint).await?;
    staging.send(&request).await?;
    staging.receive::<Receipt>().await?.map_err(Error::msg)?;
    link.call(|it, context| it.submit_job(context, job)).await?.map_err(Error::msg)?;
    let accepted = Instant::now();
    loop {
        let wait = Duration::from_secs(1);
        let report = link.call(|it, context| it.job_report(context, job, wait)).await?;
        let summary = report.context("the job has gone")?.job;
        if summary.state.has_ended() {
            ensure!(summary.state != JobState::Failed, "the job has failed");
            return Ok(json!({
                "submission_seconds": (accepted - sent).as_secs_f64(),
                "job_seconds": accepted.elapsed().as_secs_f64(),
                "tasks_done": summary.maps.done + summary.reduces.done,
            }));
        }
        if accepted.elapsed().as_secs() >= seconds {
            link.call(|it, context| it.kill_job(context, job)).await?;
        }
    }
}

async fn play_tracker(
    number: u32,
    link: Link,
    size: Size,
    timer: mpsc::Sender<Timing>,
) -> Result<()> {
    let info = fixture::tracker(number);
    let mut ledger = Ledger::new(TrackerId(number.into()), Vec::new());
    let mut random = Pcg64::seed_from_u64(number.into());
    // Each with its end, and the digest that it will report.
    let mut running: BTreeMap<AttemptId, (Instant, u64)> = BTreeMap::new();
    let mut progress_due = Instant::now();
    loop {
        let now = Instant::now();
        for (attempt, (_, digest)) in running.extract_if(.., |_, (end, _)| *end <= now) {
            ledger.on_ended(size.success_of(attempt, digest));
        }
        if progress_due <= now {
            progress_due = now + PROGRESS_INTERVAL;
            for &attempt in running.keys() {
                let counters = fixture::task_counters();
                ledger.on_progress(attempt, Progress { counters, ..Progress::default() });
            }
        }
        let beat = ledger.next_beat(&info);
        // A tracker's first beat comes before the job, while others are still connecting.
        let (may_be_held, is_first) = (beat.may_be_held(), beat.hello.is_some());
        let news = running.values().map(|&(end, _)| end.min(progress_due)).min();
        let reply = tokio::select! {
            biased;
            reply = link.call(|it, context| it.heartbeat(context, beat)) => Some(reply?),
            () = sleep_until(news.unwrap_or(now)), if may_be_held && news.is_some() => None,
        };
        if !is_first {
            timer.send((!may_be_held).then(|| now.elapsed()))?;
        }
        for order in reply.into_iter().flat_map(|reply| ledger.on_reply(reply)) {
            match order {
                Order::Launch(attempt, _, outputs) => {
                    let end = Instant::now() + size.duration_of(attempt, &mut random);
                    running.insert(attempt, (end, outputs.digest));
                }
                Order::Purge(_) => running.clear(),
                _ => {}
            }
        }
    }
}
