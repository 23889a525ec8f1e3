//! Merges any number of sorted segments, with a bounded number of them open.

use std::collections::HashMap;
use std::num::NonZero;

use anyhow::Result;

use super::record::Shape;
use super::relay::Relay;
use super::run::Run;
use super::segment::{self, SegmentReader, SegmentWriter};
use super::window::{MAX_RUNS, Window};
use crate::Task;
use crate::model::{Settings, settings};
use crate::runner::protocol::Segment;

/// Less is merged before a thread has paid for itself.
const LEAST_RELAYED_BYTES: u64 = 4 << 20;

/// The most segments that a task reads at once.
pub fn fan_in(settings: &Settings) -> Result<usize> {
    Ok(settings.number(settings::SORT_FACTOR, 2..=MAX_RUNS)?.unwrap_or(100) as usize)
}

/// A cursor over the records of many segments, in order.
pub struct Merger<'t> {
    task: &'t Task,
    reports_progress: bool,
    window: Window,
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

    /// A reduce's input. Where the job's reduces would leave half the cores idle, a thread merges ahead.
    pub(crate) fn of_reduce(task: &'t Task, segments: Vec<Segment>) -> Result<Self> {
        let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
        let is_relayed = segments.len() > 1
            && segments.iter().map(|it| it.extent.len).sum::<u64>() >= LEAST_RELAYED_BYTES
            && 2 * task.reduces() as usize <= cores();
        let merger = Self { reports_progress: true, ..Self::open(task, segments)? };
        if is_relayed { merger.relayed() } else { Ok(merger) }
    }

    pub(super) fn relayed(mut self) -> Result<Self> {
        self.window = Window::over(vec![Run::new(Relay::start(self.window)?)]);
        self.refill().map(|()| self)
    }

    fn over(task: &'t Task, segments: Vec<Segment>) -> Result<Self> {
        let (mut runs, mut open_files) = (Vec::new(), HashMap::new());
        for segment in segments {
            let path = segment.path.clone();
            runs.push(Run::new(SegmentReader::open(segment, &mut open_files)?));
            if path
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(MERGED.as_bytes()))
            {
                // Read once: its space comes back when the reader closes it.
                std::fs::remove_file(path)?;
            }
        }
        let mut merger = Self { task, reports_progress: false, window: Window::over(runs) };
        merger.refill().map(|()| merger)
    }

    /// The current record's sort key and payload, or `None` at the end.
    #[inline(always)]
    pub fn current(&self) -> Option<(&[u8], &[u8])> {
        Some(Shape::pair(self.window.current()?))
    }

    #[inline(always)]
    pub fn advance(&mut self) -> Result<()> {
        if self.window.step() { Ok(()) } else { self.refill() }
    }

    /// Writes the remaining records, and returns how many there were.
    pub(super) fn copy_to(mut self, writer: &mut SegmentWriter) -> Result<u64> {
        let mut records = 0;
        while let Some(record) = self.window.current() {
            writer.put_encoded(&record[..Shape::of(record).end])?;
            records += 1;
            self.advance()?;
        }
        Ok(records)
    }

    fn refill(&mut self) -> Result<()> {
        let read = self.window.refill()?;
        self.task.advance(if self.reports_progress { read } else { 0 });
        Ok(())
    }
}

/// Starts the names of the files that hold an earlier pass's result.
const MERGED: &str = "merged-";
