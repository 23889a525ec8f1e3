//! Partitions by key range, so that the parts in order form one sorted file.

use super::prefix::{is_cut, prefix};
use crate::types::PADDING;

const WIDTH: usize = 14;

/// Picks the `partitions - 1` keys that cut a sample of keys into even pieces.
pub fn choose_boundaries(mut sample: Vec<Vec<u8>>, partitions: u32) -> Vec<Vec<u8>> {
    sample.sort_unstable();
    let places = (1..partitions as usize).map(|part| part * sample.len() / partitions as usize);
    places.filter_map(|place| sample.get(place).cloned()).collect()
}

pub struct RangePartitioner<'a> {
    boundaries: &'a [Vec<u8>],
    prefixes: Vec<u128>,
}

impl<'a> RangePartitioner<'a> {
    pub fn new(boundaries: &'a [Vec<u8>]) -> Self {
        let prefix_of =
            |key: &Vec<u8>| prefix(&[key, &[0; PADDING][..]].concat(), key.len(), WIDTH);
        Self { boundaries, prefixes: boundaries.iter().map(prefix_of).collect() }
    }

    /// The number of boundaries at or below the key, which is the first `len` bytes of `padded`.
    #[inline(always)]
    pub fn partition(&self, padded: &[u8], len: usize) -> u32 {
        let key_prefix = prefix(padded, len, WIDTH);
        let below = self.prefixes.partition_point(|&boundary| boundary <= key_prefix);
        if self.prefixes.get(below.wrapping_sub(1)) == Some(&key_prefix)
            && is_cut(key_prefix, WIDTH)
        {
            return self.boundaries[..below].partition_point(|boundary| **boundary <= padded[..len])
                as u32;
        }
        below as u32
    }
}
