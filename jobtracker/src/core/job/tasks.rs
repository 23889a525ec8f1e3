//! A job's tasks, with counts by status so that nobody has to scan them.

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};

use millrun::model::{TaskId, TaskKind};
use millrun::runner::protocol::OutputFile;
use millrun_protocol::heartbeat::TrackerId;

use super::tally::Share;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Status {
    #[default]
    Pending,
    Running,
    Done,
}

#[derive(Default)]
pub struct Task {
    status: Status,
    /// Stays when a map's output is lost: reduces that have read it still count on it.
    pub winner: Option<Box<Winner>>,
    /// It failed for good, and the job goes on without it.
    pub is_given_up: bool,
    /// How many of its attempts are running.
    pub running: u16,
    /// Under this master.
    pub launches: u32,
    /// Apart, since few tasks have any.
    troubles: Option<Box<Troubles>>,
}

#[derive(Default)]
pub struct Troubles {
    /// The numbers of the attempts that failed.
    pub failures: Vec<u32>,
    pub failed_on: Vec<TrackerId>,
    /// How often reduces could not get this map's output from a tracker that was there.
    pub times_unfetchable: u32,
}

impl Task {
    pub fn troubles(&self) -> &Troubles {
        static NONE: Troubles =
            Troubles { failures: Vec::new(), failed_on: Vec::new(), times_unfetchable: 0 };
        self.troubles.as_deref().unwrap_or(&NONE)
    }

    pub fn troubles_mut(&mut self) -> &mut Troubles {
        self.troubles.get_or_insert_default()
    }
}

pub struct Winner {
    pub number: u32,
    /// The tracker that has a map's output.
    pub holder: Option<TrackerId>,
    pub is_unfetchable: bool,
    pub digest: u64,
    pub files: Vec<OutputFile>,
    pub counters: Share,
}

/// A task that is done. Whole numbers can be taken from a sum again exactly.
pub const WHOLE: f32 = 1e6;

/// The tasks of one kind.
#[derive(Default)]
pub struct Stage {
    pub tasks: Vec<Task>,
    pub pending: BTreeSet<u32>,
    pub done: u32,
    pub given_up: u32,
    /// How many have an attempt running, and the sum of how far they are, in [`WHOLE`]ths.
    pub under_way: u32,
    pub progress: u64,
    /// Whether any attempt has won with files for the output.
    pub has_files: bool,
    /// Of the attempts that won, to foresee how long another would take.
    pub timed_ms: u64,
    pub timed_size: u64,
}

impl Stage {
    pub fn total(&self) -> u32 {
        self.tasks.len() as u32
    }

    pub fn is_done(&self) -> bool {
        self.done == self.total()
    }

    /// Quicker than a look in [`Self::pending`].
    pub fn is_pending(&self, index: u32) -> bool {
        self.tasks[index as usize].status == Status::Pending
    }

    pub fn is_untouched(&self) -> bool {
        self.pending.len() == self.tasks.len()
    }
}

pub struct Tasks([Stage; 4]);

/// The cleanup tasks' numbers.
pub const COMMIT: u32 = 0;
pub const ABORT: u32 = 1;

impl Tasks {
    pub fn new(maps: usize, reduces: usize) -> Self {
        Self([1, maps, reduces, 2].map(|count| Stage {
            tasks: (0..count).map(|_| Task::default()).collect(),
            pending: (0..count as u32).collect(),
            ..Stage::default()
        }))
    }

    pub fn has(&self, id: TaskId) -> bool {
        id.index < self[id.kind].total()
    }

    pub fn status(&self, id: TaskId) -> Status {
        self[id].status
    }

    /// Returns whether that is a change.
    pub fn set_status(&mut self, id: TaskId, status: Status) -> bool {
        let before = std::mem::replace(&mut self[id].status, status);
        let stage = &mut self[id.kind];
        stage.done =
            stage.done + u32::from(status == Status::Done) - u32::from(before == Status::Done);
        match (before, status) {
            (_, Status::Pending) => drop(stage.pending.insert(id.index)),
            (Status::Pending, _) => drop(stage.pending.remove(&id.index)),
            _ => {}
        }
        before != status
    }
}

impl Index<TaskKind> for Tasks {
    type Output = Stage;

    fn index(&self, kind: TaskKind) -> &Stage {
        &self.0[kind as usize]
    }
}

impl IndexMut<TaskKind> for Tasks {
    fn index_mut(&mut self, kind: TaskKind) -> &mut Stage {
        &mut self.0[kind as usize]
    }
}

impl Index<TaskId> for Tasks {
    type Output = Task;

    fn index(&self, id: TaskId) -> &Task {
        &self[id.kind].tasks[id.index as usize]
    }
}

impl IndexMut<TaskId> for Tasks {
    fn index_mut(&mut self, id: TaskId) -> &mut Task {
        &mut self[id.kind].tasks[id.index as usize]
    }
}
