//! Starts a second attempt for a task that a fresh one is expected to finish well before.

use std::cmp::Reverse;

use millrun::model::{TaskId, TaskKind};

use super::assign::ATTEMPTS_PER_GENERATION;
use super::{Attempt, Job};
use crate::core::Time;
use crate::core::cluster::{Cluster, Timer};

const INTERVAL_MS: u64 = 500;

/// A backup must be expected to save its own duration and this much more.
const MIN_GAIN_MS: u64 = 2_000;

impl Job {
    /// `room` is how many more slots the job may hold.
    pub fn speculate(&mut self, room: u32, cluster: &mut Cluster) {
        if self.ending.is_some() {
            return;
        }
        cluster.set_timer(INTERVAL_MS, Timer::Speculation(self.id()));
        let kind =
            if self.tasks[TaskKind::Map].is_done() { TaskKind::Reduce } else { TaskKind::Map };
        let has_spare_slot = cluster.trackers.with_free_slots().next().is_some();
        if !self.policy().of(kind).speculative
            || !self.tasks[kind].pending.is_empty()
            || !has_spare_slot
        {
            return;
        }
        let (mut stragglers, mut attempts, mut paired) = (Vec::new(), 0, 0);
        for (id, attempt) in self.running.iter().filter(|(id, _)| id.task.kind == kind) {
            attempts += 1;
            if self.attempts_of(id.task).nth(1).is_some() {
                paired += 1;
            } else if let Some(gain) = self.expected_gain(id.task, attempt, cluster.now) {
                stragglers.push((Reverse(gain), id.task, attempt.tracker));
            }
        }
        stragglers.sort_unstable();
        let allowed = usize::max(attempts / 10, 4).saturating_sub(paired / 2).min(room as usize);
        for (_, task, slow) in stragglers.into_iter().take(allowed) {
            let other = (cluster.trackers.with_free_slots())
                .filter(|&tracker| cluster.trackers[tracker].is_usable())
                .filter(|&tracker| cluster.trackers[tracker].can_fit(self.task_mb(kind)))
                .find(|&tracker| tracker != slow && !self.avoids(task, tracker, cluster));
            if let Some(tracker) = other {
                log::info!(
                    "{task} is slow on {}: starting a backup",
                    cluster.trackers[slow].info.name
                );
                self.launch(task, tracker, cluster);
            }
        }
    }

    /// How much sooner a fresh attempt would finish, if that is worth a slot.
    fn expected_gain(&self, task: TaskId, attempt: &Attempt, now: Time) -> Option<u64> {
        let stage = &self.tasks[task.kind];
        if stage.timed_size == 0 || self.tasks[task].launches >= ATTEMPTS_PER_GENERATION / 2 {
            return None;
        }
        let fresh = stage.timed_ms as f64 * self.size_of(task) as f64 / stage.timed_size as f64;
        let elapsed = (now - attempt.started) as f64;
        // Progress counts input read, so a task may show none or all of it for a long time.
        let done = f64::from(attempt.progress.fraction).clamp(0.2, 0.8);
        let gain = elapsed * (1.0 - done) / done - fresh;
        (elapsed > fresh.max(MIN_GAIN_MS as f64) && gain > fresh + MIN_GAIN_MS as f64)
            .then_some(gain as u64)
    }

    pub(super) fn note_duration(&mut self, task: TaskId, duration_ms: u64) {
        let size = self.size_of(task);
        let stage = &mut self.tasks[task.kind];
        stage.timed_ms += duration_ms;
        stage.timed_size = stage.timed_size.saturating_add(size);
    }

    fn size_of(&self, task: TaskId) -> u64 {
        match task.kind {
            TaskKind::Map => self.spec.splits[task.index as usize].size().max(1),
            _ => 1,
        }
    }
}
