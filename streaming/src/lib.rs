//! Hadoop Streaming as a Millrun job.
//!
//! In the client, `plan` turns the command line into settings, cache files and splits. A task needs
//! nothing but those: `tasks` joins an input format, the `step`s of mapper, combiner and reducer,
//! and the `shuffle` between them. A step is a `child` process or a `builtin` class.

mod builtin;
mod child;
mod classes;
mod formats;
mod java;
mod keys;
mod names;
mod plan;
mod record;
mod role;
mod separator;
mod shuffle;
mod step;
mod tasks;
mod tools;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
pub use child::{Captured, ENV_CAPTURE};
use millrun::Task;
use millrun::engine::Merger;
use millrun::model::Split;
use millrun::runner::protocol::{Outline, Plan, PlanRequest, StageOutline};
use millrun::runner::{self, Program};
pub use tools::run_tool;

/// Serves as the planner or a runner of the job that `args` describe, without its generic options.
pub fn run(args: Vec<OsString>) -> ExitCode {
    runner::start(|mut server| server.serve(&mut Streaming { args }))
}

struct Streaming {
    args: Vec<OsString>,
}

impl Program for Streaming {
    fn outline(&mut self, _: PlanRequest) -> Result<Outline> {
        Ok(Outline { stages: vec![StageOutline::default()], question: None })
    }

    fn plan(&mut self, request: PlanRequest) -> Result<Plan> {
        plan::plan(&self.args, request)
    }

    fn map(&mut self, task: &Task, split: &Split) -> Result<()> {
        tasks::map(task, split)
    }

    fn reduce(&mut self, task: &Task, input: Merger) -> Result<()> {
        tasks::reduce(task, input)
    }
}
