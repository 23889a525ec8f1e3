//! Sorts records by their entries, for a sort buffer and for a merge.
//!
//! An entry is one integer. From the top: 20 bits of partition, a [`prefix`] of nine key bytes
//! with its four bits of length, and 32 bits of the record's place. Places grow in input order, so
//! sorting the integers keeps equal keys in that order.

use std::ops::Range;

use super::prefix::{is_cut, prefix, shared_len};
use super::radix;
use super::record::Shape;
use crate::sys::prefetch;

pub const PARTITION_BITS: u32 = 20;
const WIDTH: usize = 9;
const PLACE_BITS: u32 = 32;

/// How many records ahead to fetch when visiting them in sorted order.
pub const LOOKAHEAD: usize = 16;

/// The longest common start of all keys that is looked for before their entries are made.
pub const MAX_STEM_BYTES: usize = 256;

/// Ties among this many are broken at once. Each level splits them, so the recursion is shallow.
const MAX_RECURSED: usize = 64;

#[inline(always)]
pub fn entry(partition: u32, padded_key: &[u8], key_len: usize, place: u32) -> u128 {
    u128::from(partition) << (128 - PARTITION_BITS)
        | prefix(padded_key, key_len, WIDTH) >> PARTITION_BITS
        | u128::from(place)
}

#[inline(always)]
pub fn partition_of(entry: u128) -> u32 {
    (entry >> (128 - PARTITION_BITS)) as u32
}

#[inline(always)]
pub fn place_of(entry: u128) -> u32 {
    entry as u32
}

/// Gives the bytes from the record at a place on, with padding after its end.
pub trait Records<'r>: Fn(u32) -> &'r [u8] + Copy {}

impl<'r, F: Fn(u32) -> &'r [u8] + Copy> Records<'r> for F {}

/// Working memory.
#[derive(Default)]
pub struct Sorter {
    narrow: Vec<u64>,
    /// Ranges whose keys agree up to a depth. A list, since keys may be too long to recurse on.
    tied: Vec<(Range<usize>, usize)>,
}

impl Sorter {
    /// Orders `entries` by partition, whole key and place. All keys agree up to `depth`, where the
    /// entries' prefixes start. `scratch` is as long as the entries are.
    pub fn sort<'r>(
        &mut self,
        entries: &mut [u128],
        scratch: &mut [u128],
        depth: usize,
        records: impl Records<'r>,
    ) {
        self.sort_range(entries, 0..entries.len(), scratch, depth, records);
        while let Some((range, depth)) = self.tied.pop() {
            self.break_ties(entries, range, scratch, depth, records);
        }
    }

    fn sort_range<'r>(
        &mut self,
        entries: &mut [u128],
        Range { mut start, end }: Range<usize>,
        scratch: &mut [u128],
        depth: usize,
        records: impl Records<'r>,
    ) {
        radix::sort(&mut entries[start..end], &mut scratch[..end - start], &mut self.narrow);
        let are_tied =
            |a: u128, b: u128| ((a ^ b) >> PLACE_BITS == 0) & is_cut(a << PARTITION_BITS, WIDTH);
        let mut fetched = start;
        while let Some(untied) =
            entries[start..end].windows(2).position(|it| are_tied(it[0], it[1]))
        {
            start += untied;
            let first = entries[start];
            let len = entries[start..end].iter().take_while(|&&it| are_tied(first, it)).count();
            if len > MAX_RECURSED {
                self.tied.push((start..start + len, depth + WIDTH));
            } else {
                // Where there is one tie, there tend to be more.
                let ahead = end.min(start + len + LOOKAHEAD);
                let unfetched = &entries[fetched.max(start)..ahead];
                unfetched.iter().for_each(|&entry| prefetch_key(entry, depth + WIDTH, records));
                fetched = ahead;
                self.break_ties(entries, start..start + len, scratch, depth + WIDTH, records);
            }
            start += len;
        }
    }

    /// Sorts a range whose keys agree up to `depth`.
    fn break_ties<'r>(
        &mut self,
        entries: &mut [u128],
        range: Range<usize>,
        scratch: &mut [u128],
        depth: usize,
        records: impl Records<'r>,
    ) {
        let tied = &mut entries[range.clone()];
        if let Some(depth) = first_difference(tied, depth, records) {
            load_prefixes(tied, depth, records);
            self.sort_range(entries, range, scratch, depth, records);
        }
    }
}

/// Where keys that agree up to `depth` start to differ. `None` if they are all the same.
#[inline]
fn first_difference<'r>(
    tied: &[u128],
    mut depth: usize,
    records: impl Records<'r>,
) -> Option<usize> {
    let key_of = |entry| Shape::padded_key(records(place_of(entry)));
    let (first, first_len) = key_of(tied[0]);
    // In stripes that double, so that no key is read far beyond the answer.
    let mut stripe = 128;
    loop {
        let (mut shared, mut longest) = (stripe.min(first_len - depth), first_len);
        for index in 1..tied.len() {
            tied.get(index + LOOKAHEAD).inspect(|&&ahead| prefetch_key(ahead, depth, records));
            let (key, len) = key_of(tied[index]);
            shared = shared_len(&first[depth..], &key[depth..], shared.min(len - depth));
            longest = longest.max(len);
            if shared == 0 && longest > depth {
                return Some(depth);
            }
        }
        depth += shared;
        if shared < stripe {
            return (depth < longest).then_some(depth);
        }
        stripe *= 2;
    }
}

/// Gives `entries` the prefixes that start at `depth`.
#[inline]
pub fn load_prefixes<'r>(entries: &mut [u128], depth: usize, records: impl Records<'r>) {
    for index in 0..entries.len() {
        entries.get(index + LOOKAHEAD).inspect(|&&ahead| prefetch_key(ahead, depth, records));
        let (partition, place) = (partition_of(entries[index]), place_of(entries[index]));
        let (key, len) = Shape::padded_key(records(place));
        entries[index] = entry(partition, &key[depth..], len - depth, place);
    }
}

#[inline(always)]
fn prefetch_key<'r>(entry: u128, depth: usize, records: impl Records<'r>) {
    let record = records(place_of(entry));
    record.first().map(prefetch);
    record.get(depth + WIDTH).map(prefetch);
}
