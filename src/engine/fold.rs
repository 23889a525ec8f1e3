//! A hash table that folds each key's values into one as they are emitted.
//!
//! Its speed is bound by cache misses. So a short key lives in its slot, and a batch goes through
//! in passes, each of which prefetches what the next one reads.

use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroU64;

use anyhow::Result;

use super::Batch;
use crate::sys::{prefer_huge_pages, prefetch_whole};
use crate::types::{Buffer, take_varint};

const INLINE_BYTES: usize = 15;
const FIRST_SLOTS: usize = 1 << 13;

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
    fn of(padded: &[u8], len: usize) -> Self {
        if len > INLINE_BYTES {
            return Self { low: hash_long(&padded[..len]), high: LONG };
        }
        let (bytes, _) = padded.first_chunk::<16>().expect("buffers are padded").as_chunks();
        let low = u64::from_le_bytes(bytes[0]) & LOW_BYTES[len][0];
        let high = u64::from_le_bytes(bytes[1]) & LOW_BYTES[len][1];
        Self { low, high: NonZeroU64::new(high | (len as u64 + 1) << 56).unwrap_or(LONG) }
    }

    #[inline(always)]
    fn home(self, seed: [u64; 2], slots: usize) -> usize {
        let product =
            u128::from(self.low ^ seed[0]) * u128::from(self.high.min(LONG).get() ^ seed[1]);
        let hash = (product as u64 ^ (product >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((u128::from(hash) * slots as u128) >> 64) as usize
    }

    #[inline(always)]
    fn is_long(self) -> bool {
        self.high >= LONG
    }

    /// Of a stored long key.
    #[inline(always)]
    fn place(self) -> usize {
        (self.high.get() - LONG.get() - 1) as usize
    }
}

type Slot<T> = Option<(SlotKey, T)>;

pub struct FoldTable<T> {
    /// Open addressing with linear probing, at most half full until it can grow no more.
    slots: Vec<Slot<T>>,
    len: usize,
    long_keys: Buffer,
    /// What the keys and values hold outside the slots.
    outside_bytes: usize,
    budget_bytes: usize,
    /// Random, so that no input collides by design. Nothing that is written depends on it.
    seed: [u64; 2],
    /// The batch's keys, each with its home slot.
    probes: Vec<(SlotKey, usize)>,
    /// The values whose keys are not at home, each with its place in the batch.
    strays: Vec<(usize, T)>,
}

impl<T> FoldTable<T> {
    const SLOT_BYTES: usize = size_of::<Slot<T>>();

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
            strays: Vec::new(),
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
        let Self { slots, long_keys, probes, strays, .. } = self;
        find_homes(batch, slots, self.seed, probes);
        fold_at_home(slots, long_keys, probes, values, &fold, strays);
        // All of a key's values stray or none does, so they keep their order.
        let mut strays = std::mem::take(strays);
        for (index, value) in strays.drain(..) {
            let (key, home) = self.probes[index];
            self.probe(key, home, || batch.key(index), value, &fold);
        }
        self.strays = strays;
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
        for slots in self.slots.chunks_mut(64) {
            // A mask, because no processor could predict which slots are taken.
            let mut taken = slots.iter().rfold(0, |mask, it| mask << 1 | u64::from(it.is_some()));
            while let Some((key, total)) =
                slots.get_mut(taken.trailing_zeros() as usize).and_then(Option::take)
            {
                taken &= taken - 1;
                let bytes = (u128::from(key.high.get()) << 64 | u128::from(key.low)).to_le_bytes();
                match key.is_long() {
                    true => each(long_key(&self.long_keys, key), total)?,
                    false => each(&bytes[..usize::from(bytes[INLINE_BYTES]) - 1], total)?,
                }
            }
        }
        self.long_keys.clear();
        (self.len, self.outside_bytes) = (0, 0);
        Ok(())
    }

    #[cold]
    fn resize(&mut self, len: usize) {
        let mut slots = Vec::with_capacity(len);
        prefer_huge_pages(slots.spare_capacity_mut());
        slots.resize_with(len, || None);
        for (key, value) in std::mem::replace(&mut self.slots, slots).into_iter().flatten() {
            let mut at = key.home(self.seed, len);
            while self.slots[at].is_some() {
                at = (at + 1) % len;
            }
            self.slots[at] = Some((key, value));
        }
    }
}

#[inline(never)]
fn find_homes<T>(
    batch: &Batch,
    slots: &[Slot<T>],
    seed: [u64; 2],
    probes: &mut Vec<(SlotKey, usize)>,
) {
    probes.resize(batch.records(), (SlotKey { low: 0, high: LONG }, 0));
    for (probe, (padded, len)) in probes.iter_mut().zip(batch.padded_keys()) {
        let key = SlotKey::of(padded, len);
        *probe = (key, key.home(seed, slots.len()));
        slots.get(probe.1).map(prefetch_whole);
    }
}

#[inline(never)]
fn fold_at_home<T>(
    slots: &mut [Slot<T>],
    long_keys: &Buffer,
    probes: &[(SlotKey, usize)],
    values: impl Iterator<Item = T>,
    fold: impl Fn(&mut T, T),
    strays: &mut Vec<(usize, T)>,
) {
    for (index, (&(key, home), value)) in probes.iter().zip(values).enumerate() {
        match &mut slots[home] {
            // A stored long key has its place in `high`, so only short keys match here.
            Some((stored, total)) if *stored == key => fold(total, value),
            slot => {
                match slot {
                    Some((stored, _)) if stored.is_long() && stored.low == key.low => {
                        let rest = &long_keys.padded()[stored.place()..];
                        rest.first_chunk::<48>().map(prefetch_whole)
                    }
                    Some(_) => slots.get(home + 2).map(prefetch_whole),
                    None => None,
                };
                strays.push((index, value));
            }
        }
    }
}

#[inline(never)]
fn hash_long(key: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(key)
}

#[inline]
fn long_key(long_keys: &Buffer, key: SlotKey) -> &[u8] {
    let mut rest = &long_keys[key.place()..];
    let len = take_varint(&mut rest).expect("a length was stored here");
    &rest[..len as usize]
}

const LOW_BYTES: [[u64; 2]; 16] = {
    let mut masks = [[0; 2]; 16];
    let mut len = 0;
    while len < 16 {
        let mask = (1u128 << (8 * len)) - 1;
        masks[len] = [mask as u64, (mask >> 64) as u64];
        len += 1;
    }
    masks
};
