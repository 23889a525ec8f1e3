//! Reads an input file, and makes sure it is the one that the client saw.

use std::io::{self, Read};

use anyhow::{Context, Result, anyhow};

use crate::model::{InputFile, Location, Range, counters};
use crate::store::{self, Reading, Status};
use crate::{Codec, Counter, Task};

/// Enough of a file's start to tell what kind it is.
pub(super) const HEAD_BYTES: usize = 1 << 10;

impl InputFile {
    pub(super) fn new(location: Location, status: Status) -> Self {
        Self { location, len: status.len, tag: status.tag, block_bytes: status.block_bytes }
    }

    /// The codec that the file's name says it is compressed with.
    pub fn codec(&self) -> Option<Codec> {
        Codec::of_path(self.location.path())
    }

    /// Whether the file's data can be read from the middle: it is plain, or bzip2.
    pub fn is_seekable(&self) -> bool {
        matches!(self.codec(), None | Some(Codec::Bzip2))
    }

    /// Reads from the start of `expected`, and if need be past its end.
    pub(crate) fn open(&self, expected: std::ops::Range<u64>) -> Result<Box<dyn Read + Send>> {
        let expected_len = expected.end.saturating_sub(expected.start);
        let reading = Reading { offset: expected.start, expected_len, tag: Some(self.tag.clone()) };
        let Self { location, .. } = self;
        let mut opened = store::of(location).open(location.path(), &reading);
        // This machine may not have the client's file, or have another of its name.
        if opened.is_err() && location.is_local() && std::env::var_os(store::ENV_FILES).is_some() {
            opened = store::served(location).open(location.path(), &reading);
        }
        opened.map_err(|cause| {
            let help = if cause.to_string().contains("\nhelp:") { "" } else { LEAVE_ALONE };
            anyhow!("cannot open input {location}: {cause}{help}")
        })
    }

    /// The first bytes, as they are stored.
    pub(super) fn head(&self) -> Result<Vec<u8>> {
        let mut head = Vec::with_capacity(HEAD_BYTES);
        self.open(0..HEAD_BYTES as u64)?.take(HEAD_BYTES as u64).read_to_end(&mut head)?;
        Ok(head)
    }
}

const LEAVE_ALONE: &str = "\nhelp: an input must be readable, and be left alone while its job runs";

impl Range {
    pub(crate) fn input_file(&self) -> Result<&InputFile> {
        self.file.as_ref().context("this input format reads files")
    }
}

/// Reads from a range's start to the end of its file, and reports the task's progress.
pub struct FileReader<'a> {
    pub(super) file: Box<dyn Read + Send>,
    pub(super) progress: Progress<'a>,
}

pub(super) struct Progress<'a> {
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
        // A sample takes a few records, and what lies before the range is only looked at.
        let is_glance = task.is_glancing || position < range.start;
        let end = if is_glance { position } else { range.end() };
        let input = range.input_file()?;
        let file =
            task.glances.take(input, position).map_or_else(|| input.open(position..end), Ok)?;
        let bytes_read = task.counter(counters::BYTES_READ.0, counters::BYTES_READ.1);
        Ok(Self { file, progress: Progress { position, range, task, bytes_read } })
    }
}

impl Read for FileReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.file.read(buffer)?;
        self.progress.advance(len).map(|()| len)
    }
}

impl Progress<'_> {
    /// Notes that `len` more bytes of the file have been read.
    pub(super) fn advance(&mut self, len: usize) -> io::Result<()> {
        let from = self.position.max(self.range.start);
        self.position += len as u64;
        if len > 0 && self.range.file.as_ref().is_some_and(|file| self.position > file.len) {
            return Err(io::Error::other(
                "it holds more than its size says\nhelp: copy it to a file first",
            ));
        }
        let own = self.position.min(self.range.end()).saturating_sub(from);
        self.task.advance(own);
        self.bytes_read.add(own as i64);
        Ok(())
    }
}
