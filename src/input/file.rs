//! Reads an input file, and makes sure it is the one that the client saw.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt};

use anyhow::{Context, Result, anyhow};

use crate::model::{InputFile, Location, Range, counters};
use crate::{Counter, Task};

impl InputFile {
    pub(super) fn new(location: Location, metadata: &Metadata) -> Self {
        Self { location, len: metadata.len(), modified: metadata.mtime() }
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

/// Reads from a range's start to the end of its file, and reports the task's progress.
pub struct FileReader<'a> {
    input: &'a InputFile,
    file: File,
    position: u64,
    range_end: u64,
    task: &'a Task,
    bytes_read: Counter,
}

impl<'a> FileReader<'a> {
    pub fn open(range: &'a Range, task: &'a Task) -> Result<Self> {
        let input = range.file.as_ref().context("this input format reads files")?;
        let file = File::open(input.location.path()).map_err(|cause| {
            anyhow!(
                "cannot open input {}: {cause}\n\
                 help: every worker must be able to read the input, at the same path",
                input.location
            )
        })?;
        input.check(&file)?;
        let bytes_read = task.counter(counters::BYTES_READ.0, counters::BYTES_READ.1);
        Ok(Self { input, file, position: range.start, range_end: range.end(), task, bytes_read })
    }
}

impl Read for FileReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.file.read_at(buffer, self.position)?;
        let own = self.range_end.saturating_sub(self.position).min(len as u64);
        self.task.advance(own);
        self.bytes_read.add(own as i64);
        self.position += len as u64;
        // The range is read, or the file ended early: either way it must not have changed meanwhile.
        if self.position >= self.range_end || len == 0 {
            self.input.check(&self.file)?;
        }
        Ok(len)
    }
}
