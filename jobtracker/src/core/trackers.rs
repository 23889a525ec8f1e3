//! The trackers that the master knows, indexed so that no event has to scan them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Index;

use millrun::model::JobId;
use millrun_protocol::heartbeat::{Action, BeatReply, TrackerId, TrackerInfo};

use super::{Effect, Time};

/// How many jobs that went on to succeed must shun a tracker before all jobs do.
const SHUNS_TO_BLACKLIST: u32 = 4;

pub struct Tracker {
    pub info: TrackerInfo,
    pub last_beat: u64,
    /// When it is given up, unless it beats first.
    pub expires: Time,
    /// When its earliest expiry timer fires.
    pub next_check: Time,
    /// The jobs that it has tasks or files of.
    pub jobs: BTreeSet<JobId>,
    is_connected: bool,
    sickness: Option<String>,
    busy_slots: u32,
    is_in_line: bool,
    shuns: u32,
    /// Actions that it has not confirmed, and how many came before them.
    outbox: VecDeque<Action>,
    confirmed: u64,
    /// The beat that waits for a reply, and whether it may wait on with nothing to send.
    open_beat: Option<(u64, bool)>,
}

impl Tracker {
    pub fn is_connected(&self) -> bool {
        self.is_connected
    }

    fn is_usable(&self) -> bool {
        self.is_connected && self.sickness.is_none()
    }
}

#[derive(Default)]
pub struct Trackers {
    all: BTreeMap<TrackerId, Tracker>,
    /// Connected and healthy.
    usable: BTreeSet<TrackerId>,
    by_name: BTreeMap<String, BTreeSet<TrackerId>>,
    by_rack: BTreeMap<String, BTreeSet<TrackerId>>,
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
            self.by_name.entry(info.name.clone()).or_default().insert(id);
            self.by_rack.entry(info.rack.clone()).or_default().insert(id);
            Tracker {
                info,
                last_beat: 0,
                expires: 0,
                next_check: Time::MAX,
                jobs: BTreeSet::new(),
                is_connected: false,
                sickness: None,
                busy_slots: 0,
                is_in_line: false,
                shuns: 0,
                outbox: VecDeque::new(),
                confirmed: 0,
                open_beat: None,
            }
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

    /// Returns whether that changes if the tracker can be given tasks.
    pub fn set_condition(
        &mut self,
        id: TrackerId,
        is_connected: bool,
        sickness: Option<String>,
    ) -> bool {
        let Some(tracker) = self.all.get_mut(&id) else { return false };
        if is_connected && tracker.sickness != sickness {
            match &sickness {
                Some(cause) => log::warn!("tracker {} is unhealthy: {cause}", tracker.info.name),
                None => log::info!("tracker {} is healthy again", tracker.info.name),
            }
            tracker.sickness = sickness;
        }
        tracker.is_connected = is_connected;
        if tracker.is_usable() { self.usable.insert(id) } else { self.usable.remove(&id) }
    }

    pub fn remove(&mut self, id: TrackerId) {
        let Some(Tracker { info, .. }) = self.all.remove(&id) else { return };
        for (index, key) in [(&mut self.by_name, info.name), (&mut self.by_rack, info.rack)] {
            if index.get_mut(&key).is_some_and(|ids| ids.remove(&id) && ids.is_empty()) {
                index.remove(&key);
            }
        }
        self.usable.remove(&id);
        self.blacklisted.remove(&id);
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
        self.all.get(&id).is_some_and(|it| it.is_usable() && it.busy_slots < it.info.slots)
    }

    pub fn occupy_slot(&mut self, id: TrackerId) {
        self.all.entry(id).and_modify(|tracker| tracker.busy_slots += 1);
    }

    pub fn release_slot(&mut self, id: TrackerId) {
        self.all.entry(id).and_modify(|tracker| tracker.busy_slots -= 1);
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

    /// Whether there is a usable tracker besides `these`.
    pub fn has_others<'a>(&self, these: impl Iterator<Item = &'a TrackerId>) -> bool {
        let usable: BTreeSet<_> = these.filter(|id| self.usable.contains(id)).collect();
        usable.len() < self.usable.len()
    }

    pub fn named(&self, name: &str) -> impl Iterator<Item = &Tracker> {
        self.by_name.get(name).into_iter().flatten().map(|id| &self.all[id])
    }

    pub fn has_rack(&self, rack: &str) -> bool {
        self.by_rack.contains_key(rack)
    }

    /// Why no task can start, if no tracker is usable.
    pub fn outage(&self) -> Option<String> {
        self.usable.is_empty().then(|| {
            match self.all.values().find_map(|it| Some((&it.info.name, it.sickness.as_ref()?))) {
                Some((name, cause)) => format!("no TaskTracker is healthy ({name}: {cause})"),
                None => {
                    "no TaskTracker is connected\nhelp: start one with `millrun tasktracker`".into()
                }
            }
        })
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
