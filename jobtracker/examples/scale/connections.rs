//! Trackers that speak the real protocol over TLS, with real ledgers, and only pretend to run tasks.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context, Error, Result, ensure};
use clap::Args;
use itertools::Itertools;
use millrun::model::{AttemptId, JobId};
use millrun::runner::protocol::Progress;
use millrun_protocol::data::{DataConnection, Receipt, StagingRequest};
use millrun_protocol::heartbeat::{AttemptEnd, Log, Outcome, TrackerId};
use millrun_protocol::job::JobSpec;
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
    /// When the job is killed. A second like it is submitted halfway, and killed a little later
    #[arg(long)]
    seconds: u64,
}

/// When a beat was sent, and how long it took unless the JobTracker may hold it open.
type Timing = (Instant, Option<Duration>);

pub fn run(Arguments { jobtracker, secret_file, size, seconds }: Arguments) -> Result<Value> {
    let credentials = Credentials::load(&secret_file)?;
    let endpoint = Endpoint::Remote { address: jobtracker, credentials };
    let spec = size.job(JobId::default())?;
    let (timer, timings) = mpsc::channel();
    // The trackers have a thread to themselves, so that sending a job delays none of them.
    let trackers = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let mut running = JoinSet::new();
    for number in 0..size.trackers {
        let link = trackers.block_on(Link::open(&endpoint))?;
        running.spawn_on(play_tracker(number, link, size, timer.clone()), trackers.handle());
    }
    let (start, length) = (Instant::now(), Duration::from_secs(seconds));
    let first = play_client(&endpoint, spec.clone(), start..start + length);
    let second = play_client(&endpoint, spec, start + length / 2..start + length * 9 / 8);
    let jobs = Runtime::new()?.block_on(futures::future::try_join(first, second))?;
    if let Some(stopped) = running.try_join_next() {
        stopped?.context("a tracker has stopped")?;
    }

    let all: Vec<Timing> = timings.try_iter().filter(|(sent, _)| *sent >= start).collect();
    let timed = all.iter().filter_map(|&(sent, latency)| Some((latency?, sent - start)));
    let timed: Vec<_> = timed.sorted_unstable().collect();
    let by_second: BTreeMap<_, _> =
        timed.iter().map(|(latency, sent)| (sent.as_secs(), latency.as_millis())).collect();
    // A kill makes every tracker beat at once.
    let (steady, after_kill): (Vec<_>, _) = timed.into_iter().partition(|it| it.1 < length);
    Ok(json!({
        "jobs": jobs,
        "beats_until_kill": all.iter().filter(|(sent, _)| *sent < start + length).count(),
        "until_kill": spread(&steady),
        "after_kill": spread(&after_kill),
        "worst_ms_by_second": by_second.values().join(" "),
    }))
}

/// `sorted` has the latencies first.
fn spread(sorted: &[(Duration, Duration)]) -> Value {
    let at = |share: f64| {
        let place = (sorted.len().saturating_sub(1) as f64 * share) as usize;
        sorted.get(place).map(|&(latency, _)| milliseconds(latency))
    };
    json!({ "timed": sorted.len(), "50%": at(0.5), "99%": at(0.99), "99.9%": at(0.999), "worst": at(1.0) })
}

/// Submits the job at the start of `life`, and kills it if it outlasts that.
async fn play_client(
    endpoint: &Endpoint,
    mut spec: JobSpec,
    life: Range<Instant>,
) -> Result<Value> {
    sleep_until(life.start).await;
    let link = Link::open(endpoint).await?;
    let job = link.call(|it, context| it.get_new_job_id(context)).await?.map_err(Error::msg)?;
    let brief = Arc::make_mut(&mut spec.brief);
    (brief.id, brief.output) = (job, brief.output.join(job.to_string()));
    let mut staging = DataConnection::open(endpoint).await?;
    staging.send(&StagingRequest::PutSpec(spec)).await?;
    staging.receive::<Receipt>().await?.map_err(Error::msg)?;
    link.call(|it, context| it.submit_job(context, job)).await?.map_err(Error::msg)?;
    let submission = life.start.elapsed();
    loop {
        let wait = Duration::from_secs(1);
        let report = link.call(|it, context| it.job_report(context, job, wait)).await?;
        let summary = report.context("the job has gone")?.job;
        if summary.state.has_ended() {
            ensure!(summary.state != JobState::Failed, "the job has failed");
            return Ok(json!({
                "submission_seconds": submission.as_secs_f64(),
                "tasks_done": summary.maps.done + summary.reduces.done,
            }));
        }
        if Instant::now() >= life.end {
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
        let may_be_held = beat.may_be_held();
        let news = running.values().map(|&(end, _)| end.min(progress_due)).min();
        let reply = tokio::select! {
            biased;
            reply = link.call(|it, context| it.heartbeat(context, beat)) => Some(reply?),
            () = sleep_until(news.unwrap_or(now)), if may_be_held && news.is_some() => None,
        };
        timer.send((now, (!may_be_held).then(|| now.elapsed())))?;
        for order in reply.map(|reply| ledger.on_reply(reply)).unwrap_or_default() {
            match order {
                Order::Launch(attempt, _, outputs) => {
                    let end = Instant::now() + size.duration_of(attempt, &mut random);
                    running.insert(attempt, (end, outputs.digest));
                }
                Order::Purge(job) => {
                    for (attempt, _) in running.extract_if(.., |it, _| it.task.job == job) {
                        let (outcome, log) = (Outcome::Killed, Log::default());
                        ledger.on_ended(AttemptEnd { attempt, outcome, log });
                    }
                }
                _ => {}
            }
        }
    }
}
