//! The child processes that run tasks. Each serves one job, for as many tasks as succeed in it.

mod family;
mod memory;
mod output;
mod process;
mod watch;

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Mutex;

use anyhow::Result;
use millrun::model::JobId;
use millrun_protocol::heartbeat::Log;
use tokio::sync::{Semaphore, SemaphorePermit};

pub use self::family::Family;
pub use self::memory::machine_memory_mb;
pub use self::output::Tail;
pub use self::process::Runner;
pub use self::watch::Watch;
use crate::localize::{LocalJob, ShippedFiles};
use crate::site::lock;

/// There are never more runners than slots, since an idle one keeps its sort buffer.
pub struct Pool {
    slots: Semaphore,
    /// Longest idle first.
    idle: Mutex<VecDeque<(JobId, Runner)>>,
}

impl Pool {
    pub fn new(slots: usize) -> Self {
        Self { slots: Semaphore::new(slots), idle: Mutex::default() }
    }

    pub async fn slot(&self) -> SemaphorePermit<'_> {
        self.slots.acquire().await.expect("the semaphore is never closed")
    }

    /// The caller holds a slot.
    pub async fn take(
        &self,
        local: &LocalJob,
        files: &ShippedFiles,
        millrun: &Path,
    ) -> Result<Runner> {
        let job = &local.brief;
        {
            let mut idle = lock(&self.idle);
            idle.retain_mut(|(_, runner)| runner.is_alive());
            let own = idle.iter().position(|(owner, _)| *owner == job.id);
            if let Some((_, runner)) = own.and_then(|place| idle.remove(place)) {
                return Ok(runner);
            }
            let surplus = idle.len().saturating_sub(self.slots.available_permits());
            idle.drain(..surplus);
        }
        let program = files.program(job, millrun)?;
        Runner::spawn(&program, &job.program.args, millrun, local.file_socket().await?).await
    }

    /// Takes a runner back. Returns what its last task printed.
    pub fn keep(&self, job: JobId, mut runner: Runner) -> Log {
        let log = runner.take_log();
        lock(&self.idle).push_back((job, runner));
        log
    }

    /// Ends a job's idle runners.
    pub async fn retire(&self, job: JobId) {
        let leaving: VecDeque<_> = {
            let mut idle = lock(&self.idle);
            let (leaving, staying) = idle.drain(..).partition(|(owner, _)| *owner == job);
            *idle = staying;
            leaving
        };
        futures::future::join_all(leaving.into_iter().map(|(_, runner)| runner.stop())).await;
    }
}
