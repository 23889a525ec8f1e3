//! A hash table that folds each key's values into one as they are emitted.
//!
//! Its speed is bound by cache misses. So a short key lives in its slot, and the slots of a whole
//! batch are computed first and prefetched ahead of their use.

use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroU64;

use anyhow::Result;

use super::Batch;
use crate::sys::{prefer_huge_pages, prefetch};
use crate::types::{Buffer, take_varint};

const LOOKAHEAD: usize = 24;
const INLINE_BYTES: usize = 15;
const FIRST_SLOTS: usize = 1 << 12;

/// A short key is its zero-filled bytes, with its length plus one in the top byte of `high`.
/// A long key is its hash in `low`, and [`LONG`] with its place in `long_keys` in `high`.
#[derive(Clone, Copy, PartialEq, Eq)]
struct SlotKey {
    low: u64,
    high: NonZeroU64,
}

const LONG: NonZeroU64 = NonZeroU64::new(0xff << 56).unwrap();

impl SlotKey {
    #[inline(always)]
    fn is_long(self) -> bool {
        self.high >= LONG
    }
}

pub struct FoldTable<T> {
    /// Open addressing with linear probing, at most half full until it can grow no more.
    slots: Vec<Option<(SlotKey, T)>>,
    len: usize,
    long_keys: Buffer,
    /// What the keys and values hold outside the slots.
    outside_bytes: usize,
    budget_bytes: usize,
    /// Random, so that no input collides by design. Nothing that is written depends on it.
    seed: [u64; 2],
    probes: Vec<(SlotKey, usize)>,
}

impl<T> FoldTable<T> {
    const SLOT_BYTES: usize = size_of::<Option<(SlotKey, T)>>();

    pub fn new(budget_bytes: usize) -> Self {
        let random = RandomState::new();
        let mut table = Self {
            slots: Vec::new(),
            len: 0,
            long_keys: Buffer::default(),
            outside_bytes: 0,
            budget_bytes,
            seed: [random.hash_one(0), random.hash_one(1)],
            probes: Vec::new(),
        };
        table.resize(FIRST_SLOTS);
        table
    }

    /// Whether to drain before the next batch. It depends on the records alone, and not on how far
    /// earlier tasks grew the table, so that a rerun folds the same values together.
    pub fn is_full(&self) -> bool {
        self.len >= self.max_slots() / 8 * 5 || self.outside_bytes >= self.budget_bytes / 4
    }

    /// Counts memory that values own against the budget.
    pub fn charge(&mut self, bytes: usize) {
        self.outside_bytes += bytes;
    }

    fn max_slots(&self) -> usize {
        (self.budget_bytes / 4 * 3 / Self::SLOT_BYTES).max(FIRST_SLOTS)
    }

    /// Folds in one value for each key of `batch`.
    #[inline(always)]
    pub fn insert(
        &mut self,
        batch: &Batch,
        values: impl Iterator<Item = T>,
        fold: impl Fn(&mut T, T),
    ) {
        if 2 * (self.len + batch.records()) > self.slots.len()
            && self.slots.len() < self.max_slots()
        {
            self.resize((4 * self.slots.len()).min(self.max_slots()));
        }
        let mut probes = std::mem::take(&mut self.probes);
        probes.clear();
        probes.extend(batch.padded_keys().map(|(padded, len)| {
            let key = self.slot_key(padded, len);
            (key, self.home(key))
        }));
        probes.iter().take(LOOKAHEAD).for_each(|&(_, home)| self.prefetch(home));
        for (index, (&(key, home), value)) in probes.iter().zip(values).enumerate() {
            if let Some(&(_, ahead)) = probes.get(index + LOOKAHEAD) {
                self.prefetch(ahead);
            }
            match &mut self.slots[home] {
                // A stored long key has its place in `high`, so only short keys match here.
                Some((stored, total)) if *stored == key => fold(total, value),
                _ => self.probe(key, home, || batch.key(index), value, &fold),
            }
        }
        self.probes = probes;
    }

    #[inline(always)]
    fn probe<'k>(
        &mut self,
        mut key: SlotKey,
        mut at: usize,
        bytes: impl Fn() -> &'k [u8],
        value: T,
        fold: impl Fn(&mut T, T),
    ) {
        while let Some((stored, total)) = &mut self.slots[at] {
            let is_same_long_key = || {
                stored.is_long() && key.is_long() && long_key(&self.long_keys, *stored) == bytes()
            };
            if stored.low == key.low && (stored.high == key.high || is_same_long_key()) {
                return fold(total, value);
            }
            at = if at + 1 == self.slots.len() { 0 } else { at + 1 };
        }
        if key.is_long() {
            let bytes = bytes();
            key.high = LONG | (self.long_keys.len() as u64 + 1);
            self.long_keys.put_varint(bytes.len() as u64);
            self.long_keys.put(bytes);
            self.outside_bytes += bytes.len() + 2;
        }
        self.slots[at] = Some((key, value));
        self.len += 1;
    }

    /// Hands out every key with its total, in no particular order, and leaves the table empty.
    pub fn drain(&mut self, mut each: impl FnMut(&[u8], T) -> Result<()>) -> Result<()> {
        for (key, total) in self.slots.iter_mut().filter_map(Option::take) {
            if key.is_long() {
                each(long_key(&self.long_keys, key), total)?;
            } else {
                let bytes = (u128::from(key.high.get()) << 64 | u128::from(key.low)).to_le_bytes();
                each(&bytes[..usize::from(bytes[INLINE_BYTES]) - 1], total)?;
            }
        }
        self.long_keys.clear();
        (self.len, self.outside_bytes) = (0, 0);
        Ok(())
    }

    #[inline(always)]
    fn slot_key(&self, padded: &[u8], len: usize) -> SlotKey {
        if len > INLINE_BYTES {
            let low = xxhash_rust::xxh3::xxh3_64(&padded[..len]);
            return SlotKey { low, high: LONG };
        }
        let bytes = u128::from_le_bytes(*padded.first_chunk().expect("buffers are padded"));
        let bytes = bytes & LOW_BYTES[len];
        let high = (bytes >> 64) as u64 | (len as u64 + 1) << 56;
        SlotKey { low: bytes as u64, high: NonZeroU64::new(high).unwrap_or(LONG) }
    }

    #[inline(always)]
    fn home(&self, key: SlotKey) -> usize {
        let high = key.high.min(LONG).get();
        let product = u128::from(key.low ^ self.seed[0]) * u128::from(high ^ self.seed[1]);
        let hash = (product as u64 ^ (product >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((u128::from(hash) * self.slots.len() as u128) >> 64) as usize
    }

    /// Fetches a slot and its neighbour, where a collision leads.
    #[inline(always)]
    fn prefetch(&self, home: usize) {
        self.slots.get(home).map(prefetch);
        self.slots.get(home + 2).map(prefetch);
    }

    #[cold]
    fn resize(&mut self, len: usize) {
        let mut slots = Vec::with_capacity(len);
        prefer_huge_pages(slots.spare_capacity_mut());
        slots.resize_with(len, || None);
        for (key, value) in std::mem::replace(&mut self.slots, slots).into_iter().flatten() {
            let mut at = self.home(key);
            while self.slots[at].is_some() {
                at = (at + 1) % len;
            }
            self.slots[at] = Some((key, value));
        }
    }
}

#[inline]
fn long_key(long_keys: &Buffer, key: SlotKey) -> &[u8] {
    let mut rest = &long_keys[(key.high.get() - LONG.get() - 1) as usize..];
    let len = take_varint(&mut rest).expect("a length was stored here");
    &rest[..len as usize]
}

static LOW_BYTES: [u128; 16] = {
    let mut masks = [0; 16];
    let mut len = 0;
    while len < 16 {
        masks[len] = (1 << (8 * len)) - 1;
        len += 1;
    }
    masks
};
