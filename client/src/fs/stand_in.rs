//! A directory that stands in for HDFS. No verb changes anything outside it.

use std::ffi::OsString;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use millrun::store::{Change, Creating, FileSystem, Reading, Space, Status, Upload};
use millrun_storage::Posix;

/// Tells a stand-in from a directory of the user's own files.
const MARKER: &str = ".millrun-stand-in";

pub struct StandIn {
    /// Has no links.
    root: PathBuf,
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
        Ok(Self { root: dir.canonicalize()? })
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
    if status.is_dir { Status { len: 0, replication: 0, ..status } } else { status }
}

impl FileSystem for StandIn {
    fn stat(&self, path: &Path) -> io::Result<Status> {
        Posix.stat(&self.real(path)).map(as_in_hdfs)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<(OsString, Status)>> {
        let entries = Posix.list(&self.real(dir))?.into_iter();
        let entries = entries.filter(|(name, _)| name != MARKER);
        Ok(entries.map(|(name, status)| (name, as_in_hdfs(status))).collect())
    }

    fn open(&self, path: &Path, reading: &Reading) -> io::Result<Box<dyn Read + Send>> {
        Posix.open(&self.real(path), reading)
    }

    fn create(&self, path: &Path, creating: Creating) -> io::Result<Box<dyn Upload>> {
        Posix.create(&self.writable(path)?, creating)
    }

    fn append(&self, path: &Path) -> io::Result<Box<dyn Upload>> {
        Posix.append(&self.writable(path)?)
    }

    fn mkdir(&self, dir: &Path, parents: bool) -> io::Result<()> {
        Posix.mkdir(&self.writable(dir)?, parents)
    }

    fn rename(&self, from: &Path, to: &Path, replace: bool) -> io::Result<()> {
        Posix.rename(&self.renamable(from)?, &self.renamable(to)?, replace)
    }

    fn remove(&self, path: &Path, recursive: bool) -> io::Result<()> {
        Posix.remove(&self.renamable(path)?, recursive)
    }

    fn change(&self, path: &Path, change: Change) -> io::Result<()> {
        Posix.change(&self.writable(path)?, change)
    }

    fn allows(&self, path: &Path, to_write: bool) -> io::Result<bool> {
        Ok((!to_write || self.writable(path).is_ok())
            && Posix.allows(&self.real(path), to_write)?)
    }

    fn space(&self, path: &Path) -> io::Result<Space> {
        Ok(Space { uri: "hdfs:///".into(), ..Posix.space(&self.real(path))? })
    }
}
