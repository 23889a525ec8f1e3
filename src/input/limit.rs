//! Reads no more records than a sample wants.

use anyhow::Result;

use super::{InputFormat, Range, read_range};
use crate::Task;
use crate::model::counters::MAP_INPUT_RECORDS;

/// Stops a format in mid-range.
#[derive(Debug, thiserror::Error)]
#[error("enough records have been read")]
struct Enough;

/// Gives a mapper up to `max_records` of `range`, and counts them.
#[inline(always)]
pub fn feed_mapper<F: InputFormat>(
    format: &F,
    range: &Range,
    mut max_records: u64,
    task: &Task,
    mut each: impl FnMut(F::Record<'_>) -> Result<()>,
) -> Result<()> {
    if let Some(limit) = task.max_records {
        let read = task.progress().counters.get(MAP_INPUT_RECORDS);
        max_records = max_records.min(limit.saturating_sub(read as u64));
    }
    if max_records == 0 {
        return Ok(());
    }
    let mut records = 0;
    let outcome = read_range(format, range, task, |record| {
        each(record)?;
        records += 1;
        if records == max_records { Err(Enough.into()) } else { Ok(()) }
    });
    task.count(MAP_INPUT_RECORDS, records);
    outcome.or_else(|error| if error.is::<Enough>() { Ok(()) } else { Err(error) })
}
