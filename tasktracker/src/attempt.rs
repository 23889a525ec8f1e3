//! One attempt at a map or a reduce, from its empty directory to its outcome.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use millrun::engine::{MAP_OUTPUT_FILE, index};
use millrun::model::{AttemptId, Counters, Location, Split, TaskKind, settings};
use millrun::runner::protocol::{Assignment, Failure, OutputFile, TaskInput};
use millrun_protocol::blocking;
use millrun_protocol::heartbeat::{Log, Outcome, Success};
use millrun_protocol::locations::MapOutputs;
use millrun_storage::commit::Written;
use millrun_storage::files;
use tokio_util::sync::CancellationToken;

use crate::attempt_dirs::{AttemptDirs, WORK_DIR};
use crate::disks::map_output_of;
use crate::localize::LocalJob;
use crate::runner::{Runner, Watch};
use crate::shuffle::{Gathered, Lost};
use crate::site::Site;

const MAX_CACHED_OUTPUT_BYTES: u64 = 128 << 20;
const OUTPUT_DIR: &str = "output";

pub struct Attempt {
    pub site: Arc<Site>,
    pub job: Arc<LocalJob>,
    pub id: AttemptId,
    pub kill_switch: CancellationToken,
}

/// Why an attempt did not succeed.
enum Stop {
    Failed(Failure),
    InputLost(Lost),
    Killed,
}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        error.downcast().map_or_else(|error| Self::Failed(Failure::from(&error)), Self::InputLost)
    }
}

/// What is left to deal with, however the attempt ends.
#[derive(Default)]
struct Remains {
    dir: Option<PathBuf>,
    dirs: Option<Arc<AttemptDirs>>,
    runner: Option<Runner>,
    input: Option<Gathered>,
    /// What `Shuffle::times_room_made` was at the start.
    times_room_made: u64,
    status: String,
    writes_in_place: bool,
}

impl Remains {
    /// The commit sees to empty files.
    fn unsynced<'s>(&self, success: &'s Success) -> impl Iterator<Item = &'s OutputFile> {
        success.files.iter().filter(|file| self.writes_in_place && file.len > 0)
    }
}

impl Attempt {
    /// Runs a map of `split`, or else a reduce of the map output at `locations`.
    pub async fn run(self, split: Option<Split>, locations: Arc<MapOutputs>) -> (Outcome, Log) {
        // The JobTracker gives a slot away as soon as it orders its attempt killed.
        let site = self.site.clone();
        let slot = site.runners.slot().await;
        let mut remains =
            Remains { times_room_made: site.shuffle.times_room_made(), ..Remains::default() };
        let result = tokio::select! {
            biased;
            () = self.kill_switch.cancelled() => Err(Stop::Killed),
            result = self.perform(split, &locations, &mut remains) => result,
        };
        site.live_logs.close(self.id);
        let log = match remains.runner.take() {
            Some(runner) if result.is_ok() => self.site.runners.keep(self.id.task.job, runner),
            // A task that failed may have left its process in any state.
            Some(runner) => runner.stop().await,
            None => Log::default(),
        };
        // An upload cannot always be cut short, and must not hold up the next task after a kill.
        drop(slot);
        let is_syncing = result.as_ref().is_ok_and(|it| remains.unsynced(it).next().is_some());
        if is_syncing {
            site.ledger().on_syncing(self.id);
            site.news.notify_one();
        }
        let dirs = remains.dirs.as_ref().filter(|_| result.is_ok());
        remains.dir.take_if(|dir| dirs.is_some_and(|dirs| dirs.take_back(dir)));
        let outcome = match result {
            // With nothing to sync, upload or remove, it needs no other thread.
            Ok(success) if !is_syncing && remains.dir.is_none() && remains.input.is_none() => {
                Outcome::Succeeded(success)
            }
            result if is_syncing => self.conclude_in_time(result, remains).await,
            result => blocking(move || self.conclude(result, remains)).await,
        };
        (outcome, log)
    }

    /// A sync cannot be cut short, but one on a dead mount must not hold up the job.
    async fn conclude_in_time(self, result: Result<Success, Stop>, remains: Remains) -> Outcome {
        let (brief, kill_switch) = (self.job.brief.clone(), self.kill_switch.clone());
        let (watch, status) = (Watch::new(&brief, self.id.task.kind), remains.status.clone());
        tokio::select! {
            outcome = blocking(move || self.conclude(result, remains)) => outcome,
            () = kill_switch.cancelled() => Outcome::Killed,
            _ = watch.breach(None) => {
                let message = format!(
                    "its files did not reach the disk of {} within {} ms\n\
                     help: check that file system, or raise {}",
                    brief.output, brief.policy.task_timeout_ms, settings::TASK_TIMEOUT_MS
                );
                Outcome::Failed { message, status }
            }
        }
    }

    async fn perform(
        &self,
        split: Option<Split>,
        locations: &Arc<MapOutputs>,
        remains: &mut Remains,
    ) -> Result<Success, Stop> {
        let Self { site, job, id, .. } = self;
        let brief = &job.brief;
        let dirs = remains.dirs.insert(job.attempt_dirs(site).await?);
        let dir = remains.dir.insert(site.disks.create_attempt_dir(*id, |dir| dirs.create(dir))?);
        let work_dir = dir.join(WORK_DIR);
        let mut shuffled = Counters::default();
        let input = match split {
            Some(split) => TaskInput::Map(split),
            None => {
                let input = Gathered::new(site, brief, id.task.index, locations, dir).await?;
                TaskInput::Reduce(remains.input.insert(input).segments(&mut shuffled)?)
            }
        };
        let destination = brief.destination();
        remains.writes_in_place = destination.is_mounted();
        let output_dir = match remains.writes_in_place {
            true => destination.attempt_dir(*id),
            false => Location::local_root().with_path(dir.join(OUTPUT_DIR)),
        };
        let assignment = Assignment {
            attempt: *id,
            work_dir,
            scratch_dir: dir.clone(),
            job_output: brief.output.clone(),
            output_dir,
            writes_in_place: remains.writes_in_place,
            input,
            sample: None,
        };
        let runner = site.runners.take(job, &dirs.shipped, &site.millrun).await?;
        let runner = remains.runner.insert(runner);
        site.live_logs.open(*id, runner.tail());
        let reply = runner.run(brief, assignment, Watch::new(brief, id.task.kind), |progress| {
            remains.status.clone_from(&progress.status);
            site.ledger().on_progress(*id, progress);
        });
        let mut success = match reply.await? {
            Ok(success) => success,
            Err(failure) => {
                return Err(match failure.damaged.zip(remains.input.as_ref()) {
                    Some((map, input)) => input.blame(map, failure.message).await.into(),
                    None => Stop::Failed(failure),
                });
            }
        };
        success.counters.merge(&shuffled);
        success.digest =
            if self.has_map_output() { self.keep_output(dir)? } else { locations.digest };
        Ok(success)
    }

    fn has_map_output(&self) -> bool {
        self.id.task.kind == TaskKind::Map && self.job.brief.context.reduces > 0
    }

    /// Moves a map's output out of its directory, and returns its digest.
    fn keep_output(&self, dir: &Path) -> Result<u64> {
        let (path, reduces) = (dir.join(MAP_OUTPUT_FILE), self.job.brief.context.reduces);
        (File::open(&path).and_then(|file| index::digest(&file, reduces)))
            .and_then(|digest| fs::rename(&path, map_output_of(dir)).map(|()| digest))
            .with_context(|| format!("cannot keep {}", path.display()))
    }

    /// Syncs a task's files or, if it could not write them in place, uploads them. Blocks.
    fn hand_in(&self, success: &Success, remains: &Remains) -> Result<(), Stop> {
        for OutputFile { name, len } in remains.unsynced(success) {
            let file = self.job.brief.destination().attempt_dir(self.id).join(name);
            files::sync(file.path())?;
            // As the runner does for a large part, when there are many small ones.
            if len * u64::from(self.job.brief.context.reduces) >= MAX_CACHED_OUTPUT_BYTES {
                File::open(file.path())
                    .iter()
                    .for_each(|it| millrun::sys::drop_written_pages(it, *len));
            }
        }
        let files = &success.files;
        let dir = remains.dir.as_ref().filter(|_| !remains.writes_in_place && !files.is_empty());
        let Some(dir) = dir.map(|dir| dir.join(OUTPUT_DIR)) else { return Ok(()) };
        let committer = self.job.client.committer(&self.job.brief.destination())?;
        let is_killed = || self.kill_switch.is_cancelled();
        let written = Written { attempt: self.id, dir: &dir, files, is_killed: &is_killed };
        committer.upload(&written).map_err(|error| {
            committer.drop_attempt(self.id);
            // However full the output's disk is, it is not this tracker's.
            let failure = Failure { out_of_space: false, ..Failure::from(&error) };
            if is_killed() { Stop::Killed } else { Stop::Failed(failure) }
        })
    }

    /// Removes what is no longer needed, and puts the result in the JobTracker's terms.
    fn conclude(&self, result: Result<Success, Stop>, remains: Remains) -> Outcome {
        let result = result.and_then(|success| self.hand_in(&success, &remains).map(|()| success));
        if result.is_err() && remains.writes_in_place {
            let committer = self.job.brief.destination().committer();
            committer.iter().for_each(|committer| committer.drop_attempt(self.id));
        }
        if let Some(dir) = &remains.dir {
            if let Err(Stop::Failed(failure)) = &result {
                self.site.disks.note_failure_in(dir, failure.out_of_space);
            }
            if result.is_err() {
                // Few attempts that fail get as far as to have it.
                let _ = fs::remove_file(map_output_of(dir));
            }
            files::remove_tree(dir).unwrap_or_else(|error| log::warn!("{error:#}"));
        }
        match result {
            Ok(success) => Outcome::Succeeded(success),
            // Copies that were made ahead may have taken the space, which is not the task's fault.
            Err(Stop::Failed(Failure { out_of_space: true, .. }))
                if self.site.shuffle.make_room() > remains.times_room_made =>
            {
                Outcome::Killed
            }
            Err(Stop::Failed(failure)) => self.site.outcome_of(failure, remains.status),
            Err(Stop::InputLost(Lost { maps, cause })) => Outcome::InputLost { maps, cause },
            Err(Stop::Killed) => Outcome::Killed,
        }
    }
}
