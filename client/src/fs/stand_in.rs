//! A directory that stands in for HDFS. No verb changes anything outside it.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::posix::Posix;
use super::system::{Change, FileSystem, Space, Status, Upload};

/// Tells a stand-in from a directory of the user's own files.
const MARKER: &str = ".millrun-stand-in";

pub struct StandIn {
    /// Has no links.
    root: PathBuf,
    posix: Posix,
}

impl StandIn {
    /// Makes a stand-in of a new or empty directory. One that is a stand-in already is kept.
    pub fn create(dir: &Path) -> Result<Self> {
        let cannot_create = || format!("cannot create {}", dir.display());
        if !dir.join(MARKER).exists() {
            fs::create_dir_all(dir).with_context(cannot_create)?;
            ensure!(
                fs::read_dir(dir).with_context(cannot_create)?.next().is_none(),
                "{} has files that `hadoop fs -rm` could delete if it stood in for HDFS\n\
                 help: name a new or empty directory with --stand-in",
                dir.display()
            );
            fs::write(dir.join(MARKER), "").with_context(cannot_create)?;
            fs::create_dir(dir.join("tmp")).with_context(cannot_create)?;
        }
        Self::at(dir)
    }

    pub fn at(dir: &Path) -> Result<Self> {
        ensure!(
            dir.join(MARKER).exists(),
            "the directory that stands in for HDFS is not at {}\n\
             help: mount it on this machine, or run `millrun shims` again",
            dir.display()
        );
        Ok(Self { root: dir.canonicalize()?, posix: Posix::default() })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    fn real(&self, path: &Path) -> PathBuf {
        self.root.components().chain(path.components().skip(1)).collect()
    }

    /// As [`Self::real`], for what is to be changed. Links are for reading only, because they may
    /// lead to the user's own files.
    fn writable(&self, path: &Path) -> io::Result<PathBuf> {
        match path.ancestors().find(|it| self.real(it).is_symlink()) {
            None => Ok(self.real(path)),
            Some(link) => Err(io::Error::other(format!("Read-only: {} is a link", link.display()))),
        }
    }

    /// As [`Self::writable`], where only the name is to change, and so may be that of a link.
    fn renamable(&self, path: &Path) -> io::Result<PathBuf> {
        self.writable(path.parent().ok_or(io::ErrorKind::PermissionDenied)?)?;
        Ok(self.real(path))
    }
}

/// HDFS gives a directory no size.
fn as_in_hdfs(status: Status) -> Status {
    if status.is_dir { Status { len: 0, replication: 0, block_bytes: 0, ..status } } else { status }
}

impl FileSystem for StandIn {
    fn stat(&self, path: &Path) -> io::Result<Status> {
        self.posix.stat(&self.real(path)).map(as_in_hdfs)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<(OsString, Status)>> {
        let entries = self.posix.list(&self.real(dir))?.into_iter();
        let entries = entries.filter(|(name, _)| name != MARKER);
        Ok(entries.map(|(name, status)| (name, as_in_hdfs(status))).collect())
    }

    fn open(&self, path: &Path, offset: u64) -> io::Result<Box<dyn Read>> {
        self.posix.open(&self.real(path), offset)
    }

    fn create(&self, path: &Path, overwrite: bool) -> io::Result<Box<dyn Upload>> {
        self.posix.create(&self.writable(path)?, overwrite)
    }

    fn append(&self, path: &Path) -> io::Result<Box<dyn Upload>> {
        self.posix.append(&self.writable(path)?)
    }

    fn mkdir(&self, dir: &Path) -> io::Result<()> {
        self.posix.mkdir(&self.writable(dir)?)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.posix.rename(&self.renamable(from)?, &self.renamable(to)?)
    }

    fn remove(&self, path: &Path, recursive: bool) -> io::Result<()> {
        self.posix.remove(&self.renamable(path)?, recursive)
    }

    fn change(&self, path: &Path, change: Change) -> io::Result<()> {
        self.posix.change(&self.writable(path)?, change)
    }

    fn allows(&self, path: &Path, to_write: bool) -> bool {
        (!to_write || self.writable(path).is_ok()) && self.posix.allows(&self.real(path), to_write)
    }

    fn space(&self, path: &Path) -> io::Result<Space> {
        Ok(Space { uri: "hdfs:///".into(), ..self.posix.space(&self.real(path))? })
    }

    fn identity(&self, path: &Path) -> PathBuf {
        self.posix.identity(&self.real(path))
    }

    fn name_in_jobs(&self, path: &Path) -> OsString {
        self.real(path).into()
    }
}
