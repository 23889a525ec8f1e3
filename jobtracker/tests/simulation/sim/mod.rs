//! A cluster in simulated time. [`promises`] are checked after every event.
//!
//! The core and the ledgers are the product's. `master` stands in for the driver and its disk,
//! `node` for a tracker's link and processes, `network` for the wire and `output` for the committer.

mod jobs;
mod master;
mod network;
mod node;
mod output;
mod promises;

use std::collections::{BTreeMap, BTreeSet};

use millrun::model::{AttemptId, JobId, TaskId};
use millrun_jobtracker::core::{Event, Time};
use millrun_protocol::heartbeat::{BeatReply, Heartbeat};
use millrun_protocol::report::{JobReport, JobState};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use self::jobs::Job;
pub use self::jobs::{Shape, maps};
use self::master::Master;
use self::network::Connection;
use self::node::Node;

pub const TRACKER_EXPIRY: Time = 10_000;

/// Far longer than any healthy cluster here needs.
const PATIENCE: Time = 900_000;

/// The chance of each kind of accident. All are zero unless a test sets them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Accidents {
    pub message_lost: f64,
    pub message_late: f64,
    pub message_repeated: f64,
    pub attempt_fails: f64,
    pub attempt_straggles: f64,
    /// Between any two effects of one step.
    pub master_crashes: f64,
}

enum Happening {
    BeatArrives(Connection, Box<Heartbeat>),
    ReplyArrives(Connection, u64, BeatReply),
    /// The server answers a beat that the core has held for long enough.
    HoldEnds(Connection, u64),
    CallTimesOut(Connection, u64),
    MasterSeesClose(Connection),
    NodeSeesClose(Connection),
    Connect(usize),
    AttemptEnds(usize, AttemptId),
    MasterStarts,
}

pub struct Sim {
    pub now: Time,
    pub random: Pcg64Mcg,
    pub accidents: Accidents,
    agenda: BTreeMap<(Time, u64), Happening>,
    serial: u64,
    master: Master,
    nodes: Vec<Node>,
    jobs: BTreeMap<JobId, Job>,
    /// Attempts that do not end yet: a task's, or only those on one node.
    holds: BTreeSet<(TaskId, Option<usize>)>,
    /// Every attempt that a tracker has been given, in order.
    launches: Vec<(AttemptId, usize)>,
}

impl Sim {
    /// Each tracker is written `NAME/RACK/SLOTS/MEGABYTES`, or the start of that.
    pub fn new(seed: u64, trackers: &[&str]) -> Self {
        let mut sim = Self {
            now: 0,
            random: Pcg64Mcg::seed_from_u64(seed),
            accidents: Accidents::default(),
            agenda: BTreeMap::new(),
            serial: 0,
            master: Master::default(),
            nodes: trackers.iter().map(|text| Node::new(text)).collect(),
            jobs: BTreeMap::new(),
            holds: BTreeSet::new(),
            launches: Vec::new(),
        };
        sim.start_master();
        trackers.iter().for_each(|name| sim.start_tracker(name));
        sim.advance(100);
        sim
    }

    pub fn with_trackers(trackers: &[&str]) -> Self {
        Self::new(0, trackers)
    }

    pub fn advance(&mut self, ms: Time) {
        let until = self.now + ms;
        while self.step(until) {}
        self.now = until;
    }

    #[track_caller]
    pub fn run_until(&mut self, what: &str, condition: impl Fn(&Self) -> bool) {
        let deadline = self.now + PATIENCE;
        while !condition(self) {
            assert!(self.step(deadline), "no progress: {what} never happened");
        }
    }

    #[track_caller]
    pub fn run_to_end(&mut self, job: JobId) -> JobState {
        self.run_until("the job's end", |sim| sim.jobs[&job].end.is_some());
        self.report(job).job.state
    }

    /// Runs the next event, unless it is due after `until`.
    fn step(&mut self, until: Time) -> bool {
        let next = self.agenda.first_key_value().map_or(Time::MAX, |((time, _), _)| *time);
        let tick = self.master.next_deadline().unwrap_or(Time::MAX);
        if next.min(tick) > until {
            return false;
        }
        self.now = self.now.max(next.min(tick));
        if tick < next {
            self.tell_master(Event::Tick);
        } else if let Some((_, happening)) = self.agenda.pop_first() {
            self.happen(happening);
        }
        self.check_promises();
        true
    }

    fn happen(&mut self, happening: Happening) {
        match happening {
            Happening::BeatArrives(connection, beat) => self.on_beat(connection, *beat),
            Happening::ReplyArrives(connection, beat, reply) => {
                self.on_reply(connection, beat, reply);
            }
            Happening::HoldEnds(connection, beat) => self.end_hold(connection, beat),
            Happening::CallTimesOut(connection, beat) => self.on_timeout(connection, beat),
            Happening::MasterSeesClose(connection) => self.on_close_at_master(connection),
            Happening::NodeSeesClose(connection) => self.on_close_at_node(connection),
            Happening::Connect(node) => self.connect(node),
            Happening::AttemptEnds(node, attempt) => self.end_attempt(node, attempt),
            Happening::MasterStarts => self.start_master(),
        }
    }

    fn after(&mut self, delay: Time, happening: Happening) {
        let serial = self.next_serial();
        self.agenda.insert((self.now + delay, serial), happening);
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn chance(&mut self, probability: f64) -> bool {
        probability > 0.0 && self.random.random_bool(probability)
    }

    fn node(&self, name: &str) -> usize {
        let name = name.split('/').next();
        self.nodes.iter().position(|node| Some(&*node.info.name) == name).expect("a known tracker")
    }
}

/// What tests steer and observe.
impl Sim {
    pub fn hold(&mut self, task: TaskId) {
        self.holds.insert((task, None));
    }

    pub fn hold_on(&mut self, tracker: &str, task: TaskId) {
        self.holds.insert((task, Some(self.node(tracker))));
    }

    pub fn release(&mut self, task: TaskId) {
        self.holds.retain(|(held, _)| *held != task);
    }

    /// Runs until `task` has been launched `times` times, and returns where the last one is.
    #[track_caller]
    pub fn run_until_launched(&mut self, task: TaskId, times: usize) -> String {
        self.run_until("a launch", |sim| sim.trackers_that_ran(task).len() >= times);
        self.trackers_that_ran(task)[times - 1].to_owned()
    }

    pub fn trackers_that_ran(&self, task: TaskId) -> Vec<&str> {
        let launches = self.launches.iter().filter(|(attempt, _)| attempt.task == task);
        launches.map(|&(_, node)| &*self.nodes[node].info.name).collect()
    }

    pub fn launches(&self) -> impl Iterator<Item = AttemptId> {
        self.launches.iter().map(|(attempt, _)| *attempt)
    }

    pub fn report(&self, job: JobId) -> JobReport {
        self.master.report(job).expect("an acknowledged job is known")
    }

    pub fn jobs(&self) -> Vec<JobId> {
        self.jobs.keys().copied().collect()
    }
}
