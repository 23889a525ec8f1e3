//! Writes a part as a table. An `Output` puts records on a tape, which is read here in batches.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Serialize;
use serde::de::IgnoredAny;

use super::columns::{Columns, Kind, Scalar};
use super::csv::{CsvRows, CsvStyle};
use super::datum::tape::{put_counted, take_counted};
use super::datum::{Datum, put_on_tape};
use super::{excerpt, parse_flag};
use crate::OutputFormat;
use crate::codec::{Compression, Encoder};
use crate::model::Settings;
use crate::model::settings::OUTPUT_COLUMNS;
use crate::types::Buffer;

// What starts each record on the tape.
const DATUM: u8 = 0;
/// A line of JSON that needs no check, after its length in four bytes.
const JSON: u8 = 1;
/// A key and a value, as text.
const LINE: u8 = 2;

/// Leaves the tape as it was if `row` cannot be serialised.
#[inline]
pub fn put_row<T: Serialize + ?Sized>(
    row: &T,
    format: OutputFormat,
    tape: &mut Buffer,
) -> Result<()> {
    let start = tape.len();
    let outcome = if format == OutputFormat::JsonLines {
        tape.put_array([JSON, 0, 0, 0, 0]);
        serde_json::to_writer(&mut *tape, row).map_err(Into::into).and_then(|()| {
            let len = u32::try_from(tape.len() - start - 5)?;
            tape.as_mut_slice()[start + 1..][..4].copy_from_slice(&len.to_le_bytes());
            anyhow::Ok(())
        })
    } else {
        tape.put_array([DATUM]);
        put_on_tape(row, tape).map_err(Into::into)
    };
    outcome.inspect_err(|_| tape.resize(start))
}

pub fn put_line(key: &[u8], value: &[u8], tape: &mut Buffer) {
    tape.put_array([LINE]);
    put_counted(key, tape);
    put_counted(value, tape);
}

/// What the settings say about a table's parts.
#[derive(Clone, Debug)]
pub struct TableSpec {
    columns: Option<Arc<Columns>>,
    style: Style,
}

#[derive(Clone, Copy, Debug)]
enum Style {
    JsonLines,
    Csv(CsvStyle),
    #[cfg(feature = "parquet")]
    Parquet(parquet::basic::Compression),
}

impl TableSpec {
    /// `None` unless `format` is a table's. `columns` is the setting that names them.
    pub fn new(format: OutputFormat, columns: &str, settings: &Settings) -> Result<Option<Self>> {
        let style = match format {
            OutputFormat::JsonLines => Style::JsonLines,
            OutputFormat::Csv => Style::Csv(CsvStyle::from_settings(settings)?),
            #[cfg(feature = "parquet")]
            OutputFormat::Parquet => Style::Parquet(super::parquet::compression(settings)?),
            #[cfg(not(feature = "parquet"))]
            OutputFormat::Parquet => return Err(super::without_parquet()),
            _ => return Ok(None),
        };
        let found = settings.parse(columns)?.map(Arc::new);
        ensure!(
            found.is_some() || format != OutputFormat::Parquet,
            "Parquet output needs the names and types of its columns\n\
             help: pass them as in -D '{columns}=word:string,count:int64' or, in Rust, call \
             `.columns(Columns::of::<Row>())`"
        );
        Ok(Some(Self { columns: found, style }))
    }
}

pub struct TableWriter<'t> {
    columns: Option<Arc<Columns>>,
    file: File<'t>,
    /// The lines of one batch.
    text: Vec<u8>,
    lines: Lines,
}

/// What the latest lines were. A blank one is nothing among objects, and a row among cells.
#[derive(Clone, Copy, PartialEq)]
enum Lines {
    /// This many blank ones, which wait for another to show what they are.
    Blank(u64),
    Objects,
    Cells,
}

enum File<'t> {
    JsonLines(Box<dyn Encoder + 't>),
    Csv(Box<dyn Encoder + 't>, CsvRows),
    #[cfg(feature = "parquet")]
    Parquet(Box<super::parquet::ParquetWriter<'t>>),
}

struct Uncompressed<W>(W);

impl<W: Write> Write for Uncompressed<W> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.0.flush()
    }
}

impl<W: Write> Encoder for Uncompressed<W> {
    fn finish(self: Box<Self>) -> std::io::Result<()> {
        Ok(())
    }
}

impl<'t> TableWriter<'t> {
    /// `create` makes the file, given its suffix. `has_rivals` says that the task may have many open.
    #[cfg_attr(not(feature = "parquet"), expect(unused_variables))]
    pub fn new<W: Write + Send + 't>(
        spec: &TableSpec,
        compression: Option<Compression>,
        has_rivals: bool,
        create: impl Fn(&str) -> Result<W>,
    ) -> Result<Self> {
        let text_file = |suffix: &str| match compression {
            Some(it) => Ok(it.encoder(create(&format!("{suffix}{}", it.codec().suffix()))?)?),
            None => anyhow::Ok(Box::new(Uncompressed(create(suffix)?)) as Box<dyn Encoder>),
        };
        let (columns, mut text) = (spec.columns.clone(), Vec::new());
        let file = match spec.style {
            Style::JsonLines => File::JsonLines(text_file(".jsonl")?),
            Style::Csv(style) => {
                let names = columns.as_ref().map(|columns| columns.names.clone());
                File::Csv(text_file(".csv")?, CsvRows::new(style, names, &mut text))
            }
            #[cfg(feature = "parquet")]
            Style::Parquet(codec) => {
                let columns = columns.as_deref().context("Parquet output has no columns")?;
                let file = Box::new(create(".parquet")?);
                File::Parquet(
                    super::parquet::ParquetWriter::new(file, columns, codec, has_rivals)?.into(),
                )
            }
        };
        Ok(Self { columns, file, text, lines: Lines::Blank(0) })
    }

    pub fn write(&mut self, mut tape: &[u8]) -> Result<()> {
        let damaged = || anyhow!("a record was damaged on its way to the output");
        while let Some(&kind) = tape.split_off_first() {
            if kind != LINE {
                self.put_blank_rows()?;
            }
            match kind {
                DATUM => self.put_record(&Datum::take(&mut tape).ok_or_else(damaged)?)?,
                JSON => {
                    let (len, rest) = tape.split_first_chunk().ok_or_else(damaged)?;
                    let line;
                    (line, tape) = rest.split_at(u32::from_le_bytes(*len) as usize);
                    self.end_line(line);
                }
                _ => {
                    let pair = take_counted(&mut tape).zip(take_counted(&mut tape));
                    let (key, value) = pair.ok_or_else(damaged)?;
                    self.put_text(key, value).with_context(|| {
                        let tab: &[u8] = if value.is_empty() { b"" } else { b"\t" };
                        format!("cannot write the line {}", excerpt(&[key, tab, value].concat()))
                    })?;
                }
            }
        }
        match &mut self.file {
            File::JsonLines(file) | File::Csv(file, _) => file.write_all(&self.text)?,
            #[cfg(feature = "parquet")]
            File::Parquet(_) => {}
        }
        self.text.clear();
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        match (self.lines, self.width()) {
            (_, Some(1)) => self.put_blank_rows()?,
            (Lines::Blank(1..), Some(2)) => bail!(
                "a part has only blank lines, which could be rows of two empty cells\n\
                 help: print no blank lines, and print such a row as a JSON object"
            ),
            _ => {}
        }
        self.write(&[])?;
        match self.file {
            File::JsonLines(file) | File::Csv(file, _) => Ok(file.finish()?),
            #[cfg(feature = "parquet")]
            File::Parquet(file) => file.finish(),
        }
    }

    fn end_line(&mut self, line: &[u8]) {
        // Valid JSON has line ends only between its tokens.
        let start = self.text.len();
        self.text.extend_from_slice(line);
        memchr::memchr2_iter(b'\n', b'\r', line).for_each(|at| self.text[start + at] = b' ');
        self.text.push(b'\n');
    }

    fn put_record(&mut self, record: &Datum) -> Result<()> {
        match &mut self.file {
            File::JsonLines(_) => {
                record.put_json(&mut self.text);
                self.end_line(b"");
                Ok(())
            }
            File::Csv(_, rows) => rows.put_record(record, &mut self.text),
            #[cfg(feature = "parquet")]
            File::Parquet(file) => file.put(record),
        }
    }

    fn width(&self) -> Option<usize> {
        match &self.file {
            File::Csv(_, rows) => rows.width(),
            _ => self.columns.as_ref().map(|columns| columns.names.len()),
        }
    }

    /// Takes the blank lines that wait for rows.
    fn put_blank_rows(&mut self) -> Result<()> {
        if let Lines::Blank(count) = std::mem::replace(&mut self.lines, Lines::Cells) {
            for _ in 0..count {
                self.put_cells(b"", b"").context("an earlier line is blank")?;
            }
        }
        Ok(())
    }

    /// A line is a JSON object, or else cells with tabs between them.
    fn put_text(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        match &mut self.lines {
            Lines::Blank(count) if key.is_empty() && value.is_empty() => {
                *count += 1;
                return Ok(());
            }
            Lines::Objects if key.trim_ascii().is_empty() && value.is_empty() => return Ok(()),
            _ => {}
        }
        let is_json_lines = matches!(self.file, File::JsonLines(_));
        // A tab between the tokens of an object has cut it in two.
        if key.starts_with(b"{") && value.ends_with(b"}") {
            let whole = [key, b"\t", value].concat();
            if serde_json::from_slice::<IgnoredAny>(&whole).is_ok() {
                return self.put_text(&whole, b"");
            }
        }
        let is_object = matches!(key.trim_ascii(), [b'{', .., b'}']);
        if value.is_empty() && (is_object || (is_json_lines && self.columns.is_none())) {
            self.lines = Lines::Objects;
            let json = str::from_utf8(key.trim_ascii()).context("it is not UTF-8")?;
            let not_json = |cause| anyhow!("it is not JSON: {cause}");
            if !is_json_lines {
                return self.put_record(&Datum::from_json(json).map_err(not_json)?);
            }
            serde_json::from_str::<IgnoredAny>(json).map_err(not_json)?;
            self.end_line(json.as_bytes());
            return Ok(());
        }
        self.put_blank_rows()?;
        self.put_cells(key, value)
    }

    fn put_cells(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        let width = self.width();
        let mut cells = Vec::with_capacity(width.unwrap_or(8));
        cut_at_tabs(key, &mut cells);
        // A line without a tab and one that ends in its first both come with an empty value.
        if !value.is_empty() || width == Some(cells.len() + 1) {
            cut_at_tabs(value, &mut cells);
        }
        let as_text = || {
            let mut texts = Vec::with_capacity(cells.len());
            for cell in &cells {
                texts.push(Datum::Text(str::from_utf8(cell).context("it is not UTF-8")?.into()));
            }
            anyhow::Ok(Datum::List(texts))
        };
        match (&mut self.file, &self.columns) {
            (File::Csv(_, rows), _) => {
                let cells = cells.iter().map(|cell| Some(cell).filter(|cell| !cell.is_empty()));
                rows.put_cells(cells, &mut self.text)
            }
            (File::JsonLines(_), Some(columns)) => {
                put_as_object(&as_text()?, columns, &mut self.text)
            }
            (File::JsonLines(_), None) => bail!(
                "it is not JSON\nhelp: to make objects of such cells, pass -D {OUTPUT_COLUMNS}=A,B"
            ),
            #[cfg(feature = "parquet")]
            (File::Parquet(file), _) => file.put(&as_text()?),
        }
    }
}

fn cut_at_tabs<'a>(text: &'a [u8], cells: &mut Vec<&'a [u8]>) {
    let mut start = 0;
    for tab in crate::positions(b'\t', text) {
        cells.push(&text[std::mem::replace(&mut start, tab + 1)..tab]);
    }
    cells.push(&text[start..]);
}

/// Names the cells of `row`, and gives those that are no strings their columns' types. A fault leaves
/// half a line in `out`, but also ends the part.
fn put_as_object(row: &Datum, columns: &Columns, out: &mut Vec<u8>) -> Result<()> {
    use Scalar::*;
    let cells = row.in_columns(&columns.names)?.into_iter().zip(&columns.kinds);
    for (index, (name, (cell, kind))) in columns.names.iter().zip(cells).enumerate() {
        let Datum::Text(text) = cell else { bail!("a cell is not text") };
        let json = || Datum::from_json(text).ok();
        let value = match kind {
            Kind::Scalar(String) => Some(cell.clone()),
            _ if text.is_empty() => Some(Datum::Null),
            Kind::Scalar(Date | Timestamp | Datetime | Binary) => Some(cell.clone()),
            Kind::Scalar(Bool) => parse_flag(text.as_bytes()).map(Datum::Bool),
            Kind::Scalar(Int32 | Int64 | Uint64) => {
                text.trim().parse::<i128>().ok().map(|number| {
                    let wide = |_| Datum::Number(number.to_string().into());
                    number.try_into().map_or_else(wide, Datum::Int)
                })
            }
            Kind::Scalar(_) => json().filter(|it| matches!(it, Datum::Number(_))),
            _ => json(),
        };
        let Some(value) = value else {
            bail!("column {name:?}: {} is no {kind}", excerpt(text.as_bytes()))
        };
        out.push(if index == 0 { b'{' } else { b',' });
        Datum::Text(name.into()).put_json(out);
        out.push(b':');
        value.put_json(out);
    }
    out.extend_from_slice(b"}\n");
    Ok(())
}
