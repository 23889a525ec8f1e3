//! Takes records apart into columns, and writes those a row group at a time.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use parquet::basic::{Compression, LogicalType, Repetition};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{Type, TypePtr};

use super::assemble::Levels;
use super::store::{self, Store};
use crate::Codec;
use crate::model::Settings;
use crate::model::settings::{COMPRESS_OUTPUT, OUTPUT_CODEC};
use crate::tables::columns::{Columns, Kind, Scalar};
use crate::tables::datum::Datum;
use crate::tables::excerpt;

/// The memory in which a row group is gathered, and the same for one of many open files.
const GROUP_BYTES: usize = if cfg!(test) { 4 << 10 } else { 32 << 20 };
const RIVAL_GROUP_BYTES: usize = GROUP_BYTES / 4;

/// Snappy, unless the settings name another codec or ask for none.
pub fn compression(settings: &Settings) -> Result<Compression> {
    let named = match settings.flag(COMPRESS_OUTPUT)? {
        Some(false) => return Ok(Compression::UNCOMPRESSED),
        Some(true) => settings.parse::<Codec>(OUTPUT_CODEC)?,
        None => None,
    };
    Ok(match named {
        None | Some(Codec::Snappy | Codec::SnappyFramed) => Compression::SNAPPY,
        Some(Codec::Gzip | Codec::Deflate) => Compression::GZIP(Default::default()),
        Some(Codec::Lz4 | Codec::Lz4Framed) => Compression::LZ4_RAW,
        Some(Codec::Zstd) => {
            Codec::Zstd.check_built().map(|()| Compression::ZSTD(Default::default()))?
        }
        Some(Codec::Bzip2) => bail!("Parquet has no bzip2\nhelp: use snappy, zstd, gzip or lz4"),
    })
}

pub struct ParquetWriter<'t> {
    file: SerializedFileWriter<Box<dyn Write + Send + 't>>,
    row: Slot,
    group: Group,
    group_bytes: usize,
}

struct Group {
    stores: Vec<Store>,
    bytes: usize,
}

/// A field of the schema. Any may be null, but for a row and a map's key.
struct Slot {
    leaves: Range<usize>,
    shape: Shape,
}

enum Shape {
    Scalar(Scalar),
    /// With the repetition level of any item but the first.
    List(Box<Slot>, i16),
    Map(Scalar, Box<Slot>, i16),
    Struct(Vec<String>, Vec<Slot>),
}

impl<'t> ParquetWriter<'t> {
    pub fn new(
        file: Box<dyn Write + Send + 't>,
        columns: &Columns,
        compression: Compression,
        has_rivals: bool,
    ) -> Result<Self> {
        let (row, fields) = Slot::of_struct(columns, 0, &mut 0)?;
        let schema = Type::group_type_builder("schema").with_fields(fields).build()?;
        let properties = WriterProperties::builder().set_compression(compression).build();
        let file = SerializedFileWriter::new(file, schema.into(), properties.into())?;
        let group =
            Group { stores: row.leaves.clone().map(|_| Store::default()).collect(), bytes: 0 };
        let group_bytes = if has_rivals { RIVAL_GROUP_BYTES } else { GROUP_BYTES };
        Ok(Self { file, row, group, group_bytes })
    }

    pub fn put(&mut self, record: &Datum) -> Result<()> {
        self.row.put_present(record, Levels::default(), &mut self.group)?;
        if self.group.bytes >= self.group_bytes { self.write_group() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<()> {
        if self.group.bytes > 0 {
            self.write_group()?;
        }
        self.file.close().map(drop).map_err(|cause| with_io_cause(cause.into()))
    }

    fn write_group(&mut self) -> Result<()> {
        self.group.bytes = 0;
        let mut write = || {
            let mut group = self.file.next_row_group()?;
            for store in &mut self.group.stores {
                let mut column = group.next_column()?.context("the schema lacks a column")?;
                std::mem::take(store).write(column.untyped())?;
                column.close()?;
            }
            Ok(group.close().map(drop)?)
        };
        write().map_err(with_io_cause)
    }
}

/// Unwraps a failure to write, so that a full disk is known for one.
fn with_io_cause(error: anyhow::Error) -> anyhow::Error {
    match error.downcast() {
        Ok(ParquetError::External(cause)) => match cause.downcast::<std::io::Error>() {
            Ok(cause) => (*cause).into(),
            Err(cause) => anyhow::Error::from_boxed(cause),
        },
        Ok(other) => other.into(),
        Err(other) => other,
    }
}

impl Slot {
    /// `lists` is the number of lists and maps around it, and `leaves` counts the stored columns.
    fn of(name: &str, kind: &Kind, lists: i16, leaves: &mut usize) -> Result<(Self, TypePtr)> {
        let group = |name: &str, repetition, logical, fields| {
            let builder = Type::group_type_builder(name).with_repetition(repetition);
            builder.with_logical_type(logical).with_fields(fields).build().map(Arc::new)
        };
        let collection = |logical, inner, fields| {
            let inner = group(inner, Repetition::REPEATED, None, fields)?;
            group(name, Repetition::OPTIONAL, Some(logical), vec![inner])
        };
        let first = *leaves;
        let (shape, field) = match kind {
            &Kind::Scalar(scalar) => {
                *leaves += 1;
                (Shape::Scalar(scalar), store::field(name, scalar, Repetition::OPTIONAL)?.into())
            }
            Kind::List(item) => {
                let (item, field) = Self::of("element", item, lists + 1, leaves)?;
                (
                    Shape::List(item.into(), lists + 1),
                    collection(LogicalType::List, "list", vec![field])?,
                )
            }
            &Kind::Map(key, ref value) => {
                *leaves += 1;
                let (value, field) = Self::of("value", value, lists + 1, leaves)?;
                let fields = vec![store::field("key", key, Repetition::REQUIRED)?.into(), field];
                (
                    Shape::Map(key, value.into(), lists + 1),
                    collection(LogicalType::Map, "key_value", fields)?,
                )
            }
            Kind::Struct(columns) => {
                let (slot, fields) = Self::of_struct(columns, lists, leaves)?;
                (slot.shape, group(name, Repetition::OPTIONAL, None, fields)?)
            }
        };
        Ok((Self { leaves: first..*leaves, shape }, field))
    }

    fn of_struct(
        columns: &Columns,
        lists: i16,
        leaves: &mut usize,
    ) -> Result<(Self, Vec<TypePtr>)> {
        let first = *leaves;
        let fields = columns.names.iter().zip(&columns.kinds);
        let fields = fields.map(|(name, kind)| Self::of(name, kind, lists, leaves));
        let (slots, fields) = fields.collect::<Result<_>>()?;
        let shape = Shape::Struct(columns.names.clone(), slots);
        Ok((Self { leaves: first..*leaves, shape }, fields))
    }

    /// A value that is not a string may come as a cell: empty for null, or as JSON if it is nested.
    fn put(&self, value: &Datum, above: Levels, group: &mut Group) -> Result<()> {
        match (&self.shape, value) {
            (_, Datum::Null) => {}
            (Shape::Scalar(Scalar::String | Scalar::Binary), _) => {
                return self.put_present(value, above.optional(), group);
            }
            (_, Datum::Text(text)) if text.is_empty() => {}
            (Shape::List(..) | Shape::Map(..) | Shape::Struct(..), Datum::Text(text))
                if text.starts_with(['[', '{']) =>
            {
                return self.put(&Datum::from_json(text)?, above, group);
            }
            _ => return self.put_present(value, above.optional(), group),
        }
        self.put_nothing(above, group);
        Ok(())
    }

    fn put_nothing(&self, levels: Levels, group: &mut Group) {
        for store in &mut group.stores[self.leaves.clone()] {
            group.bytes += store.put_null(levels);
        }
    }

    fn put_present(&self, value: &Datum, levels: Levels, group: &mut Group) -> Result<()> {
        let of_item = |index, level| Levels {
            repetition: if index == 0 { levels.repetition } else { level },
            ..levels.optional()
        };
        match (&self.shape, value) {
            (&Shape::Scalar(scalar), _) => {
                group.bytes += group.stores[self.leaves.start].put(value, scalar, levels)?;
            }
            (Shape::List(..), Datum::List(items)) if items.is_empty() => {
                self.put_nothing(levels, group)
            }
            (Shape::Map(..), Datum::Object(it)) if it.is_empty() => self.put_nothing(levels, group),
            (Shape::List(slot, level), Datum::List(items)) => {
                for (index, item) in items.iter().enumerate() {
                    slot.put(item, of_item(index, *level), group)?;
                }
            }
            (Shape::Map(scalar, slot, level), Datum::Object(entries)) => {
                for (index, (key, value)) in entries.iter().enumerate() {
                    ensure!(!key.is_null(), "a map's key is null");
                    let levels = of_item(index, *level);
                    group.bytes += group.stores[self.leaves.start].put(key, *scalar, levels)?;
                    slot.put(value, levels, group)?;
                }
            }
            (Shape::Struct(names, slots), _) => {
                for ((name, slot), value) in names.iter().zip(slots).zip(value.in_columns(names)?) {
                    slot.put(value, levels, group).with_context(|| format!("column {name:?}"))?;
                }
            }
            (Shape::List(..), _) => bail!("{} is no list", excerpt(value.text().as_bytes())),
            (Shape::Map(..), _) => bail!("{} is no map", excerpt(value.text().as_bytes())),
        }
        Ok(())
    }
}
