//! A row, as a mapper is given it.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::Result;
use serde::Deserialize;

use super::deserialize::RowDeserializer;
use super::dialect::{needs_quotes, put_cell};
use super::layout::Layout;
use super::numbers::plain_number;
use crate::tables::malformed;

/// A row of a [`Csv`](super::Csv) file. Its cells are counted from 0, and have lost their quotes.
#[derive(Clone, Copy)]
pub struct CsvRow<'a> {
    pub(super) text: &'a [u8],
    pub(super) ends: &'a [u32],
    /// Whether the text has no quote and no padding.
    pub(super) is_plain: bool,
    pub(super) layout: &'a Layout,
}

#[inline(always)]
pub(super) fn cell<'a>(text: &'a [u8], ends: &[u32], index: usize, is_padded: bool) -> &'a [u8] {
    match &text[start(ends, index)..ends[index] as usize] {
        [b' ', cell @ ..] if is_padded && index > 0 => cell,
        cell => cell,
    }
}

#[inline(always)]
fn start(ends: &[u32], index: usize) -> usize {
    index.checked_sub(1).map_or(0, |before| ends[before] as usize + 1)
}

impl<'a> CsvRow<'a> {
    /// The number of cells, which is the same in each row of a file.
    #[inline(always)]
    pub fn width(&self) -> usize {
        self.ends.len()
    }

    /// Where this file has the `nth` of the columns that the job [`needs`](super::Csv::needs).
    #[inline(always)]
    pub fn position(&self, nth: usize) -> usize {
        self.layout.positions[nth]
    }

    /// Panics if `index` is not below the [`width`](Self::width).
    #[inline(always)]
    pub fn cell(&self, index: usize) -> &'a [u8] {
        cell(self.text, self.ends, index, self.layout.dialect.is_padded)
    }

    /// The column's name in the header or, if it has none, a name such as `column3`.
    pub fn name(&self, index: usize) -> &'a str {
        &self.layout.keys[index]
    }

    /// A cell that should be a number, with a decimal point and without spaces or marks between
    /// thousands. It is [`malformed`] if its marks could be either.
    #[inline(always)]
    pub fn number(&self, index: usize) -> Result<Cow<'a, [u8]>> {
        match self.cell(index) {
            cell if cell.iter().all(u8::is_ascii_digit) => Ok(cell.into()),
            cell => plain_number(cell, self.layout).map_err(malformed),
        }
    }

    /// Some cells as a line of output: with `separator` between them, and in quotes where needed.
    #[inline(always)]
    pub fn joined(&self, cells: Range<usize>, separator: u8) -> Cow<'a, [u8]> {
        if self.is_plain && separator == self.layout.dialect.separator && !cells.is_empty() {
            let end = self.ends[cells.end - 1] as usize;
            return self.text[start(self.ends, cells.start)..end].into();
        }
        self.rejoined(cells, separator)
    }

    fn rejoined(&self, cells: Range<usize>, separator: u8) -> Cow<'a, [u8]> {
        if cells.len() == 1 {
            return quoted(self.cell(cells.start), separator);
        }
        let line = Vec::with_capacity(self.text.len() + 16);
        join(cells.map(|index| self.cell(index)), separator, line).into()
    }

    /// The row as a struct or a map, by the header's names, or as a tuple or a list, by position.
    pub fn deserialize<T: Deserialize<'a>>(&self) -> Result<T> {
        T::deserialize(RowDeserializer(*self)).map_err(malformed)
    }
}

/// `cell` as it must be written between separators, for a job that lays its lines out itself.
///
/// ```
/// use millrun::tables::quoted;
///
/// assert_eq!(&*quoted(b"5\" nails, brass", b','), b"\"5\"\" nails, brass\"");
/// assert_eq!(&*quoted(b"5\" nails, brass", b'\t'), b"5\" nails, brass");
/// ```
#[inline]
pub fn quoted(cell: &[u8], separator: u8) -> Cow<'_, [u8]> {
    match needs_quotes(cell, separator) {
        true => join([cell].into_iter(), separator, Vec::new()).into(),
        false => cell.into(),
    }
}

pub(super) fn join<'a>(
    cells: impl Iterator<Item = &'a [u8]>,
    separator: u8,
    mut line: Vec<u8>,
) -> Vec<u8> {
    for cell in cells {
        put_cell(cell, needs_quotes(cell, separator), &mut line);
        line.push(separator);
    }
    line.pop();
    line
}
