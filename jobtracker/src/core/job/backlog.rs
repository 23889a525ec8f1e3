//! The tasks for which a job could use more trackers.

use std::collections::BTreeMap;

use millrun::model::TaskKind;

use super::Job;
use crate::core::Backlog;

impl Job {
    pub fn backlog(&self, sampled_maps: usize) -> Backlog {
        // Trackers take a while to come, so they are asked for during a new job's setup.
        let is_new = self.generation == 0 && !self.placement.is_filled;
        let kind = self.demand().or((is_new && self.ending.is_none()).then_some(TaskKind::Map));
        let mut places = BTreeMap::new();
        let maps = self.tasks[TaskKind::Map].pending.iter().filter(|_| kind == Some(TaskKind::Map));
        for split in maps.take(sampled_maps).map(|&map| self.spec.splits.whereabouts(map)) {
            for &place in split.hosts.iter().chain(&split.racks) {
                *places.entry(place.to_owned()).or_default() += 1;
            }
        }
        let pending = kind.map_or(0, |kind| self.tasks[kind].pending.len() as u32);
        Backlog { brief: self.spec.brief.clone(), pending, places }
    }
}
