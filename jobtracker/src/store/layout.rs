//! The JobTracker's directory, and the parts of it that connections use without the driver.
//!
//! ```text
//! lock, state.json       one master at a time; the format's version and the master's epoch
//! trackers.json          those that are draining or excluded, by name
//! blobs/HASH             shipped files, kept for the next job that sends them
//! staging/JOB/           a job that is being submitted; renamed into jobs/ when it is accepted
//! jobs/JOB/HASH          links to the job's blobs      ┐ its case: until it ends or, if an attempt failed,
//!          spec          settings and splits           ┘ while there is room in history
//!          journal       what has happened to it, until it ends
//!          report.json   from then on
//!          settings.json with secrets masked
//!          attempts      where and when each ran
//!          logs          what they printed
//! ```

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use millrun::model::JobId;
use millrun_protocol::job::{JobBrief, JobSpec};
use millrun_protocol::report::masked;
use millrun_protocol::splits::Splits;
use millrun_storage::{BlobId, BlobStore, files};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::records::{RecordReader, RecordWriter};

pub const SPEC: &str = "spec";
pub const JOURNAL: &str = "journal";
pub const REPORT: &str = "report.json";
pub const LOGS: &str = "logs";
pub const ATTEMPTS: &str = "attempts";
pub const SETTINGS: &str = "settings.json";

#[derive(Clone)]
pub struct Layout {
    pub root: PathBuf,
    pub blobs: BlobStore,
    pub durable: bool,
}

impl Layout {
    pub fn staging_dir(&self, job: JobId) -> PathBuf {
        self.root.join("staging").join(job.to_string())
    }

    pub fn job_dir(&self, job: JobId) -> PathBuf {
        self.root.join("jobs").join(job.to_string())
    }

    /// Links a blob of the cache into a job, which keeps it when the cache drops it.
    pub fn stage_blob(&self, job: JobId, blob: BlobId) -> Result<()> {
        let (cached, staged) =
            (self.blobs.path(blob), self.staging_dir(job).join(blob.to_string()));
        if !staged.exists() {
            (std::fs::hard_link(&cached, &staged)
                .or_else(|_| std::fs::copy(&cached, &staged).map(drop)))
            .with_context(|| format!("cannot write {}", staged.display()))?;
        }
        self.sync(&staged)
    }

    /// Reads a staged job, and makes sure that it is whole and on disk.
    pub fn seal_staged(&self, job: JobId) -> Result<JobSpec> {
        let dir = self.staging_dir(job);
        let spec = read_spec(&dir, job)?;
        for shipment in spec.brief.shipments.iter().filter(|_| spec.brief.staging_root.is_none()) {
            ensure!(dir.join(shipment.blob.to_string()).exists(), "a file of the job was not sent");
        }
        let settings = serde_json::to_vec(&masked(&spec.brief.context.settings))?;
        files::replace(&dir.join(SETTINGS), &settings, false)?;
        self.sync(&dir.join(SPEC))?;
        Ok(spec)
    }

    pub fn sync(&self, path: &Path) -> Result<()> {
        if self.durable { files::sync(path) } else { Ok(()) }
    }
}

/// The record that starts a spec's file. The splits follow it, packed.
#[derive(Serialize, Deserialize)]
struct SpecHead {
    brief: Arc<JobBrief>,
    user: String,
    splits_checksum: u64,
}

pub fn write_spec(dir: &Path, JobSpec { brief, user, splits }: JobSpec) -> Result<()> {
    let head = SpecHead { brief, user, splits_checksum: xxh3_64(splits.as_bytes()) };
    let path = dir.join(SPEC);
    let write = || {
        // A client whose connection broke sends it again.
        File::create(&path)?;
        let mut file = RecordWriter::open(&path)?;
        file.append(&head).and_then(|()| file.finish_with(splits.as_bytes()))
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

pub fn read_spec(dir: &Path, job: JobId) -> Result<JobSpec> {
    let path = dir.join(SPEC);
    let read = || {
        let mut reader = RecordReader::open(&path, 0)?;
        std::io::Result::Ok((reader.next::<SpecHead>()?, reader.tail()?))
    };
    let (head, splits) = read().with_context(|| format!("cannot read {}", path.display()))?;
    let SpecHead { brief, user, .. } = head
        .filter(|head| head.brief.id == job && head.splits_checksum == xxh3_64(&splits))
        .with_context(|| format!("{} is damaged", path.display()))?;
    Ok(JobSpec { brief, user, splits: Splits::from_bytes(splits)? })
}
