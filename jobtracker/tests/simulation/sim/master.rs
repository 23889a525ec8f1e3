//! Drives the core as the daemon does, on a disk that loses whatever was not synced.

use std::collections::{BTreeMap, BTreeSet};

use millrun::model::JobId;
use millrun_jobtracker::core::{Core, Effect, Entry, Event, Rules, Time};
use millrun_protocol::command::Command;
use millrun_protocol::heartbeat::{BeatReply, Heartbeat, TrackerId};
use millrun_protocol::report::{ClusterStatus, JobReport};
use millrun_protocol::rpc::MAX_HOLD;
use rand::Rng;

use super::{Connection, Happening, Sim, TRACKER_EXPIRY};

#[derive(Default)]
pub struct Master {
    pub epoch: u64,
    core: Option<Core>,
    rules: Rules,
    open_beats: BTreeMap<TrackerId, (u64, Connection)>,
    /// The latest beat on each connection.
    callers: BTreeMap<Connection, (TrackerId, u64)>,
    closed: BTreeSet<Connection>,
    journals: BTreeMap<JobId, Journal>,
    history: Vec<JobReport>,
}

#[derive(Default)]
struct Journal {
    entries: Vec<Entry>,
    synced: usize,
}

impl Master {
    pub fn is_up(&self) -> bool {
        self.core.is_some()
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.core.as_ref()?.next_deadline()
    }

    pub fn report(&self, job: JobId) -> Option<JobReport> {
        self.core.as_ref()?.report(job)
    }

    pub fn core(&self) -> &Core {
        self.core.as_ref().expect("the master is up")
    }

    pub fn has_stored(&self, job: JobId) -> bool {
        self.journals.contains_key(&job) || self.history.iter().any(|it| it.job.id == job)
    }

    pub fn synced_entries(&self, job: JobId) -> Option<&[Entry]> {
        self.journals.get(&job).map(|journal| &journal.entries[..journal.synced])
    }
}

impl Sim {
    pub fn start_master(&mut self) {
        if self.master.is_up() {
            return;
        }
        self.master.epoch += 1;
        self.master.core = Some(Core::new(self.now, self.master.epoch, TRACKER_EXPIRY));
        let history = self.master.history.iter().cloned().map(Event::Remember);
        let journals = self.master.journals.iter();
        let jobs = journals.map(|(id, it)| {
            Event::Recover(self.jobs[id].spec.clone(), Box::new(it.entries.clone().into_iter()))
        });
        let rules = [Event::Configure(self.master.rules.clone())];
        for event in rules.into_iter().chain(history).chain(jobs).collect::<Vec<_>>() {
            self.tell_master(event);
        }
    }

    /// `queues` is JSON, with the keys of the JobTracker's file.
    pub fn configure(&mut self, queues: &str) {
        self.master.rules.queues = serde_json::from_str(queues).unwrap();
        self.master.rules.check().unwrap();
        self.tell_master(Event::Configure(self.master.rules.clone()));
    }

    pub fn command(&mut self, command: Command) {
        self.tell_master(Event::Command(command));
    }

    pub fn status(&self) -> ClusterStatus {
        self.master.core().status()
    }

    /// As `kill -9` does. The journal is whole.
    pub fn kill_master(&mut self) {
        self.master.core = None;
        self.master.open_beats.clear();
        self.master.callers.clear();
        for connection in self.nodes.iter().filter_map(|it| it.connection()).collect::<Vec<_>>() {
            self.transmit(connection, || Happening::NodeSeesClose(connection));
        }
    }

    /// Also loses any entries that were not synced, and starts the master again after a while.
    pub fn cut_masters_power(&mut self) {
        self.kill_master();
        let share_kept = [0.0, 0.7, 1.0][self.random.random_range(0..3)];
        for Journal { entries, synced } in self.master.journals.values_mut() {
            let mut unsynced = entries.split_off(*synced);
            unsynced.retain(|_| self.random.random_bool(share_kept));
            entries.extend(unsynced);
        }
        let pause = self.random.random_range(0..4_000);
        self.after(pause, Happening::MasterStarts);
    }

    pub(super) fn tell_master(&mut self, event: Event) {
        let Some(core) = &mut self.master.core else { return };
        for effect in core.step(self.now, event) {
            if self.chance(self.accidents.master_crashes) {
                return self.cut_masters_power();
            }
            self.carry_out(effect);
        }
    }

    fn carry_out(&mut self, effect: Effect) {
        match effect {
            Effect::Journal(job, entry) => {
                assert!(self.jobs[&job].end.is_none(), "{job} has ended, and goes on");
                let journal = self.master.journals.entry(job).or_default();
                if entry.must_be_synced() {
                    journal.synced = journal.entries.len() + 1;
                }
                journal.entries.push(entry);
            }
            Effect::Retire(report) => {
                self.master.journals.remove(&report.job.id);
                self.master.history.push(report.clone());
                self.check_end(&report);
                self.job(report.job.id).end = Some(report.clone());
            }
            Effect::Record(_) | Effect::Log(_) | Effect::Discard(_) => {}
            Effect::Reply { tracker, beat, reply } => {
                self.check_reply(&reply);
                self.answer(tracker, beat, reply);
            }
        }
    }

    fn answer(&mut self, tracker: TrackerId, beat: u64, reply: BeatReply) {
        if let Some(&(open, connection)) = self.master.open_beats.get(&tracker)
            && open == beat
        {
            self.master.open_beats.remove(&tracker);
            self.transmit(connection, || Happening::ReplyArrives(connection, beat, reply.clone()));
        }
    }

    pub(super) fn on_beat(&mut self, connection: Connection, beat: Heartbeat) {
        let master = &mut self.master;
        if !master.is_up()
            || connection.epoch != master.epoch
            || master.closed.contains(&connection)
        {
            return self.transmit(connection, || Happening::NodeSeesClose(connection));
        }
        let latest = master.callers.entry(connection).or_insert((beat.tracker, 0));
        latest.1 = latest.1.max(beat.number);
        if master.open_beats.get(&beat.tracker).is_none_or(|(open, _)| *open <= beat.number) {
            master.open_beats.insert(beat.tracker, (beat.number, connection));
        }
        if beat.may_be_held() {
            self.after(MAX_HOLD.as_millis() as Time, Happening::HoldEnds(connection, beat.number));
        }
        self.tell_master(Event::Heartbeat(beat));
    }

    pub(super) fn end_hold(&mut self, connection: Connection, beat: u64) {
        if let Some(&(tracker, _)) = self.master.callers.get(&connection) {
            self.answer(tracker, beat, BeatReply::Actions(Vec::new()));
        }
    }

    pub(super) fn on_close_at_master(&mut self, connection: Connection) {
        self.master.closed.insert(connection);
        if let Some((tracker, beat)) = self.master.callers.remove(&connection) {
            self.tell_master(Event::Disconnected { tracker, beat });
        }
    }
}
