//! `--report FILE`.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use millrun::model::JobId;
use millrun_protocol::net::Endpoint;
use rustix::fs::{Access, access};

pub struct ReportFile(PathBuf);

impl ReportFile {
    /// Refuses a file that cannot be written before the job runs, not after.
    pub fn new(path: PathBuf) -> Result<Self> {
        let dir = path.parent().filter(|dir| dir != &Path::new("")).unwrap_or(Path::new("."));
        let verdict = match path.metadata() {
            Ok(found) if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            Ok(_) => access(&path, Access::WRITE_OK).map_err(io::Error::from),
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(cause),
            Err(_) => access(dir, Access::WRITE_OK).map_err(io::Error::from),
        };
        verdict.map_err(|cause| {
            anyhow!(
                "cannot write the report {}: {cause}\n\
                 help: give --report a file in a directory that exists, outside the job's output",
                path.display()
            )
        })?;
        Ok(Self(path))
    }

    /// A failure is only a warning, since the exit status speaks of the job's output.
    pub async fn write(&self, jobtracker: Endpoint, jobs: &[JobId]) {
        let page = millrun_web::report(jobtracker, jobs).await;
        match page.and_then(|page| Ok(std::fs::write(&self.0, page)?)) {
            Ok(()) => say!("Report: {}", self.0.display()),
            Err(error) => say!("warning: cannot write the report {}: {error:#}", self.0.display()),
        }
    }
}
