//! Tells splits where their data is stored.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::model::{InputFile, Location, Split};
use crate::store::{self, Block};

/// Lookups that are made at once. Each is a round trip to a NameNode.
const THREADS: usize = 8;

/// Gives each split that names no place the hosts that have most of its bytes, and their racks.
pub fn locate(splits: &mut [Split]) {
    let is_in_blocks = |file: &InputFile| file.block_bytes > 0;
    if !splits.iter().flat_map(|it| &it.ranges).flat_map(|it| &it.file).any(is_in_blocks) {
        return;
    }
    std::thread::scope(|scope| {
        for share in splits.chunks_mut(splits.len().div_ceil(THREADS)) {
            scope.spawn(|| {
                let mut known = None;
                let unplaced =
                    share.iter_mut().filter(|it| it.hosts.is_empty() && it.racks.is_empty());
                unplaced.for_each(|split| place(split, &mut known));
            });
        }
    });
}

/// `known` holds the blocks of the last file, which the next split mostly shares.
fn place(split: &mut Split, known: &mut Option<(Location, Vec<Block>)>) {
    let mut bytes_on: BTreeMap<(String, String), u64> = BTreeMap::new();
    for range in &split.ranges {
        let Some(InputFile { location, block_bytes: 1.., .. }) = &range.file else { continue };
        known.take_if(|(last, _)| last != location);
        let (_, blocks) = known.get_or_insert_with(|| {
            // The job can do without.
            (location.clone(), store::of(location).blocks(location.path()).unwrap_or_default())
        });
        let first = blocks.partition_point(|block| block.offset + block.len <= range.start);
        for block in blocks[first..].iter().take_while(|block| block.offset < range.end()) {
            let shared =
                (block.offset + block.len).min(range.end()) - block.offset.max(range.start);
            for replica in &block.replicas {
                *bytes_on.entry(replica.clone()).or_default() += shared;
            }
        }
    }
    let mut places: Vec<_> = bytes_on.into_iter().collect();
    places.sort_by_key(|(_, bytes)| Reverse(*bytes));
    let most = places.first().map_or(0, |(_, bytes)| *bytes);
    let best = places.into_iter().take_while(|(_, bytes)| *bytes > most / 4 * 3);
    (split.hosts, split.racks) = best.map(|(place, _)| place).unzip();
    split.racks.sort_unstable();
    split.racks.dedup();
}
