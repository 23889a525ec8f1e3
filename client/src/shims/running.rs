//! Lets `mapred job -kill` find a job that runs without a cluster: it interrupts the job's client.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use millrun::model::JobId;
use rustix::process::{Pid, Signal, geteuid, kill_process};

use super::log;

/// A file with the client's process id, which is locked for as long as that id is valid.
pub struct Running {
    path: PathBuf,
    _lock: File,
}

impl Running {
    /// Notes and announces `job`, if a shim runs it.
    pub fn announce(job: JobId) -> Option<Self> {
        if !log::is_on() {
            return None;
        }
        let running = Self::note(job).inspect_err(|cause| {
            say!("warning: `mapred job -kill` may not find the job: {:?}: {cause}", path_of(job));
        });
        log::announce(job);
        running.ok()
    }

    fn note(job: JobId) -> io::Result<Self> {
        let path = path_of(job);
        let mut file = File::create_new(&path)?;
        file.lock()?;
        write!(file, "{}", std::process::id())?;
        Ok(Self { path, _lock: file })
    }

    /// Returns once the client has cleaned up, or false if this user has none for `job` here.
    pub(super) fn kill(job: JobId) -> Result<bool> {
        let Ok(file) = File::open(path_of(job)) else { return Ok(false) };
        let is_own = file.metadata()?.uid() == geteuid().as_raw();
        if !is_own || !matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
            return Ok(false);
        }
        let client = io::read_to_string(&file)?.parse().ok().and_then(Pid::from_raw);
        kill_process(client.with_context(|| format!("{job} is only starting"))?, Signal::INT)?;
        file.lock()?;
        Ok(true)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Without its lock, a file that stays means nothing.
        let _ = fs::remove_file(&self.path);
    }
}

fn path_of(job: JobId) -> PathBuf {
    std::env::temp_dir().join(format!("millrun-{job}.pid"))
}
