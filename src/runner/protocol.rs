//! What Millrun and a job's program say to each other.
//!
//! Millrun starts the program with [`ENV_RUNNER`] set and a socket as its standard input. Each
//! message is one line of JSON. A compiled job keeps its side of this protocol for good, so
//! messages only ever gain fields with `#[serde(default)]`, and variants that old jobs are not sent.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::model::{AttemptId, CacheFile, Counters, Location, Settings, Split};

pub const ENV_RUNNER: &str = "MILLRUN_RUNNER";

/// Raised only by a change that old jobs cannot follow.
pub const VERSION: u32 = 1;

/// The first line that a program sends. Its presence in an executable also shows, without running
/// it, that it is a Millrun job and of which version.
pub const GREETING: &str = "millrun-runner-protocol-1\n";

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// From the client: list the stages that are known so far. Answered by `Planned` or `Failed`.
    Outline(PlanRequest),
    /// From the client: describe one stage. Answered by `Planned` or `Failed`.
    Plan(PlanRequest),
    /// From a tracker, once, before any task.
    Start(JobContext),
    /// From a tracker. Answered by `Progress` now and then, and at last `Done` or `Failed`.
    Run(Assignment),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Planned(Planned),
    Progress(Progress),
    Done {
        counters: Counters,
        files: Vec<OutputFile>,
        #[serde(default)]
        hot_keys: Vec<HotKey>,
    },
    Failed(Failure),
}

/// The answer to `Outline`, or to `Plan`.
#[derive(Debug, Serialize, Deserialize)]
pub enum Planned {
    Outline(Outline),
    Stage(Plan),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PlanRequest {
    /// Which of the program's stages to plan.
    pub stage: u32,
    /// To each [`Question`] so far.
    pub answers: Vec<i64>,
    /// Where the stages that it reads have written. One that is left out counts as empty.
    pub outputs: BTreeMap<u32, Location>,
    /// From the bundle and the command line. They beat the program's own.
    pub settings: Settings,
    pub cache: Vec<CacheFile>,
    /// Where the client has unpacked the job's bundle.
    pub bundle_dir: Option<Location>,
    /// Where the client has fetched or unpacked cache files, by name, for sampling.
    pub cache_copies: BTreeMap<String, Location>,
    /// Whether the tasks will run on the client's host.
    #[serde(default)]
    pub is_embedded: bool,
}

/// A program's stages, each of which is one job. Later outlines only add to them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outline {
    pub stages: Vec<StageOutline>,
    /// What the program has to know before it can go on. Without one, the last stage is the end.
    pub question: Option<Question>,
}

impl Outline {
    /// Whether there is more than one stage.
    pub fn is_pipeline(&self) -> bool {
        self.stages.len() > 1 || self.question.is_some()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StageOutline {
    pub name: String,
    /// Whether it only samples keys, from records that a later stage reads again.
    pub is_sample: bool,
    /// Earlier stages.
    pub reads: Vec<u32>,
    /// For a stage that is not the last, and whose output is kept.
    pub output: Option<Location>,
    /// Whether a stage that is yet to be added may read it.
    pub is_held: bool,
}

/// Asks for a counter of a stage, once that has succeeded.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Question {
    pub stage: u32,
    pub group: String,
    pub name: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub context: JobContext,
    /// One for each map, in the order of the tasks' numbers.
    pub splits: Vec<Split>,
    /// Where the last stage writes.
    pub output: Location,
}

/// What every task of a job is told.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct JobContext {
    pub stage: u32,
    /// Those that lead the program to this stage.
    #[serde(default)]
    pub answers: Vec<i64>,
    pub settings: Settings,
    pub reduces: u32,
    pub cache: Vec<CacheFile>,
    /// The keys at which a totally ordered job moves on to its next part.
    pub boundaries: Vec<Vec<u8>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Assignment {
    pub attempt: AttemptId,
    /// The current directory for the task, with links to the cache files.
    pub work_dir: PathBuf,
    /// For spills. A map leaves its output here, as `MAP_OUTPUT_FILE`.
    pub scratch_dir: PathBuf,
    /// The job's output directory, and the attempt's own, which is local.
    pub job_output: Location,
    pub output_dir: Location,
    /// Whether the attempt's files will be renamed into the output. If so, the tracker syncs them,
    /// and the commit creates any empty one that is only reported. If not, the tracker uploads them.
    pub writes_in_place: bool,
    pub input: TaskInput,
    #[serde(default)]
    pub sample: Option<Sample>,
}

/// Makes a task part of a `--sample` run.
#[derive(Debug, Serialize, Deserialize)]
pub struct Sample {
    /// The most that a map reads.
    pub max_records: u64,
    /// Gets a line of JSON for each record that the task puts out.
    pub trace_file: PathBuf,
}

/// A task in a file. A program whose [`ENV_RUNNER`] is that file's absolute path empties the task's
/// scratch and output directories, runs it, and ends.
#[derive(Debug, Serialize, Deserialize)]
pub struct LoneTask {
    pub context: JobContext,
    pub assignment: Assignment,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum TaskInput {
    Map(Split),
    /// The task's partition of each map's output, in input order.
    Reduce(Vec<Segment>),
}

/// A sorted run of records in a local file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Segment {
    pub path: PathBuf,
    pub extent: Extent,
    /// The attempt to blame if the bytes are damaged. None for a task's own spills.
    pub producer: Option<AttemptId>,
}

/// Where one partition lies in a map's output file, and a digest of its contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    pub offset: u64,
    pub len: u64,
    pub digest: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub fraction: f32,
    pub status: String,
    pub counters: Counters,
    /// Grows whenever the task gets work done, also work that `fraction` does not show.
    pub pulse: u64,
}

/// One of a reduce's largest groups.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HotKey {
    /// For people to read, and cut short if it is long.
    pub key: String,
    pub records: u64,
}

/// A file that an attempt wrote, by its path inside the attempt's output directory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutputFile {
    pub name: String,
    pub len: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Failure {
    /// The cause, and perhaps a line that starts with `help:`.
    pub message: String,
    /// The map whose output could not be read, if that was the cause.
    pub damaged: Option<AttemptId>,
    /// Whether the cause was a full disk or quota.
    pub out_of_space: bool,
    /// For a failure to plan: the exit status that the client should end with, if not 1.
    pub exit_code: Option<u8>,
}
