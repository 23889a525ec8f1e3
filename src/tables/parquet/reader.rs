//! Reads a range's rows. It owns the row groups whose middle it holds.

use anyhow::{Context, Result};
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};

use super::ParquetRow;
use super::assemble::{Levels, Node};
use super::leaf::Leaf;
use super::source::Source;
use crate::Task;
use crate::input::Range;
use crate::model::counters::BYTES_READ;
use crate::tables::datum::Datum;
use crate::tables::malformed::{Position, Quarantine, malformed};
use crate::task::catch_panic;

const BATCH_ROWS: u64 = 1 << 10;
const BATCH_BYTES: u64 = 4 << 20;

/// Shared among the columns.
const READ_AHEAD_BYTES: u64 = 32 << 20;

/// The columns that a job reads from a file.
pub struct Selection {
    /// Each under the name that the job knows it by.
    columns: Vec<(String, Node)>,
    /// The file's numbers for their leaves.
    stored: Vec<usize>,
}

impl Selection {
    /// `chosen` gives each column's name and its place among the file's.
    pub fn new(metadata: &ParquetMetaData, chosen: Vec<(String, usize)>) -> Result<Self> {
        let schema = metadata.file_metadata().schema_descr();
        let roots: Vec<_> =
            (0..schema.num_columns()).map(|it| schema.get_column_root_idx(it)).collect();
        let (mut columns, mut stored) = (Vec::new(), Vec::new());
        for (name, place) in chosen {
            let field = &schema.root_schema().get_fields()[place];
            columns.push((name, Node::of(field, Levels::default(), &mut stored.len())?));
            stored.extend(
                roots.partition_point(|&it| it < place)..roots.partition_point(|&it| it <= place),
            );
        }
        Ok(Self { columns, stored })
    }
}

pub fn read(
    range: &Range,
    metadata: &ParquetMetaData,
    selection: &Selection,
    task: &Task,
    mut each: impl FnMut(ParquetRow<'_>) -> Result<()>,
) -> Result<()> {
    let file = range.input_file()?;
    let source = Source::new(file);
    let mut quarantine = Quarantine::new(range, task)?;
    let (mut rows_before, mut bytes_before) = (0, 0);
    for group in metadata.row_groups() {
        // Sizes, and not offsets, which some writers get wrong. Any rule will do that all maps share.
        let (rows, len) = (group.num_rows().max(0) as u64, group.compressed_size().max(0) as u64);
        let (first_row, start) = (rows_before, bytes_before);
        (rows_before, bytes_before) = (first_row + rows, start + len);
        let is_owned = match task.is_glancing {
            // A sample starts anywhere within a group.
            true => range.start < start + len && start < range.end(),
            false => (range.start..range.end()).contains(&(start + len / 2).min(file.len - 1)),
        };
        if !is_owned || rows == 0 {
            continue;
        }
        let before = if task.is_glancing { range.start.saturating_sub(start) } else { 0 };
        let mut done = (u128::from(rows) * u128::from(before) / u128::from(len.max(1))) as u64;
        let outcome = catch_panic(|| {
            let (mut leaves, batch_rows) = open(group, selection, &source, task)?;
            if done > 0 {
                leaves.iter_mut().try_for_each(|leaf| leaf.skip_rows(done as usize, &source))?;
            }
            while done < rows {
                let batch = batch_rows.min(rows - done);
                leaves.iter_mut().try_for_each(|leaf| leaf.fill(batch as usize, &source))?;
                for _ in 0..batch {
                    let (row, outcome) = take_row(selection, &leaves);
                    if let Err(error) = outcome.and_then(|()| each(ParquetRow(&row))) {
                        let position = Position::Row(first_row + done + 1);
                        quarantine.admit(error, position, row.text().as_bytes())?;
                    }
                    done += 1;
                }
                task.advance((u128::from(len) * u128::from(batch) / u128::from(rows)) as u64);
            }
            Ok(())
        });
        outcome.with_context(|| format!("{}, row {}", file.location, first_row + done + 1))?;
    }
    quarantine.finish()
}

/// The group's leaves, and how many rows to read from them at a time.
fn open(
    group: &RowGroupMetaData,
    selection: &Selection,
    source: &Source,
    task: &Task,
) -> Result<(Vec<Leaf>, u64)> {
    let chunks = || selection.stored.iter().map(|&stored| group.column(stored));
    let share = READ_AHEAD_BYTES / selection.stored.len().max(1) as u64;
    let read_ahead = share.clamp(4 << 10, if task.is_glancing { 64 << 10 } else { 4 << 20 });
    let rows = group.num_rows() as u64;
    let leaves = chunks().map(|chunk| Leaf::open(chunk, rows as usize, source, read_ahead));
    task.count(BYTES_READ, chunks().map(|chunk| chunk.compressed_size() as u64).sum());
    // Entries count too, since long lists of one value take hardly any bytes in the file.
    let bytes: i64 = chunks().map(|it| it.uncompressed_size() + 8 * it.num_values()).sum();
    let batch_rows = BATCH_BYTES / (bytes as u64 / rows).max(1);
    Ok((leaves.collect::<Result<_>>()?, batch_rows.clamp(1, BATCH_ROWS)))
}

/// The next row, and whether all of its values could be read.
#[inline]
fn take_row<'a>(selection: &'a Selection, leaves: &'a [Leaf]) -> (Datum<'a>, Result<()>) {
    let mut outcome = Ok(());
    let cells = selection.columns.iter().map(|(name, node)| {
        let mut fault = None;
        let value = node.take(leaves, &mut fault);
        if let Some(fault) = fault {
            outcome = Err(malformed(format_args!("a value of column {name:?} {fault}")));
        }
        (Datum::Text(name.into()), value)
    });
    (Datum::Object(cells.collect()), outcome)
}
