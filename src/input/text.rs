//! Text files, line by line.

use std::io;

use anyhow::{Context, Result};

use super::delimited::Delimited;
use super::stream::Stream;
use super::{InputFile, InputFormat, LineReader, Range};
use crate::Task;
use crate::model::{Settings, settings};
use crate::scanner::MAX_RECORD_BYTES;
use crate::task::catch_panic;

pub const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
pub(super) const LONG_LINES: (&str, &str) =
    ("File Input Format Counters", "Lines skipped for their length");

/// Lines as bytes, without their ends.
///
/// LF, CRLF and a lone CR each end a line, unless `textinputformat.record.delimiter` is set. A
/// UTF-8 byte order mark at a file's start is dropped.
#[derive(Clone, Copy, Debug)]
pub struct TextLines;

impl InputFormat for TextLines {
    type Record<'a> = &'a [u8];

    fn can_split(&self, file: &InputFile) -> bool {
        file.is_seekable()
    }

    #[inline]
    fn read(
        &self,
        range: &Range,
        task: &Task,
        mut each: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        read_text(range, task, delimiter(task.settings()), |_, line| each(line))
    }
}

/// Lines, each cut into a key and a value at its first tab. A line without one is all key.
///
/// `mapreduce.input.keyvaluelinerecordreader.key.value.separator` names another byte.
#[derive(Clone, Copy, Debug)]
pub struct KeyValueLines;

impl InputFormat for KeyValueLines {
    type Record<'a> = (&'a [u8], &'a [u8]);

    fn can_split(&self, file: &InputFile) -> bool {
        file.is_seekable()
    }

    fn read(
        &self,
        range: &Range,
        task: &Task,
        mut each: impl FnMut(Self::Record<'_>) -> Result<()>,
    ) -> Result<()> {
        // As in Hadoop, only the low byte of the first character counts.
        let first = task.settings().get(settings::KEY_SEPARATOR).and_then(|s| s.chars().next());
        let separator = first.unwrap_or('\t') as u8;
        read_text(range, task, None, |_, line| {
            each(match memchr::memchr(separator, line) {
                Some(at) => (&line[..at], &line[at + 1..]),
                None => (line, &[]),
            })
        })
    }
}

pub(super) fn delimiter(settings: &Settings) -> Option<&[u8]> {
    settings.get(settings::RECORD_DELIMITER).filter(|text| !text.is_empty()).map(str::as_bytes)
}

/// Where a line starts, and where the next one does.
pub type Span = std::ops::Range<u64>;

/// Gives `each` the range's lines, or what lies between its delimiters.
#[inline]
pub fn read_text(
    range: &Range,
    task: &Task,
    delimiter: Option<&[u8]>,
    mut each: impl FnMut(Span, &[u8]) -> Result<()>,
) -> Result<()> {
    let too_long = task.settings().number(settings::MAX_LINE_BYTES, 1..=u64::MAX)?;
    let too_long = too_long.unwrap_or(u64::MAX);
    let file = range.input_file()?;
    let mut cutter = match delimiter {
        None => Cutter::lines(range, task),
        Some(delimiter) => Delimited::open(range, task, delimiter).map(Cutter::Delimited),
    }
    .with_context(|| file.location.clone())?;
    let mut offset = 0;
    // One loop for both cutters, so that `each` has one call site and is inlined.
    let outcome = catch_panic(|| {
        loop {
            offset = cutter.offset();
            let (mut line, len) = match cutter.next() {
                Ok(Some(found)) => found,
                Ok(None) => return Ok(()),
                Err(cause) => {
                    cutter.skip_unholdable(cause, too_long)?;
                    task.count(LONG_LINES, 1);
                    continue;
                }
            };
            if offset == 0 && line.starts_with(BYTE_ORDER_MARK) {
                line = &line[BYTE_ORDER_MARK.len()..];
                if len == BYTE_ORDER_MARK.len() {
                    continue;
                }
            }
            if len as u64 >= too_long {
                task.count(LONG_LINES, 1);
                continue;
            }
            each(offset..offset + len as u64, line)?;
        }
    });
    outcome.with_context(|| match &cutter {
        Cutter::Lines(lines) => lines.source().place(offset).of_line(),
        Cutter::Delimited(records) => records.source().place(offset),
    })
}

enum Cutter<'a> {
    Lines(LineReader<Stream<'a>>),
    Delimited(Delimited<'a>),
}

impl<'a> Cutter<'a> {
    /// A range owns the lines that start after its first byte, up to and including its end.
    fn lines(range: &'a Range, task: &'a Task) -> Result<Self> {
        let mut lines = LineReader::from(Stream::text(range, task, |_| Ok(true))?);
        if range.start > 0 {
            lines.skip_line_within(|stream| stream.owned.end)?;
        }
        Ok(Self::Lines(lines))
    }

    #[inline(always)]
    fn offset(&self) -> u64 {
        match self {
            Self::Lines(lines) => lines.offset(),
            Self::Delimited(records) => records.offset(),
        }
    }

    /// Recovers from `cause` if that is a line too long to hold, and the job wants none so long.
    #[cold]
    fn skip_unholdable(&mut self, cause: io::Error, too_long: u64) -> io::Result<()> {
        match self {
            _ if too_long > MAX_RECORD_BYTES as u64 => Err(cause),
            Self::Lines(lines) if lines.is_full() => lines.skip_line().map(drop),
            Self::Delimited(records) if records.is_full() => records.skip_record(),
            _ => Err(cause),
        }
    }

    /// The range's next line, and its length with its ending.
    #[inline(always)]
    fn next(&mut self) -> io::Result<Option<(&[u8], usize)>> {
        match self {
            Self::Lines(lines) if lines.offset() > lines.source().owned.end => Ok(None),
            Self::Lines(lines) => lines.next_with_len(),
            Self::Delimited(records) => records.next_with_len(),
        }
    }
}
