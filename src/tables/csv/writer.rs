//! Lays rows out as RFC 4180 does, with LF for a line end.

use anyhow::{Result, ensure};

use super::dialect::{QUOTE, SEPARATORS, put_cell};
use super::options;
use crate::model::Settings;
use crate::model::settings::{OUTPUT_COLUMNS, OUTPUT_CSV_HEADER, OUTPUT_CSV_SEPARATOR};
use crate::tables::datum::Datum;

#[derive(Clone, Copy, Debug)]
pub struct CsvStyle {
    separator: u8,
    has_header: bool,
}

impl CsvStyle {
    pub fn from_settings(settings: &Settings) -> Result<Self> {
        Ok(Self {
            separator: options::separator(settings, OUTPUT_CSV_SEPARATOR)?.unwrap_or(b','),
            has_header: settings.flag(OUTPUT_CSV_HEADER)?.unwrap_or(true),
        })
    }
}

/// The rows of one file. Unless the job names its columns, the first row decides them.
pub struct CsvRows {
    style: CsvStyle,
    names: Vec<String>,
    width: Option<usize>,
}

impl CsvRows {
    pub fn new(style: CsvStyle, names: Option<Vec<String>>, out: &mut Vec<u8>) -> Self {
        let mut rows = Self { style, names: Vec::new(), width: None };
        names.into_iter().for_each(|names| rows.start(names, out));
        rows
    }

    pub fn width(&self) -> Option<usize> {
        self.width
    }

    fn start(&mut self, names: Vec<String>, out: &mut Vec<u8>) {
        if self.style.has_header {
            self.put_line(names.iter().map(Some), out);
        }
        (self.width, self.names) = (Some(names.len()), names);
    }

    pub fn put_record(&mut self, record: &Datum, out: &mut Vec<u8>) -> Result<()> {
        if self.width.is_none() {
            match record {
                Datum::Object(fields) => {
                    self.start(fields.iter().map(|(name, _)| name.text().into()).collect(), out);
                }
                _ => self.width = Some(record.items().len()),
            }
        }
        let cells = match record {
            Datum::Object(_) => record.in_columns(&self.names)?,
            _ => record.items().iter().collect(),
        };
        let cells: Vec<_> =
            cells.into_iter().map(|it| (!it.is_null()).then(|| it.text())).collect();
        self.put_cells(cells.iter().map(Option::as_deref), out)
    }

    pub fn put_cells(
        &mut self,
        cells: impl ExactSizeIterator<Item = Option<impl AsRef<[u8]>>>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let width = *self.width.get_or_insert(cells.len());
        ensure!(
            cells.len() == width,
            "a row has {} cells, and the table has {width}\n\
             help: give each row the same columns; -D {OUTPUT_COLUMNS}=NAME,NAME names them",
            cells.len()
        );
        self.put_line(cells, out);
        Ok(())
    }

    /// A null is nothing, and an empty string is `""`.
    fn put_line(&self, cells: impl Iterator<Item = Option<impl AsRef<[u8]>>>, out: &mut Vec<u8>) {
        let (start, separator) = (out.len(), self.style.separator);
        // Any likely separator is quoted, so that a reader can tell which is the real one.
        let is_special = |byte: u8| {
            let marks = [[separator, QUOTE, b'\n', b'\r'], SEPARATORS];
            marks.as_flattened().iter().fold(false, |found, &mark| found | (mark == byte))
        };
        for (index, cell) in cells.enumerate() {
            out.extend((index > 0).then_some(separator));
            if let Some(cell) = cell.as_ref().map(AsRef::as_ref) {
                let in_quotes = matches!(cell, [] | [b' ', ..])
                    || cell.iter().fold(false, |found, &byte| found | is_special(byte));
                put_cell(cell, in_quotes, out);
            }
        }
        // Or a row of nulls would be read as a blank one.
        if out[start..].iter().all(|&byte| byte == separator) {
            out.splice(start..start, [QUOTE; 2]);
        }
        out.push(b'\n');
    }
}
