//! Sorts the entries of a sort buffer.
//!
//! An entry is one integer. From the top: 20 bits of partition, a [`prefix`] of nine key bytes
//! with its four bits of length, and 32 bits of the record's offset. Offsets grow in emit order, so
//! sorting the integers keeps equal keys in that order.

use super::prefix::{is_cut, prefix};
use super::record::Shape;
use crate::sys::prefetch;

pub const PARTITION_BITS: u32 = 20;
const WIDTH: usize = 9;
const OFFSET_BITS: u32 = 32;

/// How many records ahead to fetch when visiting them in sorted order.
pub const LOOKAHEAD: usize = 16;

#[inline(always)]
pub fn entry(partition: u32, padded_key: &[u8], key_len: usize, offset: usize) -> u128 {
    u128::from(partition) << (128 - PARTITION_BITS)
        | prefix(padded_key, key_len, WIDTH) >> PARTITION_BITS
        | offset as u128
}

#[inline(always)]
pub fn partition_of(entry: u128) -> u32 {
    (entry >> (128 - PARTITION_BITS)) as u32
}

#[inline(always)]
pub fn offset_of(entry: u128) -> usize {
    entry as u32 as usize
}

/// Orders `entries` by partition, whole key and offset. `scratch` is as long as they are.
pub fn sort(entries: &mut [u128], scratch: &mut [u128], records: &[u8]) {
    // Ranges whose keys agree up to a depth. A list, since keys may be too long to recurse on.
    let mut unsorted = vec![(0..entries.len(), 0)];
    while let Some((range, mut depth)) = unsorted.pop() {
        let mut start = range.start;
        let entries = &mut entries[range];
        if depth > 0 {
            depth = load_prefixes(entries, records, depth);
        }
        radix_sort(entries, &mut scratch[..entries.len()]);
        for tied in entries.chunk_by_mut(|a, b| a >> OFFSET_BITS == b >> OFFSET_BITS) {
            if tied.len() > 1 && is_cut(tied[0] << PARTITION_BITS, WIDTH) {
                if tied.len() <= 4 {
                    tied.sort_by_key(|&entry| &key_of(entry, records)[depth + WIDTH..]);
                } else {
                    unsorted.push((start..start + tied.len(), depth + WIDTH));
                }
            }
            start += tied.len();
        }
    }
}

#[inline(always)]
fn key_of(entry: u128, records: &[u8]) -> &[u8] {
    let record = &records[offset_of(entry)..];
    Shape::of(record).split(record).0
}

/// Gives entries whose keys agree up to `depth` the prefixes from where they start to differ, and
/// returns that place.
fn load_prefixes(entries: &mut [u128], records: &[u8], depth: usize) -> usize {
    let first = &key_of(entries[0], records)[depth..];
    let mut shared = first.len();
    for index in 1..entries.len() {
        prefetch_ahead(entries, index, records, depth);
        let key = &key_of(entries[index], records)[depth..];
        if !key.starts_with(&first[..shared]) {
            shared = first.iter().zip(key).take_while(|(a, b)| a == b).count();
            if shared == 0 {
                break;
            }
        }
    }
    let depth = depth + shared;
    for index in 0..entries.len() {
        prefetch_ahead(entries, index, records, depth);
        let (partition, offset) = (partition_of(entries[index]), offset_of(entries[index]));
        let shape = Shape::of(&records[offset..]);
        let rest = &records[offset + shape.key + depth..];
        entries[index] = entry(partition, rest, shape.key_len() - depth, offset);
    }
    depth
}

#[inline(always)]
fn prefetch_ahead(entries: &[u128], index: usize, records: &[u8], depth: usize) {
    if let Some(&entry) = entries.get(index + LOOKAHEAD) {
        prefetch(&records[offset_of(entry)]);
        prefetch(&records[offset_of(entry) + depth + WIDTH]);
    }
}

/// Splits by the highest bits that differ until the pieces are small enough to compare.
fn radix_sort(entries: &mut [u128], scratch: &mut [u128]) {
    const MAX_DIGIT_BITS: u32 = 11;
    if entries.len() <= 64 {
        return entries.sort_unstable();
    }
    if entries.is_sorted() {
        return;
    }
    let first = entries[0];
    let differing = entries.iter().fold(0, |bits, entry| bits | entry ^ first);
    let digit_bits = entries.len().ilog2().min(MAX_DIGIT_BITS);
    let shift = (128 - differing.leading_zeros()).saturating_sub(digit_bits);
    let digit = |entry: u128| (entry >> shift) as usize & ((1 << digit_bits) - 1);

    let mut places = vec![0u32; 1 << digit_bits];
    entries.iter().for_each(|&entry| places[digit(entry)] += 1);
    let mut total = 0;
    places.iter_mut().for_each(|place| total += std::mem::replace(place, total));
    for &entry in &*entries {
        let place = &mut places[digit(entry)];
        scratch[*place as usize] = entry;
        *place += 1;
    }
    let mut start = 0;
    for end in places.into_iter().map(|end| end as usize).filter(|&end| end > 0) {
        if end > start {
            radix_sort(&mut scratch[start..end], &mut entries[start..end]);
            entries[start..end].copy_from_slice(&scratch[start..end]);
            start = end;
        }
    }
}
