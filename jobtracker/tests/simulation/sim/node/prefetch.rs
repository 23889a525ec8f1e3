//! A simulated tracker copies map output the moment it hears of it.

use std::collections::BTreeMap;
use std::ops::Range;

use millrun::model::{AttemptId, JobId, TaskId};
use millrun_protocol::locations::{MapOutputs, News};

use crate::sim::Sim;

/// The version of each map's output.
type Shelf = BTreeMap<AttemptId, u64>;

#[derive(Default)]
pub struct Copies {
    known: MapOutputs,
    home_of: Range<u32>,
    shelves: BTreeMap<u32, Shelf>,
}

impl Sim {
    pub(super) fn prefetch(&mut self, node: usize, job: JobId, news: &News) {
        self.job(job).moves_told += news.pages.iter().map(|page| page.moves.len()).sum::<usize>();
        let process = self.nodes[node].process.as_mut().expect("it has just been told");
        assert!(process.jobs.contains(&job), "locations come before the brief");
        let mut copies = process.copies.remove(&job).unwrap_or_default();
        copies.known.learn(news);
        copies.home_of = news.home_of.clone();
        copies.shelves.retain(|reduce, _| news.home_of.contains(reduce));
        for holder in copies.known.holders() {
            for map in holder.maps.iter().map(|(_, map)| map.of(job)) {
                let version = self.read(node, &holder.peer, map);
                for reduce in news.home_of.clone() {
                    copies.shelves.entry(reduce).or_default().extend(version.map(|it| (map, it)));
                }
            }
        }
        self.nodes[node].process.as_mut().map(|it| it.copies.insert(job, copies));
    }

    pub(super) fn claim_copies(&mut self, node: usize, reduce: TaskId) -> Shelf {
        let copies =
            self.nodes[node].process.as_mut().and_then(|it| it.copies.get_mut(&reduce.job));
        copies.and_then(|it| it.shelves.remove(&reduce.index)).unwrap_or_default()
    }

    /// The reduces for which a tracker copies ahead.
    pub fn home_of(&self, tracker: &str, job: JobId) -> Range<u32> {
        let copies =
            self.nodes[self.node(tracker)].process.as_ref().and_then(|it| it.copies.get(&job));
        copies.map_or(0..0, |it| it.home_of.clone())
    }

    pub fn segments_prefetched(&self, job: JobId) -> usize {
        self.jobs[&job].prefetched
    }

    pub fn moves_told(&self, job: JobId) -> usize {
        self.jobs[&job].moves_told
    }
}
