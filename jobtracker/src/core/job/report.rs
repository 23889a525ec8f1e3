//! A job as its client sees it.

use millrun::model::{AttemptId, TaskKind, settings};
use millrun_protocol::report::{JobReport, JobState, JobSummary, TaskCounts};

use super::Job;
use super::tasks::WHOLE;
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

    /// Keeps the stage's sum true as an attempt's fraction changes. A task is as far as its furthest.
    pub(super) fn note_progress(&mut self, id: AttemptId, before: f32, after: f32) {
        let mut of_rivals = 0.0;
        if self.tasks[id.task].running > 1 {
            let all = self.running.range(id.task.attempt(0)..=id.task.attempt(u32::MAX));
            let rivals = all.filter(|(other, _)| **other != id);
            of_rivals = rivals.map(|(_, it)| it.progress.fraction).fold(0.0, f32::max);
        }
        let [before, after] = [before, after].map(|it| (it.max(of_rivals).min(1.0) * WHOLE) as u64);
        let sum = &mut self.tasks[id.task.kind].progress;
        *sum = *sum + after - before;
    }

    fn counts(&self, kind: TaskKind) -> TaskCounts {
        let stage = &self.tasks[kind];
        // Map output that is lost once no reduce needs it is not made again.
        let is_moot = matches!(self.ending, Some(Ending::Commit(_)));
        let done = if is_moot { stage.total() } else { stage.done };
        let work = done as f32 + stage.progress as f32 / WHOLE;
        TaskCounts {
            total: stage.total(),
            running: stage.under_way,
            done,
            given_up: stage.given_up,
            progress: if stage.total() == 0 { 1.0 } else { work / stage.total() as f32 },
        }
    }
}
