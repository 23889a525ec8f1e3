//! `millrun job`.

use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Error, Result, ensure};
use clap::{Args, Subcommand};
use millrun::model::JobId;
use millrun_protocol::report::{JobReport, JobState, JobSummary};
use millrun_protocol::rpc::{Link, MAX_HOLD};
use serde::Serialize;

use crate::master::{self, ENV_JOBTRACKER, Master};
use crate::render::{self, printable};

#[derive(Args)]
pub struct Arguments {
    #[command(subcommand)]
    verb: Verb,
    /// The cluster's master [default: $MILLRUN_JOBTRACKER]
    #[arg(long, global = true, value_name = "HOST:PORT")]
    jobtracker: Option<String>,
    /// The cluster's secret [default: $MILLRUN_SECRET_FILE]
    #[arg(long, global = true, value_name = "FILE")]
    secret_file: Option<PathBuf>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Verb {
    /// Lists running jobs, and the last 1,000 that ended
    List,
    /// Shows a job's progress, counters and latest failures
    Status { id: JobId },
    /// Prints what a job's finished attempts wrote to stderr. With --json, one attempt a line
    Logs { id: JobId },
    /// Kills a job, and waits until its working files are gone
    Kill { id: JobId },
}

pub async fn run(Arguments { verb, jobtracker, secret_file, json }: Arguments) -> Result<()> {
    let endpoint = master::cluster(jobtracker, secret_file)?.with_context(|| {
        format!("no cluster is named\nhelp: give --jobtracker HOST:PORT, or set {ENV_JOBTRACKER}")
    })?;
    let link = Master::connect(endpoint).await?.link;
    match perform(verb, &link, json).await {
        // A reader such as `head` has seen enough.
        Err(error) if error.downcast_ref().map(io::Error::kind) == Some(ErrorKind::BrokenPipe) => {
            Ok(())
        }
        outcome => outcome,
    }
}

async fn perform(verb: Verb, link: &Link, json: bool) -> Result<()> {
    match verb {
        Verb::List => {
            let jobs = link.call(|client, context| client.list_jobs(context)).await?;
            print(json, &jobs, || table(&jobs))
        }
        Verb::Status { id } => {
            let report = report(link, id, Duration::ZERO).await?;
            print(json, &report, || status(&report))
        }
        Verb::Logs { id } => {
            report(link, id, Duration::ZERO).await?;
            let mut offset = 0;
            loop {
                let page = link.call(|client, context| client.job_logs(context, id, offset));
                let page = page.await?.map_err(Error::msg)?;
                if page.logs.is_empty() {
                    return Ok(());
                }
                for log in &page.logs {
                    print(json, log, || render::log(log).to_string())?;
                }
                offset = page.next_offset;
            }
        }
        Verb::Kill { id } => {
            let JobReport { job, .. } = kill(link, id).await?;
            ensure!(job.state == JobState::Killed, "{id} has already {}", job.state);
            print(json, &job, || format!("Killed {id}"))
        }
    }
}

/// Returns the job's last report. It may have ended otherwise first.
pub async fn kill(link: &Link, job: JobId) -> Result<JobReport> {
    link.call(|client, context| client.kill_job(context, job)).await?;
    loop {
        let report = report(link, job, MAX_HOLD).await?;
        if report.job.state.has_ended() {
            return Ok(report);
        }
    }
}

async fn report(link: &Link, job: JobId, wait: Duration) -> Result<JobReport> {
    (link.call(|client, context| client.job_report(context, job, wait)).await?).with_context(|| {
        format!("the JobTracker knows no {job}\nhelp: `millrun job list` shows those it knows")
    })
}

fn print(json: bool, data: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
    let text = if json { serde_json::to_string(data)? } else { text() };
    Ok(writeln!(io::stdout(), "{text}")?)
}

fn table(jobs: &[JobSummary]) -> String {
    let row = |[id, state, maps, reduces, time, priority, user, name]: [&str; 8]| {
        format!(
            "{id:<22} {state:<9} {maps:>11} {reduces:>9} {time:>10}  {priority:<9} {user:<10} {name}"
        )
    };
    let header = row(["JOB", "STATE", "MAPS", "REDUCES", "TIME", "PRIORITY", "USER", "NAME"]);
    let rows = jobs.iter().map(|job| {
        row([
            &job.id.to_string(),
            &job.state.to_string(),
            &format!("{}/{}", job.maps.done, job.maps.total),
            &format!("{}/{}", job.reduces.done, job.reduces.total),
            &render::seconds(job.elapsed_ms),
            &job.priority.to_string(),
            &printable(&job.user.replace('\n', " ")).to_string(),
            &printable(&job.name.replace('\n', " ")).to_string(),
        ])
    });
    [header].into_iter().chain(rows).collect::<Vec<_>>().join("\n")
}

fn status(report: &JobReport) -> String {
    let mut parts = vec![table(std::slice::from_ref(&report.job))];
    parts.push(format!("Progress: {}", render::progress(&report.job)));
    parts.push(format!("Output: {}", printable(&report.output)));
    parts.extend(report.reason.iter().map(|reason| format!("Reason: {}", printable(reason))));
    parts.push(render::counters(&report.counters).to_string());
    parts.extend(report.failures.iter().map(|failure| render::failure(failure).to_string()));
    parts.join("\n")
}
