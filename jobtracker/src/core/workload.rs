//! What a driver that can get more trackers needs to know.

use std::collections::BTreeMap;
use std::sync::Arc;

use millrun_protocol::heartbeat::TrackerId;
use millrun_protocol::job::JobBrief;

use super::Core;
use super::job::Job;

/// A job may wait this long for its first tracker before its client hears of it.
const QUIET_WAIT_MS: u64 = 10_000;

pub struct Workload {
    /// Those that have not ended.
    pub jobs: Vec<Backlog>,
    /// Those that take tasks.
    pub trackers: BTreeMap<TrackerId, Load>,
}

pub struct Backlog {
    pub brief: Arc<JobBrief>,
    /// The tasks that lack only a slot.
    pub pending: u32,
    /// How many of them have input on each host, and on each rack.
    pub places: BTreeMap<String, u32>,
}

#[derive(Clone, Copy)]
pub struct Load {
    pub is_busy: bool,
    /// Whether it has tasks, or map output that will be read.
    pub is_needed: bool,
}

impl Core {
    /// Places are counted for each job's first `sampled_maps`.
    pub fn workload(&self, sampled_maps: usize) -> Workload {
        let trackers = &self.cluster.trackers;
        let load = |id| {
            let mut jobs = trackers[id].jobs.iter().filter_map(|job| self.jobs.get(job));
            Load { is_busy: !trackers.has_free_slot(id), is_needed: jobs.any(|job| job.needs(id)) }
        };
        Workload {
            jobs: self.jobs.values().map(|job| job.backlog(sampled_maps)).collect(),
            trackers: trackers.usable().map(|id| (id, load(id))).collect(),
        }
    }

    /// Why a job has nothing running, where trackers are asked for to fit it.
    pub(super) fn lack_of_containers(&self, job: &Job) -> Option<String> {
        let is_late = job.summary(self.cluster.now).elapsed_ms > QUIET_WAIT_MS;
        (is_late && job.demand().is_some()).then(|| "YARN has yet to give it a container".into())
    }
}
