//! Cuts one record into its cells.

use std::fmt;

use super::dialect::{Dialect, QUOTE};
use crate::sys::byte_mask;

/// Bounds the memory that a record of nothing but separators takes.
const MAX_CELLS: usize = 1 << 20;

const BLOCK: usize = 32;

/// The cells of the record that was last cut.
#[derive(Default)]
pub struct Cells {
    /// Where each cell ends in the record's text. The next starts a byte later.
    pub ends: Vec<u32>,
    /// That text, if the record has a quote. Otherwise it is the record itself.
    unquoted: Vec<u8>,
    pub has_quote: bool,
    /// Whether a padded dialect met a quote right after a separator.
    pub lacks_padding: bool,
    pub fault: Option<Fault>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    StrayQuote,
    Unclosed,
}

/// A record whose end is not looked for, so that it cannot be set aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Excess {
    QuotedBytes,
    Cells,
}

impl Cells {
    #[inline(always)]
    pub fn text<'a>(&'a self, record: &'a [u8]) -> &'a [u8] {
        if self.has_quote { &self.unquoted } else { record }
    }

    /// Whether a space or a quote follows each separator of `record`, which was cut as padded.
    pub fn is_padded(&self, record: &[u8]) -> bool {
        let is_space = |&end: &u32| self.text(record).get(end as usize + 1) == Some(&b' ');
        self.ends[..self.ends.len() - 1].iter().all(is_space)
    }

    /// Whether `record` is what a spreadsheet writes for an empty row.
    #[inline(always)]
    pub fn is_blank(record: &[u8], dialect: &Dialect) -> bool {
        record.iter().all(|&byte| byte == dialect.separator || byte == b' ' || byte == b'\t')
    }

    /// Cuts the record that starts `bytes`, and returns its length without the CR or LF that ends
    /// it. `None` if it may go on after them.
    #[inline(always)]
    pub fn cut(
        &mut self,
        bytes: &[u8],
        is_last: bool,
        dialect: &Dialect,
    ) -> Result<Option<usize>, Excess> {
        self.ends.clear();
        (self.has_quote, self.lacks_padding, self.fault) = (false, false, None);
        let stop = self.scan(bytes, 0, 0, dialect)?;
        if matches!(bytes.get(stop), Some(b'\n' | b'\r')) {
            self.ends.push(stop as u32);
            return Ok(Some(stop));
        }
        self.cut_on(bytes, stop, is_last, dialect)
    }

    /// Goes on from a quote, or from the end of `bytes`.
    fn cut_on(
        &mut self,
        bytes: &[u8],
        mut stop: usize,
        is_last: bool,
        dialect: &Dialect,
    ) -> Result<Option<usize>, Excess> {
        self.unquoted.clear();
        let mut copied = 0;
        while bytes.get(stop) == Some(&QUOTE) {
            self.has_quote = true;
            let mut from = stop + 1;
            if dialect.has_quotes && dialect.starts_cell(bytes, stop) {
                self.unquoted.extend_from_slice(&bytes[copied..stop]);
                // The padding that is dropped from each cell must not be the cell's own space.
                if dialect.is_padded && stop > 0 && bytes[stop - 1] != b' ' {
                    self.unquoted.push(b' ');
                    self.lacks_padding = true;
                }
                let quoted = dialect.quoted(bytes, from, |it| self.unquoted.extend_from_slice(it));
                if quoted.has_stray_quote {
                    self.fault.get_or_insert(Fault::StrayQuote);
                }
                if quoted.close.unwrap_or(bytes.len()) - from > dialect.max_quoted_bytes {
                    return Err(Excess::QuotedBytes);
                }
                if quoted.close.is_none() {
                    self.fault.get_or_insert(Fault::Unclosed);
                }
                from = quoted.close.map_or(bytes.len(), |close| close + 1);
                copied = from;
            }
            stop = self.scan(bytes, from, copied - self.unquoted.len(), dialect)?;
        }
        if stop == bytes.len() && !is_last {
            return Ok(None);
        }
        self.unquoted.extend_from_slice(&bytes[copied..stop]);
        self.ends.push(self.unquoted.len() as u32);
        Ok(Some(stop))
    }

    /// Notes the separators from `from` to the next quote or line end, and returns where that is.
    /// `dropped` bytes before it are not in the record's text.
    #[inline(always)]
    fn scan(
        &mut self,
        bytes: &[u8],
        mut from: usize,
        dropped: usize,
        dialect: &Dialect,
    ) -> Result<usize, Excess> {
        loop {
            let (mut separators, stops) = match bytes[from..].first_chunk() {
                Some(block) => marks(block, dialect.separator),
                None => last_marks(&bytes[from..], dialect.separator),
            };
            separators &= stops.wrapping_sub(1) & !stops;
            while separators != 0 {
                self.ends.push((from - dropped) as u32 + separators.trailing_zeros());
                separators &= separators - 1;
            }
            if self.ends.len() > MAX_CELLS {
                return Err(Excess::Cells);
            }
            if stops != 0 {
                return Ok(from + stops.trailing_zeros() as usize);
            }
            from += BLOCK;
        }
    }
}

/// A bit for each separator, and one for each quote or line end.
#[inline(always)]
fn marks(block: &[u8; BLOCK], separator: u8) -> (u32, u32) {
    let (halves, _) = block.as_chunks();
    let mask = |byte| {
        u32::from(byte_mask(&halves[0], byte)) | u32::from(byte_mask(&halves[1], byte)) << 16
    };
    (mask(separator), mask(b'\n') | mask(b'\r') | mask(QUOTE))
}

/// The end of the bytes is a stop too.
#[cold]
fn last_marks(rest: &[u8], separator: u8) -> (u32, u32) {
    let mut block = [b'\n'; BLOCK];
    block[..rest.len()].copy_from_slice(rest);
    marks(&block, separator)
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::StrayQuote => "a quoted cell has a quote that is neither doubled nor at its end",
            Self::Unclosed => "a cell starts with a quote that is never closed",
        })
    }
}

impl Excess {
    pub fn error(self, dialect: &Dialect) -> anyhow::Error {
        use crate::model::settings::{CSV_MAX_QUOTED_BYTES, CSV_QUOTES};
        match self {
            Self::Cells => anyhow::anyhow!(
                "the row has over {MAX_CELLS} cells\nhelp: check that the file is a table"
            ),
            Self::QuotedBytes => anyhow::anyhow!(
                "a cell starts with a quote that is not closed within {} bytes\n\
                 help: if cells are that long, raise {CSV_MAX_QUOTED_BYTES}; if quotes are plain \
                 text in this file, pass -D {CSV_QUOTES}=false",
                dialect.max_quoted_bytes
            ),
        }
    }
}
