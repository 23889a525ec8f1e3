//! Runs a driver, which adds jobs to a graph and may wait for their counters.
//!
//! The driver runs in the planner and again in every runner. Millrun has the values of the counters
//! that it has asked for, so each run of it makes the same jobs in the same order.

use std::ffi::OsString;
use std::rc::{Rc, Weak};

use anyhow::{Context, Error, Result, anyhow, ensure};

use super::input::Dataset;
use super::ready::Body;
use super::step::Step;
use crate::engine::Merger;
use crate::model::{Location, Settings, Split};
use crate::runner::protocol::{Outline, Plan, PlanRequest, Question, StageOutline};
use crate::runner::{MAX_STAGES, Program, Server};
use crate::task::catch_panic_of;
use crate::{Input, Job, Ready, Task};

/// Gathers the stages of [`Job::pipeline`].
pub struct Pipeline {
    server: Server,
    graph: Graph,
    scope: Scope,
    /// The values of the counters that the driver has asked for, or is about to.
    answers: Vec<i64>,
    answers_used: usize,
}

/// What the pipeline that is being described gives to all its stages.
#[derive(Default)]
struct Scope {
    inputs: Vec<Input>,
    are_inputs_taken: bool,
    settings: Settings,
    cache: Vec<String>,
}

#[derive(Default)]
struct Graph {
    /// Each with the [`Dataset`] that the driver may still have.
    steps: Vec<(Step, Weak<u32>)>,
    output: Option<OsString>,
    /// What the driver waits for. None once it has returned.
    question: Option<Question>,
    fault: Option<Error>,
}

impl Job {
    /// Makes one job of many. `driver` adds stages and returns the last, which writes the output.
    ///
    /// Stages run as soon as what they read is there, so independent ones run together. The driver
    /// runs in every task's process too: it should only describe jobs, and always the same ones.
    ///
    /// ```
    /// use millrun::{Job, Ready, Records, Rows};
    ///
    /// const NUMBERS: Records<u64> = Records::new("numbers");
    ///
    /// fn halve() -> Ready {
    ///     Job::new("halve").read(NUMBERS).map_only(|number, out| {
    ///         out.task().counter("Halve", "Left").add((number > 1).into());
    ///         out.record(NUMBERS, number / 2);
    ///         Ok(())
    ///     })
    /// }
    ///
    /// let job = Job::pipeline(|pipeline| {
    ///     let first = Job::new("count").read(Rows { count: 100, maps: 2 }).map_only(|row, out| {
    ///         out.record(NUMBERS, row);
    ///         Ok(())
    ///     });
    ///     let mut numbers = pipeline.add(first);
    ///     loop {
    ///         numbers = pipeline.add(halve().inputs([numbers]));
    ///         if pipeline.counter(&numbers, "Halve", "Left") == 0 {
    ///             break;
    ///         }
    ///     }
    ///     let print = Job::new("print").read(NUMBERS).map_only(|number, out| {
    ///         out.line(number);
    ///         Ok(())
    ///     });
    ///     Ok(print.inputs([numbers]))
    /// });
    /// ```
    pub fn pipeline(driver: impl FnOnce(&mut Pipeline) -> Result<Ready> + 'static) -> Ready {
        Ready::of(Body::Pipeline(Box::new(driver)))
    }
}

impl Pipeline {
    /// The inputs that the pipeline as a whole was given, as on the command line.
    pub fn inputs(&mut self) -> Vec<Input> {
        self.scope.are_inputs_taken = true;
        self.scope.inputs.clone()
    }

    /// Adds a stage, or all those of another pipeline. It does not wait for them.
    pub fn add(&mut self, job: Ready) -> Dataset {
        self.try_add(job).unwrap_or_else(|error| self.end(Some(error)))
    }

    /// Waits for `stage` to succeed, and returns one of its counters: zero if it has no such one.
    pub fn counter(&mut self, stage: &Dataset, group: &str, name: &str) -> i64 {
        if self.answers_used == self.answers.len() {
            self.graph.question =
                Some(Question { stage: *stage.0, group: group.into(), name: name.into() });
            self.answers = self.server.serve_until_answered(&mut self.graph, self.answers_used);
            self.graph.question = None;
        }
        self.answers_used += 1;
        self.answers[self.answers_used - 1]
    }

    pub(super) fn run(server: Server, mut job: Ready) -> ! {
        let graph = Graph { output: job.output.take(), ..Graph::default() };
        let mut pipeline =
            Self { server, graph, scope: Scope::default(), answers: Vec::new(), answers_used: 0 };
        let fault = catch_panic_of("the pipeline's driver", || pipeline.try_add(job)).err();
        pipeline.end(fault)
    }

    fn end(&mut self, fault: Option<Error>) -> ! {
        self.graph.fault = fault;
        self.server.serve(&mut self.graph)
    }

    fn try_add(&mut self, job: Ready) -> Result<Dataset> {
        let Ready { body, inputs, output, mut settings, last_settings, mut cache } = job;
        settings.overlay(&self.scope.settings);
        cache.extend(self.scope.cache.iter().cloned());
        match body {
            Body::Job(job, stage) => {
                ensure!(
                    self.graph.steps.len() < MAX_STAGES,
                    "the pipeline has more than {MAX_STAGES} stages\nhelp: see that its loop ends"
                );
                settings.overlay(&last_settings);
                let step = Step::new(job, stage, inputs, output, settings, cache)?;
                let dataset = Dataset(Rc::new(self.graph.steps.len() as u32));
                self.graph.steps.push((step, Rc::downgrade(&dataset.0)));
                Ok(dataset)
            }
            Body::Pipeline(driver) => {
                let inner = Scope { inputs, are_inputs_taken: false, settings, cache };
                let outer = std::mem::replace(&mut self.scope, inner);
                let mut last = driver(self)?;
                self.scope.check_inputs()?;
                if let Some(own) = std::mem::replace(&mut last.output, output) {
                    return Err(anyhow!(
                        "the job that a driver returns cannot write {}\n\
                         help: give the output to the pipeline",
                        own.display()
                    ));
                }
                last.last_settings.overlay(&last_settings);
                let dataset = self.try_add(last);
                self.scope = outer;
                dataset
            }
        }
    }
}

impl Scope {
    fn check_inputs(&self) -> Result<()> {
        ensure!(
            self.are_inputs_taken || self.inputs.is_empty(),
            "nothing would read the pipeline's inputs\nhelp: give `pipeline.inputs()` to a stage"
        );
        Ok(())
    }
}

impl Graph {
    fn step(&mut self, stage: u32) -> Result<&mut Step> {
        let step = self.steps.get_mut(stage as usize).map(|(step, _)| step);
        step.context("the program describes other jobs here than on the client")
    }
}

impl Program for Graph {
    fn outline(&mut self, request: PlanRequest) -> Result<Outline> {
        self.fault.take().map_or(Ok(()), Err)?;
        let stages = self.steps.iter().map(|(step, dataset)| {
            let output = step.output.as_ref().map(|dir| Location::resolve(dir, &request.settings));
            Ok(StageOutline {
                name: step.name().into(),
                is_sample: false,
                reads: step.reads.clone(),
                output: output.transpose()?,
                is_held: dataset.strong_count() > 0,
            })
        });
        Ok(Outline { stages: stages.collect::<Result<_>>()?, question: self.question.clone() })
    }

    fn plan(&mut self, request: PlanRequest) -> Result<Plan> {
        let output = self.output.clone().context("the job has no output directory")?;
        let is_last = self.question.is_none() && request.stage as usize + 1 == self.steps.len();
        self.step(request.stage)?.plan(request, &output, is_last)
    }

    fn map(&mut self, task: &Task, split: &Split) -> Result<()> {
        self.step(task.context().stage)?.stage.map(task, split)
    }

    fn reduce(&mut self, task: &Task, input: Merger) -> Result<()> {
        self.step(task.context().stage)?.stage.reduce(task, input)
    }
}
