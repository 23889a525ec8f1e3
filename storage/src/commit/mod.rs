//! Makes a job's output appear whole, in one rename.
//!
//! ```text
//! .millrun-JOB/                 claimed by the client, beside the output
//!     attempts/ATTEMPT/...      what each attempt wrote
//!     commit-EPOCH/             the winners' files and _SUCCESS; becomes the output
//! ```
//!
//! Every step first renames `commit-N` to its own master's epoch. So a master that has been
//! replaced finds its directory gone, and can neither commit nor abort. Every step may be repeated.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use millrun::model::{AttemptId, JobId, Location};
use millrun::runner::protocol::OutputFile;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::files::{entries_named, remove_tree, rename_new, sync};

const SUCCESS: &str = "_SUCCESS";

/// The files of the attempts that won.
pub type Manifest = Vec<AttemptFiles>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AttemptFiles {
    pub attempt: AttemptId,
    pub files: Vec<OutputFile>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Committer {
    output: Location,
    hidden: Location,
}

/// The name `commit-EPOCH`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CommitDir(u64);

impl FromStr for CommitDir {
    type Err = ();

    fn from_str(name: &str) -> Result<Self, ()> {
        name.strip_prefix("commit-").and_then(|epoch| epoch.parse().ok()).map(Self).ok_or(())
    }
}

impl Committer {
    pub fn new(output: &Location, job: JobId) -> Self {
        Self { output: output.clone(), hidden: output.hidden_sibling(job) }
    }

    pub fn attempt_dir(&self, attempt: AttemptId) -> Location {
        self.hidden.join("attempts").join(attempt.to_string())
    }

    pub fn check_absent(output: &Location) -> Result<()> {
        match output.path().symlink_metadata() {
            Ok(_) => Err(already_exists(output)),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
            Err(cause) => bail!("cannot use {output} for output: {cause}"),
        }
    }

    /// The client's step. A worker that finds the claim sees the same file system as the client.
    pub fn claim(&self) -> Result<()> {
        let claim = || {
            fs::create_dir_all(self.parent())?;
            fs::create_dir(self.hidden.path())?;
            // Trackers under another account can work here if they can in the parent. Some file
            // systems have no modes to set.
            let mode = self.parent().metadata()?.permissions().mode() | 0o700;
            let _ = fs::set_permissions(self.hidden.path(), fs::Permissions::from_mode(mode));
            io::Result::Ok(())
        };
        claim().map_err(|cause| {
            anyhow!(
                "cannot write beside the output directory {}: {cause}\n\
                 help: choose an output whose parent you may write in",
                self.output
            )
        })
    }

    pub fn set_up(&self, epoch: u64) -> Result<()> {
        ensure!(
            self.hidden.path().is_dir(),
            "this worker cannot see {}, which the client created\n\
             help: put the output on a file system that the client and all workers share, at the \
             same path",
            self.hidden
        );
        if self.take_over(epoch)?.is_none() {
            create_dir(&self.commit_dir(epoch))?;
        }
        create_dir(&self.hidden.path().join("attempts"))
    }

    pub fn commit(&self, epoch: u64, manifest: &Manifest) -> Result<()> {
        let files = files_by_name(manifest)?;
        if let Some(dir) = self.take_over(epoch)? {
            self.assemble(&dir, &files)?;
            crash_point("assembled");
            rename_new(&dir, self.output.path()).map_err(|cause| match cause.kind() {
                ErrorKind::AlreadyExists | ErrorKind::DirectoryNotEmpty => {
                    already_exists(&self.output)
                }
                _ => anyhow!("cannot rename {} to {}: {cause}", dir.display(), self.output),
            })?;
            crash_point("renamed");
            // Success may show only once it is on disk.
            sync(self.parent()).inspect_err(|_| drop(fs::rename(self.output.path(), &dir)))?;
        } else {
            // Only the final rename takes the directory away, so an earlier attempt got that far.
            let output = self.output.path();
            let is_ours = files.iter().all(|(name, &(_, len))| has_len(&output.join(name), len));
            ensure!(
                is_ours && output.join(SUCCESS).exists(),
                "the job's files in {} are gone\nhelp: leave that directory alone while a job runs",
                self.hidden
            );
            sync(self.parent())?;
        }
        if let Err(error) = self.discard() {
            log::warn!("{error:#}");
        }
        crash_point("finished");
        Ok(())
    }

    pub fn abort(&self, epoch: u64) -> Result<()> {
        if let Some(dir) = self.take_over(epoch)? {
            // Stops a commit that is still under way before any of its files go.
            let _ = fs::rename(dir, self.hidden.path().join("aborted"));
        }
        self.discard()
    }

    /// Removes the hidden directory, whatever its state. Only for a job that has ended.
    pub fn discard(&self) -> Result<()> {
        // Attempts that are still dying can no longer create anything once their path is gone.
        let hidden = self.hidden.path();
        let _ = fs::rename(hidden.join("attempts"), hidden.join("discarded"));
        remove_tree(hidden).or_else(|_| remove_tree(hidden))
    }

    /// Returns this epoch's commit directory, or `None` if no epoch has one.
    fn take_over(&self, epoch: u64) -> Result<Option<PathBuf>> {
        let found = match entries_named(self.hidden.path()) {
            Err(_) if !self.hidden.path().exists() => return Ok(None),
            entries => entries?.pop(),
        };
        let Some((CommitDir(owner), path)) = found else { return Ok(None) };
        ensure!(owner <= epoch, "a newer JobTracker has taken this job over");
        let own = self.commit_dir(epoch);
        match fs::rename(&path, &own) {
            Err(cause) if cause.kind() == ErrorKind::NotFound && !path.exists() => {
                self.take_over(epoch)
            }
            Err(cause) => bail!("cannot rename {}: {cause}", path.display()),
            Ok(()) => Ok(Some(own)),
        }
    }

    fn assemble(&self, dir: &Path, files: &FilesByName) -> Result<()> {
        let folders: BTreeSet<&Path> =
            files.keys().flat_map(|name| name.ancestors().skip(1)).collect();
        // A replaced master may have moved in files of attempts that lost under this one.
        for entry in WalkDir::new(dir).min_depth(1).contents_first(true) {
            let entry = entry?;
            let name = entry.path().strip_prefix(dir)?;
            if entry.file_type().is_dir() && !folders.contains(name) {
                fs::remove_dir(entry.path())?;
            } else if entry.file_type().is_file() && !files.contains_key(name) && name != SUCCESS {
                fs::remove_file(entry.path())?;
            }
        }
        // One level at a time, so as never to bring back a `dir` that was taken over.
        let subfolders = || folders.iter().filter(|name| !name.as_os_str().is_empty());
        subfolders().try_for_each(|name| create_dir(&dir.join(name)))?;
        for (name, &(attempt, len)) in files {
            let (from, to) = (self.attempt_dir(attempt).join(name), dir.join(name));
            match fs::rename(from.path(), &to) {
                Err(cause) if cause.kind() != ErrorKind::NotFound => {
                    bail!("cannot move {from} into the output: {cause}")
                }
                _ => ensure!(has_len(&to, len), "{from} has gone or changed since it was written"),
            }
            crash_point("moved");
        }
        let success = dir.join(SUCCESS);
        File::create(&success).with_context(|| format!("cannot create {}", success.display()))?;
        subfolders().try_for_each(|name| sync(&dir.join(name)))?;
        sync(dir)
    }

    fn commit_dir(&self, epoch: u64) -> PathBuf {
        self.hidden.path().join(format!("commit-{epoch}"))
    }

    fn parent(&self) -> &Path {
        self.hidden.path().parent().unwrap_or(Path::new("/"))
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

fn already_exists(output: &Location) -> anyhow::Error {
    anyhow!("output directory {output} already exists\nhelp: remove it, or name a new directory")
}

fn create_dir(dir: &Path) -> Result<()> {
    match fs::create_dir(dir) {
        Err(cause) if cause.kind() != ErrorKind::AlreadyExists => {
            bail!("cannot create {}: {cause}", dir.display())
        }
        _ => Ok(()),
    }
}

fn has_len(path: &Path, len: u64) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.len() == len)
}

/// Lets tests stop a process between two steps that are microseconds apart, to kill it there.
fn crash_point(name: &str) {
    use rustix::process::{Signal, getpid, kill_process};
    while std::env::var_os("MILLRUN_TEST_STOP_AT").is_some_and(|chosen| chosen == name) {
        // The signal may take a moment to reach this thread.
        let _ = kill_process(getpid(), Signal::STOP);
    }
}

#[cfg(test)]
mod tests;
