//! Starts a second attempt for a task that a fresh one is expected to finish well before.

use std::cmp::Reverse;

use itertools::Itertools;
use millrun::model::{TaskId, TaskKind};
use millrun_protocol::heartbeat::TrackerId;

use super::assign::ATTEMPTS_PER_GENERATION;
use super::{Attempt, Job};
use crate::core::Time;
use crate::core::cluster::{Cluster, Timer};
use crate::core::trackers::Trackers;

const INTERVAL_MS: u64 = 500;
const MAX_BACKUPS_IN_A_STEP: usize = 512;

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
        if !self.policy().of(kind).speculative || !self.tasks[kind].pending.is_empty() {
            return;
        }
        let (mut stragglers, mut attempts, mut paired) = (Vec::new(), 0, 0);
        let running = self.running.iter().filter(|(id, _)| id.task.kind == kind);
        for (count, (id, attempt)) in running.dedup_by_with_count(|a, b| a.0.task == b.0.task) {
            attempts += count;
            if count > 1 {
                paired += 1;
            } else if let Some(gain) = self.expected_gain(id.task, attempt, cluster.now) {
                stragglers.push((Reverse(gain), id.task, attempt.tracker));
            }
        }
        let allowed = usize::max(attempts / 10, 4).saturating_sub(paired).min(room as usize);
        let allowed = allowed.min(MAX_BACKUPS_IN_A_STEP).min(stragglers.len());
        let task_mb = self.task_mb(kind);
        let has_room = |it, trackers: &Trackers| {
            trackers.has_free_slot(it) && trackers[it].is_usable() && trackers[it].can_fit(task_mb)
        };
        let free = cluster.trackers.with_free_slots().filter(|&it| has_room(it, &cluster.trackers));
        let mut free: Vec<_> = free.take(if allowed > 0 { usize::MAX } else { 0 }).collect();
        for (_, task, slow) in stragglers.into_iter().k_smallest(allowed) {
            let suits = |&it: &TrackerId| it != slow && !self.avoids(task, it, cluster);
            let Some(place) = free.iter().position(suits) else { continue };
            log::info!("{task} is slow on {}: starting a backup", cluster.trackers[slow].info.name);
            self.launch(task, free[place], cluster);
            if !has_room(free[place], &cluster.trackers) {
                free.remove(place);
            }
        }
    }

    /// How much sooner a fresh attempt would finish, if that is worth a slot.
    fn expected_gain(&self, task: TaskId, attempt: &Attempt, now: Time) -> Option<u64> {
        let stage = &self.tasks[task.kind];
        if stage.timed_size == 0 {
            return None;
        }
        let fresh = stage.timed_ms as f64 * attempt.size as f64 / stage.timed_size as f64;
        let elapsed = (now - attempt.started) as f64;
        // Progress counts input read, so a task may show none or all of it for a long time.
        let done = f64::from(attempt.progress.fraction).clamp(0.2, 0.8);
        let gain = elapsed * (1.0 - done) / done - fresh;
        (elapsed > fresh.max(MIN_GAIN_MS as f64) && gain > fresh + MIN_GAIN_MS as f64)
            .then_some(gain as u64)
            .filter(|_| self.tasks[task].launches < ATTEMPTS_PER_GENERATION / 2)
    }

    pub(super) fn note_duration(&mut self, task: TaskId, attempt: &Attempt, now: Time) {
        let stage = &mut self.tasks[task.kind];
        stage.timed_ms += now - attempt.started;
        stage.timed_size = stage.timed_size.saturating_add(attempt.size);
    }

    pub(super) fn size_of(&self, task: TaskId) -> u64 {
        match task.kind {
            TaskKind::Map => self.spec.splits.size(task.index).max(1),
            _ => 1,
        }
    }
}
