//! Input that is generated, not read.

use anyhow::Result;

use super::planning::cut_evenly;
use super::{InputFormat, Planning, Range, Split};
use crate::Task;

/// The numbers `0..count`, shared evenly among `maps` tasks. For jobs that make their own data.
#[derive(Clone, Copy, Debug)]
pub struct Rows {
    pub count: u64,
    pub maps: u32,
}

impl InputFormat for Rows {
    type Record<'a> = u64;

    fn splits(&self, _planning: &Planning) -> Result<Vec<Split>> {
        Planning::check_split_count(self.maps.into())?;
        let pieces = cut_evenly(self.count, self.maps.max(1).into());
        Ok(pieces.map(|(start, len)| Split::new(vec![Range { file: None, start, len }])).collect())
    }

    fn read(
        &self,
        range: &Range,
        task: &Task,
        mut each: impl FnMut(u64) -> Result<()>,
    ) -> Result<()> {
        (range.start..range.end()).try_for_each(|row| {
            task.advance(1);
            each(row)
        })
    }
}
