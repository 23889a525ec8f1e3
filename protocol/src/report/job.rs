//! A job's state, progress and failures.

use millrun::model::{AttemptId, Counters, JobId};
use serde::{Deserialize, Serialize};

use crate::job::Priority;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum JobState {
    /// No map or reduce has started.
    #[default]
    Queued,
    Running,
    /// The outcome is decided, and the output is being committed or removed.
    Finishing,
    Succeeded,
    Failed,
    Killed,
}

impl JobState {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Killed)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct JobSummary {
    pub id: JobId,
    pub name: String,
    pub user: String,
    #[serde(default)]
    pub queue: String,
    pub priority: Priority,
    pub state: JobState,
    /// Milliseconds since 1970.
    pub submitted_ms: u64,
    pub elapsed_ms: u64,
    pub maps: TaskCounts,
    pub reduces: TaskCounts,
}

impl JobSummary {
    /// From 0 to 1.
    pub fn progress(&self) -> f32 {
        let map_share = if self.reduces.total == 0 { 1.0 } else { 0.6 };
        self.maps.progress * map_share + self.reduces.progress * (1.0 - map_share)
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct TaskCounts {
    pub total: u32,
    pub running: u32,
    pub done: u32,
    /// Of those done, the ones that failed for good and were tolerated.
    pub given_up: u32,
    /// From 0 to 1.
    pub progress: f32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct JobReport {
    pub job: JobSummary,
    pub output: String,
    /// Why the job failed or, before it ends, why it cannot run.
    pub reason: Option<String>,
    pub counters: Counters,
    pub failure_count: u32,
    /// The latest few, oldest first.
    pub failures: Vec<AttemptFailure>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AttemptFailure {
    pub attempt: AttemptId,
    pub tracker: String,
    /// A map's input range.
    pub input: Option<String>,
    pub message: String,
    pub status: String,
    /// The last lines that it printed.
    pub log_tail: String,
}
