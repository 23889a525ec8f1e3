//! Finds the pending map whose input is nearest to a tracker.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use itertools::Itertools;
use millrun_protocol::heartbeat::{TrackerId, TrackerInfo};
use millrun_protocol::splits::{Splits, Whereabouts};

use super::tasks::Stage;
use crate::core::Time;
use crate::core::trackers::Trackers;

/// So many take a millisecond or two to add.
const MAPS_IN_A_STEP: u32 = 4_096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Locality {
    Node,
    Rack,
    Anywhere,
}

/// Maps by the places that suit them.
#[derive(Default)]
pub struct Placement {
    hosts: HashMap<String, Host>,
    racks: HashMap<String, Rack>,
    /// Those with no tracker on or near their hosts, so that there is nothing to wait for.
    unplaced: Line,
    /// How many of the maps that the job starts with have been added.
    filled: u32,
    pub is_filled: bool,
    /// Since when each tracker has had no map near it.
    pub waiting: BTreeMap<TrackerId, Time>,
}

#[derive(Default)]
struct Host {
    maps: Line,
    /// Those of its trackers, as of this [`Trackers::roster_version`].
    racks: Vec<String>,
    version: u64,
}

#[derive(Default)]
struct Rack {
    /// Those with no tracker on their hosts, and the others.
    hostless: Line,
    hosted: Line,
}

/// Maps in order. One that has started is dropped when it is next met.
#[derive(Default)]
struct Line {
    in_order: VecDeque<u32>,
    /// Those that came out of order, to be run again.
    latecomers: BTreeSet<u32>,
}

impl Placement {
    /// Adds some more of the job's maps. A large job takes many steps, so that none is long.
    pub fn fill(&mut self, maps: &Stage, splits: &Splits, trackers: &Trackers) {
        let next = self.filled..maps.total().min(self.filled + MAPS_IN_A_STEP);
        (self.filled, self.is_filled) = (next.end, next.end == maps.total());
        maps.pending.range(next).for_each(|&map| self.add(map, splits, trackers));
    }

    pub fn add(&mut self, map: u32, splits: &Splits, trackers: &Trackers) {
        if map >= self.filled {
            return;
        }
        let Whereabouts { hosts, racks } = splits.whereabouts(map);
        let mut has_host = false;
        for &name in &hosts {
            change(&mut self.hosts, name, |host| {
                if host.version != trackers.roster_version() {
                    host.version = trackers.roster_version();
                    host.racks = trackers.named(name).map(|it| it.info.rack.clone()).collect();
                }
                host.maps.add(map);
                for rack in host.racks.iter().filter(|rack| !racks.contains(&rack.as_str())) {
                    change(&mut self.racks, rack, |rack| rack.hosted.add(map));
                }
                has_host |= !host.racks.is_empty();
            });
        }
        for name in &racks {
            change(&mut self.racks, name, |rack| match has_host {
                true => rack.hosted.add(map),
                false => rack.hostless.add(map),
            });
        }
        if !has_host && !racks.iter().any(|rack| trackers.has_rack(rack)) {
            self.unplaced.add(map);
        }
    }

    /// The nearest acceptable map that is within `reach`, or that could be no nearer elsewhere.
    pub fn pick(
        &mut self,
        tracker: &TrackerInfo,
        reach: Locality,
        maps: &Stage,
        is_acceptable: impl Fn(u32) -> bool,
    ) -> Option<u32> {
        let on_host = self.hosts.get_mut(&tracker.name).map(|host| &mut host.maps);
        let (hostless, hosted) =
            self.racks.get_mut(&tracker.rack).map(|it| (&mut it.hostless, &mut it.hosted)).unzip();
        let hosted = hosted.filter(|_| reach >= Locality::Rack);
        let mut lines = [on_host, hostless, Some(&mut self.unplaced), hosted].into_iter().flatten();
        lines.find_map(|line| line.first(maps, &is_acceptable)).or_else(|| {
            let anywhere = (reach == Locality::Anywhere).then_some(&maps.pending)?;
            anywhere.iter().copied().find(|&map| is_acceptable(map))
        })
    }
}

impl Line {
    fn add(&mut self, map: u32) {
        match self.in_order.back() {
            Some(&last) if last == map => {}
            Some(&last) if last > map => drop(self.latecomers.insert(map)),
            _ => self.in_order.push_back(map),
        }
    }

    fn first(&mut self, maps: &Stage, is_acceptable: impl Fn(u32) -> bool) -> Option<u32> {
        while self.in_order.pop_front_if(|map| !maps.is_pending(*map)).is_some() {}
        while self.latecomers.first().is_some_and(|&map| !maps.is_pending(map)) {
            self.latecomers.pop_first();
        }
        let mut all = self.in_order.iter().merge(&self.latecomers).copied();
        all.find(|&map| maps.is_pending(map) && is_acceptable(map))
    }
}

/// Copies the name only if it is new.
fn change<T: Default>(all: &mut HashMap<String, T>, name: &str, change: impl FnOnce(&mut T)) {
    match all.get_mut(name) {
        Some(known) => change(known),
        None => change(all.entry(name.into()).or_default()),
    }
}

/// `None` for a split that names no place.
pub fn locality(
    Whereabouts { hosts, racks }: &Whereabouts,
    tracker: &TrackerInfo,
    trackers: &Trackers,
) -> Option<Locality> {
    let of_hosts = hosts.iter().flat_map(|host| trackers.named(host)).map(|it| &*it.info.rack);
    if hosts.is_empty() && racks.is_empty() {
        None
    } else if hosts.contains(&&*tracker.name) {
        Some(Locality::Node)
    } else if racks.iter().copied().chain(of_hosts).any(|rack| rack == tracker.rack) {
        Some(Locality::Rack)
    } else {
        Some(Locality::Anywhere)
    }
}
