//! Runs a job's tasks as a tracker would, but on a caller's orders and within one directory. Nothing
//! is committed. Replays and samples are made here.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Error, Result};
use millrun::engine::{MAP_OUTPUT_FILE, index};
use millrun::model::{AttemptId, Location};
use millrun::runner::protocol::{Assignment, Segment, TaskInput};
use millrun::store::wire::{Request, Verb};
use millrun_protocol::file_socket::FileSocket;
use millrun_protocol::heartbeat::{Log, Success};
use millrun_protocol::job::JobBrief;
use millrun_storage::{BlobId, files, stores};

use crate::localize::ShippedFiles;
use crate::runner::{Runner, Watch};

pub struct Workshop {
    pub brief: Arc<JobBrief>,
    pub program: PathBuf,
    pub millrun: PathBuf,
    /// Lets tasks read HDFS and S3, and change nothing there.
    pub file_socket: FileSocket,
    shipped: ShippedFiles,
}

impl Workshop {
    /// Unpacks the job's files in `dir`, which is absolute.
    pub async fn open(
        brief: Arc<JobBrief>,
        dir: &Path,
        open_blob: impl Fn(BlobId) -> Result<File>,
    ) -> Result<Self> {
        let obtain = |blob| std::future::ready(open_blob(blob));
        let shipped = ShippedFiles::unpack(&brief.shipments, dir, obtain).await?;
        let millrun = std::env::current_exe().context("cannot find the millrun binary")?;
        let file_socket = FileSocket::listen(Arc::new(|Request { location, verb }| match verb {
            Verb::Stat | Verb::List | Verb::Open(_) | Verb::Blocks => stores::open(location),
            _ => Err(io::Error::new(ErrorKind::PermissionDenied, "this run may only read")),
        }))?;
        let program = shipped.program(&brief, &millrun)?;
        Ok(Self { brief, program, millrun, file_socket, shipped })
    }

    /// Makes the attempt's `work`, `scratch` and `output` directories in `dir`. The last also stands
    /// for the job's output, so that not even a setting leads the task to the real one.
    pub fn assign(&self, attempt: AttemptId, dir: &Path, input: TaskInput) -> Result<Assignment> {
        let [work_dir, scratch_dir, output] = ["work", "scratch", "output"].map(|it| dir.join(it));
        files::create_private_dir(&scratch_dir)?;
        self.shipped.link_into(&work_dir)?;
        let output_dir = Location::local_root().with_path(output);
        Ok(Assignment {
            attempt,
            work_dir,
            scratch_dir,
            job_output: output_dir.clone(),
            output_dir,
            writes_in_place: false,
            input,
            sample: None,
        })
    }

    /// Also returns what the task printed.
    pub async fn run(&self, assignment: Assignment) -> (Result<Success>, Log) {
        let Self { brief, program, millrun, file_socket, .. } = self;
        let mut runner =
            match Runner::spawn(program, &brief.program.args, millrun, file_socket).await {
                Ok(runner) => runner,
                Err(error) => return (Err(error), Log::default()),
            };
        let watch = Watch::new(brief, assignment.attempt.task.kind);
        let reply = runner.run(brief, assignment, watch, drop).await;
        let outcome = reply.and_then(|it| it.map_err(|failure| Error::msg(failure.message)));
        (outcome, runner.stop().await)
    }

    /// One partition of the output of a map that has succeeded.
    pub fn segment(scratch_dir: &Path, partition: u32) -> Result<Segment> {
        let path = scratch_dir.join(MAP_OUTPUT_FILE);
        let extent = (File::open(&path).and_then(|file| index::read(&file, partition)))
            .with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Segment { path, extent, producer: None })
    }
}
