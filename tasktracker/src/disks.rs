//! A tracker's directories, one on each disk.
//!
//! ```text
//! tracker.lock              one tracker at a time
//! blobs/HASH                shipped files, kept for the next job that needs them
//! work/JOB/files-*/         the job's shipped files, unpacked
//!          ATTEMPT/         spills and fetched map output
//!          ATTEMPT/work/    the task's current directory
//!          ATTEMPT.out      the output of a map that has succeeded
//! ```

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use millrun::model::{AttemptId, JobId};
use millrun_storage::parallel::several_at_once;
use millrun_storage::{BlobStore, files};

use crate::site::lock;

/// How long a disk that was full or failing is used only if there is no other.
const REST: Duration = Duration::from_secs(60);

const MAP_OUTPUT_SUFFIX: &str = ".out";

pub struct Disks {
    /// Never empty.
    all: Vec<Disk>,
    turn: AtomicUsize,
}

pub struct Disk {
    work: PathBuf,
    pub blobs: BlobStore,
    troubled: Mutex<Option<Instant>>,
    _lock: File,
}

impl Disks {
    /// Goes without a disk that has failed, as long as another works.
    pub fn open(dirs: &[PathBuf]) -> Result<Self> {
        let mut all = Vec::new();
        for (dir, place) in dirs.iter().zip(1..) {
            match Disk::open(dir) {
                Ok(Some(disk)) => all.push(disk),
                Ok(None) => bail!(
                    "another TaskTracker is using {}\nhelp: give each its own --dir",
                    dir.display()
                ),
                Err(error) if all.is_empty() && place == dirs.len() => return Err(error),
                Err(error) => log::warn!("going without a directory: {error:#}"),
            }
        }
        anyhow::ensure!(!all.is_empty(), "a TaskTracker needs a directory");
        Ok(Self { all, turn: AtomicUsize::new(0) })
    }

    /// Removes every job's files. Anything else there is not Millrun's.
    pub fn clear(&self) -> Result<()> {
        self.job_dirs()?.iter().try_for_each(|dir| files::remove_tree(dir))
    }

    /// Removes all but the output of maps, which it lists. The JobTracker knows which have won.
    pub fn keep_only_map_outputs(&self) -> Result<Vec<AttemptId>> {
        let mut maps = Vec::new();
        for job in self.job_dirs()? {
            for entry in fs::read_dir(&job).with_context(|| format!("cannot list {job:?}"))? {
                let entry = entry?;
                let name = entry.file_name();
                match name.to_string_lossy().strip_suffix(MAP_OUTPUT_SUFFIX).map(str::parse) {
                    Some(Ok(map)) => maps.push(map),
                    _ => files::remove_tree(&entry.path())?,
                }
            }
        }
        Ok(maps)
    }

    fn job_dirs(&self) -> Result<Vec<PathBuf>> {
        let mut dirs = Vec::new();
        for disk in self.all.iter().filter(|disk| disk.work.is_dir()) {
            dirs.extend(files::entries_named::<JobId>(&disk.work)?.into_iter().map(|(_, dir)| dir));
        }
        Ok(dirs)
    }

    pub fn remove_job(&self, job: JobId) {
        let entries = self.all.iter().flat_map(|disk| fs::read_dir(disk.job_dir(job))).flatten();
        // Freeing a map's output takes a while. Whatever is left goes with the rest.
        let _ = several_at_once(&Vec::from_iter(entries.flatten()), |entry| {
            let _ = fs::remove_file(entry.path());
            Ok(())
        });
        for disk in &self.all {
            files::remove_tree(&disk.job_dir(job)).unwrap_or_else(|error| log::warn!("{error:#}"));
        }
    }

    /// Each disk takes its turn at the front, and those in trouble come last.
    pub fn in_turn(&self) -> Vec<&Disk> {
        let (sound, troubled): (Vec<_>, Vec<_>) = self.all.iter().partition(|it| it.is_sound());
        let turn = self.turn.fetch_add(1, Ordering::Relaxed);
        let rotated = [sound, troubled].map(|mut disks| {
            let by = turn % disks.len().max(1);
            disks.rotate_left(by);
            disks
        });
        rotated.concat()
    }

    /// `create` makes the directory, on the first disk where it can.
    pub fn create_attempt_dir(
        &self,
        attempt: AttemptId,
        create: impl Fn(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let mut failure = None;
        for disk in self.in_turn() {
            let dir = disk.attempt_dir(attempt);
            match create(&dir) {
                Ok(()) => return Ok(dir),
                Err(error) => failure = Some(error),
            }
            disk.note_trouble();
        }
        Err(failure.expect("a tracker has a disk"))
    }

    pub fn open_map_output(&self, map: AttemptId) -> io::Result<(PathBuf, File)> {
        let mut outcome = Err(ErrorKind::NotFound.into());
        for path in self.all.iter().map(|disk| map_output_of(&disk.attempt_dir(map))) {
            outcome = File::open(&path).map(|file| (path, file));
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    /// Rests the disk of an attempt that has failed, if it may be to blame.
    pub fn note_failure_in(&self, dir: &Path, out_of_space: bool) {
        let disk = self.all.iter().find(|disk| dir.starts_with(&disk.work));
        disk.filter(|disk| out_of_space || disk.probe().is_err()).map(Disk::note_trouble);
    }

    /// Tries every disk. Returns why none can be written, if so.
    pub fn check(&self) -> Option<String> {
        let faults: Vec<String> = (self.all.iter())
            .filter_map(|disk| {
                let cause = disk.probe().err()?;
                disk.note_trouble();
                Some(format!("cannot write in {}: {}", disk.work.display(), cause.kind()))
            })
            .collect();
        (faults.len() == self.all.len()).then(|| faults.join("; "))
    }
}

/// Where a map's output is kept, once it has left the attempt's directory.
pub fn map_output_of(attempt_dir: &Path) -> PathBuf {
    attempt_dir.with_extension(&MAP_OUTPUT_SUFFIX[1..])
}

impl Disk {
    /// `None` if another tracker has it.
    fn open(dir: &Path) -> Result<Option<Self>> {
        // Runners have another current directory.
        let dir = std::path::absolute(dir)?;
        let work = dir.join("work");
        files::create_private_dir(&work)?;
        let Some(lock) = files::try_lock(&dir.join("tracker.lock"))? else { return Ok(None) };
        let blobs = BlobStore::open(&dir, "tasktracker")?;
        Ok(Some(Self { work, blobs, troubled: Mutex::default(), _lock: lock }))
    }

    pub fn job_dir(&self, job: JobId) -> PathBuf {
        self.work.join(job.to_string())
    }

    fn attempt_dir(&self, attempt: AttemptId) -> PathBuf {
        self.job_dir(attempt.task.job).join(attempt.to_string())
    }

    fn is_sound(&self) -> bool {
        lock(&self.troubled).is_none_or(|since| since.elapsed() > REST)
    }

    pub fn note_trouble(&self) {
        if self.is_sound() {
            log::warn!("{} is full or failing", self.work.display());
        }
        *lock(&self.troubled) = Some(Instant::now());
    }

    pub fn probe(&self) -> io::Result<()> {
        fs::create_dir_all(&self.work)?;
        tempfile::tempfile_in(&self.work)?.write_all(&[0; 4096])
    }
}
