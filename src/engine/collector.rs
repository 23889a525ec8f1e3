//! Gathers a map's output into one sorted, indexed file, within a fixed amount of memory.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::merge::Merger;
use super::record::MAX_RECORD_BYTES;
use super::segment::{SegmentWriter, cannot_write};
use super::{SortBuffer, index};
use crate::Task;
use crate::model::{Settings, counters, settings};
use crate::runner::protocol::{Extent, Segment};

/// The name of a map's output in its scratch directory.
pub const MAP_OUTPUT_FILE: &str = "map-output";

/// The bytes that a map may use for sorting and combining together. By default they leave at
/// least half of its memory limit to the job's own code.
pub fn memory_budget(settings: &Settings) -> Result<usize> {
    let limit = settings.parse::<i32>(settings::MAP_MEMORY_MB)?.filter(|&mb| mb > 0);
    let default = limit.map_or(256, |mb| (mb as u64 / 2).clamp(1, 256));
    Ok((settings.number(settings::SORT_MB, 1..=4095)?.unwrap_or(default) as usize) << 20)
}

pub struct Collector<'t> {
    task: &'t Task,
    buffer: SortBuffer,
    /// In the order they were written, which is emit order.
    spills: Vec<IndexedFile>,
}

struct IndexedFile {
    path: PathBuf,
    extents: Vec<Extent>,
}

impl<'t> Collector<'t> {
    pub fn new(task: &'t Task, memory_bytes: usize) -> Self {
        Self { task, buffer: SortBuffer::new(memory_bytes), spills: Vec::new() }
    }

    /// `partition` is below the job's number of reduces.
    #[inline(always)]
    pub fn push(&mut self, partition: u32, key: &[u8], payload: &[u8]) -> Result<()> {
        if self.buffer.push(partition, key, payload) {
            return Ok(());
        }
        self.spill_and_push(partition, key, payload)
    }

    #[cold]
    fn spill_and_push(&mut self, partition: u32, key: &[u8], payload: &[u8]) -> Result<()> {
        let len = key.len() + payload.len();
        ensure!(len <= MAX_RECORD_BYTES, "a record of {len} bytes is over the limit of 1 GiB");
        if !self.buffer.is_empty() {
            self.spill()?;
        }
        if !self.buffer.push(partition, key, payload) {
            // Larger than the whole buffer, so it is a sorted run by itself.
            let spill = write_indexed(self.task, &self.next_spill(), 0, |current, writer| {
                if current != partition {
                    return Ok(0);
                }
                writer.put(key, payload).map(|()| 1)
            })?;
            self.spills.push(spill);
        }
        Ok(())
    }

    fn next_spill(&self) -> PathBuf {
        self.task.scratch_dir().join(format!("spill-{}", self.spills.len()))
    }

    fn spill(&mut self) -> Result<()> {
        let path = self.next_spill();
        let bytes = self.buffer.record_bytes() as u64;
        let mut sorted = self.buffer.drain();
        let spill = write_indexed(self.task, &path, bytes, |current, writer| {
            let mut records = 0;
            while let Some(record) = sorted.next_in(current) {
                writer.put_encoded(record)?;
                records += 1;
            }
            Ok(records)
        })?;
        assert!(sorted.next().is_none(), "a record's partition is out of range");
        self.spills.push(spill);
        Ok(())
    }

    /// Leaves the output in [`MAP_OUTPUT_FILE`].
    pub fn finish(mut self) -> Result<()> {
        if !self.buffer.is_empty() || self.spills.is_empty() {
            self.spill()?;
        }
        let Self { task, spills, .. } = self;
        let path = task.scratch_dir().join(MAP_OUTPUT_FILE);
        if let [only] = spills.as_slice() {
            std::fs::rename(&only.path, &path).with_context(|| cannot_write(&path))?;
        } else {
            write_indexed(task, &path, 0, |partition, writer| {
                let segments = spills.iter().map(|spill| Segment {
                    path: spill.path.clone(),
                    extent: spill.extents[partition as usize],
                    producer: None,
                });
                Merger::open(task, segments.collect())?.copy_to(writer)
            })?;
            spills.iter().try_for_each(|spill| std::fs::remove_file(&spill.path))?;
        }
        task.count(
            counters::MAP_OUTPUT_BYTES,
            path.metadata()?.len() - index::size(task.reduces()),
        );
        Ok(())
    }
}

/// Has `fill` write each partition in turn and return its number of records.
fn write_indexed(
    task: &Task,
    path: &Path,
    least_bytes: u64,
    mut fill: impl FnMut(u32, &mut SegmentWriter) -> Result<u64>,
) -> Result<IndexedFile> {
    let mut writer = SegmentWriter::create(path, index::size(task.reduces()), least_bytes)?;
    let (mut extents, mut records) = (Vec::new(), 0);
    for partition in 0..task.reduces() {
        records += fill(partition, &mut writer)?;
        extents.push(writer.end_segment()?);
    }
    index::write(&writer.finish()?, &extents).with_context(|| cannot_write(path))?;
    task.count(counters::SPILLED_RECORDS, records);
    Ok(IndexedFile { path: path.to_owned(), extents })
}
