//! A bounded buffer that takes records in any order and gives them back sorted.

use bytemuck::{cast_slice, cast_slice_mut};

use super::arena::Arena;
use super::record::{MAX_HEADER_BYTES, Shape, write_header};
use super::sort::{self, MAX_STEM_BYTES, PARTITION_BITS, Sorter};
use crate::sys::{first_16, prefetch};
use crate::types::copy_padded;

pub const MAX_PARTITIONS: u32 = 1 << PARTITION_BITS;

/// Copying a record takes far less time than fetching one from memory.
const GATHER_AHEAD: usize = 48;

const WORD: usize = size_of::<u128>();

/// Records fill the arena from the front and their entries from the back. The gap between them
/// always has room for padding and for the sort's copy of the entries.
pub struct SortBuffer {
    arena: Arena,
    record_bytes: usize,
    entries: usize,
    /// What all keys start with, as URLs and timestamps do. Entries hold what follows it.
    stem: Vec<u8>,
    /// How many of the first entries were made when the stem was longer.
    outdated: usize,
}

impl SortBuffer {
    /// `bytes` is below 4 GiB, since entries hold 32-bit offsets.
    pub fn new(bytes: usize) -> Self {
        Self {
            arena: Arena::new(bytes),
            record_bytes: 0,
            entries: 0,
            stem: Vec::new(),
            outdated: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.entries == 0
    }

    pub fn record_bytes(&self) -> usize {
        self.record_bytes
    }

    /// Adds a record, or returns false if it does not fit.
    #[inline(always)]
    #[must_use]
    pub fn push(&mut self, partition: u32, key: &[u8], payload: &[u8]) -> bool {
        let offset = self.record_bytes;
        let end = offset + MAX_HEADER_BYTES + key.len() + payload.len();
        if padded_words(end) + 2 * (self.entries + 1) > self.arena.words().len() {
            return false;
        }
        if self.entries == 0 || !(self.stem.is_empty() || key.starts_with(&self.stem)) {
            self.fit_stem(key);
        }
        let rest = &key[self.stem.len()..];
        let entry = sort::entry(partition, &first_16(rest), rest.len(), offset as u32);
        self.entries += 1;
        let words = self.arena.words_mut();
        words[words.len() - self.entries] = entry;
        let record = &mut cast_slice_mut(words)[offset..];
        let header = write_header(key.len(), payload.len(), record);
        copy_padded(key, &mut record[header..]);
        copy_padded(payload, &mut record[header + key.len()..]);
        self.record_bytes = offset + header + key.len() + payload.len();
        true
    }

    #[cold]
    fn fit_stem(&mut self, key: &[u8]) {
        if self.entries == 0 {
            key[..key.len().min(MAX_STEM_BYTES)].clone_into(&mut self.stem);
        }
        self.stem.truncate(self.stem.iter().zip(key).take_while(|(a, b)| a == b).count());
        self.outdated = self.entries;
    }

    /// Sorts by partition, key and order of arrival, and leaves the buffer empty.
    pub fn drain(&mut self) -> SortedRecords<'_> {
        let count = std::mem::take(&mut self.entries);
        let record_words = padded_words(std::mem::take(&mut self.record_bytes));
        let words = self.arena.words_mut();
        let (rest, entries) = words.split_at_mut(words.len() - count);
        let (records, gap) = rest.split_at_mut(record_words.min(rest.len()));
        let (scratch_start, depth) = (gap.len() - count, self.stem.len());
        let record = |offset: u32| &cast_slice(records)[offset as usize..];
        entries.reverse();
        sort::load_prefixes(&mut entries[..std::mem::take(&mut self.outdated)], depth, record);
        Sorter::default().sort(entries, &mut gap[scratch_start..], depth, record);
        let words = self.arena.words();
        SortedRecords { entries: &words[words.len() - count..], records: cast_slice(words) }
    }
}

#[inline(always)]
fn padded_words(bytes: usize) -> usize {
    bytes.div_ceil(WORD) + 1
}

/// Gives each record's encoded bytes.
pub struct SortedRecords<'a> {
    entries: &'a [u128],
    records: &'a [u8],
}

impl<'a> SortedRecords<'a> {
    /// Each record's sort key and payload.
    pub fn pairs(self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
        self.map(Shape::pair)
    }

    /// The next record, if it belongs to `partition`.
    #[inline(always)]
    pub fn next_in(&mut self, partition: u32) -> Option<&'a [u8]> {
        if sort::partition_of(*self.entries.first()?) == partition { self.next() } else { None }
    }
}

impl<'a> Iterator for SortedRecords<'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let entry = *self.entries.split_off_first()?;
        let record = &self.records[sort::place_of(entry) as usize..];
        let len = Shape::of(record).end;
        if let Some(&ahead) = self.entries.get(GATHER_AHEAD) {
            // Records tend to be of a size, so this one's length says how much of that to fetch.
            let start = sort::place_of(ahead) as usize;
            for at in [start, start + len.min(128) / 2, start + len.min(128)] {
                self.records.get(at).map(prefetch);
            }
        }
        Some(&record[..len])
    }
}
