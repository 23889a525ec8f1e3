//! Samples a job's keys, for a total order. The sample depends on the input alone.

use anyhow::Result;

use super::route::{Routing, Sink};
use super::source::{Portion, Source};
use crate::engine::Batch;
use crate::input::{Range, Split};

/// Many short windows, so that input that is already ordered is sampled evenly too.
const WINDOWS_PER_REDUCE: u64 = 32;
const MAX_WINDOWS: u64 = 16_000;
const WINDOW_BYTES: u64 = 256 << 10;
const RECORDS_PER_WINDOW: u64 = 16;

/// A cut key is still a fine boundary.
const MAX_KEY_BYTES: usize = 512;
const MAX_KEYS: usize = 1 << 18;

/// Evenly spaced windows on the input, for each source.
pub fn windows(sources: &[Source], splits: &[Split], reduces: u32) -> Vec<Vec<Portion>> {
    let total: u64 = splits.iter().map(Split::size).sum();
    let spacing = (total / (WINDOWS_PER_REDUCE * u64::from(reduces)).min(MAX_WINDOWS)).max(1);
    let mut windows = vec![Vec::new(); sources.len()];
    let mut before = 0u64;
    for split in splits {
        let (source, windows) =
            (&sources[split.source as usize], &mut windows[split.source as usize]);
        for range in &split.ranges {
            let starts =
                (before.next_multiple_of(spacing) - before..range.len).step_by(spacing as usize);
            before += range.len;
            if range.file.as_ref().is_none_or(|file| source.format.can_split(file)) {
                windows.extend(starts.map(|start| {
                    let len = spacing.min(WINDOW_BYTES).min(range.len - start);
                    let range = Range { file: range.file.clone(), start: range.start + start, len };
                    Portion { range, max_records: RECORDS_PER_WINDOW }
                }));
            } else if let count @ 1.. = starts.count() as u64 {
                windows.push(Portion {
                    range: range.clone(),
                    max_records: count * RECORDS_PER_WINDOW,
                });
            }
        }
    }
    windows
}

/// Keeps the group keys that it is given, thinning them evenly if they grow too many.
pub struct Sampler<'a> {
    routing: &'a Routing,
    scratch: Batch,
    pub keys: Vec<Vec<u8>>,
    seen: u64,
    stride: u64,
}

impl<'a> Sampler<'a> {
    pub fn new(routing: &'a Routing) -> Self {
        Self { routing, scratch: Batch::default(), keys: Vec::new(), seen: 0, stride: 1 }
    }
}

impl Sink for Sampler<'_> {
    fn accept(&mut self, batch: &Batch) -> Result<()> {
        for (key, _) in self.routing.group_keys(batch, &mut self.scratch)?.iter() {
            self.seen += 1;
            if self.seen.is_multiple_of(self.stride) {
                self.keys.push(key[..key.len().min(MAX_KEY_BYTES)].to_vec());
            }
            if self.keys.len() == MAX_KEYS {
                self.keys = std::mem::take(&mut self.keys).into_iter().step_by(2).collect();
                self.stride *= 2;
            }
        }
        Ok(())
    }
}
