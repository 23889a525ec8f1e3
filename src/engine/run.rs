//! The records of one sorted source that a merge has at hand.

use anyhow::Result;

use super::record::Shape;
use crate::types::Buffer;

/// Enough for the start of any record at hand.
pub const START_BITS: u32 = 20;

/// Each record of a block starts within this many bytes.
pub const MAX_BLOCK_BYTES: usize = (1 << START_BITS) - LOW_BYTES;

/// A block is added when fewer bytes than this are waiting.
const LOW_BYTES: usize = 8 << 10;

/// Sorted records, a block at a time.
pub trait Blocks: Send {
    /// Whether all blocks have been read, and have proved to be the right ones.
    fn has_ended(&self) -> bool;

    /// Appends the next block to `records`, and the place of each of its records to `starts`.
    fn append_block(&mut self, records: &mut Buffer, starts: &mut Vec<u32>) -> Result<()>;
}

pub struct Run {
    reader: Box<dyn Blocks>,
    records: Buffer,
    starts: Vec<u32>,
    /// How many of `starts` have gone into a window.
    taken: usize,
}

impl Run {
    pub fn new(reader: impl Blocks + 'static) -> Self {
        Self { reader: Box::new(reader), records: Buffer::default(), starts: Vec::new(), taken: 0 }
    }

    /// Reads on if few records are waiting, and returns how many bytes that took. It ends the life
    /// of those that were taken.
    pub fn top_up(&mut self) -> Result<u64> {
        let from = self.waiting().first().map_or(self.records.len(), |&start| start as usize);
        let left = self.records.len() - from;
        if left >= LOW_BYTES || self.reader.has_ended() {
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

    /// Whether the rest of the run has more than `count` records.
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
