//! The limits that a running task is held to: it must make progress, and stay within its memory.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Error, anyhow};
use millrun::model::{TaskKind, settings};
use millrun_protocol::blocking;
use millrun_protocol::job::JobBrief;
use rustix::process::Pid;

use super::memory;

const INTERVAL: Duration = Duration::from_millis(250);

pub struct Watch {
    kind: TaskKind,
    timeout: Option<Duration>,
    memory_mb: Option<u64>,
    /// A built-in runner holds only Millrun's own buffers, which have their own bound.
    charges_runner: bool,
    has_progressed: AtomicBool,
}

impl Watch {
    pub fn new(job: &JobBrief, kind: TaskKind) -> Self {
        let timeout = Duration::from_millis(job.policy.task_timeout_ms);
        Self {
            kind,
            timeout: Some(timeout).filter(|timeout| !timeout.is_zero()),
            memory_mb: job.policy.of(kind).memory_mb,
            charges_runner: job.program.executable.is_some(),
            has_progressed: AtomicBool::new(false),
        }
    }

    pub fn note_progress(&self) {
        self.has_progressed.store(true, Ordering::Relaxed);
    }

    /// Returns once the task must be killed, with the reason.
    pub async fn breach(&self, runner: Option<Pid>) -> Error {
        // Counted in checks, so that time in which the machine was suspended is not charged.
        let mut idle = Duration::ZERO;
        loop {
            tokio::time::sleep(INTERVAL).await;
            let has_progressed = self.has_progressed.swap(false, Ordering::Relaxed);
            idle = if has_progressed { Duration::ZERO } else { idle + INTERVAL };
            if let Some(timeout) = self.timeout.filter(|&timeout| idle > timeout + INTERVAL) {
                return anyhow!(
                    "Millrun killed the task with SIGKILL: it made no progress for {timeout:?}\n\
                     help: have it report a status or a counter, or raise {} (in ms)",
                    settings::TASK_TIMEOUT_MS
                );
            }
            let (Some(limit), Some(runner)) = (self.memory_mb, runner) else { continue };
            let charges_runner = self.charges_runner;
            let used = blocking(move || memory::used_bytes(runner, charges_runner)).await >> 20;
            if used > limit {
                let setting = match self.kind {
                    TaskKind::Map => settings::MAP_MEMORY_MB,
                    _ => settings::REDUCE_MEMORY_MB,
                };
                return anyhow!(
                    "Millrun killed the task with SIGKILL: it used {used} MB of memory, and its \
                     limit is {limit} MB\nhelp: raise {setting}, or hold less in memory"
                );
            }
        }
    }
}
