//! Cuts a stream of bytes into lines.

use std::io::{ErrorKind, Read};

use anyhow::{Result, ensure};

const MAX_LINE_BYTES: usize = 512 << 20;

/// Reads start small, for samples and small files, and grow to what the second-level cache holds.
const FIRST_READ_BYTES: usize = 8 << 10;
const READ_BYTES: usize = 128 << 10;

/// Ends lines at LF, CRLF or a lone CR, as Hadoop does.
pub struct LineReader<R> {
    source: R,
    buffer: Vec<u8>,
    /// The bytes that have been read and not handed out.
    start: usize,
    end: usize,
    /// The offset in the stream of the buffer's first byte.
    base: u64,
    at_end: bool,
}

impl<R: Read> LineReader<R> {
    /// `offset` is where `source` stands in its stream.
    pub fn new(source: R, offset: u64) -> Self {
        Self { source, buffer: Vec::new(), start: 0, end: 0, base: offset, at_end: false }
    }

    /// The offset at which the next line starts.
    #[inline(always)]
    pub fn offset(&self) -> u64 {
        self.base + self.start as u64
    }

    /// The next line without its end, or `None` when the stream has ended.
    #[inline(always)]
    pub fn next_line(&mut self) -> Result<Option<&[u8]>> {
        let unread = &self.buffer[self.start..self.end];
        let (len, ending) = match memchr::memchr2(b'\n', b'\r', unread) {
            Some(len) if unread[len] == b'\n' => (len, 1),
            _ => match self.find_line_end()? {
                (0, 0) => return Ok(None),
                found => found,
            },
        };
        let line = &self.buffer[self.start..][..len];
        self.start += len + ending;
        Ok(Some(line))
    }

    /// Reads until the next line is whole. Returns its length and that of its ending.
    fn find_line_end(&mut self) -> Result<(usize, usize)> {
        let mut len = 0;
        loop {
            let unread = &self.buffer[self.start..self.end];
            len += memchr::memchr2(b'\n', b'\r', &unread[len..]).unwrap_or(unread.len() - len);
            ensure!(
                len <= MAX_LINE_BYTES,
                "the line at byte {} is longer than the limit of {} MiB",
                self.offset(),
                MAX_LINE_BYTES >> 20
            );
            match unread[len..] {
                [] | [b'\r'] if !self.at_end => self.read_more()?,
                [] => return Ok((len, 0)),
                [b'\r', b'\n', ..] => return Ok((len, 2)),
                _ => return Ok((len, 1)),
            }
        }
    }

    fn read_more(&mut self) -> Result<()> {
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            self.base += self.start as u64;
            self.end -= std::mem::take(&mut self.start);
        }
        let wanted = (2 * self.buffer.len()).clamp(FIRST_READ_BYTES, READ_BYTES);
        if self.buffer.len() < self.end + wanted {
            self.buffer.resize(self.end + wanted, 0);
        }
        match self.source.read(&mut self.buffer[self.end..][..wanted]) {
            Ok(len) => (self.end, self.at_end) = (self.end + len, len == 0),
            Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
            Err(cause) => return Err(cause.into()),
        }
        Ok(())
    }
}
