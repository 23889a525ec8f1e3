//! What Millrun asks of a file system.

use std::ffi::OsString;
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// Paths are absolute. Calls block, and may come from any thread. An error's kind means what it does
/// on POSIX, and its text need not repeat the path.
pub trait FileSystem: Send + Sync {
    /// Follows links. One that leads nowhere counts as a file.
    fn stat(&self, path: &Path) -> io::Result<Status>;

    /// A directory's entries, in any order.
    fn list(&self, dir: &Path) -> io::Result<Vec<(OsString, Status)>>;

    /// Reads on to the end of the file. Passing faults are dealt with inside.
    fn open(&self, path: &Path, reading: &Reading) -> io::Result<Box<dyn Read + Send>>;

    /// Where a file's bytes are, in order. Empty if that is not known.
    fn blocks(&self, _path: &Path) -> io::Result<Vec<Block>> {
        Ok(Vec::new())
    }

    /// Nothing appears at `path` until the file is finished.
    fn create(&self, _path: &Path, _creating: Creating) -> io::Result<Box<dyn Upload>> {
        unsupported()
    }

    fn append(&self, _path: &Path) -> io::Result<Box<dyn Upload>> {
        unsupported()
    }

    /// Creates `dir` unless it exists, and if asked to its missing `parents`.
    fn mkdir(&self, _dir: &Path, _parents: bool) -> io::Result<()> {
        unsupported()
    }

    /// The parent of `to` must exist. Only a file can be replaced.
    fn rename(&self, _from: &Path, _to: &Path, _replace: bool) -> io::Result<()> {
        unsupported()
    }

    /// Removes a link itself, never what it leads to.
    fn remove(&self, _path: &Path, _recursive: bool) -> io::Result<()> {
        unsupported()
    }

    fn change(&self, _path: &Path, _change: Change) -> io::Result<()> {
        unsupported()
    }

    /// Makes a file, or a directory's entries, survive a power cut. A server has done so already.
    fn sync(&self, _path: &Path) -> io::Result<()> {
        Ok(())
    }

    /// Whether this user may read `path`, or write it.
    fn allows(&self, _path: &Path, _to_write: bool) -> io::Result<bool> {
        unsupported()
    }

    fn space(&self, _path: &Path) -> io::Result<Space> {
        unsupported()
    }
}

fn unsupported<T>() -> io::Result<T> {
    Err(io::Error::new(ErrorKind::Unsupported, "this file system cannot do that"))
}

/// The error of a reader whose file does not have the tag that was asked for.
pub fn changed() -> io::Error {
    io::Error::other("it has changed since the job was submitted")
}

/// A file that is being written. Dropping it leaves nothing behind.
pub trait Upload: Write + Send {
    fn finish(self: Box<Self>) -> io::Result<()>;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status {
    pub is_dir: bool,
    pub is_link: bool,
    /// A device, a pipe, a socket or a link that leads nowhere.
    pub is_special: bool,
    pub len: u64,
    /// Tells this version of this file from any other.
    pub tag: String,
    /// The permission bits and the sticky bit.
    pub mode: u32,
    pub owner: String,
    pub group: String,
    pub modified: SystemTime,
    pub accessed: SystemTime,
    pub replication: u32,
    /// Zero unless the file is stored in blocks, on several hosts.
    pub block_bytes: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reading {
    pub offset: u64,
    /// How many bytes are worth fetching ahead. More may be read, and fewer may exist.
    pub expected_len: u64,
    /// If the file has another [`Status::tag`], then opening it, or at the latest reading the last
    /// expected byte, fails as [`changed`].
    pub tag: Option<String>,
}

impl Reading {
    /// The rest of whichever version of the file is there.
    pub fn from(offset: u64) -> Self {
        Self { offset, expected_len: u64::MAX - offset, tag: None }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Creating {
    pub overwrite: bool,
    /// Whether missing parents are created.
    pub parents: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Block {
    pub offset: u64,
    pub len: u64,
    /// The host and the rack of each copy.
    pub replicas: Vec<(String, String)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Change {
    Mode(u32),
    Owner { user: Option<String>, group: Option<String> },
    Times { modified: Option<SystemTime>, accessed: Option<SystemTime> },
    Length(u64),
    Replication(u32),
}

/// In bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Space {
    /// Of the file system.
    pub uri: String,
    pub total: u64,
    pub available: u64,
}
