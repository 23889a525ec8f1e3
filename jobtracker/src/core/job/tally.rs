//! A job's counters, with each task's share kept small so that it can be taken back.

use std::collections::BTreeMap;

use millrun::model::{Counters, TaskKind, counters};

/// Tasks may each name counters of their own, so the job's number needs a bound too.
const MAX_COUNTERS: usize = 10_000;
const OVERFLOW: counters::Name = ("Job Counters", "Added to counters beyond the first 10000");

/// One task's amounts, by counter.
pub struct Share(Box<[(u32, i64)]>);

#[derive(Default)]
pub struct Tally {
    places: BTreeMap<String, BTreeMap<String, u32>>,
    /// By place.
    names: Vec<(String, String)>,
    totals: Vec<i64>,
    /// The places of the last task's counters. The next most likely has the same.
    last_share: Vec<u32>,
}

impl Tally {
    pub fn add(&mut self, name: (&str, &str), amount: i64) {
        let place = self.place(name);
        self.add_at(place, amount);
    }

    pub fn count_launch(&mut self, kind: TaskKind) {
        self.count_by_kind(kind, counters::LAUNCHED_MAPS, counters::LAUNCHED_REDUCES);
    }

    pub fn count_failure(&mut self, kind: TaskKind) {
        self.count_by_kind(kind, counters::FAILED_MAPS, counters::FAILED_REDUCES);
    }

    pub fn add_share(&mut self, counters: &Counters) -> Share {
        let mut share = Vec::with_capacity(counters.0.values().map(BTreeMap::len).sum());
        for (turn, (name, amount)) in counters.iter().enumerate() {
            let is_same = |&place: &u32| {
                let (group, known) = &self.names[place as usize];
                name == (group.as_str(), known.as_str())
            };
            let place = self.last_share.get(turn).copied().filter(is_same);
            let place = place.unwrap_or_else(|| self.place(name));
            self.add_at(place, amount);
            share.push((place, amount));
        }
        self.last_share.clear();
        self.last_share.extend(share.iter().map(|&(place, _)| place));
        Share(share.into())
    }

    pub fn take_back(&mut self, share: &Share) {
        for &(place, amount) in &share.0 {
            self.add_at(place, amount.wrapping_neg());
        }
    }

    pub fn totals(&self) -> Counters {
        let values = |names: &BTreeMap<String, u32>| {
            names.iter().map(|(name, &place)| (name.clone(), self.totals[place as usize])).collect()
        };
        Counters(self.places.iter().map(|(group, names)| (group.clone(), values(names))).collect())
    }

    fn count_by_kind(&mut self, kind: TaskKind, maps: counters::Name, reduces: counters::Name) {
        match kind {
            TaskKind::Map => self.add(maps, 1),
            TaskKind::Reduce => self.add(reduces, 1),
            TaskKind::Setup | TaskKind::Cleanup => {}
        }
    }

    fn add_at(&mut self, place: u32, amount: i64) {
        self.totals[place as usize] = self.totals[place as usize].wrapping_add(amount);
    }

    fn place(&mut self, (group, name): (&str, &str)) -> u32 {
        if let Some(&place) = self.places.get(group).and_then(|names| names.get(name)) {
            return place;
        }
        if self.totals.len() >= MAX_COUNTERS && group != OVERFLOW.0 {
            return self.place(OVERFLOW);
        }
        let place = self.totals.len() as u32;
        self.totals.push(0);
        self.names.push((group.into(), name.into()));
        self.places.entry(group.into()).or_default().insert(name.into(), place);
        place
    }
}
