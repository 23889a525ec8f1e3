//! Samples a job's keys, for a total order. The sample depends on the input alone.

use super::total_order::choose_boundaries;
use super::{Batch, Portion};
use crate::input::{InputFile, Range, Split};

/// Many short windows, so that input that is already ordered is sampled evenly too.
const WINDOWS_PER_REDUCE: u64 = 32;
/// The first sample has this many times fewer windows, and longer ones: each costs a request to a
/// server. It is enough if it [is shuffled](KeySample::is_shuffled).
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

/// Keeps the keys that it is given, thinning them evenly if they grow too many.
#[derive(Default)]
pub struct KeySample {
    keys: Batch,
    seen: u64,
    thinnings: u32,
}

impl KeySample {
    pub fn add(&mut self, key: &[u8]) {
        self.seen += 1;
        if self.seen.is_multiple_of(1 << self.thinnings) {
            self.keep(&key[..key.len().min(MAX_SAMPLED_KEY_BYTES)]);
        }
        if self.keys.records() == MAX_KEYS {
            std::mem::take(&mut self.keys).iter().step_by(2).for_each(|(key, _)| self.keep(key));
            self.thinnings += 1;
        }
    }

    pub fn boundaries(&self, partitions: u32) -> Vec<Vec<u8>> {
        choose_boundaries(self.keys.iter().map(|(key, _)| key), partitions)
    }

    /// Whether every stretch of a coarse sample is spread as the whole is, so that it does not
    /// matter where the windows are.
    pub fn is_shuffled(&self) -> bool {
        const STRETCH: usize = (RECORDS_PER_WINDOW * COARSE) as usize;
        let share =
            |flags: &[bool]| flags.iter().filter(|&&it| it).count() as f64 / flags.len() as f64;
        self.keys.records() >= 4 * STRETCH
            && self.boundaries(4).iter().all(|quartile| {
                let are_below = Vec::from_iter(self.keys.iter().map(|(key, _)| *key < **quartile));
                let overall = share(&are_below);
                // Over four standard deviations.
                are_below.chunks_exact(STRETCH).all(|it| (share(it) - overall).abs() < 0.2)
            })
    }

    fn keep(&mut self, key: &[u8]) {
        self.keys.bytes.put(key);
        self.keys.seal(self.keys.bytes.len());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_keys_in_no_order_are_shuffled() {
        let hash = |number: u64| xxhash_rust::xxh3::xxh3_64(&number.to_le_bytes());
        let holds = |key: &dyn Fn(u64) -> u64| {
            let mut sample = KeySample::default();
            (0..4_096).for_each(|it| sample.add(&key(it).to_be_bytes()));
            sample.is_shuffled()
        };
        assert!(holds(&hash) && holds(&|it| hash(it) % 3));
        assert!(!holds(&|it| it), "sorted");
        assert!(!holds(&|it| hash(it / 128)), "in runs");
        assert!(!holds(&|it| if it < 128 { it } else { hash(it) }), "partly sorted");
    }
}
