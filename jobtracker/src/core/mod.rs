//! The JobTracker's decisions, as a state machine with no socket, file, lock or clock.
//!
//! The caller supplies the time and the events, and carries out the effects in order.

mod cluster;
mod heartbeat;
mod job;
mod journal;
mod scheduler;
mod trackers;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use millrun::model::{JobId, Location};
use millrun_protocol::heartbeat::{BeatReply, Heartbeat, TrackerId};
use millrun_protocol::job::{JobSpec, Priority};
use millrun_protocol::report::{AttemptLog, JobReport, JobSummary};

use self::cluster::{Cluster, Timer};
use self::job::Job;
pub use self::journal::{Ending, Entry};

/// Milliseconds since 1970, from a clock that never goes back.
pub type Time = u64;

/// How many ended jobs are remembered.
const HISTORY_JOBS: usize = 1_000;

pub enum Event {
    /// Check with [`Core::rival_for`] first.
    Submit(JobSpec),
    /// A job that an earlier master had accepted, with its journal.
    Recover(JobSpec, Vec<Entry>),
    /// A job that had ended under an earlier master. The oldest comes first.
    Remember(JobReport),
    Kill(JobId),
    Heartbeat(Heartbeat),
    /// The connection that carried this beat has closed.
    Disconnected {
        tracker: TrackerId,
        beat: u64,
    },
    /// Nothing but the time. Due at [`Core::next_deadline`].
    Tick,
}

#[derive(Debug)]
pub enum Effect {
    /// Must be written, and synced if [`Entry::must_be_synced`], before any later reply.
    Journal(JobId, Entry),
    /// The job has ended. Its report replaces its journal, before anyone is told.
    Retire(JobReport),
    /// The job leaves history.
    Forget(JobId),
    Log(AttemptLog),
    Reply {
        tracker: TrackerId,
        beat: u64,
        reply: BeatReply,
    },
}

pub struct Core {
    cluster: Cluster,
    jobs: BTreeMap<JobId, Job>,
    /// The jobs that have a task to start, in the order in which they are served.
    queue: BTreeSet<(Priority, JobId)>,
    /// The jobs that the current event has changed.
    touched: BTreeSet<JobId>,
    history: BTreeMap<JobId, JobReport>,
    history_order: VecDeque<JobId>,
    /// The last beat of trackers that have been given up.
    departed: BTreeMap<TrackerId, u64>,
    tracker_expiry_ms: u64,
}

impl Core {
    /// `epoch` is above that of every earlier master.
    pub fn new(epoch: u64, tracker_expiry_ms: u64) -> Self {
        Self {
            cluster: Cluster::new(epoch),
            jobs: BTreeMap::new(),
            queue: BTreeSet::new(),
            touched: BTreeSet::new(),
            history: BTreeMap::new(),
            history_order: VecDeque::new(),
            departed: BTreeMap::new(),
            tracker_expiry_ms,
        }
    }

    pub fn step(&mut self, now: Time, event: Event) -> Vec<Effect> {
        self.cluster.now = now;
        match event {
            Event::Submit(spec) => {
                let job = Job::accept(spec, &mut self.cluster);
                self.admit(job);
            }
            Event::Recover(spec, journal) => {
                let job = Job::recover(spec, journal, &mut self.cluster);
                self.admit(job);
            }
            Event::Remember(report) => self.remember(report),
            Event::Kill(job) => self.with_job(job, Job::kill),
            Event::Heartbeat(beat) => self.on_heartbeat(beat),
            Event::Disconnected { tracker, beat } => self.on_disconnected(tracker, beat),
            Event::Tick => {}
        }
        while let Some(timer) = self.cluster.take_due_timer() {
            self.on_timer(timer);
        }
        self.settle_jobs();
        self.schedule();
        self.cluster.take_effects()
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.cluster.next_deadline()
    }

    /// The job that is already on its way to writing `output`.
    pub fn rival_for(&self, output: &Location) -> Option<JobId> {
        self.jobs.values().find(|job| job.brief().output == *output).map(Job::id)
    }

    pub fn is_active(&self, job: JobId) -> bool {
        self.jobs.contains_key(&job)
    }

    pub fn knows(&self, job: JobId) -> bool {
        self.is_active(job) || self.history.contains_key(&job)
    }

    pub fn report(&self, job: JobId) -> Option<JobReport> {
        let live = self.jobs.get(&job).map(|job| job.report(&self.cluster));
        live.or_else(|| self.history.get(&job).cloned())
    }

    pub fn list(&self) -> Vec<JobSummary> {
        let live = self.jobs.values().map(|job| job.summary(self.cluster.now));
        let mut jobs: Vec<_> = self.history.values().map(|it| it.job.clone()).chain(live).collect();
        jobs.sort_by_key(|job| job.id);
        jobs
    }

    fn on_timer(&mut self, timer: Timer) {
        match timer {
            Timer::Expiry(tracker) => self.check_expiry(tracker),
            Timer::Offer(tracker) => self.cluster.trackers.ask_for_work(tracker),
            Timer::Pardon(tracker) => {
                self.cluster.trackers.pardon(tracker);
                self.cluster.has_new_work = true;
            }
            Timer::Recovery(job) => self.with_job(job, Job::stop_awaiting_trackers),
            Timer::Speculation(job) => self.with_job(job, Job::speculate),
        }
    }

    fn admit(&mut self, job: Job) {
        self.touched.insert(job.id());
        self.jobs.insert(job.id(), job);
    }

    fn with_job(&mut self, id: JobId, change: impl FnOnce(&mut Job, &mut Cluster)) {
        if let Some(job) = self.jobs.get_mut(&id) {
            change(job, &mut self.cluster);
            self.touched.insert(id);
        }
    }

    /// Moves each changed job on as far as it can go, and into or out of the queue.
    fn settle_jobs(&mut self) {
        while let Some(id) = self.touched.pop_first() {
            let Some(job) = self.jobs.get_mut(&id) else { continue };
            let report = job.advance(&mut self.cluster);
            match job.demand() {
                Some(_) => self.queue.insert(job.rank()),
                None => self.queue.remove(&job.rank()),
            };
            if let Some(report) = report {
                self.jobs.remove(&id);
                self.cluster.effects.push(Effect::Retire(report.clone()));
                self.remember(report);
            }
        }
    }

    fn remember(&mut self, report: JobReport) {
        self.history_order.push_back(report.job.id);
        self.history.insert(report.job.id, report);
        if self.history.len() > HISTORY_JOBS
            && let Some(oldest) = self.history_order.pop_front()
        {
            self.history.remove(&oldest);
            self.cluster.effects.push(Effect::Forget(oldest));
        }
    }
}
