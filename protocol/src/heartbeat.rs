//! A tracker's heartbeats, and the actions that answer them.
//!
//! Beats are numbered, and each says how many actions the tracker has received. The JobTracker
//! sends an action until it is counted there, and a tracker sends a result until a beat that carried
//! it is answered. After any break the tracker says [`Hello`] again, and both start afresh from it.

use std::sync::Arc;

use millrun::model::{AttemptId, Counters, JobId, Location, Split};
use millrun::runner::protocol::{HotKey, OutputFile, Progress};
use millrun_storage::{Destination, Manifest};
use serde::{Deserialize, Serialize};

use crate::job::JobBrief;
use crate::locations::News;
use crate::report::AttemptState;

/// Chosen at random by each start of a tracker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TrackerId(pub u64);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TrackerInfo {
    /// What splits call this host.
    pub name: String,
    pub rack: String,
    pub slots: u32,
    /// For all its tasks together.
    pub memory_mb: u64,
    /// Whether a task that asks for more than that may run, alone. For a job's only tracker.
    pub takes_any_task: bool,
    /// Where it serves map output.
    pub shuffle_address: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Heartbeat {
    pub tracker: TrackerId,
    pub number: u64,
    /// Since the last hello.
    pub actions_received: u64,
    pub hello: Option<Hello>,
    pub progress: Vec<(AttemptId, Progress)>,
    pub ended: Vec<AttemptEnd>,
    pub condition: Condition,
}

/// How ready a tracker is for tasks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Condition {
    pub sickness: Option<String>,
    /// It will stop once no job needs it.
    pub is_leaving: bool,
    /// How many attempts have left their slots, and only wait for their files to be synced.
    pub syncing: u32,
}

impl Heartbeat {
    /// A beat with nothing that must be confirmed is held open until there is work.
    pub fn may_be_held(&self) -> bool {
        self.hello.is_none() && self.ended.is_empty()
    }
}

/// All that a tracker has, for a JobTracker that may have restarted or given it up.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hello {
    pub info: TrackerInfo,
    pub jobs: Vec<JobId>,
    pub running: Vec<AttemptId>,
    pub map_outputs: Vec<AttemptId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AttemptEnd {
    pub attempt: AttemptId,
    pub outcome: Outcome,
    pub log: Log,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Outcome {
    Succeeded(Success),
    Failed {
        message: String,
        /// The last that the task set.
        status: String,
    },
    /// A reduce could not get these maps' output, which is not its fault.
    InputLost {
        maps: Vec<AttemptId>,
        cause: String,
    },
    Killed,
}

impl Outcome {
    pub fn state(&self) -> AttemptState {
        match self {
            Self::Succeeded(_) => AttemptState::Succeeded,
            Self::Failed { .. } => AttemptState::Failed,
            Self::InputLost { .. } => AttemptState::Lost,
            Self::Killed => AttemptState::Killed,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Success {
    pub counters: Counters,
    pub files: Vec<OutputFile>,
    #[serde(default)]
    pub hot_keys: Vec<HotKey>,
    /// For a map, of its output. For a reduce, that of all the map output that it read.
    pub digest: u64,
}

/// The end of what an attempt printed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Log {
    pub text: String,
    /// How much came before `text`.
    pub dropped_bytes: u64,
    #[serde(default)]
    pub dropped_lines: u64,
}

impl Log {
    /// Leaves out the first `lines` that the attempt printed.
    pub fn after(mut self, lines: u64) -> Self {
        if let Some(skipped) = lines.checked_sub(self.dropped_lines).filter(|_| lines > 0) {
            let len: usize =
                self.text.split_inclusive('\n').take(skipped as usize).map(str::len).sum();
            self.text.drain(..len);
            (self.dropped_bytes, self.dropped_lines) = (0, lines);
        }
        self
    }

    /// How many lines the attempt had printed.
    pub fn lines(&self) -> u64 {
        self.dropped_lines + self.text.matches('\n').count() as u64
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum BeatReply {
    /// Every action that the beat did not count.
    Actions(Vec<Action>),
    /// The JobTracker does not know this tracker.
    SayHello,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Action {
    /// Comes before a job's first map or reduce.
    Join(Arc<JobBrief>),
    /// Holds for the job's reduces that are launched after it.
    Locate(JobId, News),
    Launch(AttemptId, Work),
    Kill(AttemptId),
    /// Kill the job's maps and reduces, and drop its files.
    Purge(JobId),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Work {
    Map(Split),
    Reduce,
    /// A setup or cleanup task. The tracker does it itself, and uses no slot.
    Chore {
        destination: Destination,
        /// Where the client has put the job's files, to be removed at its end.
        staging_dir: Option<Location>,
        epoch: u64,
        step: Chore,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Chore {
    SetUp,
    Commit(Arc<Manifest>),
    Abort,
}
