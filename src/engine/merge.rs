//! Merges sorted segments with a loser tree on cached key prefixes.

use std::hint::select_unpredictable;

use anyhow::Result;

use super::prefix::{is_cut, prefix};
use super::segment::{self, SegmentReader, SegmentWriter};
use crate::Task;
use crate::model::{Settings, settings};
use crate::runner::protocol::Segment;

/// A head is a key's [`prefix`] with the number of its run in the low bits. So the earlier run
/// wins a tie, which keeps a key's values in input order.
const WIDTH: usize = 14;
const RUN_BITS: u32 = 12;
const RUN_MASK: usize = (1 << RUN_BITS) - 1;
/// Above every prefix that is not cut; a cut one with these bits is told apart by `Merger::beats`.
const EXHAUSTED: u128 = u128::MAX;

/// The most segments that a task reads at once.
pub fn fan_in(settings: &Settings) -> Result<usize> {
    Ok(settings.number(settings::SORT_FACTOR, 2..=RUN_MASK as u64)?.unwrap_or(100) as usize)
}

/// A cursor over the records of many segments, in order.
pub struct Merger<'t> {
    task: &'t Task,
    reports_progress: bool,
    runs: Vec<SegmentReader>,
    /// Node 0 is the winner. Every other node holds the loser of the match played there.
    tree: Vec<u128>,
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
                let mut writer = SegmentWriter::create(&path, 0)?;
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
        let mut merger = Self { task, reports_progress: false, runs: Vec::new(), tree: Vec::new() };
        for segment in segments {
            let path = segment.path.clone();
            merger.runs.push(SegmentReader::open(segment)?);
            if path
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(MERGED.as_bytes()))
            {
                // Read once: its space comes back when the reader closes it.
                std::fs::remove_file(path)?;
            }
        }
        let count = merger.runs.len();
        let mut winners = vec![EXHAUSTED; (2 * count).max(2)];
        for run in 0..count {
            winners[count + run] = merger.next_head(run)?;
        }
        merger.tree = vec![EXHAUSTED; count.max(1)];
        for node in (1..count).rev() {
            (winners[node], merger.tree[node]) =
                merger.play(winners[2 * node], winners[2 * node + 1]);
        }
        merger.tree[0] = winners[1];
        Ok(merger)
    }

    /// The current record's sort key and payload, or `None` at the end.
    #[inline(always)]
    pub fn current(&self) -> Option<(&[u8], &[u8])> {
        self.winner().map(SegmentReader::pair)
    }

    #[inline]
    pub fn advance(&mut self) -> Result<()> {
        let run = run_of(self.tree[0]);
        if run >= self.runs.len() {
            return Ok(());
        }
        let mut winner = self.next_head(run)?;
        let mut node = (self.runs.len() + run) / 2;
        while node > 0 {
            (winner, self.tree[node]) = self.play(winner, self.tree[node]);
            node /= 2;
        }
        self.tree[0] = winner;
        Ok(())
    }

    /// Writes the remaining records, and returns how many there were.
    pub(super) fn copy_to(mut self, writer: &mut SegmentWriter) -> Result<u64> {
        let mut records = 0;
        while let Some(run) = self.winner() {
            writer.put_encoded(run.encoded())?;
            records += 1;
            self.advance()?;
        }
        Ok(records)
    }

    #[inline(always)]
    fn winner(&self) -> Option<&SegmentReader> {
        self.runs.get(run_of(self.tree[0]))
    }

    #[inline(always)]
    fn next_head(&mut self, run: usize) -> Result<u128> {
        let reader = &mut self.runs[run];
        let report = |bytes| self.task.advance(if self.reports_progress { bytes } else { 0 });
        if !reader.advance(report)? {
            return Ok(EXHAUSTED);
        }
        let (padded, len) = reader.padded_key();
        Ok(prefix(padded, len, WIDTH) | run as u128)
    }

    /// Returns the winner, then the loser.
    #[inline(always)]
    fn play(&self, a: u128, b: u128) -> (u128, u128) {
        let undecided = ((a ^ b) >> RUN_BITS == 0) & is_cut(a, WIDTH);
        let a_wins = if undecided { self.beats(a, b) } else { a < b };
        select_unpredictable(a_wins, (a, b), (b, a))
    }

    /// Compares the rest of two keys whose prefixes tie.
    #[inline]
    fn beats(&self, a: u128, b: u128) -> bool {
        match (self.runs.get(run_of(a)), self.runs.get(run_of(b))) {
            (Some(x), Some(y)) => (&x.pair().0[WIDTH..], a) < (&y.pair().0[WIDTH..], b),
            _ => a < b,
        }
    }
}

/// Starts the names of the files that hold an earlier pass's result.
const MERGED: &str = "merged-";

#[inline(always)]
fn run_of(head: u128) -> usize {
    head as usize & RUN_MASK
}
