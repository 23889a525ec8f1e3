//! A job as it is submitted. The JobTracker stores it as JSON, so new fields need defaults.

use std::ffi::OsString;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Result, ensure};
use millrun::engine;
use millrun::model::{JobId, Location, Settings, TaskKind, settings};
use millrun::runner::protocol::JobContext;
use millrun_storage::{BlobId, Destination};
use serde::{Deserialize, Serialize};

use crate::limits;
use crate::splits::Splits;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobSpec {
    pub brief: Arc<JobBrief>,
    pub user: String,
    pub splits: Splits,
}

/// What a tracker needs to know to run a job's tasks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobBrief {
    pub id: JobId,
    pub context: JobContext,
    pub policy: Policy,
    pub output: Location,
    pub program: Program,
    pub shipments: Vec<Shipment>,
    pub staging_root: Option<Location>,
}

impl JobBrief {
    pub fn destination(&self) -> Destination {
        Destination { output: self.output.clone(), job: self.id }
    }

    /// Has each shipment under its blob's id, unless the JobTracker has them.
    pub fn staging_dir(&self) -> Option<Location> {
        self.staging_root.as_ref().map(|root| root.join(self.id.to_string()))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Program {
    /// Among the shipped files. `None` for the tracker's own `millrun`.
    pub executable: Option<String>,
    pub args: Vec<OsString>,
}

/// A blob, and how it appears in a task's working directory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shipment {
    pub blob: BlobId,
    pub form: Form,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Form {
    File(String),
    /// Unpacked into a directory of this name.
    Archive(String),
    /// Unpacked into the working directory itself.
    Bundle,
}

/// The settings that the daemons act on, checked by the client.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Policy {
    #[serde(default)]
    pub queue: Option<String>,
    pub priority: Priority,
    pub maps: TaskPolicy,
    pub reduces: TaskPolicy,
    pub locality_wait_ms: u64,
    pub failures_per_tracker: u32,
    /// Zero for none.
    pub task_timeout_ms: u64,
    pub shuffle_timeout_ms: u64,
    /// The share of maps that must have finished before their output is copied ahead.
    #[serde(default)]
    pub slow_start: f32,
    /// `None` leaves it to the trackers.
    #[serde(default)]
    pub compresses_shuffle: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskPolicy {
    pub max_attempts: u32,
    /// The share of tasks that may fail for good without failing the job.
    pub failures_percent: u32,
    pub speculative: bool,
    /// The most that a task may use.
    pub memory_mb: Option<u64>,
    /// What is set aside for one: that limit, or else its sort buffer.
    #[serde(default)]
    pub reserved_mb: u64,
}

impl Policy {
    pub fn new(given: &Settings) -> Result<Self> {
        use settings::*;
        const YEAR_MS: u64 = 365 * 24 * 3_600_000;
        limits::check_settings(given)?;
        let sort_mb = (engine::memory_budget(given)? >> 20) as u64;
        let tasks = |[attempts, percent, speculative, memory]: [&str; 4]| {
            // Hadoop writes -1 for no limit.
            let memory_mb = given.parse::<i32>(memory)?.filter(|&mb| mb > 0).map(|mb| mb as u64);
            anyhow::Ok(TaskPolicy {
                max_attempts: given.number(attempts, 1..=100)?.unwrap_or(4) as u32,
                failures_percent: given.number(percent, 0..=100)?.unwrap_or(0) as u32,
                speculative: given.flag(speculative)?.unwrap_or(true),
                memory_mb,
                reserved_mb: memory_mb.unwrap_or(sort_mb),
            })
        };
        let timeout: i64 = given.parse(TASK_TIMEOUT_MS)?.unwrap_or(600_000);
        let slow_start = given.parse(SLOW_START)?.unwrap_or(0.05);
        ensure!(
            (0.0..=1.0).contains(&slow_start),
            "setting {SLOW_START} is {slow_start}: use 0 to 1"
        );
        Ok(Self {
            // Hadoop's own defaults name this queue, so it must not hide a pool.
            queue: ([QUEUE, POOL].iter().filter_map(|name| given.get(name)).map(str::trim))
                .find(|name| !matches!(*name, "" | "default"))
                .map(String::from),
            priority: given.parse(JOB_PRIORITY)?.unwrap_or_default(),
            maps: tasks([MAP_ATTEMPTS, MAP_FAILURES_PERCENT, MAP_SPECULATIVE, MAP_MEMORY_MB])?,
            reduces: tasks([
                REDUCE_ATTEMPTS,
                REDUCE_FAILURES_PERCENT,
                REDUCE_SPECULATIVE,
                REDUCE_MEMORY_MB,
            ])?,
            locality_wait_ms: given.number(LOCALITY_WAIT_MS, 0..=YEAR_MS)?.unwrap_or(1_000),
            failures_per_tracker: given.parse(FAILURES_PER_TRACKER)?.unwrap_or(3),
            task_timeout_ms: timeout.clamp(0, YEAR_MS as i64) as u64,
            shuffle_timeout_ms: given.number(SHUFFLE_TIMEOUT_MS, 1..=YEAR_MS)?.unwrap_or(20_000),
            slow_start,
            compresses_shuffle: given.flag(COMPRESS_SHUFFLE)?,
        })
    }

    pub fn of(&self, kind: TaskKind) -> &TaskPolicy {
        const CHORES: TaskPolicy = TaskPolicy {
            max_attempts: 4,
            failures_percent: 0,
            speculative: false,
            memory_mb: None,
            reserved_mb: 0,
        };
        match kind {
            TaskKind::Map => &self.maps,
            TaskKind::Reduce => &self.reduces,
            TaskKind::Setup | TaskKind::Cleanup => &CHORES,
        }
    }
}

/// In the order in which jobs are served.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Priority {
    VeryHigh,
    High,
    #[default]
    Normal,
    Low,
    VeryLow,
}

const PRIORITIES: [(Priority, &str); 6] = [
    (Priority::VeryHigh, "VERY_HIGH"),
    (Priority::High, "HIGH"),
    (Priority::Normal, "NORMAL"),
    (Priority::Low, "LOW"),
    (Priority::VeryLow, "VERY_LOW"),
    (Priority::Normal, "DEFAULT"),
];

impl FromStr for Priority {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let known = PRIORITIES.into_iter().find(|(_, name)| name.eq_ignore_ascii_case(text));
        known.map(|(priority, _)| priority).ok_or("use VERY_HIGH, HIGH, NORMAL, LOW or VERY_LOW")
    }
}

impl fmt::Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(PRIORITIES[*self as usize].1)
    }
}
