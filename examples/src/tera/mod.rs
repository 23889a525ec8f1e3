//! The sort benchmark as Hadoop has it: records of 100 bytes, whose first ten are the key.

mod generate;
mod validate;

use std::io::Read;

use millrun::input::{FileReader, InputFile, Location, Range};
use millrun::{Context, Emitter, InputFormat, Job, Ready, Result, Task, ensure};

pub use self::generate::generate;
pub use self::validate::validate;

const RECORD_BYTES: usize = 100;
const KEY_BYTES: usize = 10;

type Record = [u8; RECORD_BYTES];

pub fn sort() -> Ready {
    Job::new("terasort")
        .read(TeraRecords)
        .map(|(_, record), out: &mut Emitter<&[u8], &[u8]>| {
            let (key, value) = record.split_at(KEY_BYTES);
            out.emit(key, value);
            Ok(())
        })
        .total_order()
        .reduce(|key, mut values, out| {
            while let Some(value) = values.next() {
                out.bytes([key, value]);
            }
            Ok(())
        })
}

/// Each record, after its file.
struct TeraRecords;

impl InputFormat for TeraRecords {
    type Record<'a> = (&'a Location, &'a Record);

    fn can_split(&self, _file: &InputFile) -> bool {
        true
    }

    fn read(
        &self,
        range: &Range,
        task: &Task,
        mut each: impl FnMut(Self::Record<'_>) -> Result<()>,
    ) -> Result<()> {
        let (file, size) = (range.file.as_ref().context("no file")?, RECORD_BYTES as u64);
        ensure!(
            file.len.is_multiple_of(size) && file.codec().is_none(),
            "{} does not hold plain records of 100 bytes\nhelp: write them with teragen",
            file.location
        );
        let (mut at, end) =
            (range.start.next_multiple_of(size), range.end().next_multiple_of(size));
        let mut reader = FileReader::open_at(at, range, task)?;
        let mut block = vec![[0; RECORD_BYTES]; 1_280];
        while at < end {
            block.truncate(((end - at) / size) as usize);
            (reader.read_exact(block.as_flattened_mut()))
                .with_context(|| format!("cannot read {}", file.location))?;
            for record in &block {
                each((&file.location, record))
                    .with_context(|| format!("{}, byte {at}", file.location))?;
                at += size;
            }
        }
        Ok(())
    }
}
