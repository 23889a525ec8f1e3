//! Carries messages between trackers and the master: late, twice or not at all.

use millrun_jobtracker::core::Time;
use rand::Rng;

use super::{Happening, Sim};

/// It leads to one start of the master, and from one start of a tracker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Connection {
    pub node: usize,
    pub epoch: u64,
    pub serial: u64,
}

impl Sim {
    pub(super) fn transmit(&mut self, over: Connection, message: impl Fn() -> Happening) {
        if self.nodes[over.node].is_unplugged || self.chance(self.accidents.message_lost) {
            return;
        }
        for _ in 0..1 + u32::from(self.chance(self.accidents.message_repeated)) {
            let longest: Time = if self.chance(self.accidents.message_late) { 30_000 } else { 3 };
            let delay = self.random.random_range(1..=longest);
            self.after(delay, message());
        }
    }

    /// Cuts a tracker off from all others. Its tasks go on.
    pub fn unplug(&mut self, tracker: &str) {
        let node = self.node(tracker);
        self.nodes[node].is_unplugged = true;
    }

    pub fn plug_in(&mut self, tracker: &str) {
        let node = self.node(tracker);
        self.nodes[node].is_unplugged = false;
    }
}
