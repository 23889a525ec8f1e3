//! Gives reduces a home while maps run: a tracker that copies their input ahead.
//!
//! A home takes no slot and binds nobody. It gets neighbouring reduces, whose segments lie side by
//! side in each map's output. It starts them from the front, and idle trackers take from the back.

use std::collections::BTreeMap;
use std::ops::Range;

use millrun::model::TaskKind;
use millrun_protocol::heartbeat::TrackerId;

use super::Job;
use crate::core::Time;
use crate::core::cluster::{Cluster, Timer};

/// Reduces wait for their homes for this fraction of the time that went into copying.
const COPYING_PER_WAIT: u64 = 50;

#[derive(Default)]
pub struct Homes {
    homes: BTreeMap<TrackerId, Home>,
    /// By their first reduce.
    in_order: BTreeMap<u32, TrackerId>,
    /// Those that get one next come last.
    homeless: Vec<Range<u32>>,
    /// How many reduces have a home, and how many slots the homes have.
    housed: u32,
    slots: u32,
    /// When the first home was given.
    pub since: Option<Time>,
    /// Until when no reduce is taken from its home.
    reserved_until: Option<Time>,
}

struct Home {
    reduces: Range<u32>,
    slots: u32,
}

impl Homes {
    pub fn of(&self, tracker: TrackerId) -> Range<u32> {
        self.homes.get(&tracker).map_or(0..0, |home| home.reduces.clone())
    }

    /// Returns the home that has lost the reduce, if one has.
    pub fn note_launch(&mut self, reduce: u32, tracker: TrackerId) -> Option<TrackerId> {
        let (&first, &home) = self.in_order.range(..=reduce).next_back()?;
        // A second attempt at an earlier one says nothing about those that follow it.
        let is_taken = home != tracker && reduce + 1 == self.of(home).end;
        is_taken.then(|| self.shrink(home, reduce - first)).map(|()| home)
    }

    /// Leaves a tracker its first `count` reduces.
    pub fn shrink(&mut self, tracker: TrackerId, count: u32) {
        let Some(Home { reduces, slots }) = self.homes.get_mut(&tracker) else { return };
        let rest = reduces.start + count..reduces.end;
        reduces.end = rest.start;
        self.housed -= rest.len() as u32;
        if count == 0 {
            self.slots -= *slots;
            self.in_order.remove(&rest.start);
            self.homes.remove(&tracker);
        }
        self.homeless.push(rest);
    }

    /// Gives a tracker up to `count` reduces.
    fn settle(&mut self, tracker: TrackerId, slots: u32, count: u32) {
        let Some(free) = self.homeless.pop() else { return };
        let reduces = free.start..free.end.min(free.start + count);
        self.homeless.extend((reduces.end < free.end).then_some(reduces.end..free.end));
        self.housed += reduces.len() as u32;
        self.slots += slots;
        self.in_order.insert(reduces.start, tracker);
        self.homes.insert(tracker, Home { reduces, slots });
    }
}

impl Job {
    /// Keeps a tracker's reduces in proportion to its slots. Returns whether it is or was a home.
    pub(super) fn review_home(&mut self, id: TrackerId, cluster: &Cluster) -> bool {
        let (tracker, had) = (&cluster.trackers[id], self.homes.of(id).len() as u32);
        if !tracker.is_connected() {
            return false;
        }
        if self.tasks[TaskKind::Map].is_done() || !self.tasks[TaskKind::Reduce].is_untouched() {
            return had > 0;
        }
        let (reduces, slots, all_slots) =
            (self.reduces(), tracker.info.slots, cluster.trackers.slots());
        let share = |reduces: u32, all_slots: u32| {
            (u64::from(reduces) * u64::from(slots)).div_ceil(all_slots.max(slots).max(1).into())
                as u32
        };
        let is_fit = tracker.is_usable()
            && tracker.can_ever_fit(self.task_mb(TaskKind::Reduce))
            && !self.shunned.contains(&id);
        let homes = &mut self.homes;
        let fair = if is_fit { share(reduces, all_slots) } else { 0 };
        if had > fair + fair / 4 {
            // The cluster has grown, or the tracker is on its way out.
            homes.shrink(id, fair);
        } else if had == 0 && fair > 0 && homes.housed < reduces {
            if homes.since.is_none() {
                homes.since = Some(cluster.now);
                homes.homeless.push(0..reduces);
            }
            let count = share(reduces - homes.housed, all_slots.saturating_sub(homes.slots));
            homes.settle(id, slots, count.min(fair));
            self.locating.start_over(id);
        }
        had > 0 || !self.homes.of(id).is_empty()
    }

    /// One of the tracker's own, or else one with no home, or else another's.
    pub(super) fn pick_reduce(&mut self, tracker: TrackerId, cluster: &mut Cluster) -> Option<u32> {
        let pending = &self.tasks[TaskKind::Reduce].pending;
        let homeless = &mut self.homes.homeless;
        while homeless.pop_if(|range| pending.range(range.clone()).next().is_none()).is_some() {}
        let suits =
            |&index: &u32| !self.avoids(self.id().task(TaskKind::Reduce, index), tracker, cluster);
        let first_in = |range: Range<u32>| pending.range(range).copied().find(suits);
        let Some(since) = self.homes.since else { return first_in(0..self.reduces()) };
        let own = first_in(self.homes.of(tracker));
        let own = own.or_else(|| first_in(self.homes.homeless.last()?.clone()));
        let other = pending.iter().rev().copied().find(suits);
        let wait = ((cluster.now - since) / COPYING_PER_WAIT).min(self.policy().locality_wait_ms);
        // Never none, so that homes with a free slot are asked first.
        let reserved_until = *self.homes.reserved_until.get_or_insert(cluster.now + wait.max(1));
        if own.is_none() && cluster.now < reserved_until {
            cluster.set_timer(reserved_until - cluster.now, Timer::Offer(tracker));
            return None;
        }
        own.or(other)
    }
}
