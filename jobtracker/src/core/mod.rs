//! The JobTracker's decisions, as a state machine with no socket, file, lock or clock.
//!
//! The caller supplies the time and the events, and carries out the effects in order.

mod cluster;
mod commands;
mod heartbeat;
mod job;
mod journal;
mod queues;
mod rules;
mod scheduler;
mod trackers;
mod views;
mod workload;

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};

use millrun::model::JobId;
use millrun_protocol::command::Command;
use millrun_protocol::heartbeat::{BeatReply, Heartbeat, TrackerId};
use millrun_protocol::job::JobSpec;
use millrun_protocol::report::{AttemptLog, AttemptRecord, JobReport};

use self::cluster::{Cluster, Timer};
use self::job::Job;
pub use self::journal::{Ending, Entry, Journal};
use self::queues::Queues;
pub use self::rules::{DEFAULT_QUEUE, Rules};
pub use self::workload::{Backlog, Load, Workload};

/// Milliseconds since 1970, from a clock that never goes back.
pub type Time = u64;

pub enum Event {
    /// Comes before any job, and again whenever the operator changes them.
    Configure(Rules),
    /// Ask [`Core::refusal_of_job`] first.
    Submit(JobSpec),
    /// A job that an earlier master had accepted, with its journal. All come at one `now`.
    Recover(JobSpec, Journal),
    /// A job that had ended under an earlier master.
    Remember(JobReport),
    /// A job that has ended leaves history.
    Forget(JobId),
    Kill(JobId),
    /// The driver knows that the job cannot succeed, and why.
    Fail(JobId, String),
    /// Ask [`Core::refusal_of_command`] first.
    Command(Command),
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
    /// An attempt has ended.
    Record(AttemptRecord),
    Log(AttemptLog),
    /// What a large job that has ended had in memory. It takes a while to drop.
    Discard(Box<dyn Any + Send>),
    Reply {
        tracker: TrackerId,
        beat: u64,
        reply: BeatReply,
    },
}

pub struct Core {
    cluster: Cluster,
    jobs: BTreeMap<JobId, Job>,
    queues: Queues,
    /// The jobs for which some tracker is kept from others until it has enough free memory.
    saving_memory: BTreeSet<JobId>,
    /// The jobs that the current event has changed.
    touched: BTreeSet<JobId>,
    history: BTreeMap<JobId, JobReport>,
    /// The last beat of trackers that have been given up.
    departed: BTreeMap<TrackerId, u64>,
    tracker_expiry_ms: u64,
    started: Time,
    /// Whether the driver gets trackers as jobs need them.
    pub(crate) is_elastic: bool,
}

impl Core {
    /// `epoch` is above that of every earlier master.
    pub fn new(now: Time, epoch: u64, tracker_expiry_ms: u64) -> Self {
        Self {
            cluster: Cluster::new(epoch),
            jobs: BTreeMap::new(),
            queues: Queues::default(),
            saving_memory: BTreeSet::new(),
            touched: BTreeSet::new(),
            history: BTreeMap::new(),
            departed: BTreeMap::new(),
            tracker_expiry_ms,
            started: now,
            is_elastic: false,
        }
    }

    pub fn step(&mut self, now: Time, event: Event) -> Vec<Effect> {
        self.cluster.now = now;
        match event {
            Event::Configure(rules) => {
                self.queues.set_rules(rules);
                self.cluster.has_new_work = true;
            }
            Event::Submit(spec) => {
                let queue = self.queue_for(&spec);
                let job = Job::accept(spec, queue, &mut self.cluster);
                self.admit(job);
            }
            Event::Recover(spec, journal) => {
                let queue = self.queue_for(&spec);
                let job = Job::recover(spec, queue, journal, &mut self.cluster);
                self.admit(job);
            }
            Event::Remember(report) => drop(self.history.insert(report.job.id, report)),
            Event::Forget(job) => drop(self.history.remove(&job)),
            Event::Kill(job) => self.with_job(job, Job::kill),
            Event::Fail(job, reason) => {
                self.with_job(job, |job, cluster| job.fail(reason, cluster))
            }
            Event::Command(command) => self.on_command(command),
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

    fn on_timer(&mut self, timer: Timer) {
        match timer {
            Timer::Expiry(tracker) => self.check_expiry(tracker),
            Timer::Offer(tracker) => self.cluster.trackers.ask_for_work(tracker),
            Timer::Pardon(tracker) => {
                self.cluster.trackers.pardon(tracker);
                self.cluster.has_new_work = true;
            }
            Timer::Deal => self.cluster.has_new_work = true,
            Timer::Advance(job) => drop(self.touched.insert(job)),
            Timer::Recovered(job) => self.with_job(job, Job::start_awaiting_trackers),
            Timer::Recovery(job) => self.with_job(job, Job::stop_awaiting_trackers),
            Timer::Locate(job) => self.with_job(job, Job::tell_homes),
            Timer::Speculation(job) => {
                let room = self.queues.room(job, self.cluster.trackers.slots());
                self.with_job(job, |job, cluster| job.speculate(room, cluster));
            }
        }
    }

    fn queue_for(&self, spec: &JobSpec) -> String {
        self.queues.name_for(spec.brief.policy.queue.as_deref()).into()
    }

    fn admit(&mut self, job: Job) {
        self.queues.add(job.id(), job.queue(), job.user());
        self.touched.insert(job.id());
        self.jobs.insert(job.id(), job);
    }

    fn with_job(&mut self, id: JobId, change: impl FnOnce(&mut Job, &mut Cluster)) {
        if let Some(job) = self.jobs.get_mut(&id) {
            change(job, &mut self.cluster);
            self.touched.insert(id);
        }
    }

    /// Moves each changed job on as far as it can go.
    fn settle_jobs(&mut self) {
        while let Some(id) = self.touched.pop_first() {
            let Some(job) = self.jobs.get_mut(&id) else { continue };
            if let Some(report) = job.advance(&mut self.cluster) {
                let large = self.jobs.remove(&id).filter(Job::is_large);
                self.cluster.effects.extend(large.map(|job| Effect::Discard(Box::new(job))));
                self.cluster.effects.push(Effect::Retire(report.clone()));
                self.history.insert(id, report);
            }
            self.note_need(id);
        }
    }
}
