//! One of a job's inputs: a format, its paths, and the mapper that reads it.

use anyhow::Result;

use crate::input::{Glances, InputFile, InputFormat, Planning, Range, Split, feed_mapper};
use crate::{Input, Task};

/// The part of an input that does not depend on what its mapper writes to.
pub struct Source {
    pub format: Box<dyn Splitter>,
    /// Empty for the job's own inputs.
    pub inputs: Vec<Input>,
}

/// [`InputFormat`] without its record type.
pub trait Splitter {
    fn splits(&self, planning: &Planning) -> Result<Vec<Split>>;
    fn can_split(&self, file: &InputFile) -> bool;
}

impl<F: InputFormat> Splitter for std::rc::Rc<F> {
    fn splits(&self, planning: &Planning) -> Result<Vec<Split>> {
        F::splits(self, planning)
    }

    fn can_split(&self, file: &InputFile) -> bool {
        F::can_split(self, file)
    }
}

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
        if task.is_glancing && index % Glances::AT_ONCE == 0 {
            task.glances.open(portions[index..].iter().take(Glances::AT_ONCE).map(|it| &it.range));
        }
        feed_mapper(format, &portion.range, portion.max_records, task, &mut each)?;
    }
    Ok(())
}
