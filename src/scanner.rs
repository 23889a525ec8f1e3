//! The read buffer from which every format cuts its records.

use std::fmt::Display;
use std::io::{self, ErrorKind, Read};

use memchr::memmem::Finder;

/// A record is held in memory whole, so this bounds what bad input can make a task allocate.
/// Unit tests have a limit that is quick to reach.
pub const MAX_RECORD_BYTES: usize = if cfg!(test) { 4 << 20 } else { 512 << 20 };

/// Reads start small, for samples and small files, and grow to what the second-level cache holds.
const FIRST_READ_BYTES: usize = 8 << 10;
const READ_BYTES: usize = 128 << 10;

/// A fault in the bytes themselves, which no retry would mend. Only such input may be skipped.
#[derive(Debug, thiserror::Error)]
#[error("{fault}")]
pub struct Corrupt {
    fault: String,
    pub remedy: String,
}

impl Corrupt {
    #[cold]
    pub fn error(fault: impl Display) -> io::Error {
        Self::with_remedy(fault, "replace the file with a sound copy")
    }

    #[cold]
    pub fn with_remedy(fault: impl Display, remedy: impl Display) -> io::Error {
        let corrupt = Self { fault: fault.to_string(), remedy: remedy.to_string() };
        io::Error::new(ErrorKind::InvalidData, corrupt)
    }

    pub fn behind(error: &anyhow::Error) -> Option<&Self> {
        error.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref()
    }
}

/// A window on a stream, which grows until it holds what its user is looking for.
pub struct Scanner<R> {
    source: R,
    buffer: Vec<u8>,
    /// The bytes that have been read and not handed out.
    start: usize,
    end: usize,
    /// The offset in the stream of the buffer's first byte.
    base: u64,
    at_end: bool,
}

impl<R: Read> Scanner<R> {
    /// `offset` is where `source` stands in its stream.
    pub fn new(source: R, offset: u64) -> Self {
        Self { source, buffer: Vec::new(), start: 0, end: 0, base: offset, at_end: false }
    }

    #[inline(always)]
    pub fn source(&self) -> &R {
        &self.source
    }

    /// The offset in the stream of the first unread byte.
    #[inline(always)]
    pub fn offset(&self) -> u64 {
        self.base + self.start as u64
    }

    #[inline(always)]
    pub fn unread(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// Hands out the first `len` unread bytes.
    #[inline(always)]
    pub fn take(&mut self, len: usize) -> &[u8] {
        debug_assert!(len <= self.end - self.start);
        let bytes = &self.buffer[self.start..][..len];
        self.start += len;
        bytes
    }

    /// Reads until there are `len` unread bytes. False if the stream ends first.
    #[inline(always)]
    pub fn fill(&mut self, len: usize) -> io::Result<bool> {
        while self.end - self.start < len {
            if !self.read_more()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Reads until `mark` starts at or after unread byte `from`, and returns where.
    pub fn find(&mut self, mark: &Finder, mut from: usize) -> io::Result<Option<usize>> {
        loop {
            if let Some(at) = mark.find(&self.unread()[from..]) {
                return Ok(Some(from + at));
            }
            from = from.max(self.searched(mark));
            if !self.read_more()? {
                return Ok(None);
            }
        }
    }

    /// Drops the bytes before the next `mark`. False if none starts before the offset `limit`,
    /// which may depend on what the source has read.
    pub fn skip_to(&mut self, mark: &Finder, limit: impl Fn(&R) -> u64) -> io::Result<bool> {
        loop {
            let found = mark.find(self.unread());
            self.take(found.unwrap_or_else(|| self.searched(mark)));
            if self.offset() >= limit(&self.source) {
                return Ok(false);
            }
            if found.is_some() || !self.read_more()? {
                return Ok(found.is_some());
            }
        }
    }

    /// After a search in vain, the number of unread bytes at which `mark` cannot start.
    fn searched(&self, mark: &Finder) -> usize {
        (self.unread().len() + 1).saturating_sub(mark.needle().len())
    }

    /// Whether the unread bytes are over the limit, so that reading more would fail.
    pub fn is_full(&self) -> bool {
        self.end - self.start > MAX_RECORD_BYTES
    }

    /// Adds to the unread bytes. False if the stream has ended.
    pub fn read_more(&mut self) -> io::Result<bool> {
        if self.at_end {
            return Ok(false);
        }
        if self.is_full() {
            return Err(too_long(self.offset()));
        }
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            self.base += self.start as u64;
            self.end -= std::mem::take(&mut self.start);
        }
        let wanted = (2 * self.buffer.len()).clamp(FIRST_READ_BYTES, READ_BYTES);
        if self.buffer.len() < self.end + wanted {
            self.buffer.resize(self.end + wanted, 0);
        }
        let len = loop {
            match self.source.read(&mut self.buffer[self.end..][..wanted]) {
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                outcome => break outcome?,
            }
        };
        (self.end, self.at_end) = (self.end + len, len == 0);
        Ok(len > 0)
    }
}

pub fn too_long(offset: u64) -> io::Error {
    Corrupt::with_remedy(
        format_args!(
            "the line or record at byte {offset} is longer than the limit of {} MiB",
            MAX_RECORD_BYTES >> 20
        ),
        "check that the input format and the record delimiter suit the file",
    )
}
