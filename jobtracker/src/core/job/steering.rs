//! What users and operators do to a running job.

use millrun::model::AttemptId;
use millrun_protocol::heartbeat::{Action, AttemptEnd, Log, Outcome, TrackerId};
use millrun_protocol::job::Priority;
use millrun_protocol::report::AttemptState;

use super::{Holdings, Job, uses_slot};
use crate::core::Entry;
use crate::core::cluster::Cluster;

impl Job {
    pub fn set_priority(&mut self, priority: Priority, cluster: &mut Cluster) {
        log::info!("{} now has priority {priority}", self.id());
        self.priority = priority;
        self.journal(Entry::Prioritised(priority), cluster);
    }

    pub fn is_running(&self, id: AttemptId) -> bool {
        self.running.contains_key(&id)
    }

    /// If `is_charged`, it counts as one of its task's failures.
    pub fn stop_attempt(&mut self, id: AttemptId, is_charged: bool, cluster: &mut Cluster) {
        let Some(attempt) = self.running.get(&id) else { return };
        cluster.trackers.send(attempt.tracker, Action::Kill(id));
        if is_charged {
            let status = attempt.progress.status.clone();
            let outcome = Outcome::Failed { message: "a user made it fail".into(), status };
            self.on_attempt_end(AttemptEnd { attempt: id, outcome, log: Log::default() }, cluster);
        } else {
            self.forget(id, AttemptState::Killed, "a user killed it", cluster);
            self.refresh(id.task, cluster);
            self.check_launch_limit(id.task, cluster);
        }
    }

    /// Takes the job's maps and reduces off a tracker. A setup or cleanup task is left to finish.
    pub fn evict(&mut self, tracker: TrackerId, cluster: &mut Cluster) {
        let Some(member) = self.members.get(&tracker) else { return };
        let mut kept = Holdings::default();
        for &id in &member.attempts {
            if uses_slot(id.task) {
                cluster.trackers.send(tracker, Action::Kill(id));
            } else {
                kept.attempts.insert(id);
            }
        }
        self.keep_only(tracker, &kept, cluster);
    }

    /// Whether the job would lose work with the tracker.
    pub fn needs(&self, tracker: TrackerId) -> bool {
        self.has_output_on(tracker)
            || self.members.get(&tracker).is_some_and(|member| !member.attempts.is_empty())
    }

    /// Of maps, for reduces that may still read it.
    pub(super) fn has_output_on(&self, tracker: TrackerId) -> bool {
        let is_read = self.reduces() > 0 && self.ending.is_none();
        is_read && self.members.get(&tracker).is_some_and(|member| !member.held.is_empty())
    }

    /// Those that run any of the job's attempts, or only `attempt`.
    pub fn busy_trackers(&self, attempt: Option<AttemptId>) -> impl Iterator<Item = TrackerId> {
        let members = self.members.iter().filter(move |(_, member)| {
            attempt.map_or(!member.attempts.is_empty(), |id| member.attempts.contains(&id))
        });
        members.map(|(&tracker, _)| tracker)
    }
}
