//! The job's side of the runner protocol: plans for the client, and runs tasks for a tracker.

mod arguments;
mod launch;
pub mod protocol;
mod serve;

use anyhow::Result;
pub use arguments::{StandardArguments, USAGE, args};
pub use launch::ENV_MILLRUN;
pub use serve::ExitStatus;

use self::protocol::{Plan, PlanRequest};
use crate::Task;
use crate::engine::Merger;
use crate::model::Split;

/// A job as the engine sees it. The typed API and streaming both implement this.
pub trait Program {
    fn plan(&mut self, request: PlanRequest) -> Result<Plan>;

    /// Reads `split` into a [`Collector`](crate::engine::Collector) or, if the job has no reduces,
    /// into an [`Output`](crate::Output).
    fn map(&mut self, task: &Task, split: &Split) -> Result<()>;

    fn reduce(&mut self, task: &Task, input: Merger) -> Result<()>;
}

/// Serves Millrun if it started this process, and otherwise hands the process to `millrun submit`.
pub fn run(program: &mut dyn Program) -> std::process::ExitCode {
    let started_by_millrun = std::env::var_os(protocol::ENV_RUNNER).is_some();
    let outcome = if started_by_millrun { serve::serve(program) } else { launch::submit_self() };
    match outcome {
        Ok(()) => std::process::ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            std::process::ExitCode::FAILURE
        }
    }
}
