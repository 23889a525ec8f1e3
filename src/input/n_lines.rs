//! A fixed number of lines for each map.

use anyhow::{Context, Result, ensure};

use super::text::read_text;
use super::{InputFile, InputFormat, LineReader, Planning, Range, Split};
use crate::Task;

/// Lines as in [`TextLines`](super::TextLines), so many to each map. For input in which a line
/// stands for much work. A compressed file goes to one map whole.
#[derive(Clone, Copy, Debug)]
pub struct NLines(pub u64);

impl NLines {
    /// The ranges are Hadoop's, since their sizes decide how a streaming job numbers its maps:
    /// each starts at the last byte of the line before it.
    fn cut(self, file: &InputFile, splits: &mut Vec<Split>) -> Result<()> {
        let mut add = |start, end| {
            let range = Range { file: Some(file.clone()), start, len: end - start };
            splits.push(Split::new(vec![range]));
            Planning::check_split_count(splits.len() as u64)
        };
        if file.codec().is_some() {
            eprintln!(
                "warning: one map gets all lines of {}\nhelp: to share them out, decompress it",
                file.location
            );
            return add(0, file.len);
        }
        let mut lines = LineReader::new(file.open(0..file.len)?, 0);
        loop {
            let (start, mut count) = (lines.offset(), 0);
            while count < self.0 && lines.skip_line().with_context(|| file.location.clone())? {
                count += 1;
            }
            if count == 0 {
                return Ok(());
            }
            add(start.saturating_sub(1), lines.offset() - 1)?;
        }
    }

    /// Gives `each` the lines and their offsets.
    pub(super) fn read_with_offsets(
        self,
        range: &Range,
        task: &Task,
        mut each: impl FnMut(u64, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let has_one_line = self.0 == 1 && range.input_file()?.codec().is_none();
        read_text(range, task, None, |span, line| {
            // After a blank first line the second range starts at byte 0 too, and must leave it.
            let is_borrowed = has_one_line && span.end <= range.end();
            if is_borrowed { Ok(()) } else { each(span.start, line) }
        })
    }
}

impl InputFormat for NLines {
    type Record<'a> = &'a [u8];

    fn splits(&self, planning: &Planning) -> Result<Vec<Split>> {
        ensure!(self.0 > 0, "N-line input needs at least one line for each map");
        let mut splits = Vec::new();
        planning.files()?.iter().try_for_each(|file| self.cut(file, &mut splits))?;
        Ok(splits)
    }

    fn read(
        &self,
        range: &Range,
        task: &Task,
        mut each: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        self.read_with_offsets(range, task, |_, line| each(line))
    }
}
