//! Samples a job's keys, for a total order. The sample depends on the input alone.

use super::{Portion, choose_boundaries};
use crate::input::{InputFile, Range, Split};

/// Many short windows, so that input that is already ordered is sampled evenly too.
const WINDOWS_PER_REDUCE: u64 = 32;
/// The first sample has this many times fewer windows, and longer ones: each costs a request to a
/// server. It is enough if its keys [`are_shuffled`].
pub const COARSE: u64 = 8;
const MAX_WINDOWS: u64 = 16_000;
const WINDOW_BYTES: u64 = 256 << 10;
const RECORDS_PER_WINDOW: u64 = 16;

/// A cut key is still a fine boundary.
pub const MAX_SAMPLED_KEY_BYTES: usize = 512;
const MAX_KEYS: usize = 1 << 18;

/// Evenly spaced windows on the input, each with its split's source.
pub fn windows(
    splits: &[Split],
    reduces: u32,
    coarseness: u64,
    can_split: impl Fn(u32, &InputFile) -> bool,
) -> Vec<(u32, Portion)> {
    let total: u64 = splits.iter().map(Split::size).sum();
    let count = (WINDOWS_PER_REDUCE * u64::from(reduces)).min(MAX_WINDOWS) / coarseness;
    let (spacing, records) = ((total / count).max(1), RECORDS_PER_WINDOW * coarseness);
    // Only where records are huge is a window read to its end, and sampling is a serial step.
    let window_bytes = (spacing / 8).clamp(WINDOW_BYTES / 4, WINDOW_BYTES).min(spacing);
    let mut windows = Vec::new();
    let mut before = 0u64;
    for split in splits {
        for range in &split.ranges {
            let starts =
                (before.next_multiple_of(spacing) - before..range.len).step_by(spacing as usize);
            before += range.len;
            if range.file.as_ref().is_none_or(|file| can_split(split.source, file)) {
                windows.extend(starts.map(|start| {
                    let len = window_bytes.min(range.len - start);
                    let range = Range { file: range.file.clone(), start: range.start + start, len };
                    (split.source, Portion { range, max_records: records })
                }));
            } else if let count @ 1.. = starts.count() as u64 {
                windows.push((
                    split.source,
                    Portion { range: range.clone(), max_records: count * records },
                ));
            }
        }
    }
    windows
}

/// Whether every stretch of a coarse sample's `keys` is spread as the whole is, so that it does not
/// matter where the windows are.
pub fn are_shuffled(keys: &[Vec<u8>]) -> bool {
    const STRETCH: usize = (RECORDS_PER_WINDOW * COARSE) as usize;
    let share_below = |keys: &[Vec<u8>], cut: &Vec<u8>| {
        keys.iter().filter(|key| *key < cut).count() as f64 / keys.len() as f64
    };
    keys.len() >= 4 * STRETCH
        && choose_boundaries(keys.to_vec(), 4).iter().all(|quartile| {
            let overall = share_below(keys, quartile);
            // Over four standard deviations.
            keys.chunks_exact(STRETCH).all(|it| (share_below(it, quartile) - overall).abs() < 0.2)
        })
}

/// Keeps the keys that it is given, thinning them evenly if they grow too many.
#[derive(Default)]
pub struct KeySample {
    pub keys: Vec<Vec<u8>>,
    seen: u64,
    thinnings: u32,
}

impl KeySample {
    pub fn add(&mut self, key: &[u8]) {
        self.seen += 1;
        if self.seen.is_multiple_of(1 << self.thinnings) {
            self.keys.push(key[..key.len().min(MAX_SAMPLED_KEY_BYTES)].to_vec());
        }
        if self.keys.len() == MAX_KEYS {
            self.keys = std::mem::take(&mut self.keys).into_iter().step_by(2).collect();
            self.thinnings += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_keys_in_no_order_are_shuffled() {
        let hash = |number: u64| xxhash_rust::xxh3::xxh3_64(&number.to_le_bytes());
        let holds = |key: &dyn Fn(u64) -> u64| {
            are_shuffled(&Vec::from_iter((0..4_096).map(|it| key(it).to_be_bytes().to_vec())))
        };
        assert!(holds(&hash) && holds(&|it| hash(it) % 3));
        assert!(!holds(&|it| it), "sorted");
        assert!(!holds(&|it| hash(it / 128)), "in runs");
        assert!(!holds(&|it| if it < 128 { it } else { hash(it) }), "partly sorted");
    }
}
