//! Makes a job's output appear whole or not at all, with the files of the attempts that won.

mod claim;
mod multipart;
mod rename;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use millrun::model::{AttemptId, JobId, Location, Store};
use millrun::runner::protocol::OutputFile;
use serde::{Deserialize, Serialize};

use self::multipart::ByMultipart;
pub use self::rename::ByRename;
use crate::stores;

const SUCCESS: &str = "_SUCCESS";
const SUPERSEDED: &str = "a newer JobTracker has taken this job over";

/// The files of the attempts that won.
pub type Manifest = Vec<AttemptFiles>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AttemptFiles {
    pub attempt: AttemptId,
    pub files: Vec<OutputFile>,
}

/// Where one job writes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Destination {
    pub output: Location,
    pub job: JobId,
}

/// The steps to an output. Each blocks, and may be repeated, after a crash or by another process.
///
/// `epoch` is that of the master that ordered the step. Once a step of one epoch has begun, those of
/// lower epochs fail.
pub trait Committer: Send + Sync {
    /// The client's step, before it submits the job.
    fn claim(&self) -> Result<()>;

    fn set_up(&self, epoch: u64) -> Result<()>;

    /// Takes over the files that an attempt has written on its tracker's disk.
    fn upload(&self, written: &Written) -> Result<()>;

    /// Frees what an attempt that cannot win has left, as far as it can. The job's end does the rest.
    fn drop_attempt(&self, attempt: AttemptId);

    fn commit(&self, epoch: u64, manifest: &Manifest) -> Result<()>;

    fn abort(&self, epoch: u64) -> Result<()>;

    /// Removes all of the job but a committed output, whatever its state. The job must have ended.
    fn discard(&self) -> Result<()>;
}

impl Destination {
    /// Uses this process's own access to the output's file system.
    pub fn committer(&self) -> Result<Box<dyn Committer>> {
        let failure = || cannot_use(&self.output);
        Ok(match self.output.store() {
            Store::S3(bucket) => Box::new(ByMultipart::new(self, bucket).with_context(failure)?),
            _ => Box::new(ByRename::new(self, stores::open(&self.output).with_context(failure)?)),
        })
    }

    /// Has the job's files until they are committed by a rename.
    pub fn hidden_dir(&self) -> Location {
        self.output.hidden_sibling(self.job)
    }

    pub fn attempt_dir(&self, attempt: AttemptId) -> Location {
        self.hidden_dir().join(rename::ATTEMPTS).join(attempt.to_string())
    }

    /// Whether this machine has the directory that the client claimed, so that its tasks can write
    /// straight into it. Nothing else has the job's id in its name.
    pub fn is_mounted(&self) -> bool {
        self.hidden_dir().local_path().is_some_and(Path::is_dir)
    }
}

pub fn check_absent(output: &Location) -> Result<()> {
    match stores::open(output).map(|system| system.stat(output.path())) {
        Ok(Ok(_)) => Err(ByMultipart::rival(output).unwrap_or_else(|| already_exists(output))),
        Ok(Err(cause)) if cause.kind() == ErrorKind::NotFound => Ok(()),
        Ok(Err(cause)) | Err(cause) => Err(cause).with_context(|| cannot_use(output)),
    }
}

/// An attempt's files in a local directory.
pub struct Written<'a> {
    pub attempt: AttemptId,
    pub dir: &'a Path,
    pub files: &'a [OutputFile],
    pub is_killed: &'a (dyn Fn() -> bool + Sync),
}

impl Written<'_> {
    /// Reading fails once the attempt has been killed.
    pub fn open(&self, file: &OutputFile) -> io::Result<impl Read> {
        struct Watched<'a>(File, &'a (dyn Fn() -> bool + Sync));

        impl Read for Watched<'_> {
            fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
                if self.1() {
                    Err(io::Error::other("the attempt was killed"))
                } else {
                    self.0.read(buffer)
                }
            }
        }

        Ok(Watched(File::open(self.dir.join(&file.name))?, self.is_killed))
    }
}

/// Each file's writer and length.
type FilesByName<'a> = BTreeMap<&'a Path, (AttemptId, u64)>;

fn files_by_name(manifest: &Manifest) -> Result<FilesByName<'_>> {
    let mut by_name = BTreeMap::new();
    for AttemptFiles { attempt, files } in manifest {
        for OutputFile { name, len } in files {
            ensure!(name != SUCCESS, "{attempt} wrote {SUCCESS}, which is Millrun's to write");
            if let Some((other, _)) = by_name.insert(Path::new(name), (*attempt, *len)) {
                bail!(
                    "{other} and {attempt} both wrote an output file named {name}\n\
                     help: put the task's number in the name"
                );
            }
        }
    }
    Ok(by_name)
}

fn cannot_use(output: &Location) -> String {
    format!("cannot use {output} for output")
}

fn already_exists(output: &Location) -> anyhow::Error {
    anyhow!("output directory {output} already exists\nhelp: remove it, or name a new directory")
}

/// Lets tests stop a process between two steps that are microseconds apart, to kill it there.
fn crash_point(name: &str) {
    use rustix::process::{Signal, getpid, kill_process};
    while std::env::var_os("MILLRUN_TEST_STOP_AT").is_some_and(|chosen| chosen == name) {
        // The signal may take a moment to reach this thread.
        let _ = kill_process(getpid(), Signal::STOP);
    }
}
