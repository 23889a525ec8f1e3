//! One stored column of a row group, a batch of rows at a time.

use std::cell::Cell;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use parquet::basic::Compression;
use parquet::column::reader::{ColumnReader, get_column_reader};
use parquet::data_type::{ByteArray, FixedLenByteArray, Int96};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use super::meaning::Meaning;
use super::source::Source;
use crate::Codec;
use crate::scanner::Corrupt;
use crate::tables::datum::Datum;

/// Its entries are values and nulls. An entry's definition level says how much of the path to it is
/// there, and its repetition level which list it adds to.
pub struct Leaf {
    reader: ColumnReader,
    meaning: Meaning,
    max_definition: i16,
    values: Values,
    /// Each is empty if its level is always 0.
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
    next_entry: Cell<usize>,
    next_value: Cell<usize>,
}

/// Only the one of the column's type is used.
#[derive(Default)]
struct Values {
    flags: Vec<bool>,
    ints: Vec<i32>,
    longs: Vec<i64>,
    stamps: Vec<Int96>,
    floats: Vec<f32>,
    doubles: Vec<f64>,
    arrays: Vec<ByteArray>,
    fixed: Vec<FixedLenByteArray>,
}

/// Runs `$body` on the leaf's reader and the values of its type.
macro_rules! with_reader {
    ($leaf:ident, |$reader:ident, $values:pat_param| $body:expr) => {
        with_reader!($leaf, $reader, $values, $body, BoolColumnReader flags, Int32ColumnReader ints,
            Int64ColumnReader longs, Int96ColumnReader stamps, FloatColumnReader floats,
            DoubleColumnReader doubles, ByteArrayColumnReader arrays,
            FixedLenByteArrayColumnReader fixed)
    };
    ($leaf:ident, $reader:ident, $values:pat_param, $body:expr, $($kind:ident $field:ident),*) => {
        match &mut $leaf.reader {
            $(ColumnReader::$kind($reader) => {
                let $values = &mut $leaf.values.$field;
                $body
            })*
        }
    };
}

impl Leaf {
    pub fn open(
        chunk: &ColumnChunkMetaData,
        rows: usize,
        source: &Source,
        read_ahead: u64,
    ) -> Result<Self> {
        match chunk.compression() {
            Compression::ZSTD(_) => Codec::Zstd.check_built()?,
            Compression::BROTLI(_) | Compression::LZO => bail!(
                "it is compressed with Brotli or LZO, which Millrun lacks\n\
                 help: write it with snappy, zstd, gzip or lz4"
            ),
            _ => {}
        }
        ensure!(
            chunk.file_path().is_none(),
            "its data is in other files\nhelp: read those instead"
        );
        let pages = source.decode(|| {
            let (start, len) = chunk.byte_range();
            SerializedPageReader::new(
                Arc::new(source.window(start + len, read_ahead)),
                chunk,
                rows,
                None,
            )
        })?;
        Ok(Self {
            reader: get_column_reader(chunk.column_descr_ptr(), Box::new(pages)),
            meaning: Meaning::of(chunk.column_descr()),
            max_definition: chunk.column_descr().max_def_level(),
            values: Values::default(),
            definitions: Vec::new(),
            repetitions: Vec::new(),
            next_entry: Cell::new(0),
            next_value: Cell::new(0),
        })
    }

    pub fn skip_rows(&mut self, rows: usize, source: &Source) -> Result<()> {
        source.decode(|| with_reader!(self, |reader, _| reader.skip_records(rows))).map(drop)
    }

    /// Replaces the batch with the next `rows` rows.
    pub fn fill(&mut self, rows: usize, source: &Source) -> Result<()> {
        self.definitions.clear();
        self.repetitions.clear();
        (self.next_entry, self.next_value) = Default::default();
        let (found, ..) = source.decode(|| {
            with_reader!(self, |reader, values| {
                values.clear();
                reader.read_records(
                    rows,
                    Some(&mut self.definitions),
                    Some(&mut self.repetitions),
                    values,
                )
            })
        })?;
        ensure!(found == rows, Corrupt::error("a column has fewer rows than its row group"));
        Ok(())
    }

    #[inline]
    pub fn definition(&self) -> i16 {
        self.definitions.get(self.next_entry.get()).copied().unwrap_or(0)
    }

    /// Zero after the batch's last entry too.
    #[inline]
    pub fn repetition(&self) -> i16 {
        self.repetitions.get(self.next_entry.get()).copied().unwrap_or(0)
    }

    /// Moves past an entry, and returns it. An error says what is wrong with the value.
    #[inline]
    pub fn take(&self) -> Result<Datum<'_>, &'static str> {
        let has_value = self.definition() == self.max_definition;
        self.next_entry.update(|entry| entry + 1);
        if !has_value {
            return Ok(Datum::Null);
        }
        let (at, Self { values, meaning, .. }) = (self.next_value.get(), self);
        self.next_value.set(at + 1);
        match self.reader {
            ColumnReader::BoolColumnReader(_) => Ok(Datum::Bool(values.flags[at])),
            ColumnReader::Int32ColumnReader(_) => {
                meaning.of_integer(values.ints[at].into(), (values.ints[at] as u32).into())
            }
            ColumnReader::Int64ColumnReader(_) => {
                meaning.of_integer(values.longs[at], values.longs[at] as u64)
            }
            ColumnReader::Int96ColumnReader(_) => meaning.of_int96(values.stamps[at].data()),
            ColumnReader::FloatColumnReader(_) => Ok(Datum::Float(values.floats[at])),
            ColumnReader::DoubleColumnReader(_) => Ok(Datum::Double(values.doubles[at])),
            ColumnReader::ByteArrayColumnReader(_) => meaning.of_bytes(values.arrays[at].data()),
            ColumnReader::FixedLenByteArrayColumnReader(_) => {
                meaning.of_bytes(values.fixed[at].data())
            }
        }
    }
}
