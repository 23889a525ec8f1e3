//! A bounded buffer that takes records in any order and gives them back sorted.

use bytemuck::{cast_slice, cast_slice_mut};

use super::arena::Arena;
use super::record::{MAX_HEADER_BYTES, Shape, write_header};
use super::sort::{self, LOOKAHEAD, PARTITION_BITS};
use crate::sys::prefetch;

pub const MAX_PARTITIONS: u32 = 1 << PARTITION_BITS;

const WORD: usize = size_of::<u128>();

/// Records fill the arena from the front and their entries from the back. The gap between them
/// always has room for padding and for the sort's copy of the entries.
pub struct SortBuffer {
    arena: Arena,
    record_bytes: usize,
    entries: usize,
}

impl SortBuffer {
    /// `bytes` is below 4 GiB, since entries hold 32-bit offsets.
    pub fn new(bytes: usize) -> Self {
        Self { arena: Arena::new(bytes), record_bytes: 0, entries: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.entries == 0
    }

    /// Adds a record, or returns false if it does not fit.
    #[inline(always)]
    #[must_use]
    pub fn push(&mut self, partition: u32, key: &[u8], payload: &[u8]) -> bool {
        let words = self.arena.words_mut();
        let end = self.record_bytes + MAX_HEADER_BYTES + key.len() + payload.len();
        if padded_words(end) + 2 * (self.entries + 1) > words.len() {
            return false;
        }
        let offset = self.record_bytes;
        let record = &mut cast_slice_mut(words)[offset..];
        let header = write_header(key.len(), payload.len(), record);
        record[header..][..key.len()].copy_from_slice(key);
        if !payload.is_empty() {
            record[header + key.len()..][..payload.len()].copy_from_slice(payload);
        }
        // Reading the copy back would stall until its stores have landed.
        let entry = sort::entry(
            partition,
            if key.len() >= WORD { key } else { &record[header..] },
            key.len(),
            offset,
        );
        self.entries += 1;
        words[words.len() - self.entries] = entry;
        self.record_bytes += header + key.len() + payload.len();
        true
    }

    /// Sorts by partition, key and order of arrival, and leaves the buffer empty.
    pub fn drain(&mut self) -> SortedRecords<'_> {
        let count = std::mem::take(&mut self.entries);
        let record_words = padded_words(std::mem::take(&mut self.record_bytes));
        let words = self.arena.words_mut();
        let (rest, entries) = words.split_at_mut(words.len() - count);
        let (records, gap) = rest.split_at_mut(record_words.min(rest.len()));
        let scratch_start = gap.len() - count;
        entries.reverse();
        sort::sort(entries, &mut gap[scratch_start..], cast_slice(records));
        let words = self.arena.words();
        SortedRecords { entries: &words[words.len() - count..], records: cast_slice(words) }
    }
}

#[inline(always)]
fn padded_words(bytes: usize) -> usize {
    bytes.div_ceil(WORD) + 1
}

/// Gives each record's partition and its encoded bytes.
pub struct SortedRecords<'a> {
    entries: &'a [u128],
    records: &'a [u8],
}

impl<'a> SortedRecords<'a> {
    /// Each record's sort key and payload.
    pub fn pairs(self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
        self.map(|(_, record)| Shape::of(record).split(record))
    }
}

impl<'a> Iterator for SortedRecords<'a> {
    type Item = (u32, &'a [u8]);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let entry = *self.entries.split_off_first()?;
        let record = &self.records[sort::offset_of(entry)..];
        let len = Shape::of(record).end;
        if let Some(&ahead) = self.entries.get(LOOKAHEAD) {
            // Records tend to be of a size, so this one's length says how much of that to fetch.
            let start = sort::offset_of(ahead);
            for at in [start, start + len.min(128) / 2, start + len.min(128)] {
                self.records.get(at).map(prefetch);
            }
        }
        Some((sort::partition_of(entry), &record[..len]))
    }
}
