//! The trackers that the master knows, indexed so that no event has to scan them.

mod roster;
mod tracker;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Index;

use fnv::FnvHashMap;
use millrun_protocol::command::Duty;
use millrun_protocol::heartbeat::{Action, BeatReply, Condition, TrackerId, TrackerInfo};
use millrun_protocol::report::{TrackerState, TrackerStatus};

pub use self::tracker::Tracker;
use super::Effect;

/// How many trackers that have gone are still listed.
const MAX_LOST: usize = 1_000;

/// How many jobs that went on to succeed must shun a tracker before all jobs do.
const SHUNS_TO_BLACKLIST: u32 = 4;

/// How many attempts may wait for a tracker's disk outside its slots, unless it has more slots.
/// Syncs that overlap share their flushes.
const MAX_SYNCING: u32 = 16;

#[derive(Default)]
pub struct Trackers {
    /// A fixed hash keeps their order the same from run to run.
    all: FnvHashMap<TrackerId, Tracker>,
    /// Connected, healthy and at work.
    usable: BTreeSet<TrackerId>,
    /// The usable ones' slots and memory, and the largest task that each takes.
    slots: u32,
    memory_mb: u64,
    sizes: BTreeSet<(u64, TrackerId)>,
    /// By name, for those that are not to work as usual.
    duties: BTreeMap<String, Duty>,
    lost: BTreeMap<String, TrackerStatus>,
    by_name: BTreeMap<String, BTreeSet<TrackerId>>,
    by_rack: BTreeMap<String, BTreeSet<TrackerId>>,
    roster_version: u64,
    blacklisted: BTreeSet<TrackerId>,
    /// Those with a free slot, longest waiting first. Others linger until they reach the front.
    line: VecDeque<TrackerId>,
    /// Those that may get a task in this step even if no job has new work.
    askers: BTreeSet<TrackerId>,
    to_answer: BTreeSet<TrackerId>,
    last_heard: Option<TrackerId>,
}

impl Index<TrackerId> for Trackers {
    type Output = Tracker;

    fn index(&self, id: TrackerId) -> &Tracker {
        &self.all[&id]
    }
}

/// Joining, beating and leaving.
impl Trackers {
    pub fn get_mut(&mut self, id: TrackerId) -> Option<&mut Tracker> {
        self.all.get_mut(&id)
    }

    /// Adds a tracker, or starts afresh on the actions for one that is known.
    pub fn introduce(&mut self, id: TrackerId, info: TrackerInfo) {
        let tracker = self.all.entry(id).or_insert_with(|| {
            // No map is to wait for one that only sets jobs up and commits them.
            if info.slots > 0 {
                self.by_name.entry(info.name.clone()).or_default().insert(id);
                self.by_rack.entry(info.rack.clone()).or_default().insert(id);
            }
            self.roster_version += 1;
            self.lost.remove(&info.name);
            let duty = self.duties.get(&info.name).copied().unwrap_or_default();
            Tracker::new(info, duty)
        });
        tracker.outbox.clear();
        tracker.confirmed = 0;
    }

    /// Takes note of a beat, which is answered at the end of this step or a later one.
    pub fn open_beat(&mut self, id: TrackerId, number: u64, received: u64, may_be_held: bool) {
        let Some(tracker) = self.all.get_mut(&id) else { return };
        let confirmed = received.saturating_sub(tracker.confirmed).min(tracker.outbox.len() as u64);
        tracker.outbox.drain(..confirmed as usize);
        tracker.confirmed += confirmed;
        tracker.last_beat = number;
        tracker.open_beat = Some((number, may_be_held));
        self.to_answer.insert(id);
        self.last_heard = Some(id);
    }

    /// `None` if its connection has closed. Returns whether that changes if it can be given tasks.
    pub fn set_condition(&mut self, id: TrackerId, condition: Option<Condition>) -> bool {
        self.change(id, |tracker| {
            tracker.is_connected = condition.is_some();
            let Some(new) = condition else { return };
            let (name, old) = (&tracker.info.name, &tracker.condition);
            match &new.sickness {
                same if *same == old.sickness => {}
                Some(cause) => log::warn!("tracker {name} is unhealthy: {cause}"),
                None => log::info!("tracker {name} is healthy again"),
            }
            if new.is_leaving && !old.is_leaving {
                log::info!("tracker {name} is draining, and will then stop");
            }
            tracker.condition = new;
        })
    }

    /// Keeps the indexes of usable trackers true. Returns whether it can take other tasks now.
    fn change(&mut self, id: TrackerId, change: impl FnOnce(&mut Tracker)) -> bool {
        let Some(tracker) = self.all.get_mut(&id) else { return false };
        let (was_usable, was_able) = (tracker.is_usable(), tracker.is_able());
        change(tracker);
        let size = (tracker.largest_task_mb(), id);
        match (was_usable, tracker.is_usable()) {
            (false, true) => {
                self.slots = self.slots.wrapping_add(tracker.info.slots);
                self.memory_mb = self.memory_mb.wrapping_add(tracker.info.memory_mb);
                self.sizes.insert(size);
                self.usable.insert(id)
            }
            (true, false) => {
                self.slots = self.slots.wrapping_sub(tracker.info.slots);
                self.memory_mb = self.memory_mb.wrapping_sub(tracker.info.memory_mb);
                self.sizes.remove(&size);
                self.usable.remove(&id);
                Vec::from_iter(self.last_resorts()).into_iter().for_each(|it| self.get_in_line(it));
                true
            }
            _ => was_able != tracker.is_able(),
        }
    }

    pub fn remove(&mut self, id: TrackerId, cause: &str) {
        self.set_condition(id, None);
        let Some(tracker) = self.all.remove(&id) else { return };
        let (state, note) = (TrackerState::Lost, Some(cause.into()));
        let status = TrackerStatus { state, note, ..tracker.status(false, false) };
        let info = tracker.info;
        for (index, key) in [(&mut self.by_name, info.name), (&mut self.by_rack, info.rack)] {
            if index.get_mut(&key).is_some_and(|ids| ids.remove(&id) && ids.is_empty()) {
                index.remove(&key);
            }
        }
        self.roster_version += 1;
        self.blacklisted.remove(&id);
        if !self.by_name.contains_key(&status.name) {
            if self.lost.len() == MAX_LOST {
                self.lost.pop_first();
            }
            self.lost.insert(status.name.clone(), status);
        }
    }

    pub fn send(&mut self, id: TrackerId, action: Action) {
        if let Some(tracker) = self.all.get_mut(&id) {
            tracker.outbox.push_back(action);
            self.to_answer.insert(id);
        }
    }

    pub fn answer_beats(&mut self, effects: &mut Vec<Effect>) {
        while let Some(id) = self.to_answer.pop_first() {
            let Some(Tracker { outbox, open_beat, .. }) = self.all.get_mut(&id) else { continue };
            if let Some((beat, _)) = open_beat.take_if(|(_, hold)| !*hold || !outbox.is_empty()) {
                let reply = BeatReply::Actions(outbox.iter().cloned().collect());
                effects.push(Effect::Reply { tracker: id, beat, reply });
            }
        }
    }
}

/// Slots.
impl Trackers {
    pub fn has_free_slot(&self, id: TrackerId) -> bool {
        self.all.get(&id).is_some_and(|it| {
            let is_open = it.is_usable() || it.is_able() && self.usable.is_empty();
            let vacated = it.condition.syncing.min(it.info.slots.max(MAX_SYNCING));
            is_open && it.busy_slots.saturating_sub(vacated) < it.info.slots
        })
    }

    /// How many slots have this much of the cluster's memory to themselves.
    pub fn slots_worth(&self, memory_mb: u64) -> u32 {
        let slots = memory_mb.saturating_mul(self.slots.into()).checked_div(self.memory_mb);
        slots.unwrap_or(0).min(self.slots.into()) as u32
    }

    /// Of the trackers that take tasks.
    pub fn slots(&self) -> u32 {
        self.slots
    }

    pub fn largest_task_mb(&self) -> Option<u64> {
        self.sizes.last().map(|&(size, _)| size)
    }

    pub fn occupy_slot(&mut self, id: TrackerId, memory_mb: u64) {
        self.all.entry(id).and_modify(|tracker| {
            tracker.busy_slots += 1;
            tracker.reserved_mb += memory_mb;
        });
    }

    pub fn release_slot(&mut self, id: TrackerId, memory_mb: u64) {
        self.all.entry(id).and_modify(|tracker| {
            tracker.busy_slots -= 1;
            tracker.reserved_mb -= memory_mb;
        });
        self.ask_for_work(id);
    }

    pub fn ask_for_work(&mut self, id: TrackerId) {
        self.askers.insert(id);
        self.get_in_line(id);
    }

    pub fn take_asker(&mut self) -> Option<TrackerId> {
        self.askers.pop_first()
    }

    pub fn get_in_line(&mut self, id: TrackerId) {
        if let Some(tracker) = self.all.get_mut(&id).filter(|tracker| !tracker.is_in_line) {
            tracker.is_in_line = true;
            self.line.push_back(id);
        }
    }

    /// Takes the tracker with a free slot that has waited longest out of the line.
    pub fn next_in_line(&mut self) -> Option<TrackerId> {
        loop {
            let id = self.line.pop_front()?;
            self.all.entry(id).and_modify(|tracker| tracker.is_in_line = false);
            if self.has_free_slot(id) {
                return Some(id);
            }
        }
    }

    pub fn with_free_slots(&self) -> impl Iterator<Item = TrackerId> {
        self.line.iter().copied().filter(|&id| self.has_free_slot(id))
    }
}

/// Choosing among them.
impl Trackers {
    /// The one last heard from comes first, as the likeliest to be alive.
    pub fn usable(&self) -> impl Iterator<Item = TrackerId> {
        let last_heard = self.last_heard.filter(|id| self.usable.contains(id));
        last_heard.into_iter().chain(self.usable.iter().copied())
    }

    pub fn is_usable(&self, id: TrackerId) -> bool {
        self.usable.contains(&id)
    }

    /// Those that are draining, if there are no others.
    pub fn last_resorts(&self) -> impl Iterator<Item = TrackerId> {
        let all = self.usable.is_empty().then_some(&self.all).into_iter().flatten();
        all.filter(|(_, tracker)| tracker.is_able()).map(|(&id, _)| id)
    }

    /// Whether a usable tracker besides `these` is large enough for a task.
    pub fn has_others<'a>(&self, these: impl Iterator<Item = &'a TrackerId>, task_mb: u64) -> bool {
        let these: BTreeSet<_> = these.collect();
        self.sizes.range((task_mb, TrackerId(0))..).any(|(_, id)| !these.contains(id))
    }

    pub fn named(&self, name: &str) -> impl Iterator<Item = &Tracker> {
        self.by_name.get(name).into_iter().flatten().map(|id| &self.all[id])
    }

    /// Changes whenever [`Self::named`] may. Zero until the first tracker comes.
    pub fn roster_version(&self) -> u64 {
        self.roster_version
    }

    pub fn has_rack(&self, rack: &str) -> bool {
        self.by_rack.contains_key(rack)
    }

    pub fn blacklisted(&self) -> &BTreeSet<TrackerId> {
        &self.blacklisted
    }

    /// Records that a job succeeded without this tracker. Returns whether that blacklists it.
    pub fn note_shunned(&mut self, id: TrackerId) -> bool {
        let Some(tracker) = self.all.get_mut(&id) else { return false };
        tracker.shuns += 1;
        tracker.shuns >= SHUNS_TO_BLACKLIST && self.blacklisted.insert(id)
    }

    pub fn pardon(&mut self, id: TrackerId) {
        self.all.entry(id).and_modify(|tracker| tracker.shuns = 0);
        self.blacklisted.remove(&id);
    }
}
