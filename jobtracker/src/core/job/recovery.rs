//! Rebuilds a job from its journal, and squares it with what each tracker really has.

use std::collections::BTreeSet;

use millrun::model::{AttemptId, TaskKind};
use millrun_protocol::heartbeat::{Action, TrackerId};
use millrun_protocol::job::JobSpec;
use millrun_protocol::report::AttemptState;

use super::assign::ATTEMPTS_PER_GENERATION;
use super::tasks::Status;
use super::{Job, uses_slot};
use crate::core::cluster::{Cluster, Timer};
use crate::core::{Entry, Journal};

/// How long a new master waits for the old one's trackers before it reruns their work.
const RECOVERY_GRACE_MS: u64 = 5_000;

/// What a tracker says that it has of one job.
#[derive(Default)]
pub struct Holdings {
    /// Running, or about to be reported.
    pub attempts: BTreeSet<AttemptId>,
    pub map_outputs: BTreeSet<AttemptId>,
}

impl Job {
    /// Entries may be missing anywhere: each is checked as it was when it was new.
    pub fn recover(spec: JobSpec, queue: String, journal: Journal, cluster: &mut Cluster) -> Self {
        let mut job = Self::new(spec, queue, cluster);
        let effects_before = cluster.effects.len();
        let mut ending = None;
        for entry in journal {
            match entry {
                Entry::Accepted { at } => job.submitted = at,
                Entry::Recovered { generation } => job.generation = generation,
                Entry::Joined(tracker) => drop(job.awaited.insert(tracker)),
                Entry::Left(tracker) => drop(job.awaited.remove(&tracker)),
                Entry::Succeeded(id, success) if job.tasks.has(id.task) => {
                    job.tally.count_launch(id.task.kind);
                    job.accept_winner(id, &success, None, cluster);
                }
                // A setup or cleanup task gets all its attempts again under a new master.
                Entry::Failed(failure)
                    if job.tasks.has(failure.attempt.task) && uses_slot(failure.attempt.task) =>
                {
                    job.tally.count_launch(failure.attempt.task.kind);
                    job.accept_failure(failure, cluster);
                }
                Entry::Succeeded(..) | Entry::Failed(_) => {}
                Entry::Prioritised(priority) => job.priority = priority,
                Entry::Ending(decided) => ending = Some(decided),
            }
        }
        if ending.is_some() {
            job.ending = ending;
            cluster.effects.truncate(effects_before);
        }
        job.generation += 1;
        job.journal(Entry::Recovered { generation: job.generation }, cluster);
        cluster.set_timer(1, Timer::Recovered(job.id()));
        log::info!("{} is recovered, and waits for {} trackers", job.id(), job.awaited.len());
        job
    }

    pub fn start_awaiting_trackers(&mut self, cluster: &mut Cluster) {
        cluster.set_timer(RECOVERY_GRACE_MS, Timer::Recovery(self.id()));
    }

    pub fn stop_awaiting_trackers(&mut self, cluster: &mut Cluster) {
        for tracker in std::mem::take(&mut self.awaited) {
            self.journal(Entry::Left(tracker), cluster);
        }
    }

    /// After a tracker's hello. The actions that it had not confirmed have been dropped.
    pub fn reconcile(
        &mut self,
        tracker: TrackerId,
        holdings: Option<Holdings>,
        cluster: &mut Cluster,
    ) {
        self.awaited.remove(&tracker);
        let has_nothing = holdings.is_none();
        let holdings = holdings.unwrap_or_default();
        self.keep_only(tracker, &holdings, cluster);
        if has_nothing {
            return;
        }
        if self.ending.is_some() {
            return cluster.trackers.send(tracker, Action::Purge(self.id()));
        }
        self.enlist(tracker, cluster);
        for id in holdings.map_outputs {
            let winner = self.tasks.has(id.task).then(|| self.tasks[id.task].winner.as_ref());
            let is_missed = winner.flatten().is_some_and(|winner| {
                winner.number == id.number && winner.holder.is_none() && !winner.is_unfetchable
            });
            if is_missed {
                self.set_holder(id.task, Some(tracker), cluster);
                self.kill_attempts_of(id.task, cluster);
            }
        }
        for id in holdings.attempts {
            if self.running.contains_key(&id) {
                continue;
            }
            if self.can_adopt(id) {
                self.note_running(id, tracker, cluster);
            } else {
                cluster.trackers.send(tracker, Action::Kill(id));
            }
        }
    }

    /// An attempt of this master's that is not running has been given up, and never comes back.
    fn can_adopt(&self, AttemptId { task, number }: AttemptId) -> bool {
        number < self.generation * ATTEMPTS_PER_GENERATION
            && uses_slot(task)
            && self.tasks.has(task)
            && self.tasks.status(task) != Status::Done
            && !self.tasks[task].troubles().failures.contains(&number)
            && self.tasks[task].winner.as_ref().is_none_or(|winner| winner.number != number)
    }

    /// Writes off whatever `tracker` was thought to have beyond `holdings`.
    pub(super) fn keep_only(
        &mut self,
        tracker: TrackerId,
        holdings: &Holdings,
        cluster: &mut Cluster,
    ) {
        let Some(member) = self.members.get_mut(&tracker) else { return };
        member.has_brief = false;
        self.locating.start_over(tracker);
        let attempts: Vec<_> = member.attempts.difference(&holdings.attempts).copied().collect();
        for index in member.held.clone() {
            let map = self.id().task(TaskKind::Map, index);
            let attempt = self.tasks[map].winner.as_ref().map(|winner| map.attempt(winner.number));
            if attempt.is_none_or(|attempt| !holdings.map_outputs.contains(&attempt)) {
                self.set_holder(map, None, cluster);
                self.refresh(map, cluster);
            }
        }
        for id in attempts {
            self.forget(id, AttemptState::Lost, "its tracker was lost or excluded", cluster);
            self.refresh(id.task, cluster);
            self.check_launch_limit(id.task, cluster);
        }
    }
}
