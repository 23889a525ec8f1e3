//! What every job acts on: the trackers, the timers and the effects of the current step.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use millrun::model::JobId;
use millrun_protocol::heartbeat::TrackerId;
use millrun_protocol::report::Totals;

use super::trackers::Trackers;
use super::{Effect, Time};

/// Between the steps of long work, so that heartbeats are answered meanwhile.
pub const BREATHER_MS: u64 = 4;

/// Timers are never cancelled. One that fires late or needlessly finds nothing to do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timer {
    Expiry(TrackerId),
    /// The tracker has waited long enough for a task near its data.
    Offer(TrackerId),
    Pardon(TrackerId),
    /// More free slots are to be given out.
    Deal,
    /// A large job has more maps to place.
    Advance(JobId),
    /// All journals have been read, so trackers can be heard.
    Recovered(JobId),
    Recovery(JobId),
    Speculation(JobId),
    /// The homes of its reduces are to hear of new map output.
    Locate(JobId),
}

pub struct Cluster {
    pub now: Time,
    pub epoch: u64,
    pub trackers: Trackers,
    pub effects: Vec<Effect>,
    pub totals: Totals,
    /// Set when trackers that were turned away may now get a task.
    pub has_new_work: bool,
    timers: BinaryHeap<Reverse<(Time, Timer)>>,
}

impl Cluster {
    pub fn new(epoch: u64) -> Self {
        Self {
            now: 0,
            epoch,
            trackers: Trackers::default(),
            effects: Vec::new(),
            totals: Totals::default(),
            has_new_work: false,
            timers: BinaryHeap::new(),
        }
    }

    pub fn set_timer(&mut self, delay_ms: u64, timer: Timer) {
        self.timers.push(Reverse((self.now + delay_ms, timer)));
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.timers.peek().map(|Reverse((time, _))| *time)
    }

    pub fn take_due_timer(&mut self) -> Option<Timer> {
        self.next_deadline().filter(|&time| time <= self.now)?;
        self.timers.pop().map(|Reverse((_, timer))| timer)
    }

    /// Replies come last, after the journal entries that they rest on.
    pub fn take_effects(&mut self) -> Vec<Effect> {
        self.trackers.answer_beats(&mut self.effects);
        std::mem::take(&mut self.effects)
    }
}
