//! Helps a job's author once it has failed or been slow. A failed job is kept as a `case`, from
//! which `replay` rebuilds an attempt. Dry runs and samples are in `submit::trial`.

mod case;
pub mod replay;
mod timing;

use std::fs::File;

use anyhow::{Error, Result, anyhow};
use millrun::model::TaskKind;
use millrun::runner::ExitStatus;
use millrun_protocol::job::JobSpec;
use millrun_protocol::report::{JobReport, JobState};
use millrun_protocol::rpc::Link;
use tokio::task::block_in_place;

use self::case::Case;
pub use self::timing::skew;
use crate::shims;

/// Adds to a job's summary or error, which is `outcome`. `shipped` has each shipment's file.
pub async fn follow_up(
    outcome: Result<()>,
    link: &Link,
    report: &JobReport,
    spec: &JobSpec,
    shipped: &[&File],
) -> Result<()> {
    // Hadoop's clients parse that log.
    if shims::log::is_on() {
        return outcome;
    }
    let advice = replay_advice(report).filter(|_| report.job.state != JobState::Killed);
    let advice =
        advice.map(|advice| match block_in_place(|| Case::keep(report.job.id, spec, shipped)) {
            Ok(()) => advice,
            Err(error) => format!("note: this client has kept nothing for a replay: {error:#}"),
        });
    match (outcome, advice) {
        (Err(error), Some(advice)) => Err(with_line(error, &advice)),
        (Err(error), None) => Err(error),
        (Ok(()), advice) => {
            advice.iter().for_each(|advice| say!("{advice}"));
            timing::explain_if_slow(link, report, &spec.brief.context.settings).await;
            Ok(())
        }
    }
}

/// How to replay the last map or reduce that failed.
pub fn replay_advice(report: &JobReport) -> Option<String> {
    let mut latest_first = report.failures.iter().rev();
    let last =
        latest_first.find(|it| matches!(it.attempt.task.kind, TaskKind::Map | TaskKind::Reduce))?;
    let option = if last.message.starts_with("the combiner `") { " --combiner" } else { "" };
    Some(format!("help: to debug it here, run `millrun job replay {}{option}`", last.attempt))
}

fn with_line(error: Error, line: &str) -> Error {
    let code = error.downcast_ref().map_or(1, |status: &ExitStatus| status.code);
    ExitStatus { code, error: anyhow!("{error:#}\n{line}") }.into()
}
