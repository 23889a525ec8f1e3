//! Finds the pending map whose input is nearest to a tracker.

use std::collections::{BTreeMap, BTreeSet};

use millrun::model::Split;
use millrun_protocol::heartbeat::{TrackerId, TrackerInfo};

use crate::core::Time;
use crate::core::trackers::Trackers;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Locality {
    Node,
    Rack,
    Anywhere,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Host(String),
    /// The flag is set if no tracker is nearer, so that there is nothing to wait for.
    Rack(String, bool),
    Anywhere(bool),
}

/// Maps by the places that suit them. One that has started is dropped when it is next met.
#[derive(Default)]
pub struct Placement {
    maps: BTreeMap<Place, BTreeSet<u32>>,
    /// Whether the maps that the job starts with have been added.
    pub is_filled: bool,
    /// Since when each tracker has had no map near it.
    pub waiting: BTreeMap<TrackerId, Time>,
}

impl Placement {
    pub fn add(&mut self, map: u32, splits: &[Split], trackers: &Trackers) {
        let split = &splits[map as usize];
        let racks = racks_of(split, trackers);
        let has_host = split.hosts.iter().any(|host| trackers.named(host).next().is_some());
        let has_rack = racks.iter().any(|rack| trackers.has_rack(rack));
        let hosts = split.hosts.iter().map(|host| Place::Host(host.clone()));
        let racks = racks.into_iter().map(|rack| Place::Rack(rack.to_owned(), !has_host));
        for place in hosts.chain(racks).chain([Place::Anywhere(!has_rack)]) {
            self.maps.entry(place).or_default().insert(map);
        }
    }

    /// The nearest acceptable map that is within `reach`, or that could be no nearer elsewhere.
    pub fn pick(
        &mut self,
        tracker: &TrackerInfo,
        reach: Locality,
        pending: &BTreeSet<u32>,
        is_acceptable: impl Fn(u32) -> bool,
    ) -> Option<u32> {
        let places = [
            (Place::Host(tracker.name.clone()), Locality::Node),
            (Place::Rack(tracker.rack.clone(), true), Locality::Node),
            (Place::Anywhere(true), Locality::Node),
            (Place::Rack(tracker.rack.clone(), false), Locality::Rack),
            (Place::Anywhere(false), Locality::Anywhere),
        ];
        places.iter().filter(|(_, needed)| *needed <= reach).find_map(|(place, _)| {
            let maps = self.maps.get_mut(place)?;
            while maps.first().is_some_and(|map| !pending.contains(map)) {
                maps.pop_first();
            }
            maps.iter().copied().find(|&map| pending.contains(&map) && is_acceptable(map))
        })
    }
}

/// `None` for a split that names no place.
pub fn locality(split: &Split, tracker: &TrackerInfo, trackers: &Trackers) -> Option<Locality> {
    if split.hosts.is_empty() && split.racks.is_empty() {
        None
    } else if split.hosts.contains(&tracker.name) {
        Some(Locality::Node)
    } else if racks_of(split, trackers).contains(tracker.rack.as_str()) {
        Some(Locality::Rack)
    } else {
        Some(Locality::Anywhere)
    }
}

fn racks_of<'a>(split: &'a Split, trackers: &'a Trackers) -> BTreeSet<&'a str> {
    let of_hosts = split.hosts.iter().flat_map(|host| trackers.named(host)).map(|it| &it.info.rack);
    split.racks.iter().chain(of_hosts).map(String::as_str).collect()
}
