//! A job's start and end: the setup task, the decision to commit or abort, and the cleanup task.

use millrun::model::{AttemptId, TaskId, TaskKind};
use millrun_protocol::heartbeat::{Action, Chore, Work};
use millrun_protocol::report::{AttemptState, JobReport, JobState};
use millrun_storage::{AttemptFiles, Manifest};

use super::Job;
use super::tasks::{ABORT, COMMIT, Status};
use crate::core::cluster::{BREATHER_MS, Cluster, Timer};
use crate::core::{Ending, Entry};

/// How long all jobs avoid a blacklisted tracker.
const BLACKLIST_MS: u64 = 30 * 60_000;

impl Job {
    /// A job that has begun to commit may already be visible, so it goes on.
    pub fn kill(&mut self, cluster: &mut Cluster) {
        if self.ending.is_none() {
            self.end(Ending::Kill, cluster);
        }
    }

    /// As [`Self::kill`].
    pub fn fail(&mut self, reason: String, cluster: &mut Cluster) {
        if self.ending.is_none() {
            self.end(Ending::Fail(reason), cluster);
        }
    }

    /// Takes the steps that need no slot. Returns the report once the job has ended.
    pub fn advance(&mut self, cluster: &mut Cluster) -> Option<JobReport> {
        let last_stage = if self.reduces() > 0 { TaskKind::Reduce } else { TaskKind::Map };
        if self.is_under_way() && self.tasks[last_stage].is_done() {
            self.end(Ending::Commit(self.manifest().into()), cluster);
        }
        let (chore, step) = self.chore();
        if self.tasks.status(chore) == Status::Pending {
            // A job that has only its end left does not wait for a tracker that is not draining.
            let draining = cluster.trackers.last_resorts().filter(|_| self.ending.is_some());
            let tracker = (cluster.trackers.usable().chain(draining))
                .find(|&it| !self.avoids(chore, it, cluster));
            if let Some(tracker) = tracker {
                let (destination, staging_dir) =
                    (self.brief().destination(), self.brief().staging_dir());
                let work = Work::Chore { destination, staging_dir, epoch: cluster.epoch, step };
                self.start_attempt(chore, tracker, work, cluster);
            } else if matches!(step, Chore::Abort) && self.awaited.is_empty() {
                // Nobody is there to clean up, and the hidden directory is harmless.
                return Some(self.finish(cluster));
            }
        }
        if self.ending.is_some() && self.tasks.status(chore) == Status::Done {
            return Some(self.finish(cluster));
        }
        if self.is_under_way() && !self.placement.is_filled {
            self.start_scheduling(cluster);
        }
        let demand = self.demand();
        cluster.has_new_work |= std::mem::replace(&mut self.last_demand, demand) != demand;
        None
    }

    /// Left until now, so that maps are placed among the trackers that have come by this time.
    fn start_scheduling(&mut self, cluster: &mut Cluster) {
        self.placement.fill(&self.tasks[TaskKind::Map], &self.spec.splits, &cluster.trackers);
        match self.placement.is_filled {
            true => self.speculate(0, cluster),
            false => cluster.set_timer(BREATHER_MS, Timer::Advance(self.id())),
        }
    }

    /// The setup or cleanup task that the job needs now, or needed last.
    fn chore(&self) -> (TaskId, Chore) {
        let task = |kind, index| self.id().task(kind, index);
        match &self.ending {
            None => (task(TaskKind::Setup, 0), Chore::SetUp),
            Some(Ending::Commit(manifest)) => {
                (task(TaskKind::Cleanup, COMMIT), Chore::Commit(manifest.clone()))
            }
            Some(_) => (task(TaskKind::Cleanup, ABORT), Chore::Abort),
        }
    }

    fn manifest(&self) -> Manifest {
        let mut manifest = Vec::new();
        let kinds = [TaskKind::Map, TaskKind::Reduce];
        for kind in kinds.into_iter().filter(|&kind| self.tasks[kind].has_files) {
            for (task, index) in self.tasks[kind].tasks.iter().zip(0..) {
                if let Some(winner) = task.winner.as_ref().filter(|it| !it.files.is_empty()) {
                    let attempt = self.id().task(kind, index).attempt(winner.number);
                    manifest.push(AttemptFiles { attempt, files: winner.files.clone() });
                }
            }
        }
        manifest
    }

    /// Decides the job's outcome, and frees all that its maps and reduces hold.
    pub(super) fn end(&mut self, ending: Ending, cluster: &mut Cluster) {
        if matches!(self.ending, Some(Ending::Fail(_) | Ending::Kill)) {
            return;
        }
        self.journal(Entry::Ending(ending.clone()), cluster);
        for attempt in self.running.keys().copied().collect::<Vec<AttemptId>>() {
            self.forget(attempt, AttemptState::Killed, "its job ended", cluster);
            self.refresh(attempt.task, cluster);
        }
        if self.ending.replace(ending).is_none() {
            let id = self.id();
            self.members.keys().for_each(|&it| cluster.trackers.send(it, Action::Purge(id)));
        }
    }

    fn finish(&mut self, cluster: &mut Cluster) -> JobReport {
        let mut report = self.report(cluster.now);
        (report.job.state, report.reason) = match &self.ending {
            Some(Ending::Commit(_)) => (JobState::Succeeded, None),
            Some(Ending::Fail(reason)) => (JobState::Failed, Some(reason.clone())),
            _ => (JobState::Killed, None),
        };
        *match report.job.state {
            JobState::Succeeded => &mut cluster.totals.jobs_succeeded,
            JobState::Failed => &mut cluster.totals.jobs_failed,
            _ => &mut cluster.totals.jobs_killed,
        } += 1;
        log::info!("{} {} after {} ms", self.id(), report.job.state, report.job.elapsed_ms);
        for &tracker in self.members.keys() {
            cluster.trackers.get_mut(tracker).map(|tracker| tracker.jobs.remove(&self.id()));
        }
        // A job that fails everywhere, or that tolerates bad input, says nothing about a tracker.
        let given_up = report.job.maps.given_up + report.job.reduces.given_up;
        if report.job.state == JobState::Succeeded && given_up == 0 {
            for &tracker in &self.shunned {
                if cluster.trackers.note_shunned(tracker) {
                    log::warn!("all jobs avoid tracker {}", cluster.trackers[tracker].info.name);
                    cluster.set_timer(BLACKLIST_MS, Timer::Pardon(tracker));
                    cluster.has_new_work = true;
                }
            }
        }
        report
    }
}
