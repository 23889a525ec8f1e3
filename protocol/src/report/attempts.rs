//! Where and when each attempt ran, and what it printed.

use millrun::model::AttemptId;
use millrun::runner::protocol::HotKey;
use serde::{Deserialize, Serialize};

use crate::heartbeat::Log;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AttemptState {
    Running,
    Succeeded,
    Failed,
    /// By a user, by its job's end, or because another attempt won.
    Killed,
    /// Its tracker or its input went, which is not held against its task.
    Lost,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AttemptRecord {
    pub attempt: AttemptId,
    pub tracker: String,
    pub state: AttemptState,
    /// Milliseconds since 1970.
    pub started_ms: u64,
    pub elapsed_ms: u64,
    /// From 0 to 1.
    pub progress: f32,
    /// What it has read: of its split for a map, and of its partition for a reduce.
    pub input_bytes: u64,
    pub input_records: u64,
    /// A successful reduce's largest groups, largest first.
    pub hot_keys: Vec<HotKey>,
    /// Its own status while it runs. Then why it failed, or was killed or lost.
    pub note: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AttemptPage {
    /// In the order in which they ended. Empty after the last. A task may succeed more than once,
    /// and then the last one counts.
    pub ended: Vec<AttemptRecord>,
    pub next_offset: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AttemptLog {
    pub attempt: AttemptId,
    pub tracker: String,
    pub outcome: AttemptState,
    pub log: Log,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LogPage {
    /// Empty after the last.
    pub logs: Vec<AttemptLog>,
    pub next_offset: u64,
}
