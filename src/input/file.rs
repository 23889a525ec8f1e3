//! Reads an input file, and makes sure it is the one that the client saw.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt};

use anyhow::{Context, Result, anyhow};

use crate::model::{InputFile, Location, Range, counters};
use crate::{Codec, Counter, Task};

/// Enough of a file's start to tell what kind it is.
pub(super) const HEAD_BYTES: usize = 1 << 10;

impl InputFile {
    pub(super) fn new(location: Location, metadata: &Metadata) -> Self {
        Self { location, len: metadata.len(), modified: metadata.mtime() }
    }

    /// The codec that the file's name says it is compressed with.
    pub fn codec(&self) -> Option<Codec> {
        Codec::of_path(self.location.path())
    }

    /// Whether the file's data can be read from the middle: it is plain, or bzip2.
    pub fn is_seekable(&self) -> bool {
        matches!(self.codec(), None | Some(Codec::Bzip2))
    }

    pub(super) fn open(&self) -> Result<File> {
        let file = File::open(self.location.path()).map_err(|cause| {
            anyhow!(
                "cannot open input {}: {cause}\n\
                 help: every worker must be able to read the input, at the same path",
                self.location
            )
        })?;
        self.check(&file)?;
        Ok(file)
    }

    /// The first bytes, as they are stored.
    pub(super) fn head(&self) -> Result<Vec<u8>> {
        let mut head = Vec::with_capacity(HEAD_BYTES);
        self.open()?.take(HEAD_BYTES as u64).read_to_end(&mut head)?;
        Ok(head)
    }

    fn check(&self, file: &File) -> io::Result<()> {
        let metadata = file.metadata()?;
        if (metadata.len(), metadata.mtime()) == (self.len, self.modified) {
            return Ok(());
        }
        Err(io::Error::other(format!(
            "{} is not the file that the job was submitted with: its size or time differs\n\
             help: leave inputs alone while a job runs, and let all workers share one copy",
            self.location
        )))
    }
}

impl Range {
    pub(super) fn input_file(&self) -> Result<&InputFile> {
        self.file.as_ref().context("this input format reads files")
    }
}

/// Reads from a range's start to the end of its file, and reports the task's progress.
pub struct FileReader<'a> {
    input: &'a InputFile,
    file: File,
    position: u64,
    range: &'a Range,
    task: &'a Task,
    bytes_read: Counter,
}

impl<'a> FileReader<'a> {
    pub fn open(range: &'a Range, task: &'a Task) -> Result<Self> {
        Self::open_at(range.start, range, task)
    }

    /// Starts at `position` instead. Only the bytes within `range` count as progress.
    pub fn open_at(position: u64, range: &'a Range, task: &'a Task) -> Result<Self> {
        let input = range.input_file()?;
        let bytes_read = task.counter(counters::BYTES_READ.0, counters::BYTES_READ.1);
        Ok(Self { input, file: input.open()?, position, range, task, bytes_read })
    }
}

impl Read for FileReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.file.read_at(buffer, self.position)?;
        let from = self.position.max(self.range.start);
        self.position += len as u64;
        let own = self.position.min(self.range.end()).saturating_sub(from);
        self.task.advance(own);
        self.bytes_read.add(own as i64);
        // The range is read, or the file ended early: either way it must not have changed meanwhile.
        if self.position >= self.range.end() || len == 0 {
            self.input.check(&self.file)?;
        }
        Ok(len)
    }
}
