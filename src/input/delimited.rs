//! Cuts text at a delimiter of the user's choice.

use std::io;

use anyhow::Result;
use memchr::memmem::Finder;

use super::Range;
use super::stream::Stream;
use crate::Task;
use crate::scanner::Scanner;

/// A range owns the record after each delimiter that starts within it, as in Hadoop.
pub struct Delimited<'a> {
    input: Scanner<Stream<'a>>,
    delimiter: Box<Finder<'a>>,
    owns_next: bool,
}

impl<'a> Delimited<'a> {
    pub fn open(range: &'a Range, task: &'a Task, delimiter: &'a [u8]) -> Result<Self> {
        let is_ambiguous = overlaps(delimiter, delimiter);
        let delimiter = Box::new(Finder::new(delimiter));
        let sync = |input: &mut _| Ok(!is_ambiguous || reach_gap(input, &delimiter)?);
        let mut input = Stream::text(range, task, sync)?;
        let mut owns_next = range.start == 0;
        while !owns_next && input.skip_to(&delimiter, |stream| stream.owned.end)? {
            owns_next = input.offset() >= input.source().owned.start;
            input.take(delimiter.needle().len());
        }
        Ok(Self { input, delimiter, owns_next })
    }

    pub fn source(&self) -> &Stream<'a> {
        self.input.source()
    }

    /// The offset at which the next record starts.
    pub fn offset(&self) -> u64 {
        self.input.offset()
    }

    /// Whether the next record has proved too long to hold.
    pub fn is_full(&self) -> bool {
        self.input.is_full()
    }

    /// Drops a record without holding it, however long it is.
    pub fn skip_record(&mut self) -> io::Result<()> {
        self.owns_next = self.input.skip_to(&self.delimiter, |stream| stream.owned.end)?;
        if self.owns_next {
            self.input.take(self.delimiter.needle().len());
        }
        Ok(())
    }

    /// The range's next record, and its length with its delimiter.
    pub fn next_with_len(&mut self) -> io::Result<Option<(&[u8], usize)>> {
        if !self.owns_next {
            return Ok(None);
        }
        let (len, whole) = match self.input.find(&self.delimiter, 0)? {
            Some(len) => (len, len + self.delimiter.needle().len()),
            None => (self.input.unread().len(), self.input.unread().len()),
        };
        self.owns_next = self.offset() + (len as u64) < self.source().owned.end;
        Ok((whole > 0).then(|| (&self.input.take(whole)[..len], whole)))
    }
}

/// Whether a `second` can start inside a `first`, after its first byte.
pub fn overlaps(first: &[u8], second: &[u8]) -> bool {
    (1..first.len()).any(|at| first[at..].iter().zip(second).all(|(a, b)| a == b))
}

/// In `|||`, which two bytes are the delimiter `||` depends on where the run began. So this moves
/// to a point that no match straddles. False if there is none before the owned part.
fn reach_gap(input: &mut Scanner<Stream>, delimiter: &Finder) -> io::Result<bool> {
    let reach = delimiter.needle().len() - 1;
    while input.fill(2 * reach)? && input.offset() + reach as u64 <= input.source().owned.start {
        if delimiter.find(&input.unread()[..2 * reach]).is_none() {
            input.take(reach);
            return Ok(true);
        }
        input.take(1);
    }
    Ok(false)
}
