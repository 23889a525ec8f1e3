//! Hadoop Streaming as a Millrun job.
//!
//! In the client, `pipeline` lists the jobs of a command line or a manifest, and `plan` turns the
//! options of each into settings, cache files and splits. A task needs
//! nothing but those: `tasks` joins an input format, the `step`s of mapper, combiner and reducer,
//! and the `shuffle` between them. A step is a `child` process or a `builtin` class,
//! and may have `extras` around it.

mod builtin;
mod child;
mod classes;
mod extras;
mod formats;
mod java;
mod keys;
mod names;
mod pipeline;
mod plan;
mod record;
mod role;
mod separator;
mod shuffle;
mod source;
mod step;
mod tasks;
mod tools;

use std::cell::OnceCell;
use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
pub use child::{Captured, ENV_CAPTURE};
use millrun::Task;
use millrun::engine::{Merger, RowTable};
use millrun::model::Split;
use millrun::runner::protocol::{Outline, Plan, PlanRequest};
use millrun::runner::{self, Program};
pub use pipeline::{Pipeline, STAGES_OPTION, Stage};
pub use tools::run_tool;

use self::pipeline::Graph;

/// Serves as the planner or a runner of the job that `args` describe, without its generic options.
pub fn run(args: Vec<OsString>) -> ExitCode {
    runner::start(|mut server| server.serve(&mut Streaming { args, table: OnceCell::new() }))
}

struct Streaming {
    args: Vec<OsString>,
    /// A runner serves one job, and keeps its broadcast table for all its tasks.
    table: OnceCell<RowTable>,
}

impl Streaming {
    /// A manifest's stages, if there are any, and the command line.
    fn pipeline(&self) -> Result<(Pipeline, &[OsString])> {
        Ok(match &self.args[..] {
            [option, json, args @ ..] if option == STAGES_OPTION => {
                (serde_json::from_slice(json.as_encoded_bytes())?, args)
            }
            args => (Pipeline::default(), args),
        })
    }
}

impl Program for Streaming {
    fn outline(&mut self, request: PlanRequest) -> Result<Outline> {
        let (pipeline, args) = self.pipeline()?;
        Ok(Graph::new(&pipeline, args, &request)?.outline())
    }

    fn plan(&mut self, request: PlanRequest) -> Result<Plan> {
        let (pipeline, args) = self.pipeline()?;
        Graph::new(&pipeline, args, &request)?.plan(request)
    }

    fn map(&mut self, task: &Task, split: &Split) -> Result<()> {
        tasks::map(task, split, &self.table)
    }

    fn reduce(&mut self, task: &Task, input: Merger) -> Result<()> {
        tasks::reduce(task, input)
    }
}
