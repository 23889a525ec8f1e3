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

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use millrun::model::JobId;
use millrun_protocol::job::JobSpec;
use millrun_protocol::report::masked;
use millrun_storage::{BlobId, BlobStore, files};

use super::records::RecordReader;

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

/// The file is one record, so that damage to it shows.
pub fn read_spec(dir: &Path, job: JobId) -> Result<JobSpec> {
    let path = dir.join(SPEC);
    let spec: Option<JobSpec> = (RecordReader::open(&path, 0).and_then(|mut reader| reader.next()))
        .with_context(|| format!("cannot read {}", path.display()))?;
    spec.filter(|spec| spec.brief.id == job)
        .with_context(|| format!("{} is damaged", path.display()))
}
