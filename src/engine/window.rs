//! Merges sorted runs, a window at a time.
//!
//! A window is all records up to some key. Its keys are close together, so they share a stem, and
//! its records are in the cache. Sorting such a window is faster than a tree of comparisons, and
//! hardly slows as the runs grow in number or their keys in length.

use anyhow::Result;

use super::prefix::shared_len;
use super::record::Shape;
use super::run::{Run, START_BITS};
use super::sort::{self, LOOKAHEAD, MAX_STEM_BYTES, Sorter};
use crate::sys::prefetch;

/// A record's place is the number of its run, then its start there. So the earlier run wins a tie,
/// which keeps a key's values in input order.
pub const MAX_RUNS: u64 = (1 << (32 - START_BITS)) - 1;

/// About the most records in a window, and the least that a run may offer to one.
const WINDOW_RECORDS: usize = 4_096;
const LEAST_SHARE: usize = 64;

/// Empty before its first refill, and after the last record.
#[derive(Default)]
pub struct Window {
    runs: Vec<Run>,
    /// In order.
    entries: Vec<u128>,
    /// Which of them is the current one.
    at: usize,
    scratch: Vec<u128>,
    sorter: Sorter,
}

impl Window {
    pub fn over(runs: Vec<Run>) -> Self {
        Self { runs, ..Self::default() }
    }

    /// All bytes from the current record's start, through the padding.
    #[inline(always)]
    pub fn current(&self) -> Option<&[u8]> {
        self.record(self.at)
    }

    /// Moves to the window's next record. False if it needs a refill.
    #[inline(always)]
    pub fn step(&mut self) -> bool {
        self.at += 1;
        self.record(self.at + LOOKAHEAD).and_then(|ahead| ahead.get(PREFETCHED_BYTE)).map(prefetch);
        self.at < self.entries.len()
    }

    #[inline(always)]
    fn record(&self, index: usize) -> Option<&[u8]> {
        Some(record_at(&self.runs, sort::place_of(*self.entries.get(index)?)))
    }

    /// Moves to the first record of the next window, and returns how many bytes that has read.
    #[inline(never)]
    pub fn refill(&mut self) -> Result<u64> {
        self.entries.clear();
        self.at = 0;
        let read = self.runs.iter_mut().map(Run::top_up).sum::<Result<u64>>()?;
        self.runs.retain(|run| !run.waiting().is_empty());
        let counts = window_counts(&self.runs);
        self.enter(&counts);
        self.runs.iter_mut().zip(counts).for_each(|(run, count)| run.take(count));
        Ok(read)
    }

    /// Makes the sorted entries of this many of each run's waiting records.
    fn enter(&mut self, counts: &[usize]) {
        let Self { runs, entries, scratch, sorter, .. } = self;
        let all = runs.iter().zip(counts).zip(0u32..);
        let shares =
            all.map(|((run, &count), number)| (run, &run.waiting()[..count], number << START_BITS));
        let shares = shares.filter(|(_, starts, _)| !starts.is_empty());
        if shares.clone().count() == 1 {
            for (_, starts, run_place) in shares {
                entries.extend(starts.iter().map(|start| u128::from(run_place | start)));
            }
            return;
        }
        let ends = shares.clone().flat_map(|(run, starts, _)| {
            [starts[0], starts[starts.len() - 1]].map(|start| Shape::padded_key(run.record(start)))
        });
        let stem = ends.reduce(|(stem, limit), (key, len)| {
            (stem, shared_len(stem, key, limit.min(len).min(MAX_STEM_BYTES)))
        });
        let depth = stem.map_or(0, |(_, len)| len);
        for (run, starts, run_place) in shares {
            entries.extend(starts.iter().map(|&start| {
                let (key, len) = Shape::padded_key(run.record(start));
                sort::entry(0, &key[depth..], len - depth, run_place | start)
            }));
        }
        scratch.resize(entries.len(), 0);
        sorter.sort(entries, scratch, depth, |place| record_at(runs, place));
    }
}

/// The sort has fetched a record's start, so this is in its second cache line.
const PREFETCHED_BYTE: usize = 64;

#[inline(always)]
fn record_at(runs: &[Run], place: u32) -> &[u8] {
    runs[(place >> START_BITS) as usize].record(place & ((1 << START_BITS) - 1))
}

/// How many of each run's waiting records precede all records that are left for later.
fn window_counts(runs: &[Run]) -> Vec<usize> {
    let share = (WINDOW_RECORDS / runs.len().max(1)).max(LEAST_SHARE);
    let offers = runs.iter().map(|run| (run, &run.waiting()[..run.waiting().len().min(share)]));
    let limits = offers.clone().enumerate().filter(|(_, (run, offer))| run.has_over(offer.len()));
    let limit = limits.flat_map(|(number, (run, offer))| Some((run.key(*offer.last()?), number)));
    let limit = limit.min();
    let count = |(number, (run, offer)): (usize, (&Run, &[u32]))| {
        let fits = |&start: &u32| limit.is_none_or(|limit| (run.key(start), number) <= limit);
        match limit {
            Some((_, limiting)) if limiting == number => offer.len(),
            // In input that was nearly in order, most runs have nothing to give.
            _ if !fits(&offer[0]) => 0,
            _ => offer.partition_point(fits),
        }
    };
    offers.enumerate().map(count).collect()
}
