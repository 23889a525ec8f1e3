//! What a heartbeat, or the lack of one, means for the jobs.

use std::collections::{BTreeMap, BTreeSet};

use millrun::model::JobId;
use millrun_protocol::heartbeat::{Action, AttemptEnd, BeatReply, Heartbeat, Hello, TrackerId};
use millrun_protocol::report::AttemptLog;

use super::cluster::Timer;
use super::job::Holdings;
use super::{Core, Effect};

/// How long a tracker whose connection has closed has to come back.
const RECONNECT_GRACE_MS: u64 = 500;

const MAX_DEPARTED: usize = 10_000;

impl Core {
    pub(super) fn on_heartbeat(&mut self, beat: Heartbeat) {
        let (id, may_be_held) = (beat.tracker, beat.may_be_held());
        self.cluster.totals.heartbeats += 1;
        let last_beat = self.cluster.trackers.get_mut(id).map(|tracker| tracker.last_beat);
        if last_beat.is_some_and(|last| beat.number < last) {
            return;
        }
        // A hello from before the tracker was given up no longer says what it has.
        let is_stale = self.departed.get(&id).is_some_and(|&last| beat.number <= last);
        if last_beat.is_none() && (beat.hello.is_none() || is_stale) {
            let reply = BeatReply::SayHello;
            return self.cluster.effects.push(Effect::Reply {
                tracker: id,
                beat: beat.number,
                reply,
            });
        }
        if last_beat != Some(beat.number) {
            if let Some(hello) = beat.hello {
                self.on_hello(id, hello, &beat.ended);
            }
            if beat.condition.syncing > 0 {
                self.cluster.trackers.ask_for_work(id);
            }
            if self.cluster.trackers.set_condition(id, Some(beat.condition)) {
                self.on_trackers_changed();
            }
            self.expect_beat_within(id, self.tracker_expiry_ms);
            if let Some(tracker) = self.cluster.trackers.get_mut(id) {
                tracker.last_heard = self.cluster.now;
            }
            self.cluster.trackers.get_in_line(id);
            for (attempt, progress) in beat.progress {
                if let Some(job) = self.jobs.get_mut(&attempt.task.job) {
                    job.on_progress(attempt, progress);
                }
            }
            beat.ended.into_iter().for_each(|end| self.on_attempt_end(id, end));
        }
        self.cluster.trackers.open_beat(id, beat.number, beat.actions_received, may_be_held);
    }

    fn on_hello(&mut self, id: TrackerId, hello: Hello, ended: &[AttemptEnd]) {
        let Hello { info, jobs, running, map_outputs } = hello;
        log::info!("tracker {} of {} is here, with {} slots", info.name, info.rack, info.slots);
        self.cluster.trackers.introduce(id, info);
        let mut holdings: BTreeMap<JobId, Holdings> =
            jobs.into_iter().map(|job| (job, Holdings::default())).collect();
        for attempt in running.into_iter().chain(ended.iter().map(|end| end.attempt)) {
            holdings.entry(attempt.task.job).or_default().attempts.insert(attempt);
        }
        for attempt in map_outputs {
            holdings.entry(attempt.task.job).or_default().map_outputs.insert(attempt);
        }
        for job in self.jobs.keys().copied().collect::<Vec<_>>() {
            let holdings = holdings.remove(&job);
            self.with_job(job, |job, cluster| job.reconcile(id, holdings, cluster));
        }
        holdings.into_keys().for_each(|job| self.cluster.trackers.send(id, Action::Purge(job)));
        self.evict_if_excluded(id);
        self.cluster.trackers.ask_for_work(id);
    }

    fn on_attempt_end(&mut self, tracker: TrackerId, end: AttemptEnd) {
        let attempt = end.attempt;
        if !end.log.text.is_empty() && self.knows(attempt.task.job) {
            self.cluster.effects.push(Effect::Log(AttemptLog {
                attempt,
                tracker: self.cluster.trackers[tracker].info.name.clone(),
                outcome: end.outcome.state(),
                log: end.log.clone(),
            }));
        }
        self.with_job(attempt.task.job, |job, cluster| job.on_attempt_end(end, cluster));
    }

    pub(super) fn on_disconnected(&mut self, id: TrackerId, beat: u64) {
        // A later beat means that it is back already, on another connection.
        if self.cluster.trackers.get_mut(id).is_some_and(|tracker| tracker.last_beat <= beat) {
            self.cluster.trackers.set_condition(id, None);
            self.expect_beat_within(id, RECONNECT_GRACE_MS.min(self.tracker_expiry_ms));
            self.on_trackers_changed();
        }
    }

    fn expect_beat_within(&mut self, id: TrackerId, delay_ms: u64) {
        let Some(tracker) = self.cluster.trackers.get_mut(id) else { return };
        tracker.expires = self.cluster.now + delay_ms;
        if tracker.expires < tracker.next_check {
            tracker.next_check = tracker.expires;
            self.cluster.set_timer(delay_ms, Timer::Expiry(id));
        }
    }

    pub(super) fn check_expiry(&mut self, id: TrackerId) {
        let now = self.cluster.now;
        let tracker = self.cluster.trackers.get_mut(id);
        let Some(tracker) = tracker.filter(|tracker| tracker.next_check <= now) else { return };
        if let Some(left @ 1..) = tracker.expires.checked_sub(now) {
            tracker.next_check = u64::MAX;
            return self.expect_beat_within(id, left);
        }
        let cause = match tracker.is_connected() {
            true => "it is silent",
            false if tracker.is_leaving() => "it was stopped",
            false => "its connection closed",
        };
        let level = if tracker.is_leaving() { log::Level::Info } else { log::Level::Warn };
        log::log!(level, "tracker {} is lost: {cause}", tracker.info.name);
        self.cluster.totals.trackers_lost += 1;
        let jobs: BTreeSet<JobId> = tracker.jobs.clone();
        self.departed.insert(id, tracker.last_beat);
        if self.departed.len() > MAX_DEPARTED {
            self.departed.pop_first();
        }
        for job in jobs {
            self.with_job(job, |job, cluster| job.on_tracker_lost(id, cluster));
        }
        self.cluster.trackers.remove(id, cause);
        self.on_trackers_changed();
    }

    /// Any job may have been waiting for a tracker, or avoiding one because there were others.
    pub(super) fn on_trackers_changed(&mut self) {
        self.touched.extend(self.jobs.keys());
        self.cluster.has_new_work = true;
    }
}
