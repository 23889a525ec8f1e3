//! Finds a range's first record, with certainty, and mostly without reading far.
//!
//! A line starts either a record or more of a quoted cell. Both readings are followed from a little
//! before the range. One of them is true, so when they come to agree, the truth is known; nearly any
//! quoted cell makes them agree. Without quotes, the reading that stays inside a cell is ruled out
//! once that cell is over the limit, which would fail the job in the map that owns it. If doubt
//! remains, the search starts further back, and at worst at the file's first row.

use anyhow::Result;

use super::dialect::{Dialect, QUOTE};
use crate::Task;
use crate::input::{InputFile, LineReader, Range};

const FIRST_LOOKBACK: u64 = if cfg!(test) { 8 } else { 64 << 10 };

/// Whether a line starts inside quotes.
#[derive(Clone, Copy)]
enum Inside {
    Known(bool),
    /// If it does, the cell has been open since this offset or longer.
    Perhaps {
        since: u64,
    },
}

#[derive(Clone, Copy, PartialEq)]
enum LineEnd {
    Outside,
    InNewCell,
    InSameCell,
}

/// The offset of the first record that starts after `range.start`, or some offset past the range.
/// A record starts at `data_start`, which is not after the range's start.
pub fn first_record(range: &Range, data_start: u64, dialect: &Dialect, task: &Task) -> Result<u64> {
    let mut lookback = if dialect.has_quotes { FIRST_LOOKBACK } else { 0 };
    loop {
        let from = range.start.saturating_sub(lookback).max(data_start);
        let file = range.input_file()?;
        if let Some(found) = search(file, range, from, from == data_start, dialect, task)? {
            return Ok(found);
        }
        lookback = (4 * lookback).max(dialect.max_quoted_bytes as u64 + FIRST_LOOKBACK);
    }
}

fn search(
    file: &InputFile,
    range: &Range,
    from: u64,
    starts_record: bool,
    dialect: &Dialect,
    task: &Task,
) -> Result<Option<u64>> {
    let mut lines = LineReader::new(file.open(from..range.start)?, from);
    let mut inside = Inside::Known(false);
    if !starts_record {
        lines.skip_line()?;
        if dialect.has_quotes {
            inside = Inside::Perhaps { since: lines.offset() };
        }
    }
    loop {
        let offset = lines.offset();
        match inside {
            _ if offset > range.end() => return Ok(Some(offset)),
            Inside::Known(false) if offset > range.start => return Ok(Some(offset)),
            Inside::Perhaps { .. } if offset > range.start => return Ok(None),
            _ => {}
        }
        let Some((line, len)) = lines.next_with_len()? else { return Ok(Some(offset)) };
        inside = inside.after(line, offset + len as u64, dialect);
        // Shows now and then that the task is not hung.
        if offset >> 20 != lines.offset() >> 20 {
            task.advance(0);
        }
    }
}

impl Inside {
    /// For the line that starts at `next`.
    fn after(self, line: &[u8], next: u64, dialect: &Dialect) -> Self {
        let since = match self {
            Self::Known(inside) => {
                return Self::Known(line_end(line, inside, dialect) != LineEnd::Outside);
            }
            Self::Perhaps { since } => since,
        };
        match (line_end(line, false, dialect), line_end(line, true, dialect)) {
            (LineEnd::Outside, LineEnd::Outside) => Self::Known(false),
            (LineEnd::Outside, LineEnd::InSameCell) => {
                let is_over_limit = next - since > dialect.max_quoted_bytes as u64;
                if is_over_limit { Self::Known(false) } else { self }
            }
            (LineEnd::Outside, _) | (_, LineEnd::Outside) => Self::Perhaps { since: next },
            _ => Self::Known(true),
        }
    }
}

fn line_end(line: &[u8], starts_inside: bool, dialect: &Dialect) -> LineEnd {
    let close = |from| dialect.quoted(line, from, |_| {}).close;
    let mut from = 0;
    if starts_inside {
        let Some(at) = close(0) else { return LineEnd::InSameCell };
        from = at + 1;
    }
    while let Some(len) = memchr::memchr(QUOTE, &line[from..]).filter(|_| dialect.has_quotes) {
        from += len + 1;
        if dialect.starts_cell(line, from - 1) {
            let Some(at) = close(from) else { return LineEnd::InNewCell };
            from = at + 1;
        }
    }
    LineEnd::Outside
}
