//! The first rows of a file, and the separator that they show.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::cutter::Cells;
use super::dialect::{Dialect, SEPARATORS};
use super::options::{Options, can_separate};
use super::row::cell;
use crate::Task;
use crate::input::{BYTE_ORDER_MARK, InputFile, LineReader, Range, Stream};
use crate::model::settings::CSV_SEPARATOR;

const SAMPLE_BYTES: usize = 64 << 10;
const SAMPLE_ROWS: usize = 100;

pub struct Sample {
    pub dialect: Dialect,
    /// The offset after the byte order mark, Excel's `sep=` line and the lines to skip.
    pub start: u64,
    /// Without the blank ones.
    pub rows: Vec<SampleRow>,
}

pub struct SampleRow {
    pub cells: Vec<Vec<u8>>,
    /// The offset after the row.
    pub end: u64,
    pub line: usize,
    pub follows_blank: bool,
    pub is_sound: bool,
    is_padded: bool,
    has_unpadded_quote: bool,
}

impl SampleRow {
    /// The number of cells up to the last that holds something.
    pub fn extent(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.trim_ascii().is_empty()).map_or(0, |at| at + 1)
    }

    /// The number of cells that hold something.
    pub fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.trim_ascii().is_empty()).count()
    }
}

/// The start of a file, and whether that is all of it.
#[derive(Clone, Copy)]
struct Head<'a> {
    bytes: &'a [u8],
    is_whole: bool,
}

impl Sample {
    pub fn of(file: &InputFile, options: &Options, task: &Task) -> Result<Self> {
        let whole = Range { file: Some(file.clone()), start: 0, len: file.len };
        let mut quiet = task.stand_in();
        quiet.is_glancing = true;
        let mut input = Stream::text(&whole, &quiet, |_| Ok(true))?;
        let mut wanted = SAMPLE_BYTES;
        loop {
            // Cut to size, since how much a read brings depends on the file system.
            let is_whole = !input.fill(wanted)?;
            let bytes = &input.unread()[..wanted.min(input.unread().len())];
            let (sample, is_stuck) = Self::of_head(Head { bytes, is_whole }, options)?;
            if is_whole || is_stuck || sample.rows.len() >= 2 {
                return Ok(sample);
            }
            wanted *= 2;
        }
    }

    /// Also whether a row is past a limit, so that more bytes would show no more.
    fn of_head(head: Head, options: &Options) -> Result<(Self, bool)> {
        let mut start = if head.bytes.starts_with(BYTE_ORDER_MARK) { 3 } else { 0 };
        let announced = announced_separator(&head.bytes[start..]);
        let mut lines = LineReader::new(&head.bytes[start..], start as u64);
        for _ in 0..options.skip_lines.unwrap_or(0).max(announced.is_some().into()) {
            lines.skip_line()?;
        }
        start = lines.offset() as usize;

        let read = |separator, is_padded| {
            let Options { has_quotes, max_quoted_bytes, .. } = *options;
            Self::read(head, start, Dialect { separator, is_padded, has_quotes, max_quoted_bytes })
        };
        let separator = match options.separator.or(announced) {
            Some(separator) => separator,
            None => likeliest(SEPARATORS.map(|separator| read(separator, false).0))?,
        };
        let is_padded =
            !separator.is_ascii_whitespace() && pads_every_cell(&read(separator, true).0);
        Ok(read(separator, is_padded))
    }

    fn read(head: Head, start: usize, dialect: Dialect) -> (Self, bool) {
        let (mut rows, mut cells) = (Vec::new(), Cells::default());
        let (mut at, mut follows_blank, mut is_stuck) = (start, false, false);
        let mut line = 1 + line_ends(&head.bytes[..start]);
        while at < head.bytes.len() && rows.len() < SAMPLE_ROWS {
            let rest = &head.bytes[at..];
            let cut = cells.cut(rest, head.is_whole, &dialect);
            is_stuck = cut.is_err();
            let Ok(Some(len)) = cut else { break };
            let (record, ending) = rest.split_at(len);
            let taken = len + if ending.starts_with(b"\r\n") { 2 } else { ending.len().min(1) };
            at += taken;
            if Cells::is_blank(record, &dialect) {
                follows_blank = true;
            } else {
                let cell = |index| cell(cells.text(record), &cells.ends, index, dialect.is_padded);
                rows.push(SampleRow {
                    cells: (0..cells.ends.len()).map(|index| cell(index).to_vec()).collect(),
                    end: at as u64,
                    line,
                    follows_blank: std::mem::take(&mut follows_blank),
                    is_sound: cells.fault.is_none(),
                    is_padded: cells.is_padded(record),
                    has_unpadded_quote: cells.lacks_padding,
                });
            }
            line += line_ends(&rest[..taken]);
        }
        (Self { dialect, start: start as u64, rows }, is_stuck)
    }

    /// The commonest number of cells in a sound row, and how many rows have it.
    pub fn usual_len(&self) -> (usize, usize) {
        let mut counts = BTreeMap::new();
        for row in self.rows.iter().filter(|row| row.is_sound) {
            *counts.entry(row.cells.len()).or_insert(0) += 1;
        }
        counts.into_iter().max_by_key(|&(_, count)| count).unwrap_or((1, 0))
    }
}

fn line_ends(text: &[u8]) -> usize {
    let is_end = |&at: &usize| text[at] == b'\n' || text.get(at + 1) != Some(&b'\n');
    memchr::memchr2_iter(b'\n', b'\r', text).filter(is_end).count()
}

/// Excel takes a first line such as `sep=;` for the file's separator.
fn announced_separator(text: &[u8]) -> Option<u8> {
    match *text {
        [b's', b'e', b'p', b'=', separator, b'\n' | b'\r', ..]
        | [b'"', b's', b'e', b'p', b'=', separator, b'"', b'\n' | b'\r', ..] => {
            Some(separator).filter(|&it| can_separate(it))
        }
        _ => None,
    }
}

/// The separator that is in the most rows. Among equals it is the tab, which text seldom holds, and
/// then the one that gives the most rows one length.
fn likeliest(samples: [Sample; SEPARATORS.len()]) -> Result<u8> {
    let rank = |sample: &Sample| {
        let is_cut = |row: &SampleRow| row.cells.len() > 1;
        let cut = sample.rows.iter().filter(|row| is_cut(row)).count();
        let is_plausible = is_cut(sample.rows.first()?) || 3 * cut >= sample.rows.len();
        let separator = sample.dialect.separator;
        is_plausible.then(|| ((cut, separator == b'\t', sample.usual_len().1), separator))
    };
    let mut ranked: Vec<_> = samples.iter().filter_map(rank).collect();
    ranked.sort_unstable();
    match ranked[..] {
        [.., (second, other), (best, one)] if second == best => bail!(
            "the cells could be separated by {:?} or by {:?}\n\
             help: say which, as in -D '{CSV_SEPARATOR}={}'",
            one as char,
            other as char,
            one as char
        ),
        [.., (_, separator)] => Ok(separator),
        // One column.
        [] => Ok(b'\t'),
    }
}

/// Whether, in the rows of the usual length, a space follows each separator but some before quotes.
fn pads_every_cell(padded: &Sample) -> bool {
    let (len, _) = padded.usual_len();
    let rows = || padded.rows.iter().filter(|row| row.cells.len() == len);
    len > 1 && rows().all(|row| row.is_padded) && rows().any(|row| !row.has_unpadded_quote)
}
