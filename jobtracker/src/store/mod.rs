//! What the JobTracker keeps on disk. Each job has files of its own, so damage stays within a job.

mod archive;
mod disposal;
mod history;
mod layout;
mod records;

use std::collections::BTreeSet;
use std::collections::btree_map::{self, BTreeMap};
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{Cursor, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use millrun::model::JobId;
use millrun_protocol::command::{Command, Duty};
use millrun_protocol::report::{
    AttemptLog, AttemptRecord, AttemptState, JobReport, JobState, JobSummary,
};
use millrun_storage::{BlobId, BlobStore, files};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use self::disposal::remove_files;
pub use self::disposal::{drop_elsewhere, remove_dir};
use self::history::History;
pub use self::history::Retention;
use self::layout::{ATTEMPTS, JOURNAL, LOGS, REPORT, SPEC, read_spec};
pub use self::layout::{Layout, write_spec};
use self::records::{RecordReader, RecordWriter};
use crate::core::{Entry, Event, Time};
use crate::{Config, Host};

/// The version of everything in the directory.
const FORMAT: u32 = 1;

/// Beyond this, only the logs of a job's failed attempts are kept, up to twice as much.
const MAX_LOG_BYTES: u64 = 64 << 20;

/// Running jobs' files that stay open. The others are opened again when they are next written.
const MAX_OPEN_FILES: usize = 128;

const DUTIES: &str = "trackers.json";

#[derive(Serialize, Deserialize)]
struct State {
    format: u32,
    epoch: u64,
}

pub struct Store {
    layout: Layout,
    pub epoch: u64,
    pub history: History,
    open_files: BTreeMap<(JobId, &'static str), RecordWriter>,
    unsynced: BTreeSet<JobId>,
    pub host: Option<Arc<dyn Host>>,
    has_retired: bool,
    _lock: File,
}

impl Store {
    pub fn open(config: &Config, host: Option<Arc<dyn Host>>) -> Result<Self> {
        let (dir, durable) = (&*config.dir, config.durable);
        files::create_private_dir(dir)?;
        let Some(lock) = files::try_lock(&dir.join("lock"))? else {
            bail!(
                "another JobTracker is using {}\nhelp: stop it, or give this one its own --dir",
                dir.display()
            )
        };
        let epoch = read_epoch(dir)?.map_or(0, |last| last + 1).max(fresh_epoch(config));
        let epoch = host.as_ref().map_or(epoch, |host| host.epoch());
        let state = serde_json::to_vec(&State { format: FORMAT, epoch })?;
        for name in ["staging", "jobs"] {
            files::create_private_dir(&dir.join(name))?;
        }
        files::replace(&dir.join("state.json"), &state, durable)?;
        for (_, abandoned) in files::entries_named::<JobId>(&dir.join("staging"))? {
            files::remove_tree(&abandoned)?;
        }
        let layout =
            Layout { root: dir.into(), blobs: BlobStore::open(dir, "jobtracker")?, durable };
        Ok(Self {
            layout,
            epoch,
            history: History::default(),
            open_files: BTreeMap::new(),
            unsynced: BTreeSet::new(),
            host,
            has_retired: false,
            _lock: lock,
        })
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The events that bring back what is stored.
    pub fn load(&mut self) -> Result<Vec<Event>> {
        let (mut history, mut events) = (Vec::new(), self.load_duties()?);
        for (job, dir) in files::entries_named::<JobId>(&self.layout.root.join("jobs"))? {
            match load_job(job, &dir) {
                Ok(Event::Remember(report)) => history.push(report),
                Ok(event) => events.push(event),
                Err(error) => {
                    log::error!("{job} cannot be recovered: {error:#}");
                    let report = JobReport {
                        job: JobSummary {
                            id: job,
                            state: JobState::Failed,
                            submitted_ms: crate::driver::wall_clock(),
                            ..Default::default()
                        },
                        reason: Some(format!(
                            "the JobTracker's record of it is lost: {error:#}\n\
                             help: unless its output has a _SUCCESS file, submit it again"
                        )),
                        ..Default::default()
                    };
                    self.compact(&report)?;
                    history.push(report);
                }
            }
        }
        history.sort_by_key(end_of);
        history.iter().for_each(|report| self.add_to_history(report));
        Ok(history.into_iter().map(Event::Remember).chain(events).collect())
    }

    fn load_duties(&self) -> Result<Vec<Event>> {
        let duties: Option<BTreeMap<String, Duty>> = read_json(&self.layout.root.join(DUTIES))?;
        let commands =
            duties.into_iter().flatten().map(|(name, duty)| Command::SetDuty(name, duty));
        Ok(commands.map(Event::Command).collect())
    }

    pub fn save_duties(&self, duties: &BTreeMap<String, Duty>) -> Result<()> {
        let json = serde_json::to_vec(duties)?;
        files::replace(&self.layout.root.join(DUTIES), &json, self.layout.durable)
    }

    pub fn append(&mut self, job: JobId, entry: &Entry) -> Result<()> {
        let is_first = matches!(entry, Entry::Accepted { .. });
        if entry.must_be_synced() {
            self.check_still_master()?;
            self.unsynced.insert(job);
        }
        if is_first {
            let (staged, dir) = (self.layout.staging_dir(job), self.layout.job_dir(job));
            File::create(staged.join(JOURNAL)).context("cannot create a journal")?;
            self.layout.sync(&staged)?;
            fs::rename(staged, &dir).with_context(|| format!("cannot create {}", dir.display()))?;
            self.layout.sync(&self.layout.root.join("jobs"))?;
        }
        (self.file(job, JOURNAL).and_then(|journal| journal.append(entry)))
            .with_context(|| format!("cannot write the journal of {job}"))
    }

    /// Writes out a whole batch of events, and syncs the entries that must be.
    pub fn sync(&mut self) -> Result<()> {
        for (&key, file) in &mut self.open_files {
            write_out(key, file, self.layout.durable)?;
        }
        if std::mem::take(&mut self.has_retired) || !self.unsynced.is_empty() {
            self.host.iter().try_for_each(|host| host.keep_jobs())?;
        }
        while let Some(job) = self.unsynced.pop_first() {
            if self.layout.durable {
                (self.file(job, JOURNAL).and_then(|journal| journal.sync()))
                    .with_context(|| format!("cannot sync the journal of {job}"))?;
            }
        }
        while self.open_files.len() > MAX_OPEN_FILES {
            self.open_files.pop_last();
        }
        Ok(())
    }

    /// Whether it is time for a [`Self::sync`], which closes some files.
    pub fn has_many_files_open(&self) -> bool {
        self.open_files.len() > 2 * MAX_OPEN_FILES
    }

    pub fn retire(&mut self, report: &JobReport) -> Result<()> {
        self.compact(report).map(|()| self.add_to_history(report))
    }

    /// Replaces all that is needed to run a job with its report.
    fn compact(&mut self, report: &JobReport) -> Result<()> {
        self.check_still_master()?;
        self.open_files.remove(&(report.job.id, JOURNAL));
        if let Some((key, mut file)) = self.open_files.remove_entry(&(report.job.id, ATTEMPTS)) {
            write_out(key, &mut file, false)?;
        }
        self.unsynced.remove(&report.job.id);
        self.has_retired = true;
        let dir = self.layout.job_dir(report.job.id);
        files::replace(&dir.join(REPORT), &serde_json::to_vec(report)?, self.layout.durable)?;
        remove_working_files(&dir, report)
    }

    fn add_to_history(&mut self, report: &JobReport) {
        let dir = self.layout.job_dir(report.job.id);
        let len = |path: PathBuf| path.metadata().map_or(0, |metadata| metadata.len());
        let entries = fs::read_dir(&dir).into_iter().flatten().flatten();
        let bytes = entries.map(|entry| len(entry.path())).sum();
        let case_bytes = case_files(&dir).into_iter().flatten().map(len).sum();
        self.history.add(report.job.id, end_of(report), bytes, case_bytes);
    }

    /// Removes what only a replay needs, of as many jobs as history has no room for.
    pub fn shed_cases(&mut self) -> Result<()> {
        while let Some(job) = self.history.take_surplus_case() {
            remove_files(case_files(&self.layout.job_dir(job))?)?;
        }
        Ok(())
    }

    pub fn keep_record(&mut self, record: &AttemptRecord) -> Result<()> {
        (self.file(record.attempt.task.job, ATTEMPTS).and_then(|file| file.append(record)))
            .with_context(|| format!("cannot keep a record of {}", record.attempt))
    }

    pub fn forget(&self, job: JobId) -> Result<()> {
        remove_dir(&self.layout.job_dir(job))
    }

    pub fn keep_log(&self, log: &AttemptLog) -> Result<()> {
        let mut logs = RecordWriter::open(&self.layout.job_dir(log.attempt.task.job).join(LOGS))?;
        let limit =
            if log.outcome == AttemptState::Failed { 2 * MAX_LOG_BYTES } else { MAX_LOG_BYTES };
        if logs.len < limit {
            logs.append(log).and_then(|()| logs.flush())?;
        }
        Ok(())
    }

    fn file(&mut self, job: JobId, name: &'static str) -> std::io::Result<&mut RecordWriter> {
        Ok(match self.open_files.entry((job, name)) {
            btree_map::Entry::Occupied(open) => open.into_mut(),
            btree_map::Entry::Vacant(closed) => {
                closed.insert(RecordWriter::open(&self.layout.job_dir(job).join(name))?)
            }
        })
    }

    /// The lock is no guard if its file was removed, or on a network file system that lost it.
    fn check_still_master(&self) -> Result<()> {
        ensure!(
            read_epoch(&self.layout.root)? == Some(self.epoch),
            "another JobTracker has taken {} over, or it has been removed",
            self.layout.root.display()
        );
        Ok(())
    }
}

/// A master cannot go on without a journal, but can without a record for people to look at.
fn write_out((job, name): (JobId, &str), file: &mut RecordWriter, durable: bool) -> Result<()> {
    match file.flush() {
        Err(cause) if name == JOURNAL => bail!("cannot write the journal of {job}: {cause}"),
        Err(cause) => log::warn!("cannot keep the {name} of {job}: {cause}"),
        Ok(()) if name == JOURNAL && durable => file.start_write_back(),
        Ok(()) => {}
    }
    Ok(())
}

/// Job ids name directories beside the output, so no two masters may have the same.
fn fresh_epoch(config: &Config) -> u64 {
    const DIGITS: u64 = 1_000_000;
    let now = crate::driver::wall_clock();
    if config.is_one_of_many {
        now * DIGITS + RandomState::new().hash_one(now) % DIGITS
    } else {
        now
    }
}

fn end_of(report: &JobReport) -> Time {
    report.job.submitted_ms + report.job.elapsed_ms
}

/// `None` if there is no such file.
fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    match fs::read(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        bytes => {
            (bytes.map_err(anyhow::Error::from).and_then(|it| Ok(serde_json::from_slice(&it)?)))
                .with_context(|| format!("cannot read {}", path.display()))
        }
    }
}

fn read_epoch(dir: &Path) -> Result<Option<u64>> {
    let Some(state) = read_json::<State>(&dir.join("state.json"))? else { return Ok(None) };
    ensure!(
        state.format == FORMAT,
        "{} has format {}, and this millrun knows format {FORMAT}\nhelp: use a newer millrun",
        dir.display(),
        state.format
    );
    Ok(Some(state.epoch))
}

fn load_job(job: JobId, dir: &Path) -> Result<Event> {
    if let Some(report) =
        fs::read(dir.join(REPORT)).ok().and_then(|it| serde_json::from_slice(&it).ok())
    {
        remove_working_files(dir, &report)?;
        return Ok(Event::Remember(report));
    }
    let spec = read_spec(dir, job)?;
    let journal = fs::read(dir.join(JOURNAL)).context("cannot read its journal")?;
    let mut reader = RecordReader::over(Cursor::new(journal));
    let next_entry = move || {
        let entry = reader.next().expect("memory can be read");
        if entry.is_none() && reader.damaged_lines > 0 {
            log::warn!("{job}: skipped {} damaged lines of its journal", reader.damaged_lines);
        }
        entry
    };
    Ok(Event::Recover(spec, Box::new(std::iter::from_fn(next_entry))))
}

/// Leaves what a replay of a failed attempt needs.
fn remove_working_files(dir: &Path, report: &JobReport) -> Result<()> {
    let case = if report.failure_count == 0 { case_files(dir)? } else { Vec::new() };
    remove_files([dir.join(JOURNAL)].into_iter().chain(case))
}

/// The spec comes first, so that it is not found without the blobs.
fn case_files(dir: &Path) -> Result<Vec<PathBuf>> {
    let blobs = files::entries_named::<BlobId>(dir)?.into_iter().map(|(_, path)| path);
    Ok([dir.join(SPEC)].into_iter().chain(blobs).collect())
}
