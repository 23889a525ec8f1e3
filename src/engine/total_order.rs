//! Partitions by key range, so that the parts in order form one sorted file.

use crate::sys::first_16;

/// Picks the `partitions - 1` keys that cut a sample of keys into even pieces.
pub fn choose_boundaries<'k>(
    sample: impl Iterator<Item = &'k [u8]>,
    partitions: u32,
) -> Vec<Vec<u8>> {
    let mut sample = Vec::from_iter(sample.map(|key| (head(key), key)));
    sample.sort_unstable();
    let places = (1..partitions as usize).map(|part| part * sample.len() / partitions as usize);
    places.filter_map(|place| Some(sample.get(place)?.1.to_vec())).collect()
}

pub struct RangePartitioner<'a> {
    boundaries: &'a [Vec<u8>],
    /// What all boundaries start with.
    stem: &'a [u8],
    /// Of each boundary, after the stem.
    heads: Vec<u64>,
}

impl<'a> RangePartitioner<'a> {
    pub fn new(boundaries: &'a [Vec<u8>]) -> Self {
        let stem = match boundaries {
            [first, .., last] => {
                &first[..first.iter().zip(last).take_while(|(a, b)| a == b).count()]
            }
            _ => &[],
        };
        let heads = boundaries.iter().map(|boundary| head(&boundary[stem.len()..])).collect();
        Self { boundaries, stem, heads }
    }

    /// The number of boundaries at or below `key`.
    #[inline(always)]
    pub fn partition(&self, key: &[u8]) -> u32 {
        let rest = if self.stem.is_empty() { Some(key) } else { key.strip_prefix(self.stem) };
        if let Some(key_head) = rest.map(head) {
            let below = self.heads.partition_point(|&boundary| boundary < key_head);
            if self.heads.get(below) != Some(&key_head) {
                return below as u32;
            }
        }
        self.boundaries.partition_point(|boundary| **boundary <= *key) as u32
    }
}

/// The first eight bytes as a number. Where two of these differ, they order as their keys do.
#[inline(always)]
fn head(key: &[u8]) -> u64 {
    (u128::from_be_bytes(first_16(key)) >> 64) as u64
}
