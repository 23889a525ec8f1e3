//! Typed records that one job hands to the next.

use std::marker::PhantomData;

use anyhow::{Result, bail, ensure};

use crate::input::{InputFile, InputFormat, Range, SequenceFiles, WholeFiles};
use crate::{Task, Value, Writable};

/// Starts each record, so that even one of no bytes is counted.
pub(super) const MARK: u8 = 0xa7;

/// A kind of binary record, for one job to write with [`Output::record`](crate::Output::record) and
/// another to read. Nothing is printed or parsed, and floats keep every bit. `T` is any [`Value`].
///
/// The files are SequenceFiles of blocks of records, so they can be split and compressed.
///
/// ```
/// use millrun::{Job, Records, TextLines};
///
/// const LENGTHS: Records<(&[u8], usize)> = Records::new("lengths");
///
/// let measure = Job::new("measure").read(TextLines).map_only(|line, out| {
///     out.record(LENGTHS, (line, line.len()));
///     Ok(())
/// });
/// let print = Job::new("print").read(LENGTHS).map_only(|(line, len), out| {
///     out.emit(len, line);
///     Ok(())
/// });
/// let both = measure.then(print);
/// ```
pub struct Records<T> {
    pub(super) name: &'static str,
    record: PhantomData<fn() -> T>,
}

impl<T> Records<T> {
    /// The files carry `name`, and a job that expects another refuses them.
    pub const fn new(name: &'static str) -> Self {
        Self { name, record: PhantomData }
    }
}

impl<T> Clone for Records<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Records<T> {}

impl<T: Value + 'static> InputFormat for Records<T> {
    type Record<'a> = T::Item<'a>;

    fn can_split(&self, file: &InputFile) -> bool {
        file.codec().is_none()
    }

    fn read(
        &self,
        range: &Range,
        task: &Task,
        mut each: impl FnMut(T::Item<'_>) -> Result<()>,
    ) -> Result<()> {
        let name = self.name;
        let foreign =
            || format!("it does not hold {name:?} records\nhelp: write them with `Output::record`");
        // A task that had no record to write has left a part of empty text.
        if range.file.as_ref().is_some_and(|file| file.len == 0 || file.codec().is_some()) {
            return WholeFiles.read(range, task, |(_, text)| {
                ensure!(text.is_empty(), foreign());
                Ok(())
            });
        }
        SequenceFiles::AsWritables.read(range, task, |pair| {
            let (Writable::Text(found), Writable::Bytes(mut block)) = pair else {
                bail!(foreign())
            };
            ensure!(found == name.as_bytes(), foreign());
            while let Some(&mark) = block.split_off_first() {
                ensure!(
                    mark == MARK,
                    "its {name:?} records are not of the type that the job reads"
                );
                each(T::decode(&mut block, false)?)?;
            }
            Ok(())
        })
    }
}
