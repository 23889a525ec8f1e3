//! A few hundred records, small enough to stay in the first-level cache. Stages hand each other
//! batches, so that virtual calls are rare and memory can be prefetched.

use crate::types::Buffer;

const MAX_RECORDS: usize = 512;
const MAX_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct Batch {
    /// Keys and values, end to end. A writer appends a record here and calls [`Self::seal`].
    pub bytes: Buffer,
    /// Where each record's key and value end.
    ends: Vec<(usize, usize)>,
}

impl Batch {
    /// Ends the record whose key ended at `key_end`.
    #[inline(always)]
    pub fn seal(&mut self, key_end: usize) {
        self.ends.push((key_end, self.bytes.len()));
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.ends.len() >= MAX_RECORDS || self.bytes.len() >= MAX_BYTES
    }

    pub fn records(&self) -> usize {
        self.ends.len()
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }

    /// Each record's key and value.
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let bytes = self.bytes.padded();
        self.spans()
            .map(move |(start, key_end, end)| (&bytes[start..key_end], &bytes[key_end..end]))
    }

    /// Each key as the bytes from its start through the padding, and its length.
    #[inline(always)]
    pub fn padded_keys(&self) -> impl Iterator<Item = (&[u8], usize)> {
        let bytes = self.bytes.padded();
        self.spans().map(move |(start, key_end, _)| (&bytes[start..], key_end - start))
    }

    pub fn key(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before].1);
        &self.bytes[start..self.ends[index].0]
    }

    #[inline(always)]
    fn spans(&self) -> impl Iterator<Item = (usize, usize, usize)> {
        let mut next = 0;
        self.ends
            .iter()
            .map(move |&(key_end, end)| (std::mem::replace(&mut next, end), key_end, end))
    }
}
