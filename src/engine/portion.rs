//! Reads a map's input, or a few records of it.

use anyhow::Result;

use crate::Task;
use crate::input::{Glances, InputFormat, Range, Split, feed_mapper};

/// A range to read, and the most records to take from it.
#[derive(Clone)]
pub struct Portion {
    pub range: Range,
    pub max_records: u64,
}

impl Portion {
    pub fn all_of(split: &Split) -> Vec<Self> {
        split
            .ranges
            .iter()
            .map(|range| Self { range: range.clone(), max_records: u64::MAX })
            .collect()
    }
}

/// Gives `each` the records of `portions`.
#[inline(always)]
pub fn read_records<F: InputFormat>(
    format: &F,
    portions: &[Portion],
    task: &Task,
    mut each: impl FnMut(F::Record<'_>) -> Result<()>,
) -> Result<()> {
    for (index, portion) in portions.iter().enumerate() {
        if index % Glances::AT_ONCE == 0 {
            let next = portions[index..].iter().take(Glances::AT_ONCE);
            task.glances.open(next.map(|it| &it.range), task.is_glancing);
        }
        feed_mapper(format, &portion.range, portion.max_records, task, &mut each)?;
    }
    Ok(())
}
