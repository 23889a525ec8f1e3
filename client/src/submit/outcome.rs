//! Tells the user how a job has ended.

use anyhow::{Result, anyhow};
use millrun::runner::ExitStatus;
use millrun_protocol::report::{JobReport, JobState};

use super::progress;
use super::session::Session;
use crate::master::Master;
use crate::render::{self, printable};
use crate::{embedded, shims};

/// Every job that is followed to its end passes through here. An error unless it has succeeded.
pub async fn conclude(
    session: &Session,
    master: &Master,
    report: &JobReport,
    is_kept: bool,
) -> Result<()> {
    let JobReport { job, reason, failures, .. } = report;
    if session.is_embedded() {
        embedded::print_logs(&master.link, job.id).await;
    }
    if job.state == JobState::Succeeded {
        progress::beside_bars(|| summarise(report, is_kept));
        return Ok(());
    }
    let error = match (reason, failures.last()) {
        (None, _) => anyhow!("{} was killed", job.id),
        (Some(reason), None) => anyhow!("{} failed: {}", job.id, printable(reason)),
        (Some(reason), Some(last)) if shims::log::is_on() => {
            shims::log::blame(last);
            anyhow!("{} failed: {}", job.id, printable(reason))
        }
        (Some(reason), Some(last)) => {
            anyhow!("{} failed: {}\n{}", job.id, printable(reason), render::failure(last))
        }
    };
    Err(ExitStatus { code: 1, error }.into())
}

fn summarise(JobReport { job, output, counters, failures, .. }: &JobReport, is_kept: bool) {
    say!("{}", render::counters(counters));
    let given_up = job.maps.given_up + job.reduces.given_up;
    if given_up > 0 {
        failures.last().iter().for_each(|last| say!("{}", render::failure(last)));
        say!("warning: the output lacks {given_up} tasks, whose failure was tolerated");
    }
    say!("Job {} completed successfully in {}", job.id, render::seconds(job.elapsed_ms));
    if is_kept {
        say!("Output directory: {}", printable(&shims::log::path(output)));
    }
}
