//! Cuts a stream of bytes into lines.

use std::io::{self, Read};

use crate::scanner::Scanner;

/// Ends lines at LF, CRLF or a lone CR, as Hadoop does.
pub struct LineReader<R>(Scanner<R>);

impl<R> From<Scanner<R>> for LineReader<R> {
    fn from(input: Scanner<R>) -> Self {
        Self(input)
    }
}

impl<R: Read> LineReader<R> {
    /// `offset` is where `source` stands in its stream.
    pub fn new(source: R, offset: u64) -> Self {
        Self(Scanner::new(source, offset))
    }

    #[inline(always)]
    pub fn source(&self) -> &R {
        self.0.source()
    }

    pub(crate) fn into_scanner(self) -> Scanner<R> {
        self.0
    }

    /// The offset at which the next line starts.
    #[inline(always)]
    pub fn offset(&self) -> u64 {
        self.0.offset()
    }

    /// The next line without its end, or `None` when the stream has ended.
    #[inline(always)]
    pub fn next_line(&mut self) -> anyhow::Result<Option<&[u8]>> {
        Ok(self.next_with_len()?.map(|(line, _)| line))
    }

    /// The next line, and its length with its ending.
    #[inline(always)]
    pub(crate) fn next_with_len(&mut self) -> io::Result<Option<(&[u8], usize)>> {
        let unread = self.0.unread();
        let (len, ending) = match memchr::memchr2(b'\n', b'\r', unread) {
            Some(len) if unread[len] == b'\n' => (len, 1),
            _ => match self.find_line_end()? {
                (0, 0) => return Ok(None),
                found => found,
            },
        };
        Ok(Some((&self.0.take(len + ending)[..len], len + ending)))
    }

    /// Whether the next line has proved too long to hold.
    pub(super) fn is_full(&self) -> bool {
        self.0.is_full()
    }

    /// Drops a line without holding it, however long it is. False if the stream has ended.
    pub(crate) fn skip_line(&mut self) -> io::Result<bool> {
        self.skip_line_within(|_| u64::MAX)
    }

    /// The same, but gives up in mid-line once it is past the offset `limit`.
    pub(super) fn skip_line_within(&mut self, limit: impl Fn(&R) -> u64) -> io::Result<bool> {
        let start = self.offset();
        loop {
            let end = memchr::memchr2(b'\n', b'\r', self.0.unread());
            self.0.take(end.unwrap_or(self.0.unread().len()));
            if self.offset() > limit(self.source()) {
                return Ok(true);
            }
            if end.is_some() || !self.0.read_more()? {
                break;
            }
        }
        self.next_with_len()?;
        Ok(self.offset() > start)
    }

    /// Reads until the next line is whole. Returns its length and that of its ending.
    fn find_line_end(&mut self) -> io::Result<(usize, usize)> {
        let mut len = 0;
        loop {
            let unread = self.0.unread();
            len += memchr::memchr2(b'\n', b'\r', &unread[len..]).unwrap_or(unread.len() - len);
            let (ending, is_certain) = match unread[len..] {
                [] => (0, false),
                [b'\r'] => (1, false),
                [b'\r', b'\n', ..] => (2, true),
                _ => (1, true),
            };
            if is_certain || !self.0.read_more()? {
                return Ok((len, ending));
            }
        }
    }
}
