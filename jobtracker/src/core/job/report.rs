//! A job as its client sees it.

use itertools::Itertools;
use millrun::model::{TaskKind, settings};
use millrun_protocol::report::{JobReport, JobState, JobSummary, TaskCounts};

use super::Job;
use crate::core::{Ending, Time};

/// Lists hold thousands of names.
const MAX_NAME_BYTES: usize = 500;

impl Job {
    pub fn summary(&self, now: Time) -> JobSummary {
        let state = if self.ending.is_some() {
            JobState::Finishing
        } else if self.has_started() {
            JobState::Running
        } else {
            JobState::Queued
        };
        let name = self.brief().context.settings.get(settings::JOB_NAME).unwrap_or_default();
        JobSummary {
            id: self.id(),
            name: name[..name.floor_char_boundary(MAX_NAME_BYTES)].into(),
            user: self.spec.user.clone(),
            queue: self.queue.clone(),
            priority: self.priority,
            state,
            submitted_ms: self.submitted,
            elapsed_ms: now.saturating_sub(self.submitted),
            maps: self.counts(TaskKind::Map),
            reduces: self.counts(TaskKind::Reduce),
        }
    }

    /// Its counters are those of the attempts that have won.
    pub fn report(&self, now: Time) -> JobReport {
        JobReport {
            job: self.summary(now),
            output: self.brief().output.to_string(),
            reason: None,
            counters: self.tally.totals(),
            failure_count: self.failure_count,
            failures: self.failures.iter().cloned().collect(),
        }
    }

    fn counts(&self, kind: TaskKind) -> TaskCounts {
        let stage = &self.tasks[kind];
        let attempts = self.running.iter().filter(|(id, _)| id.task.kind == kind);
        let (mut running, mut under_way) = (0, 0.0);
        for (_, of_task) in &attempts.chunk_by(|(id, _)| id.task.index) {
            running += 1;
            under_way += of_task.map(|(_, it)| it.progress.fraction).fold(0.0, f32::max);
        }
        // Map output that is lost once no reduce needs it is not made again.
        let is_moot = matches!(self.ending, Some(Ending::Commit(_)));
        let done = if is_moot { stage.total() } else { stage.done };
        let work = done as f32 + under_way;
        TaskCounts {
            total: stage.total(),
            running,
            done,
            given_up: stage.given_up,
            progress: if stage.total() == 0 { 1.0 } else { work / stage.total() as f32 },
        }
    }
}
