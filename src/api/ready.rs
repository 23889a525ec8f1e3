//! A fully described job, and how it answers Millrun.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt::Display;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};

use super::stage::Stage;
use crate::engine::{Merger, fan_in, memory_budget};
use crate::input::{Planning, Split, default_reduces, locate, reduces_setting};
use crate::model::{CacheFile, CacheKind, JobId, Location, Settings, TaskKind, settings};
use crate::output::OutputSpec;
use crate::runner::protocol::{JobContext, Plan, PlanRequest};
use crate::runner::{self, Program, StandardArguments, USAGE};
use crate::{Codec, Job, OutputFormat, Task};

/// A job, or a chain of jobs, that can be run.
#[must_use]
pub struct Ready {
    /// Never empty.
    steps: Vec<Step>,
    inputs: Vec<OsString>,
    /// Those of later jobs, which read the job before them instead.
    unread_inputs: Vec<OsString>,
    output: Option<OsString>,
}

struct Step {
    job: Job,
    stage: Box<dyn Stage>,
    settings: Settings,
    cache: Vec<String>,
}

impl Ready {
    pub(super) fn new(job: Job, stage: Box<dyn Stage>) -> Self {
        let step = Step { job, stage, settings: Settings::default(), cache: Vec::new() };
        Self { steps: vec![step], inputs: Vec::new(), unread_inputs: Vec::new(), output: None }
    }

    /// Adds files, directories or globs to the job's input paths.
    pub fn inputs(mut self, paths: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.inputs.extend(paths.into_iter().map(Into::into));
        self
    }

    /// Names the output directory, which must not exist yet.
    pub fn output(mut self, dir: impl Into<OsString>) -> Self {
        self.output = Some(dir.into());
        self
    }

    /// Gives a setting its default. `-D` on the command line beats it.
    pub fn set(mut self, name: &str, value: impl Display) -> Self {
        self.steps.iter_mut().for_each(|step| step.settings.set(name, &value));
        self
    }

    /// Sets the number of reduce tasks, which otherwise follows from the input's size.
    pub fn reduces(self, count: u32) -> Self {
        self.set(settings::REDUCES, count)
    }

    /// Writes the parts in `format`, and not as text. In a chain, this is for the last job so far.
    pub fn write(self, format: OutputFormat) -> Self {
        self.set_last(settings::OUTPUT_FORMAT, format)
    }

    /// Gives the output that [`Output::named`](crate::Output::named) calls `name` a format of its own.
    pub fn write_named(self, name: &str, format: OutputFormat) -> Self {
        self.set_last(&format!("{}{name}", settings::NAMED_OUTPUT_FORMAT_PREFIX), format)
    }

    /// Compresses the parts; a SequenceFile, in blocks. In a chain, this is for the last job so far.
    pub fn compress(self, codec: Codec) -> Self {
        self.set_last(settings::COMPRESS_OUTPUT, true)
            .set_last(settings::OUTPUT_CODEC, codec)
            .set_last(settings::OUTPUT_COMPRESSION_TYPE, "BLOCK")
    }

    fn set_last(mut self, name: &str, value: impl Display) -> Self {
        if let Some(step) = self.steps.last_mut() {
            step.settings.set(name, value);
        }
        self
    }

    /// Ships a file or directory, given as `PATH` or `PATH#NAME`, for [`Task::cache_file`].
    pub fn cache_file(mut self, path: &str) -> Self {
        self.steps.iter_mut().for_each(|step| step.cache.push(path.to_owned()));
        self
    }

    /// Runs `next` on this job's output, which is then removed.
    pub fn then(mut self, next: Self) -> Self {
        self.steps.extend(next.steps);
        self.unread_inputs.extend(next.inputs.into_iter().chain(next.unread_inputs));
        self.output = next.output.or(self.output);
        self
    }

    /// Runs the job: in this process's place, or on the cluster that the options name.
    ///
    /// Return the result from `main`. Code after this call does not run.
    pub fn run(mut self) -> ExitCode {
        runner::run(&mut Chain(&mut self))
    }

    /// Takes `INPUT... OUTPUT` (or `--input`, `--output`) and `--reduces` from the command line,
    /// then [`run`](Self::run)s.
    pub fn run_from_args(mut self) -> ExitCode {
        match StandardArguments::parse(crate::args().into_iter().skip(1), self.output.is_none()) {
            Ok(arguments) if arguments.wants_help => {
                println!("{USAGE}");
                ExitCode::SUCCESS
            }
            Ok(StandardArguments { inputs, output, reduces, .. }) => {
                self.output = output.or(self.output);
                reduces.into_iter().fold(self.inputs(inputs), Self::reduces).run()
            }
            Err(error) => {
                eprintln!("error: {error:#}\n\n{USAGE}");
                ExitCode::from(2)
            }
        }
    }
}

/// Keeps [`Program`]'s methods out of the public API.
struct Chain<'a>(&'a mut Ready);

impl Chain<'_> {
    fn stage(&mut self, task: &Task) -> Result<&mut dyn Stage> {
        let step = self.0.steps.get_mut(task.context().stage as usize);
        Ok(&mut *step.context("the program describes other jobs here than on the client")?.stage)
    }
}

impl Program for Chain<'_> {
    fn plan(&mut self, request: PlanRequest) -> Result<Plan> {
        let Ready { steps, inputs, unread_inputs, output } = &*self.0;
        let step = steps.get(request.stage as usize).context("the program has no such job")?;
        let reads_inputs = steps[0].job.sources.iter().any(|source| source.paths.is_empty());
        if let Some(unread) =
            unread_inputs.iter().chain(inputs.iter().filter(|_| !reads_inputs)).next()
        {
            bail!(
                "nothing would read the input {}\n\
                 help: a job's inputs go to each `read` of its first stage that has no `from`",
                unread.display()
            );
        }
        let previous = request.previous.as_ref().map(|dir| vec![dir.uri()]);

        let mut settings = Settings::default();
        settings.set(settings::JOB_NAME, &step.job.name);
        settings.overlay(&step.settings);
        let is_last_stage = request.stage as usize + 1 == steps.len();
        settings.overlay(&for_stage(request.settings, request.stage == 0, is_last_stage));
        // Refused now, and not when the maps have run.
        OutputSpec::from_settings(&settings)?;
        let output = output.as_ref().context("the job has no output directory")?;
        let output = Location::resolve(output, &settings)?;
        // Refused here, and not by each task.
        memory_budget(&settings).and(fan_in(&settings))?;
        let splits = step.splits(previous.as_ref().unwrap_or(inputs), &settings)?;
        let reduces = step.reduces(&splits, &settings)?;
        settings.set(settings::REDUCES, reduces);
        let mut cache = request.cache;
        for path in &step.cache {
            cache.push(CacheFile::parse(path, CacheKind::Plain)?);
        }

        let mut context =
            JobContext { stage: request.stage, settings, reduces, cache, boundaries: Vec::new() };
        let task = sampling_task(&context, request.bundle_dir, &request.cache_copies);
        context.boundaries = step.stage.boundaries(&task, &step.job.sources, &splits)?;
        Ok(Plan { context, splits, output, is_last_stage })
    }

    fn map(&mut self, task: &Task, split: &Split) -> Result<()> {
        self.stage(task)?.map(task, split)
    }

    fn reduce(&mut self, task: &Task, input: Merger) -> Result<()> {
        self.stage(task)?.reduce(task, input)
    }
}

impl Step {
    fn splits(&self, inputs: &[OsString], settings: &Settings) -> Result<Vec<Split>> {
        let mut splits = Vec::new();
        for (source, number) in self.job.sources.iter().zip(0..) {
            let paths = if source.paths.is_empty() { inputs } else { &source.paths };
            for split in source.format.splits(&Planning::new(paths, settings))? {
                splits.push(Split { source: number, place: splits.len() as u32, ..split });
            }
        }
        locate(&mut splits);
        Ok(splits)
    }

    fn reduces(&self, splits: &[Split], settings: &Settings) -> Result<u32> {
        if !self.stage.has_reducer() {
            return Ok(0);
        }
        let by_size = || default_reduces(splits.iter().map(Split::size).sum());
        let reduces = reduces_setting(settings)?.unwrap_or_else(by_size);
        ensure!(reduces > 0, "this job has a reducer, so it needs at least one reduce task");
        Ok(reduces)
    }
}

/// What the command line says about formats is about the user's files, not those between stages.
fn for_stage(mut given: Settings, is_first: bool, is_last: bool) -> Settings {
    use settings::*;
    let of_input = [RECORD_DELIMITER, MAX_LINE_BYTES, KEY_SEPARATOR, SKIP_CORRUPT];
    let of_output =
        [OUTPUT_FORMAT, OUTPUT_SEPARATOR, COMPRESS_OUTPUT, OUTPUT_KEY_CLASS, OUTPUT_VALUE_CLASS];
    for name in of_input.iter().filter(|_| !is_first).chain(of_output.iter().filter(|_| !is_last)) {
        given.remove(name);
    }
    given
}

/// Stands in for a task while the client samples the input. It sees the client's cache files.
fn sampling_task(
    context: &JobContext,
    bundle_dir: Option<Location>,
    copies: &BTreeMap<String, Location>,
) -> Task {
    let attempt = JobId::default().task(TaskKind::Map, 0).attempt(0);
    let mut task = Task::new(context.clone().into(), attempt, Default::default(), None);
    let cache = context.cache.iter().map(|file| (&file.name, &file.location)).chain(copies);
    task.cache =
        cache.filter_map(|(name, at)| Some((name.clone(), at.local_path()?.into()))).collect();
    task.is_glancing = true;
    if let Some(dir) = bundle_dir {
        task.cache_dir = dir.path().into();
    }
    task
}
