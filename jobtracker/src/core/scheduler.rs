//! Gives free slots to jobs, in the turn that their queues give them.

use millrun::model::JobId;
use millrun_protocol::heartbeat::TrackerId;

use super::Core;
use super::cluster::{BREATHER_MS, Timer};
use super::job::Answer;

/// A large job that finds a large cluster idle fills it in several steps.
const MAX_DEALT_IN_A_STEP: u32 = 512;

impl Core {
    pub(super) fn schedule(&mut self) {
        loop {
            if std::mem::take(&mut self.cluster.has_new_work) {
                self.deal_round_the_line();
            }
            while let Some(tracker) = self.cluster.trackers.take_asker() {
                while self.cluster.trackers.has_free_slot(tracker) && self.offer_slot(tracker) {}
            }
            if !self.cluster.has_new_work {
                return;
            }
        }
    }

    /// Tells the queues what a job holds and wants now.
    pub(super) fn note_need(&mut self, job: JobId) {
        let need = self.jobs.get(&job).map(|job| job.need(&self.cluster.trackers));
        let lifts_limit = self.queues.update(job, need, self.cluster.trackers.slots());
        let was_saving = self.saving_memory.remove(&job);
        self.cluster.has_new_work |= lifts_limit || was_saving;
    }

    /// One task at a time, so that a small job spreads over the trackers.
    fn deal_round_the_line(&mut self) {
        let (mut turned_away, mut dealt) = (Vec::new(), 0);
        while self.queues.in_turn(self.cluster.trackers.slots()).next().is_some()
            && let Some(tracker) = self.cluster.trackers.next_in_line()
        {
            if self.offer_slot(tracker) {
                self.cluster.trackers.get_in_line(tracker);
                dealt += 1;
            } else {
                turned_away.push(tracker);
            }
            if dealt == MAX_DEALT_IN_A_STEP {
                self.cluster.set_timer(BREATHER_MS, Timer::Deal);
                break;
            }
        }
        turned_away.into_iter().for_each(|tracker| self.cluster.trackers.get_in_line(tracker));
    }

    /// Returns whether a job took the slot.
    fn offer_slot(&mut self, tracker: TrackerId) -> bool {
        let Self { queues, jobs, cluster, .. } = self;
        let answer = queues.in_turn(cluster.trackers.slots()).find_map(|job| {
            jobs.get_mut(&job)?.offer_slot(tracker, cluster).map(|answer| (job, answer))
        });
        match answer {
            Some((job, Answer::Taken)) => self.note_need(job),
            Some((job, Answer::Saved)) => drop(self.saving_memory.insert(job)),
            None => {}
        }
        matches!(answer, Some((_, Answer::Taken)))
    }
}
