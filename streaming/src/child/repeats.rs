//! Counts the short lines that a mapper prints again and again, such as `the<TAB>1`, so that each
//! is sorted and shuffled once. Lines with different keys change places; one key's never do.

use std::ops::Range;

use anyhow::Result;
use millrun::sys::{byte_mask, prefer_huge_pages, prefetch};

/// The most lines that [`Repeats::put_all`] takes.
pub const BATCH_LINES: usize = 32;

/// The longest line that is held back.
const WIDTH: usize = 24;
const MAX_BYTES: usize = 8 << 20;

type Words = [u64; WIDTH / 8];

/// A table in which each key has one possible slot, and the newer line takes it.
pub struct Repeats {
    /// The line, padded with zeros. Then a word with its length plus one, and `ONCE` for each count.
    slots: Vec<[u64; 4]>,
    slot_bits: u32,
    used: Vec<u32>,
    /// The first byte of the separator after a key.
    separator: u8,
}

const ONCE: u64 = 1 << 8;

impl Repeats {
    pub fn new(separator: u8, memory_bytes: usize) -> Self {
        let slot_bits = (memory_bytes.min(MAX_BYTES) / size_of::<[u64; 4]>()).ilog2();
        let slots = vec![[0; 4]; 1 << slot_bits];
        prefer_huge_pages(&slots);
        Self { slots, slot_bits, used: Vec::new(), separator }
    }

    /// Takes the `lines` of `bytes`. `emit` gets lines with their counts.
    #[inline(always)]
    pub fn put_all(
        &mut self,
        bytes: &[u8],
        lines: &[Range<usize>],
        mut emit: impl FnMut(&[u8], u64) -> Result<()>,
    ) -> Result<()> {
        if self.used.is_empty() && lines.iter().all(|line| line.len() > WIDTH) {
            return lines.iter().try_for_each(|line| emit(&bytes[line.clone()], 1));
        }
        // The table is larger than the nearer caches, so all slots are fetched before any is used.
        let mut places = [0; BATCH_LINES];
        for (line, place) in lines.iter().zip(&mut places) {
            *place = self.place(&head(&bytes[line.start..]), line.len());
            // A slot may lie across two cache lines.
            let [first, .., last] = &self.slots[*place];
            prefetch(first);
            prefetch(last);
        }
        let mut placed = lines.iter().zip(places);
        placed.try_for_each(|(line, place)| {
            self.put(&bytes[line.start..], line.len(), place, &mut emit)
        })
    }

    #[inline(always)]
    fn put(
        &mut self,
        bytes: &[u8],
        len: usize,
        place: usize,
        mut emit: impl FnMut(&[u8], u64) -> Result<()>,
    ) -> Result<()> {
        let slot = &mut self.slots[place];
        let [a, b, c] = prefix(&head(bytes), len.min(WIDTH));
        let differences = (slot[0] ^ a) | (slot[1] ^ b) | (slot[2] ^ c);
        if (differences | ((slot[3] % ONCE) ^ (len as u64 + 1))) == 0 && len <= WIDTH {
            slot[3] += ONCE;
            return Ok(());
        }
        if len > WIDTH {
            // An earlier line with this key may be waiting.
            release(slot, &mut emit)?;
            return emit(&bytes[..len], 1);
        }
        if slot[3] == 0 {
            self.used.push(place as u32);
        }
        release(slot, &mut emit)?;
        *slot = [a, b, c, ONCE + len as u64 + 1];
        Ok(())
    }

    pub fn finish(&mut self, mut emit: impl FnMut(&[u8], u64) -> Result<()>) -> Result<()> {
        // In the order of memory, which the processor fetches ahead.
        self.used.sort_unstable();
        self.used.iter().try_for_each(|&place| release(&mut self.slots[place as usize], &mut emit))
    }

    /// Hashes only bytes that are certain to be the same in all lines with this one's key.
    #[inline(always)]
    fn place(&self, head: &[u8; WIDTH], len: usize) -> usize {
        let start = head.first_chunk().expect("the head is longer");
        let stops = byte_mask(start, self.separator) | byte_mask(start, b'\r');
        let [a, b, _] = prefix(head, len.min(stops.trailing_zeros() as usize));
        let mixed = (a ^ b.rotate_left(29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (mixed >> (64 - self.slot_bits)) as usize
    }
}

/// Emits the slot's line if it has been counted, and sets its count to zero.
#[inline(always)]
fn release(slot: &mut [u64; 4], emit: &mut impl FnMut(&[u8], u64) -> Result<()>) -> Result<()> {
    let count = slot[3] / ONCE;
    if count == 0 {
        return Ok(());
    }
    slot[3] %= ONCE;
    emit(&bytemuck::bytes_of(slot)[..slot[3] as usize - 1], count)
}

#[inline(always)]
fn head(bytes: &[u8]) -> [u8; WIDTH] {
    #[cold]
    fn padded(bytes: &[u8]) -> [u8; WIDTH] {
        std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0))
    }
    bytes.first_chunk().copied().unwrap_or_else(|| padded(bytes))
}

/// The first `len` bytes of `head`, and zeros.
#[inline(always)]
fn prefix(head: &[u8; WIDTH], len: usize) -> Words {
    const MASKS: [[u8; WIDTH]; 2] = [[0xff; WIDTH], [0; WIDTH]];
    let mask: Words = bytemuck::pod_read_unaligned(&MASKS.as_flattened()[WIDTH - len..][..WIDTH]);
    let words: Words = bytemuck::pod_read_unaligned(head);
    std::array::from_fn(|at| words[at] & mask[at])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The lines that come out, and the number of times that any did.
    fn pass(lines: &[String], memory_bytes: usize) -> (Vec<String>, usize) {
        let (mut repeats, mut out, mut emits) = (Repeats::new(b'\t', memory_bytes), Vec::new(), 0);
        let mut emit = |line: &[u8], count| {
            emits += 1;
            out.extend(vec![String::from_utf8(line.to_vec())?; count as usize]);
            Ok(())
        };
        let text = lines.join("\n");
        let ranges = lines.iter().scan(0, |start, line| {
            *start += line.len() + 1;
            Some(*start - line.len() - 1..*start - 1)
        });
        for batch in ranges.collect::<Vec<_>>().chunks(5) {
            repeats.put_all(text.as_bytes(), batch, &mut emit).unwrap();
        }
        repeats.finish(&mut emit).unwrap();
        (out, emits)
    }

    #[test]
    fn a_repeated_line_comes_out_once() {
        let lines: Vec<_> = (0..900).map(|n| format!("w{}\t1", n % 3)).collect();
        assert_eq!(pass(&lines, 1 << 20).1, 3);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn each_keys_lines_keep_their_order(
            mut lines in prop::collection::vec("(a|\0|a{16}b?|a{23,25})?(\t(1|2|x{21,23})?)?\r?", 0..80),
        ) {
            let key = |line: &String| line.split(['\t', '\r']).next().unwrap().to_owned();
            let mut out = pass(&lines, 128).0;
            out.sort_by_key(key);
            lines.sort_by_key(key);
            prop_assert_eq!(out, lines);
        }
    }
}
