//! What the core tells of itself.

use millrun::model::{AttemptId, JobId};
use millrun_protocol::heartbeat::TrackerInfo;
use millrun_protocol::report::{AttemptRecord, ClusterStatus, JobReport, JobSummary};

use super::Core;
use super::job::Job;

impl Core {
    pub fn is_active(&self, job: JobId) -> bool {
        self.jobs.contains_key(&job)
    }

    pub fn knows(&self, job: JobId) -> bool {
        self.is_active(job) || self.history.contains_key(&job)
    }

    pub fn report(&self, id: JobId) -> Option<JobReport> {
        let live = self.jobs.get(&id);
        let live =
            live.map(|job| JobReport { reason: self.obstacle(job), ..job.report(self.now()) });
        live.or_else(|| self.history.get(&id).cloned())
    }

    pub fn list(&self) -> Vec<JobSummary> {
        let live = self.jobs.values().map(|job| job.summary(self.now()));
        let mut jobs: Vec<_> = self.history.values().map(|it| it.job.clone()).chain(live).collect();
        jobs.sort_by_key(|job| job.id);
        jobs
    }

    pub fn running_attempts(&self, job: JobId) -> Vec<AttemptRecord> {
        self.jobs.get(&job).map(|job| job.running_records(&self.cluster)).unwrap_or_default()
    }

    /// The trackers on which a job's attempts run, or only the one of `attempt`.
    pub fn trackers_running(&self, job: JobId, attempt: Option<AttemptId>) -> Vec<TrackerInfo> {
        let trackers = self.jobs.get(&job).into_iter().flat_map(|job| job.busy_trackers(attempt));
        trackers.map(|id| self.cluster.trackers[id].info.clone()).collect()
    }

    pub fn status(&self) -> ClusterStatus {
        let trackers = &self.cluster.trackers;
        let is_needed = |tracker, job| self.jobs.get(&job).is_some_and(|job| job.needs(tracker));
        ClusterStatus {
            pages_url: None,
            version: env!("CARGO_PKG_VERSION").into(),
            started_ms: self.started,
            now_ms: self.now(),
            slots: trackers.slots(),
            trackers: trackers.status(is_needed),
            queues: self.queues.status(trackers.slots()),
            totals: self.cluster.totals,
        }
    }

    fn now(&self) -> u64 {
        self.cluster.now
    }

    /// Why a job has nothing running.
    fn obstacle(&self, job: &Job) -> Option<String> {
        let trackers = &self.cluster.trackers;
        let need = job.need(trackers);
        if need.slots > 0 {
            return None;
        } else if self.is_elastic {
            return self.lack_of_containers(job);
        }
        (trackers.outage().or_else(|| job.lack_of_memory(trackers))).or_else(|| {
            let is_full = trackers.with_free_slots().next().is_none();
            let limit = self.queues.obstacle(job.id(), trackers.slots());
            let rivals = is_full.then(|| "other jobs hold every slot".into());
            let memory = || {
                (!trackers.with_free_slots().any(|it| job.fits_now(it, trackers)))
                    .then(|| "other jobs hold the memory that its next task needs".into())
            };
            let kept = || {
                let keeper = self.saving_memory.iter().find(|&&other| other != job.id())?;
                Some(format!("free slots are kept for {keeper}, whose tasks need more memory"))
            };
            limit.or(rivals).or_else(memory).or_else(kept).filter(|_| need.wants_slot)
        })
    }
}
