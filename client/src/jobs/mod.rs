//! `millrun job`.

mod attempts;
mod counter;
mod history;
mod logs;
mod on_yarn;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use millrun::model::{AttemptId, JobId};
use millrun_protocol::command::Command;
use millrun_protocol::job::Priority;
use millrun_protocol::report::{JobReport, JobState, JobSummary};
use millrun_protocol::rpc::{Link, MAX_HOLD};

pub use self::attempts::ended as ended_attempts;
pub use self::history::Stage;
use crate::debug::{self, replay};
use crate::master::Master;
use crate::render::{self, printable};
use crate::reporting::Options;

#[derive(Args)]
pub struct Arguments {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    options: Options,
}

#[derive(Clone, Subcommand)]
enum Verb {
    /// Lists the jobs that wait or run, and those in history
    List {
        /// Leave out the jobs that have ended
        #[arg(long)]
        active: bool,
        #[arg(long)]
        queue: Option<String>,
        #[arg(long)]
        user: Option<String>,
    },
    /// Shows a job's progress, counters and latest failures, and why it waits
    Status { id: JobId },
    /// Waits for a job to end, and exits with 0 if it succeeded
    Wait { id: JobId },
    /// Kills a job, and waits until its working files are gone
    Kill { id: JobId },
    /// Prints what attempts wrote to stderr. With --json, one attempt a line
    Logs(logs::Arguments),
    /// Prints the value of one counter
    Counter { id: JobId, group: String, name: String },
    /// Lists a job's attempts that have ended, in that order
    Events {
        id: JobId,
        /// The number of the first to show
        #[arg(default_value = "0")]
        from: usize,
        count: Option<usize>,
    },
    /// Lists a job's attempts by task, also those that are running
    Attempts(attempts::Arguments),
    /// Shows where a job's time went, or lists the jobs that have ended
    History { id: Option<JobId> },
    /// Rebuilds a failed attempt on this machine, also of a job that ran without a cluster
    Replay(replay::Arguments),
    /// Moves a job forward or back in its queue
    SetPriority {
        id: JobId,
        /// VERY_HIGH, HIGH, NORMAL, LOW or VERY_LOW
        priority: Priority,
    },
    /// Kills an attempt. Its task runs again, and has no fewer attempts left
    KillTask { attempt: AttemptId },
    /// Kills an attempt, and counts that as a failure
    FailTask { attempt: AttemptId },
}

pub async fn run(Arguments { verb, options }: Arguments) -> Result<()> {
    if options.is_yarn() {
        on_yarn::run(verb, options).await
    } else {
        perform(verb, &options).await
    }
}

async fn perform(verb: Verb, options: &Options) -> Result<()> {
    let link = async || options.connect().await.map(|master| master.link);
    match verb {
        Verb::List { active, queue, user } => {
            let is_wanted = |job: &JobSummary| {
                !(active && job.state.has_ended())
                    && queue.as_ref().is_none_or(|queue| *queue == job.queue)
                    && user.as_ref().is_none_or(|user| *user == job.user)
            };
            list(options, is_wanted).await
        }
        Verb::History { id: None } => list(options, |job| job.state.has_ended()).await,
        Verb::History { id: Some(id) } => history::show(&link().await?, id, options).await,
        Verb::Status { id } => {
            let report = report(&link().await?, id).await?;
            options.print(&report, || status(&report))
        }
        Verb::Wait { id } => {
            let report = wait(&mut options.connect().await?, id).await?;
            options.print(&report, || status(&report))?;
            ensure!(report.job.state == JobState::Succeeded, "{id} ended as {}", report.job.state);
            Ok(())
        }
        Verb::Kill { id } => {
            let JobReport { job, .. } = kill(&link().await?, id).await?;
            ensure!(job.state == JobState::Killed, "{id} has already {}", job.state);
            options.print(&job, || format!("Killed {id}"))
        }
        Verb::Logs(arguments) => logs::print(arguments, options).await,
        Verb::Counter { id, group, name } => {
            let value = counter::find(&report(&link().await?, id).await?.counters, &group, &name);
            options.print(&value, || value.to_string())
        }
        Verb::Events { id, from, count } => {
            let events = attempts::ended(&link().await?, id).await?.into_iter().skip(from);
            let events: Vec<_> = events.take(count.unwrap_or(usize::MAX)).collect();
            options.print(&events, || attempts::table(&events))
        }
        Verb::Attempts(arguments) => attempts::list(&link().await?, arguments, options).await,
        Verb::Replay(arguments) => replay::run(arguments, options).await,
        Verb::SetPriority { id, priority } => {
            let done = format!("{id} has priority {priority}");
            options.order(Command::SetPriority(id, priority), done).await
        }
        Verb::KillTask { attempt } => {
            options.order(Command::KillAttempt(attempt), format!("Killed {attempt}")).await
        }
        Verb::FailTask { attempt } => {
            options.order(Command::FailAttempt(attempt), format!("Failed {attempt}")).await
        }
    }
}

async fn list(options: &Options, is_wanted: impl Fn(&JobSummary) -> bool) -> Result<()> {
    let mut jobs = if options.is_yarn() {
        millrun_yarn::Cluster::find(&Default::default())?.list().await?
    } else {
        options.connect().await?.link.call(|client, context| client.list_jobs(context)).await?
    };
    jobs.retain(is_wanted);
    options.print(&jobs, || table(&jobs))
}

/// Returns the job's last report. It may have ended otherwise first.
pub async fn kill(link: &Link, job: JobId) -> Result<JobReport> {
    link.call(|client, context| client.kill_job(context, job)).await?;
    let mut has_explained = false;
    loop {
        let report = link.call(|client, context| client.job_report(context, job, MAX_HOLD));
        let report = known(job, report.await?)?;
        if report.job.state.has_ended() {
            return Ok(report);
        }
        if let Some(reason) = report.reason.filter(|_| !std::mem::replace(&mut has_explained, true))
        {
            say!("warning: {job} waits to commit or remove its output: {}", printable(&reason));
        }
    }
}

/// Rides out a restart of the JobTracker.
async fn wait(master: &mut Master, job: JobId) -> Result<JobReport> {
    loop {
        let report = master.insist(async |link| {
            link.call(|client, context| client.job_report(context, job, MAX_HOLD)).await
        });
        let report = known(job, report.await)?;
        if report.job.state.has_ended() {
            return Ok(report);
        }
    }
}

async fn report(link: &Link, job: JobId) -> Result<JobReport> {
    known(job, link.call(|client, context| client.job_report(context, job, Duration::ZERO)).await?)
}

fn known(job: JobId, report: Option<JobReport>) -> Result<JobReport> {
    report.with_context(|| {
        format!("the JobTracker knows no {job}\nhelp: `millrun job list` shows those it knows")
    })
}

pub fn table(jobs: &[JobSummary]) -> String {
    let rows = jobs.iter().map(|job| {
        [
            job.id.to_string(),
            job.state.to_string(),
            format!("{}/{}", job.maps.done, job.maps.total),
            format!("{}/{}", job.reduces.done, job.reduces.total),
            render::seconds(job.elapsed_ms),
            job.priority.to_string(),
            job.queue.clone(),
            job.user.clone(),
            job.name.clone(),
        ]
    });
    let header =
        ["JOB", "STATE", ">MAPS", ">REDUCES", ">TIME", "PRIORITY", "QUEUE", "USER", "NAME"];
    render::table(header, rows)
}

fn status(report: &JobReport) -> String {
    let mut parts = vec![table(std::slice::from_ref(&report.job))];
    parts.push(format!("Progress: {}", render::progress(&report.job)));
    parts.push(format!("Output: {}", printable(&report.output)));
    parts.extend(report.reason.iter().map(|reason| format!("Reason: {}", printable(reason))));
    parts.push(render::counters(&report.counters).to_string());
    parts.extend(report.failures.iter().map(|failure| render::failure(failure).to_string()));
    parts.extend(debug::replay_advice(report));
    parts.join("\n")
}
