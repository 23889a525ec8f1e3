//! What the verbs ask of a file system.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// Paths are absolute, and have no `.` or `..`.
pub trait FileSystem {
    /// Follows links. One that leads nowhere counts as a file.
    fn stat(&self, path: &Path) -> io::Result<Status>;

    /// A directory's entries, in any order.
    fn list(&self, dir: &Path) -> io::Result<Vec<(OsString, Status)>>;

    fn open(&self, path: &Path, offset: u64) -> io::Result<Box<dyn Read>>;

    /// Creates missing parents too. Nothing appears at `path` until the file is finished.
    fn create(&self, path: &Path, overwrite: bool) -> io::Result<Box<dyn Upload>>;

    fn append(&self, path: &Path) -> io::Result<Box<dyn Upload>>;

    /// Creates `dir` and its parents, unless they exist.
    fn mkdir(&self, dir: &Path) -> io::Result<()>;

    /// Never replaces `to`.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Removes a link itself, never what it leads to.
    fn remove(&self, path: &Path, recursive: bool) -> io::Result<()>;

    fn change(&self, path: &Path, change: Change) -> io::Result<()>;

    /// Whether this user may read `path`, or write it.
    fn allows(&self, path: &Path, to_write: bool) -> bool;

    fn space(&self, path: &Path) -> io::Result<Space>;

    /// The same for all names of one place, in any file system. `path` need not exist.
    fn identity(&self, path: &Path) -> PathBuf;

    /// What a job's command line calls `path`.
    fn name_in_jobs(&self, path: &Path) -> OsString;
}

/// A file that is being written.
pub trait Upload: Write {
    fn finish(self: Box<Self>) -> io::Result<()>;
}

#[derive(Clone)]
pub struct Status {
    pub is_dir: bool,
    pub is_link: bool,
    pub len: u64,
    /// The permission bits and the sticky bit.
    pub mode: u32,
    pub owner: String,
    pub group: String,
    pub modified: SystemTime,
    pub accessed: SystemTime,
    pub replication: u32,
    pub block_bytes: u64,
}

#[derive(Clone, Copy)]
pub enum Change<'a> {
    Mode(u32),
    Owner { user: Option<&'a str>, group: Option<&'a str> },
    Times { modified: Option<SystemTime>, accessed: Option<SystemTime> },
    Length(u64),
    Replication(#[expect(dead_code, reason = "a POSIX file has one copy")] u32),
}

/// In bytes.
pub struct Space {
    /// Of the file system.
    pub uri: String,
    pub total: u64,
    pub available: u64,
}
