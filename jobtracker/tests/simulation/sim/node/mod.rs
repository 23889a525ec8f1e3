//! A worker machine: the real ledger, with a heartbeat loop like the tracker's.

mod attempts;
mod prefetch;

use std::collections::{BTreeMap, BTreeSet};

use millrun::model::{AttemptId, JobId};
use millrun_jobtracker::core::Time;
use millrun_protocol::heartbeat::{BeatReply, TrackerId, TrackerInfo};
use millrun_protocol::rpc::RETRY_PAUSE;
use millrun_tasktracker::ledger::Ledger;

use self::attempts::Running;
use self::prefetch::Copies;
use super::{Connection, Happening, Sim};

const CALL_PATIENCE: Time = 20_000;

pub struct Node {
    pub info: TrackerInfo,
    pub is_unplugged: bool,
    /// It beats, and serves no map output.
    pub is_shuffle_hung: bool,
    pub process: Option<Process>,
}

pub struct Process {
    id: TrackerId,
    ledger: Ledger,
    connection: Option<Connection>,
    /// The open beat, and whether news may overtake it.
    open_beat: (u64, bool),
    has_news: bool,
    pub jobs: BTreeSet<JobId>,
    pub running: BTreeMap<AttemptId, Running>,
    /// The version of each map's output.
    pub map_outputs: BTreeMap<AttemptId, u64>,
    pub copies: BTreeMap<JobId, Copies>,
}

impl Node {
    pub fn new(text: &str) -> Self {
        let mut fields = text.split('/').map(String::from);
        let (name, rack) = (fields.next().unwrap(), fields.next().unwrap_or_default());
        let slots = fields.next().map_or(1, |slots| slots.parse().unwrap());
        let memory_mb = fields.next().map_or(8_192, |mb| mb.parse().unwrap());
        let shuffle_address = String::new();
        let info =
            TrackerInfo { name, rack, slots, memory_mb, takes_any_task: false, shuffle_address };
        Self { info, is_unplugged: false, is_shuffle_hung: false, process: None }
    }

    pub fn connection(&self) -> Option<Connection> {
        self.process.as_ref()?.connection
    }
}

impl Sim {
    pub fn start_tracker(&mut self, name: &str) {
        let (node, id) = (self.node(name), TrackerId(self.next_serial()));
        self.nodes[node].process.get_or_insert_with(|| Process {
            id,
            ledger: Ledger::new(id, Vec::new()),
            connection: None,
            open_beat: (0, false),
            has_news: false,
            jobs: BTreeSet::new(),
            running: BTreeMap::new(),
            map_outputs: BTreeMap::new(),
            copies: BTreeMap::new(),
        });
        self.connect(node);
    }

    pub fn kill_tracker(&mut self, name: &str) {
        let node = self.node(name);
        if let Some(connection) = self.nodes[node].process.take().and_then(|it| it.connection) {
            self.transmit(connection, || Happening::MasterSeesClose(connection));
        }
    }

    pub fn break_connection(&mut self, name: &str) {
        if let Some(connection) = self.nodes[self.node(name)].connection() {
            self.on_close_at_node(connection);
        }
    }

    pub fn set_sickness(&mut self, name: &str, sickness: Option<&str>) {
        let node = self.node(name);
        if let Some(process) = &mut self.nodes[node].process {
            process.ledger.set_sickness(sickness.map(String::from));
            self.send_news(node);
        }
    }

    pub fn hang_shuffle(&mut self, name: &str, is_hung: bool) {
        let node = self.node(name);
        self.nodes[node].is_shuffle_hung = is_hung;
    }

    /// Its ledger does not notice.
    pub fn wipe_disk(&mut self, name: &str) {
        let node = self.node(name);
        self.nodes[node].process.iter_mut().for_each(|process| process.map_outputs.clear());
    }

    pub(super) fn connect(&mut self, node: usize) {
        let connection = Connection { node, epoch: self.master.epoch, serial: self.next_serial() };
        let is_reachable = self.master.is_up() && !self.nodes[node].is_unplugged;
        match &mut self.nodes[node].process {
            Some(Process { connection: slot @ None, .. }) if is_reachable => {
                *slot = Some(connection);
                self.beat(node);
            }
            Some(Process { connection: None, .. }) => {
                self.after(RETRY_PAUSE.as_millis() as Time, Happening::Connect(node));
            }
            _ => {}
        }
    }

    fn beat(&mut self, node: usize) {
        let Node { info, process: Some(process), .. } = &mut self.nodes[node] else { return };
        let Some(connection) = process.connection else { return };
        let beat = process.ledger.next_beat(info);
        process.open_beat = (beat.number, beat.may_be_held());
        let is_overtaken = beat.may_be_held() && std::mem::take(&mut process.has_news);
        self.after(CALL_PATIENCE, Happening::CallTimesOut(connection, beat.number));
        self.transmit(connection, || Happening::BeatArrives(connection, beat.clone().into()));
        if is_overtaken {
            self.beat(node);
        }
    }

    fn send_news(&mut self, node: usize) {
        match &mut self.nodes[node].process {
            Some(Process { open_beat: (_, true), connection: Some(_), .. }) => self.beat(node),
            Some(process) => process.has_news = true,
            None => {}
        }
    }

    /// The process that is waiting for the answer to this beat.
    fn caller(&mut self, connection: Connection, beat: u64) -> Option<&mut Process> {
        let process = self.nodes[connection.node].process.as_mut();
        process.filter(|it| it.connection == Some(connection) && it.open_beat.0 == beat)
    }

    pub(super) fn on_reply(&mut self, connection: Connection, beat: u64, reply: BeatReply) {
        let Some(process) = self.caller(connection, beat) else { return };
        for order in process.ledger.on_reply(reply) {
            self.obey(connection.node, order);
        }
        self.beat(connection.node);
    }

    pub(super) fn on_timeout(&mut self, connection: Connection, beat: u64) {
        if self.caller(connection, beat).is_some() {
            self.on_close_at_node(connection);
        }
    }

    pub(super) fn on_close_at_node(&mut self, connection: Connection) {
        let process = self.nodes[connection.node].process.as_mut();
        let Some(process) = process.filter(|it| it.connection == Some(connection)) else { return };
        process.connection = None;
        process.ledger.on_disconnected();
        self.transmit(connection, || Happening::MasterSeesClose(connection));
        self.connect(connection.node);
    }
}
