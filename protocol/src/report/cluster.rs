//! The trackers and the queues.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ClusterStatus {
    /// The JobTracker's release.
    pub version: String,
    /// Where it serves its pages. It has no token.
    pub pages_url: Option<String>,
    /// Milliseconds since 1970, on the JobTracker's clock.
    pub started_ms: u64,
    pub now_ms: u64,
    /// Of the trackers that take tasks.
    pub slots: u32,
    /// By name.
    pub trackers: Vec<TrackerStatus>,
    pub queues: Vec<QueueStatus>,
    pub totals: Totals,
}

/// Counts since the JobTracker started.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    pub jobs_submitted: u64,
    pub jobs_succeeded: u64,
    pub jobs_failed: u64,
    pub jobs_killed: u64,
    pub attempts_launched: u64,
    pub attempts_failed: u64,
    pub heartbeats: u64,
    pub trackers_lost: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TrackerState {
    Healthy,
    Unhealthy,
    /// Jobs avoid it for a while, because many failed on it and succeeded elsewhere.
    Blacklisted,
    /// It gets no new task, and still has some, or output that a job needs.
    Draining,
    /// It can be stopped at no cost.
    Drained,
    Excluded,
    /// It has gone, or its connection has.
    #[default]
    Lost,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TrackerStatus {
    pub name: String,
    pub rack: String,
    /// Where it serves map output.
    pub address: String,
    pub state: TrackerState,
    /// Why it is unhealthy or lost.
    pub note: Option<String>,
    pub slots: u32,
    pub busy_slots: u32,
    pub memory_mb: u64,
    /// What its running tasks may use.
    pub reserved_mb: u64,
    pub last_heard_ms: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QueueStatus {
    pub name: String,
    pub rules: QueueRules,
    /// Its shares, in slots of the cluster as it is now.
    pub guaranteed_slots: u32,
    pub maximum_slots: u32,
    pub busy_slots: u32,
    pub running_jobs: u32,
    pub waiting_jobs: u32,
}

/// A queue as the JobTracker's file describes it. Shares are percentages of the cluster's slots.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct QueueRules {
    pub weight: f64,
    pub guaranteed_share: f64,
    pub maximum_share: f64,
    pub user_maximum_share: f64,
    pub order: QueueOrder,
    /// Running and waiting. More are refused.
    pub max_jobs: Option<u32>,
    /// More wait.
    pub max_running_jobs: Option<u32>,
    pub user_max_running_jobs: Option<u32>,
}

impl Default for QueueRules {
    fn default() -> Self {
        Self {
            weight: 1.0,
            guaranteed_share: 0.0,
            maximum_share: 100.0,
            user_maximum_share: 100.0,
            order: QueueOrder::Fifo,
            max_jobs: None,
            max_running_jobs: None,
            user_max_running_jobs: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum QueueOrder {
    /// By priority, then by age.
    Fifo,
    /// Evenly among users. A user's slots go by priority, then evenly among jobs.
    Fair,
}
