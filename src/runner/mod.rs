//! The job's side of the runner protocol: plans for the client, and runs tasks for a tracker.

mod alone;
mod arguments;
mod launch;
pub mod protocol;
mod serve;
mod stages;

use std::convert::Infallible;
use std::process::ExitCode;

use anyhow::Result;
pub use arguments::{StandardArguments, USAGE, args};
pub use launch::ENV_MILLRUN;
pub use serve::{ExitStatus, Server};
pub use stages::{MAX_STAGES, for_stage};

use self::protocol::{Outline, Plan, PlanRequest};
use crate::Task;
use crate::engine::Merger;
use crate::model::Split;

/// A job as the engine sees it. The typed API and streaming both implement this.
pub trait Program {
    fn outline(&mut self, request: PlanRequest) -> Result<Outline>;

    fn plan(&mut self, request: PlanRequest) -> Result<Plan>;

    /// Reads `split` into a [`Collector`](crate::engine::Collector) or, if the job has no reduces,
    /// into an [`Output`](crate::Output).
    fn map(&mut self, task: &Task, split: &Split) -> Result<()>;

    fn reduce(&mut self, task: &Task, input: Merger) -> Result<()>;
}

/// Has `serve` answer Millrun if that started this process, and otherwise hands the process to
/// `millrun submit`. Returns only on failure.
pub fn start(serve: impl FnOnce(Server) -> Infallible) -> ExitCode {
    let started_by_millrun = std::env::var_os(protocol::ENV_RUNNER).is_some();
    let Err(error) =
        if started_by_millrun { Server::start().map(serve) } else { launch::submit_self() };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}
