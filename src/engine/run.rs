//! The records of one segment that a merge has at hand.

use anyhow::Result;

use super::record::Shape;
use super::segment::{BLOCK_BYTES, SegmentReader};
use crate::types::Buffer;

/// Enough for the start of any record at hand: under a block may be left when another is added.
pub const START_BITS: u32 = 20;
const _: () = assert!(2 * BLOCK_BYTES <= 1 << START_BITS);

pub struct Run {
    reader: SegmentReader,
    records: Buffer,
    starts: Vec<u32>,
    /// How many of `starts` have gone into a window.
    taken: usize,
}

impl Run {
    pub fn new(reader: SegmentReader) -> Self {
        Self { reader, records: Buffer::default(), starts: Vec::new(), taken: 0 }
    }

    /// Reads on if few records are waiting, and returns how many bytes that took. It ends the life
    /// of those that were taken.
    pub fn top_up(&mut self) -> Result<u64> {
        let from = self.waiting().first().map_or(self.records.len(), |&start| start as usize);
        let left = self.records.len() - from;
        if left >= BLOCK_BYTES / 4 || self.reader.has_ended() {
            return Ok(0);
        }
        self.records.as_mut_slice().copy_within(from.., 0);
        self.records.resize(left);
        self.starts.drain(..std::mem::take(&mut self.taken));
        self.starts.iter_mut().for_each(|start| *start -= from as u32);
        self.reader.append_block(&mut self.records, &mut self.starts)?;
        Ok((self.records.len() - left) as u64)
    }

    /// Where the records start that have not been taken.
    #[inline(always)]
    pub fn waiting(&self) -> &[u32] {
        &self.starts[self.taken..]
    }

    /// Whether the rest of the segment has more than `count` records.
    pub fn has_over(&self, count: usize) -> bool {
        count < self.waiting().len() || !self.reader.has_ended()
    }

    pub fn take(&mut self, count: usize) {
        self.taken += count;
    }

    /// All bytes from a record's start, through the padding.
    #[inline(always)]
    pub fn record(&self, start: u32) -> &[u8] {
        &self.records.padded()[start as usize..]
    }

    #[inline(always)]
    pub fn key(&self, start: u32) -> &[u8] {
        let (key, len) = Shape::padded_key(self.record(start));
        &key[..len]
    }
}
