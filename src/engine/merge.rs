//! Merges sorted segments, a window at a time.
//!
//! A window is all records up to some key. Its keys are close together, so they share a stem, and
//! its records are in the cache. Sorting such a window is faster than a tree of comparisons, and
//! hardly slows as the segments grow in number or their keys in length.

use anyhow::Result;

use super::prefix::shared_len;
use super::record::Shape;
use super::run::{Run, START_BITS};
use super::segment::{self, SegmentReader, SegmentWriter};
use super::sort::{self, LOOKAHEAD, Sorter};
use crate::Task;
use crate::model::{Settings, settings};
use crate::runner::protocol::Segment;
use crate::sys::prefetch;

/// A record's place is the number of its run, then its start there. So the earlier run wins a tie,
/// which keeps a key's values in input order.
const MAX_RUNS: u64 = (1 << (32 - START_BITS)) - 1;

/// About the most records in a window, and the least that a run may give to one.
const WINDOW_RECORDS: usize = 4_096;
const LEAST_SHARE: usize = 64;

/// The most segments that a task reads at once.
pub fn fan_in(settings: &Settings) -> Result<usize> {
    Ok(settings.number(settings::SORT_FACTOR, 2..=MAX_RUNS)?.unwrap_or(100) as usize)
}

/// A cursor over the records of many segments, in order.
pub struct Merger<'t> {
    task: &'t Task,
    reports_progress: bool,
    runs: Vec<Run>,
    /// The window's entries, in order.
    window: Vec<u128>,
    /// Which of them is the current one.
    at: usize,
    scratch: Vec<u128>,
    sorter: Sorter,
}

impl<'t> Merger<'t> {
    /// Opens `segments` at their first record, after merging neighbours on disk if they are too many.
    pub fn open(task: &'t Task, mut segments: Vec<Segment>) -> Result<Self> {
        segments.retain(|segment| !segment::is_empty(segment.extent));
        let fan_in = fan_in(task.settings())?;
        let mut files_made = 0;
        while segments.len() > fan_in {
            let mut excess = segments.len() - fan_in;
            let mut rest = std::mem::take(&mut segments).into_iter();
            while excess > 0 && rest.len() > 1 {
                let neighbours: Vec<_> = rest.by_ref().take(fan_in.min(excess + 1)).collect();
                excess -= neighbours.len() - 1;
                files_made += 1;
                let path = task.scratch_dir().join(format!("{MERGED}{files_made}"));
                let mut writer = SegmentWriter::create(&path, 0, 0)?;
                Self::over(task, neighbours)?.copy_to(&mut writer)?;
                let extent = writer.end_segment()?;
                writer.finish()?;
                segments.push(Segment { path, extent, producer: None });
            }
            segments.extend(rest);
        }
        Self::over(task, segments)
    }

    pub(crate) fn reporting_progress(self) -> Self {
        Self { reports_progress: true, ..self }
    }

    fn over(task: &'t Task, segments: Vec<Segment>) -> Result<Self> {
        let mut runs = Vec::new();
        for segment in segments {
            let path = segment.path.clone();
            runs.push(Run::new(SegmentReader::open(segment)?));
            if path
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(MERGED.as_bytes()))
            {
                // Read once: its space comes back when the reader closes it.
                std::fs::remove_file(path)?;
            }
        }
        let (window, scratch, sorter) = Default::default();
        let mut merger =
            Self { task, reports_progress: false, runs, window, at: 0, scratch, sorter };
        merger.next_window()?;
        Ok(merger)
    }

    /// The current record's sort key and payload, or `None` at the end.
    #[inline(always)]
    pub fn current(&self) -> Option<(&[u8], &[u8])> {
        self.record(self.at).map(|record| Shape::of(record).split(record))
    }

    #[inline(always)]
    pub fn advance(&mut self) -> Result<()> {
        self.at += 1;
        if self.at >= self.window.len() {
            return self.next_window();
        }
        self.record(self.at + LOOKAHEAD).and_then(|ahead| ahead.get(PREFETCHED_BYTE)).map(prefetch);
        Ok(())
    }

    /// Writes the remaining records, and returns how many there were.
    pub(super) fn copy_to(mut self, writer: &mut SegmentWriter) -> Result<u64> {
        let mut records = 0;
        while let Some(record) = self.record(self.at) {
            writer.put_encoded(&record[..Shape::of(record).end])?;
            records += 1;
            self.advance()?;
        }
        Ok(records)
    }

    #[inline(always)]
    fn record(&self, index: usize) -> Option<&[u8]> {
        self.window.get(index).map(|&entry| record_at(&self.runs, sort::place_of(entry)))
    }

    #[inline(never)]
    fn next_window(&mut self) -> Result<()> {
        let Self { runs, window, scratch, .. } = self;
        let read = runs.iter_mut().map(Run::top_up).sum::<Result<u64>>()?;
        self.task.advance(if self.reports_progress { read } else { 0 });
        runs.retain(|run| !run.waiting().is_empty());
        let counts = window_counts(runs);
        let taken = || runs.iter().zip(&counts).map(|(run, &count)| (run, &run.waiting()[..count]));
        let ends = taken().flat_map(|(run, starts)| {
            [starts.first(), starts.last()].into_iter().flatten().map(|&start| run.record(start))
        });
        let stem = ends
            .map(Shape::padded_key)
            .reduce(|(stem, limit), (key, len)| (stem, shared_len(stem, key, limit.min(len))));
        let depth = stem.map_or(0, |(_, len)| len);
        window.clear();
        for ((run, starts), number) in taken().zip(0u32..) {
            window.extend(starts.iter().map(|&start| {
                let (key, len) = Shape::padded_key(run.record(start));
                sort::entry(0, &key[depth..], len - depth, number << START_BITS | start)
            }));
        }
        if !counts.contains(&window.len()) {
            scratch.resize(window.len(), 0);
            self.sorter.sort(window, scratch, depth, |place| record_at(runs, place));
        }
        runs.iter_mut().zip(counts).for_each(|(run, count)| run.take(count));
        self.at = 0;
        Ok(())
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
        // In input that was nearly in order, most runs have nothing to give.
        if fits(&offer[0]) { offer.partition_point(fits) } else { 0 }
    };
    offers.enumerate().map(count).collect()
}

/// Starts the names of the files that hold an earlier pass's result.
const MERGED: &str = "merged-";
