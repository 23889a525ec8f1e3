//! Commits in one rename, on a POSIX file system or HDFS.
//!
//! ```text
//! .millrun-JOB/                 claimed by the client, beside the output
//!     attempts/ATTEMPT/...      what each attempt wrote
//!     commit-EPOCH/             the winners' files and _SUCCESS; becomes the output
//! ```
//!
//! Every step first renames `commit-N` to its own master's epoch. So a master that has been
//! replaced finds its directory gone, and can neither commit nor abort. Directories are created one
//! level at a time, so that a latecomer never brings back one that has been taken away.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use millrun::model::{AttemptId, Location};
use millrun::runner::protocol::OutputFile;
use millrun::store::{Change, Creating, FileSystem, Status};

use super::{
    AttemptFiles, Committer, Destination, FilesByName, Manifest, SUCCESS, SUPERSEDED, Written,
    already_exists, crash_point, files_by_name,
};
use crate::parallel::several_at_once;
use crate::{files, stores};

pub const ATTEMPTS: &str = "attempts";
const COMMIT_PREFIX: &str = "commit-";
const IN_PLACE: Creating = Creating { overwrite: true, parents: false };

/// How often a file is sent over a connection that breaks.
const UPLOAD_TRIES: u32 = 3;

pub struct ByRename {
    system: Arc<dyn FileSystem>,
    destination: Destination,
    hidden: Location,
}

impl Committer for ByRename {
    /// A worker that finds the claim sees the same file system as the client.
    fn claim(&self) -> Result<()> {
        let claim = || {
            self.system.mkdir(self.hidden.path(), true)?;
            // Trackers under another account can work here if they can in the parent. Some file
            // systems have no modes to set.
            let mode = self.system.stat(self.parent().path())?.mode | 0o700;
            let _ = self.system.change(self.hidden.path(), Change::Mode(mode));
            io::Result::Ok(())
        };
        claim().map_err(|cause| {
            anyhow!(
                "cannot write beside the output directory {}: {cause}\n\
                 help: choose an output whose parent you may write in",
                self.destination.output
            )
        })
    }

    fn set_up(&self, epoch: u64) -> Result<()> {
        self.stat(&self.hidden)?.with_context(|| self.files_are_gone())?;
        if self.take_over(epoch)?.is_none() {
            self.mkdir(&self.commit_dir(epoch))?;
        }
        self.mkdir(&self.hidden.join(ATTEMPTS))
    }

    fn upload(&self, written: &Written) -> Result<()> {
        let dir = self.destination.attempt_dir(written.attempt);
        let names = written.files.iter().map(|file| Path::new(&file.name));
        folders_of(names).iter().try_for_each(|folder| self.mkdir(&dir.join(folder)))?;
        written.files.iter().try_for_each(|file| {
            let to = dir.join(&file.name);
            self.upload_file(written, file, to.path()).with_context(|| format!("cannot write {to}"))
        })
    }

    fn drop_attempt(&self, attempt: AttemptId) {
        let _ = self.system.remove(self.destination.attempt_dir(attempt).path(), true);
    }

    fn commit(&self, epoch: u64, manifest: &Manifest) -> Result<()> {
        let (files, output) = (files_by_name(manifest)?, &self.destination.output);
        if let Some(dir) = self.take_over(epoch)? {
            self.assemble(&dir, &files)?;
            crash_point("assembled");
            self.rename(&dir, output).map_err(|cause| match cause.kind() {
                ErrorKind::AlreadyExists | ErrorKind::DirectoryNotEmpty => already_exists(output),
                _ => Error::from(cause).context(format!("cannot rename {dir} to {output}")),
            })?;
            crash_point("renamed");
            // Success may show only once it is on disk.
            self.sync(&self.parent()).inspect_err(|_| drop(self.rename(output, &dir)))?;
        } else {
            // Only the final rename takes the directory away, so an earlier attempt got that far.
            let lens = files.iter().map(|(&name, &(_, len))| (name, len));
            several_at_once(
                &Vec::from_iter(lens.chain([(Path::new(SUCCESS), 0)])),
                |&(name, len)| {
                    ensure!(self.has_len(&output.join(name), len)?, self.files_are_gone());
                    Ok(())
                },
            )?;
            self.sync(&self.parent())?;
        }
        self.remove_attempt_dirs(manifest);
        if let Err(error) = self.discard() {
            log::warn!("{error:#}");
        }
        crash_point("finished");
        Ok(())
    }

    fn abort(&self, epoch: u64) -> Result<()> {
        if let Some(dir) = self.take_over(epoch)? {
            // Stops a commit that is still under way before any of its files go.
            let _ = self.rename(&dir, &self.hidden.join("aborted"));
        }
        self.discard()
    }

    fn discard(&self) -> Result<()> {
        // Attempts that are still dying can no longer create anything once their path is gone.
        let _ = self.rename(&self.hidden.join(ATTEMPTS), &self.hidden.join("discarded"));
        match self.system.remove(self.hidden.path(), true) {
            Ok(()) => Ok(()),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
            // A task may have left a read-only directory, or be writing still.
            Err(_) if self.destination.is_mounted() => files::remove_tree(self.hidden.path()),
            Err(cause) => bail!("cannot remove {}: {cause}", self.hidden),
        }
    }
}

impl ByRename {
    pub fn new(destination: &Destination, system: Arc<dyn FileSystem>) -> Self {
        Self { system, hidden: destination.hidden_dir(), destination: destination.clone() }
    }

    fn upload_file(&self, written: &Written, file: &OutputFile, to: &Path) -> io::Result<()> {
        let put = || stores::put(&*self.system, to, IN_PLACE, written.open(file)?);
        let again = |cause: io::Error| match cause.kind() {
            ErrorKind::ConnectionAborted => put(),
            _ => Err(cause),
        };
        (1..UPLOAD_TRIES).fold(put(), |outcome, _| outcome.or_else(again))?;
        self.system.sync(to)
    }

    /// Returns this epoch's commit directory, or `None` if no epoch has one.
    fn take_over(&self, epoch: u64) -> Result<Option<Location>> {
        let entries = match self.system.list(self.hidden.path()) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            entries => entries.with_context(|| format!("cannot list {}", self.hidden))?,
        };
        let names = entries.iter().filter_map(|(name, _)| name.to_str());
        let owners = names.filter_map(|name| name.strip_prefix(COMMIT_PREFIX)?.parse().ok());
        let Some(owner): Option<u64> = owners.max() else { return Ok(None) };
        ensure!(owner <= epoch, SUPERSEDED);
        let (found, own) = (self.commit_dir(owner), self.commit_dir(epoch));
        match (owner < epoch).then(|| self.rename(&found, &own)) {
            Some(Err(_)) if self.stat(&found)?.is_none() => self.take_over(epoch),
            Some(Err(cause)) => bail!("cannot rename {found}: {cause}"),
            _ => Ok(Some(own)),
        }
    }

    fn assemble(&self, dir: &Location, files: &FilesByName) -> Result<()> {
        let folders = folders_of(files.keys().copied());
        // A replaced master may have moved in files of attempts that lost under this one.
        for folder in &folders {
            let place = dir.join(folder);
            if !folder.as_os_str().is_empty() {
                self.mkdir(&place)?;
            }
            let entries = self.system.list(place.path());
            for (name, _) in entries.with_context(|| format!("cannot list {place}"))? {
                let name = folder.join(name);
                if !files.contains_key(&*name) && !folders.contains(&*name) && name != *SUCCESS {
                    self.system.remove(dir.join(name).path(), true)?;
                }
            }
        }
        let files = Vec::from_iter(files);
        let is_mounted = self.destination.is_mounted();
        let move_in = |&(name, &file): &(&&Path, _)| self.move_in(dir, name, file, is_mounted);
        match is_mounted {
            // The kernel makes one such change at a time.
            true => files.iter().try_for_each(move_in)?,
            false => several_at_once(&files, move_in)?,
        }
        let success = dir.join(SUCCESS);
        self.create_empty(&success, is_mounted)?;
        // Empty files are synced here, where one write to the disk serves many.
        let empty = files.iter().filter(|(_, (_, len))| *len == 0).map(|(name, _)| **name);
        let subfolders = folders.iter().copied().filter(|folder| !folder.as_os_str().is_empty());
        let unsynced = Vec::from_iter(empty.chain(subfolders));
        several_at_once(&unsynced, |name| self.sync(&dir.join(name)))?;
        self.sync(dir)
    }

    fn move_in(
        &self,
        dir: &Location,
        name: &Path,
        (attempt, len): (AttemptId, u64),
        is_mounted: bool,
    ) -> Result<()> {
        let (from, to) = (self.destination.attempt_dir(attempt).join(name), dir.join(name));
        match self.system.rename(from.path(), to.path(), true) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                return Err(cause).with_context(|| format!("cannot move {from} into the output"));
            }
            // Its task only reported it, or a power cut has taken it.
            Err(_) if len == 0 => self.create_empty(&to, is_mounted)?,
            _ => {
                ensure!(self.has_len(&to, len)?, "{from} has gone or changed since it was written")
            }
        }
        crash_point("moved");
        Ok(())
    }

    fn create_empty(&self, file: &Location, is_mounted: bool) -> Result<()> {
        if is_mounted && File::create_new(file.path()).is_ok() || self.has_len(file, 0)? {
            return Ok(());
        }
        stores::put(&*self.system, file.path(), IN_PLACE, io::empty())
            .with_context(|| format!("cannot create {file}"))
    }

    /// Removing a directory waits for the disk. A server removes a whole tree in one call.
    fn remove_attempt_dirs(&self, manifest: &Manifest) {
        if self.destination.is_mounted() {
            let has_bytes = |it: &&AttemptFiles| it.files.iter().any(|file| file.len > 0);
            let writers = Vec::from_iter(manifest.iter().filter(has_bytes));
            let _ = several_at_once(&writers, |AttemptFiles { attempt, .. }| {
                // Whatever is left goes with the rest.
                let _ = fs::remove_dir(self.destination.attempt_dir(*attempt).path());
                Ok(())
            });
        }
    }

    fn commit_dir(&self, epoch: u64) -> Location {
        self.hidden.join(format!("{COMMIT_PREFIX}{epoch}"))
    }

    fn parent(&self) -> Location {
        self.hidden.with_path(self.hidden.path().parent().unwrap_or(Path::new("/")))
    }

    fn files_are_gone(&self) -> String {
        format!(
            "the job's files in {} are gone\nhelp: leave that directory alone while a job runs",
            self.hidden
        )
    }

    fn stat(&self, place: &Location) -> Result<Option<Status>> {
        match self.system.stat(place.path()) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            status => status.map(Some).with_context(|| format!("cannot look at {place}")),
        }
    }

    fn has_len(&self, file: &Location, len: u64) -> Result<bool> {
        Ok(self.stat(file)?.is_some_and(|status| status.len == len))
    }

    fn rename(&self, from: &Location, to: &Location) -> io::Result<()> {
        self.system.rename(from.path(), to.path(), false)
    }

    fn mkdir(&self, dir: &Location) -> Result<()> {
        self.system.mkdir(dir.path(), false).with_context(|| format!("cannot create {dir}"))
    }

    fn sync(&self, place: &Location) -> Result<()> {
        self.system.sync(place.path()).with_context(|| format!("cannot sync {place}"))
    }
}

/// The folders that hold these relative paths, parents first. The top one has an empty name.
fn folders_of<'a>(names: impl Iterator<Item = &'a Path>) -> BTreeSet<&'a Path> {
    names.flat_map(|name| name.ancestors().skip(1)).collect()
}
