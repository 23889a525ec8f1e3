//! The piece of input that one map task reads.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{CacheFile, CacheKind, Location};

/// A file as the client saw it. A task refuses a file that no longer matches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InputFile {
    pub location: Location,
    pub len: u64,
    /// Tells this version of this file from any other.
    pub tag: String,
    /// Zero unless the file is stored in blocks, on several hosts.
    pub block_bytes: u64,
}

/// Bytes of a file or, for generated input, row numbers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Range {
    pub file: Option<InputFile>,
    pub start: u64,
    pub len: u64,
}

/// The input of one map task.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Split {
    /// Read in order. Small files share a split.
    pub ranges: Vec<Range>,
    /// Names of the trackers that hold the data. The task prefers them, then their racks.
    pub hosts: Vec<String>,
    /// Racks that hold the data, for hosts that run no tracker.
    pub racks: Vec<String>,
    /// Which of the job's inputs, and so which mapper, the split belongs to.
    #[doc(hidden)]
    pub source: u32,
    /// The split's place in the input, which orders a key's values. Tasks may be numbered otherwise.
    #[doc(hidden)]
    pub place: u32,
}

impl CacheFile {
    /// Names `files` by `prefix` and their place. They keep the extensions that tell their codecs.
    pub fn numbered(prefix: &str, files: Vec<InputFile>) -> impl Iterator<Item = Self> {
        files.into_iter().enumerate().map(move |(number, InputFile { location, .. })| {
            let extension = location.path().extension().unwrap_or_default().display();
            Self {
                name: format!("{prefix}{number:07}.{extension}"),
                location,
                kind: CacheKind::Plain,
            }
        })
    }
}

impl Range {
    pub fn end(&self) -> u64 {
        self.start + self.len
    }
}

impl Split {
    pub fn new(ranges: Vec<Range>) -> Self {
        Self { ranges, ..Self::default() }
    }

    /// The number of bytes, or of rows, in the split.
    pub fn size(&self) -> u64 {
        self.ranges.iter().map(|range| range.len).sum()
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.file {
            Some(file) => write!(f, "{}, bytes {}..{}", file.location, self.start, self.end()),
            None => write!(f, "rows {}..{}", self.start, self.end()),
        }
    }
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ranges.as_slice() {
            [] => f.write_str("nothing"),
            [only] => only.fmt(f),
            [first, .., last] => {
                write!(f, "{} pieces, from {first} through {last}", self.ranges.len())
            }
        }
    }
}
