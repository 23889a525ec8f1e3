//! Follows a job: with a bar on a terminal, and in plain lines elsewhere.

use std::io::IsTerminal;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result};
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use millrun::model::JobId;
use millrun_protocol::report::JobReport;

use crate::master::Master;
use crate::render::{self, printable};

/// Retries beyond this are counted, and not shown.
const MAX_WARNINGS: u32 = 10;

/// One for each job that is being followed.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

#[derive(Default)]
struct View {
    label: Option<String>,
    bar: Option<ProgressBar>,
    line: String,
    obstacle: Option<String>,
    failures_seen: u32,
}

/// Lets `print` write lines that no bar draws over.
pub fn beside_bars(print: impl FnOnce()) {
    BARS.suspend(print);
}

/// Returns the job's last report. `label` tells it from others that run beside it.
pub async fn follow(master: &mut Master, job: JobId, label: Option<String>) -> Result<JobReport> {
    // mrjob runs a shim on a pseudo-terminal, and parses what it prints.
    let is_terminal = !crate::shims::log::is_on()
        && std::io::stderr().is_terminal()
        && std::env::var_os("TERM").is_some_and(|it| it != "dumb");
    let wait = Duration::from_millis(if is_terminal { 200 } else { 1_000 });
    let mut view = View { label, bar: is_terminal.then(new_bar), ..View::default() };
    loop {
        let report = master
            .insist(async |link| {
                link.call(|client, context| client.job_report(context, job, wait)).await
            })
            .await
            .with_context(|| {
                format!(
                    "the JobTracker no longer knows {job}\n\
                     help: if it was started with another --dir, submit the job again"
                )
            })?;
        view.update(&report);
        if report.job.state.has_ended() {
            return Ok(report);
        }
    }
}

fn new_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{elapsed_precise} [{wide_bar}] {msg}");
    let style = style.expect("the template is valid").progress_chars("=> ");
    BARS.add(ProgressBar::new(1_000).with_style(style).with_finish(ProgressFinish::AndClear))
}

impl View {
    fn update(&mut self, report: &JobReport) {
        let job = &report.job;
        if !job.state.has_ended() && self.obstacle != report.reason {
            self.obstacle.clone_from(&report.reason);
            report.reason.iter().for_each(|it| self.warn(format!("the job is waiting: {it}")));
        }
        // A job that has failed shows the last failure in full instead.
        if report.reason.is_none() || !job.state.has_ended() {
            self.warn_of_failures(report);
        }
        let label = self.label.as_ref().map(|label| format!(" of {label}"));
        let line = render::progress(job) + &label.unwrap_or_default();
        if let Some(bar) = &self.bar {
            bar.set_position((job.progress() * 1e3) as u64);
            bar.set_message(line);
        } else if line != self.line {
            say!(" {line}");
            self.line = line;
        }
    }

    fn warn_of_failures(&mut self, report: &JobReport) {
        let first_kept = report.failure_count - report.failures.len() as u32;
        for (failure, number) in report.failures.iter().zip(first_kept..MAX_WARNINGS) {
            if number >= self.failures_seen {
                let cause = failure.message.lines().next().unwrap_or_default();
                self.warn(format!("{} failed on {}: {cause}", failure.attempt, failure.tracker));
            }
        }
        self.failures_seen = report.failure_count;
    }

    fn warn(&self, text: String) {
        beside_bars(|| say!("warning: {}", printable(&text)));
    }
}
