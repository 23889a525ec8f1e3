//! Gives free slots to jobs: by priority, then first come, first served.

use millrun_protocol::heartbeat::TrackerId;

use super::Core;

impl Core {
    pub(super) fn schedule(&mut self) {
        if std::mem::take(&mut self.cluster.has_new_work) {
            self.deal_round_the_line();
        }
        while let Some(tracker) = self.cluster.trackers.take_asker() {
            while self.cluster.trackers.has_free_slot(tracker) && self.offer_slot(tracker) {}
        }
    }

    /// One task at a time, so that a small job spreads over the trackers.
    fn deal_round_the_line(&mut self) {
        let mut turned_away = Vec::new();
        while !self.queue.is_empty()
            && let Some(tracker) = self.cluster.trackers.next_in_line()
        {
            if self.offer_slot(tracker) {
                self.cluster.trackers.get_in_line(tracker);
            } else {
                turned_away.push(tracker);
            }
        }
        turned_away.into_iter().for_each(|tracker| self.cluster.trackers.get_in_line(tracker));
    }

    /// Returns whether a job took the slot.
    fn offer_slot(&mut self, tracker: TrackerId) -> bool {
        let Self { queue, jobs, cluster, .. } = self;
        let taker = queue
            .iter()
            .copied()
            .find(|(_, id)| jobs.get_mut(id).is_some_and(|job| job.take_slot(tracker, cluster)));
        if let Some(rank @ (_, id)) = taker
            && jobs[&id].demand().is_none()
        {
            queue.remove(&rank);
        }
        taker.is_some()
    }
}
