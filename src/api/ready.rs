//! A fully described job or pipeline, and how it is started.

use std::ffi::OsString;
use std::fmt::Display;
use std::process::ExitCode;

use anyhow::Result;

use super::stage::Stage;
use crate::model::{Settings, settings};
use crate::runner::{self, StandardArguments, USAGE};
use crate::tables::Columns;
use crate::{Codec, Input, Job, OutputFormat, Pipeline};

/// A job, or a pipeline of jobs, that can be run.
///
/// ```
/// use millrun::{Codec, Job, TextLines};
///
/// let job = Job::new("copy")
///     .read(TextLines)
///     .map_only(|line, out| {
///         out.line(line);
///         Ok(())
///     })
///     .inputs(["logs/2027-*", "s3://archive/logs"])
///     .output("all")
///     .set("mapreduce.job.maps", 4)
///     .compress(Codec::Gzip);
/// // `main` ends with `job.run()`.
/// ```
#[must_use]
pub struct Ready {
    pub(super) body: Body,
    pub(super) inputs: Vec<Input>,
    pub(super) output: Option<OsString>,
    /// For all its stages, and for the last alone.
    pub(super) settings: Settings,
    pub(super) last_settings: Settings,
    pub(super) cache: Vec<String>,
}

pub(super) enum Body {
    Job(Job, Box<dyn Stage>),
    Pipeline(Box<Driver>),
}

type Driver = dyn FnOnce(&mut Pipeline) -> Result<Ready>;

impl Ready {
    pub(super) fn new(job: Job, stage: Box<dyn Stage>) -> Self {
        Self::of(Body::Job(job, stage))
    }

    pub(super) fn of(body: Body) -> Self {
        let (settings, last_settings) = Default::default();
        Self { body, inputs: Vec::new(), output: None, settings, last_settings, cache: Vec::new() }
    }

    /// Adds files, directories, globs or [`Dataset`](crate::Dataset)s to the job's inputs.
    pub fn inputs(mut self, inputs: impl IntoIterator<Item: Into<Input>>) -> Self {
        self.inputs.extend(inputs.into_iter().map(Into::into));
        self
    }

    /// Names the output directory, which must not exist yet. A pipeline's stage that has one keeps it.
    pub fn output(mut self, dir: impl Into<OsString>) -> Self {
        self.output = Some(dir.into());
        self
    }

    /// Gives a setting its default. `-D` on the command line beats it.
    pub fn set(mut self, name: &str, value: impl Display) -> Self {
        self.settings.set(name, value);
        self
    }

    /// Sets the number of reduce tasks, which otherwise follows from the input's size.
    pub fn reduces(self, count: u32) -> Self {
        self.set(settings::REDUCES, count)
    }

    /// Writes the parts in `format`, and not as text. In a pipeline, this is for the last stage.
    pub fn write(self, format: OutputFormat) -> Self {
        self.set_last(settings::OUTPUT_FORMAT, format)
    }

    /// Gives the output that [`Output::named`](crate::Output::named) calls `name` a format of its own.
    pub fn write_named(self, name: &str, format: OutputFormat) -> Self {
        self.set_last(&format!("{}{name}", settings::NAMED_OUTPUT_FORMAT_PREFIX), format)
    }

    /// Names the columns of CSV or Parquet output, and their types.
    pub fn columns(self, columns: Columns) -> Self {
        self.set_last(settings::OUTPUT_COLUMNS, columns)
    }

    /// The same for the output `name`, whose rows may be of another type.
    pub fn columns_of_named(self, name: &str, columns: Columns) -> Self {
        self.set_last(&format!("{}{name}", settings::NAMED_OUTPUT_COLUMNS_PREFIX), columns)
    }

    /// Compresses the parts; a SequenceFile, in blocks. In a pipeline, this is for the last stage.
    pub fn compress(self, codec: Codec) -> Self {
        self.set_last(settings::COMPRESS_OUTPUT, true)
            .set_last(settings::OUTPUT_CODEC, codec)
            .set_last(settings::OUTPUT_COMPRESSION_TYPE, "BLOCK")
    }

    fn set_last(mut self, name: &str, value: impl Display) -> Self {
        self.last_settings.set(name, value);
        self
    }

    /// Ships a file or directory, given as `PATH` or `PATH#NAME`, for [`Task::cache_file`](crate::Task::cache_file).
    pub fn cache_file(mut self, path: &str) -> Self {
        self.cache.push(path.to_owned());
        self
    }

    /// Runs `next` on this job's output: the simplest [pipeline](Job::pipeline).
    pub fn then(self, mut next: Self) -> Self {
        let output = next.output.take();
        let both = Job::pipeline(|pipeline| {
            let inputs = pipeline.inputs();
            Ok(next.inputs([pipeline.add(self.inputs(inputs))]))
        });
        Self { output, ..both }
    }

    /// Runs the job: in this process's place, or on the cluster that the options name.
    ///
    /// Return the result from `main`. Code after this call does not run.
    pub fn run(self) -> ExitCode {
        runner::start(|server| Pipeline::run(server, self))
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
