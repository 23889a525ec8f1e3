//! `millrun job history ID`: how long a job's tasks took, and which held it up.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use millrun::model::{JobId, TaskKind};
use millrun_protocol::report::{AttemptRecord, AttemptState, JobReport};
use millrun_protocol::rpc::Link;
use serde::Serialize;

use super::attempts;
use crate::reporting::Options;
use crate::{debug, render};

const SLOWEST_SHOWN: usize = 5;

#[derive(Serialize)]
struct History {
    #[serde(flatten)]
    report: JobReport,
    stages: Vec<Stage>,
    skew: Option<String>,
    slowest: Vec<AttemptRecord>,
    failures_by_tracker: BTreeMap<String, u32>,
}

/// Its times are of the attempts that succeeded.
#[derive(Serialize)]
pub struct Stage {
    pub name: &'static str,
    attempts: usize,
    pub succeeded: usize,
    /// Since the job was submitted.
    pub start_ms: u64,
    pub end_ms: u64,
    shortest_ms: u64,
    pub median_ms: u64,
    pub longest_ms: u64,
}

pub async fn show(link: &Link, job: JobId, options: &Options) -> Result<()> {
    let report = super::report(link, job).await?;
    let mut attempts = attempts::ended(link, job).await?;
    let (stages, skew) = (Stage::all(&attempts, &report), debug::skew(&attempts));
    let mut failures_by_tracker = BTreeMap::new();
    for failed in attempts.iter().filter(|record| record.state == AttemptState::Failed) {
        *failures_by_tracker.entry(failed.tracker.clone()).or_default() += 1;
    }
    attempts.sort_by_key(|record| Reverse(record.elapsed_ms));
    attempts.truncate(SLOWEST_SHOWN);
    let history = History { report, stages, skew, slowest: attempts, failures_by_tracker };
    options.print(&history, || history.text())
}

impl Stage {
    /// Those that have had an attempt, in order.
    pub fn all(attempts: &[AttemptRecord], report: &JobReport) -> Vec<Self> {
        let kinds = [
            ("setup", TaskKind::Setup),
            ("map", TaskKind::Map),
            ("reduce", TaskKind::Reduce),
            ("cleanup", TaskKind::Cleanup),
        ];
        kinds.into_iter().filter_map(|kind| Self::of(kind, attempts, report)).collect()
    }

    fn of(
        (name, kind): (&'static str, TaskKind),
        all: &[AttemptRecord],
        report: &JobReport,
    ) -> Option<Self> {
        let attempts = || all.iter().filter(|record| record.attempt.task.kind == kind);
        let succeeded = attempts().filter(|record| record.state == AttemptState::Succeeded);
        let mut times: Vec<_> = succeeded.map(|record| record.elapsed_ms).collect();
        times.sort_unstable();
        let time_at = |place: usize| times.get(place).copied().unwrap_or(0);
        let since_submission = |ms: u64| ms.saturating_sub(report.job.submitted_ms);
        Some(Self {
            name,
            attempts: attempts().count(),
            succeeded: times.len(),
            start_ms: since_submission(attempts().map(|it| it.started_ms).min()?),
            end_ms: since_submission(attempts().map(|it| it.started_ms + it.elapsed_ms).max()?),
            shortest_ms: time_at(0),
            median_ms: time_at(times.len() / 2),
            longest_ms: time_at(times.len().saturating_sub(1)),
        })
    }
}

impl History {
    fn text(&self) -> String {
        let stages = self.stages.iter().map(|it| {
            let [start, end, shortest, median, longest] =
                [it.start_ms, it.end_ms, it.shortest_ms, it.median_ms, it.longest_ms]
                    .map(render::seconds);
            let counts = format!("{}/{}", it.succeeded, it.attempts);
            [it.name.into(), counts, start, end, shortest, median, longest]
        });
        let header = ["STAGE", ">SUCCEEDED", ">FROM", ">UNTIL", ">SHORTEST", ">MEDIAN", ">LONGEST"];
        let mut parts = vec![
            super::status(&self.report),
            format!("Submitted: {}", render::moment(self.report.job.submitted_ms)),
            render::table(header, stages),
            format!("Slowest attempts:\n{}", attempts::table(&self.slowest)),
        ];
        parts.extend(self.skew.clone());
        if !self.failures_by_tracker.is_empty() {
            let rows = self.failures_by_tracker.iter();
            let rows = rows.map(|(tracker, count)| [tracker.clone(), count.to_string()]);
            parts.push(render::table(["TRACKER", ">FAILED ATTEMPTS"], rows));
        }
        parts.join("\n\n")
    }
}
