//! What each tracker did, and when.

use std::collections::BTreeMap;

use millrun::model::{AttemptId, TaskKind};
use millrun_protocol::report::{AttemptRecord, AttemptState};
use serde::Serialize;

use crate::source::kind_name;

/// Up to these, each attempt is a bar. Beyond, a row shows how many ran at each moment.
const MAX_BARS: usize = 1_500;
const MAX_LANES: usize = 96;

/// Beyond this, trackers share rows.
const MAX_ROWS: usize = 48;
const COLUMNS: usize = 200;

#[derive(Default, Serialize)]
pub struct Timeline {
    /// When the first attempt started, in milliseconds since 1970.
    pub start_ms: u64,
    pub span_ms: u64,
    pub attempts: usize,
    pub rows: Vec<Row>,
}

#[derive(Default, Serialize)]
pub struct Row {
    pub trackers: Vec<String>,
    /// Within a lane, bars do not overlap. Empty if there are `columns`.
    pub lanes: Vec<Vec<Bar>>,
    /// Equal parts of the span.
    pub columns: Vec<Column>,
}

#[derive(Serialize)]
pub struct Bar {
    pub attempt: AttemptId,
    pub kind: &'static str,
    pub state: AttemptState,
    /// From the timeline's start.
    pub offset_ms: u64,
    pub elapsed_ms: u64,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Column {
    /// How many ran at once, on average.
    pub maps: f32,
    pub reduces: f32,
    /// How many failed in this time.
    pub failures: u32,
}

impl Timeline {
    pub fn of<'a>(attempts: impl Iterator<Item = &'a AttemptRecord>) -> Self {
        let mut by_tracker = BTreeMap::<&str, Vec<&AttemptRecord>>::new();
        let (mut start_ms, mut end_ms, mut count) = (u64::MAX, 0, 0);
        for record in attempts {
            by_tracker.entry(&record.tracker).or_default().push(record);
            start_ms = start_ms.min(record.started_ms);
            end_ms = end_ms.max(record.started_ms + record.elapsed_ms);
            count += 1;
        }
        if count == 0 {
            return Self::default();
        }
        let span_ms = (end_ms - start_ms).max(1);
        let mut timeline = Self { start_ms, span_ms, attempts: count, rows: Vec::new() };
        let trackers = Vec::from_iter(by_tracker);
        if count <= MAX_BARS {
            timeline.rows = trackers.iter().map(|(name, all)| timeline.bars(name, all)).collect();
            if timeline.rows.iter().map(|row| row.lanes.len()).sum::<usize>() <= MAX_LANES {
                return timeline;
            }
        }
        let groups = trackers.chunks(trackers.len().div_ceil(MAX_ROWS));
        timeline.rows = groups.map(|group| timeline.load(group)).collect();
        timeline
    }

    fn bars(&self, tracker: &str, records: &[&AttemptRecord]) -> Row {
        let bar = |record: &&AttemptRecord| Bar {
            attempt: record.attempt,
            kind: kind_name(record.attempt.task.kind),
            state: record.state,
            offset_ms: record.started_ms - self.start_ms,
            elapsed_ms: record.elapsed_ms,
        };
        let mut bars: Vec<Bar> = records.iter().map(bar).collect();
        bars.sort_by_key(|bar| (bar.offset_ms, bar.elapsed_ms > 0, bar.attempt));
        let mut lanes: Vec<Vec<Bar>> = Vec::new();
        for bar in bars {
            let has_ended = |last: &Bar| last.offset_ms + last.elapsed_ms <= bar.offset_ms;
            match lanes.iter_mut().find(|lane| lane.last().is_some_and(has_ended)) {
                Some(lane) => lane.push(bar),
                None => lanes.push(vec![bar]),
            }
        }
        Row { trackers: vec![tracker.into()], lanes, columns: Vec::new() }
    }

    fn load(&self, group: &[(&str, Vec<&AttemptRecord>)]) -> Row {
        let mut columns = vec![Column::default(); COLUMNS];
        let place = |ms: u64| (ms - self.start_ms) as f64 * COLUMNS as f64 / self.span_ms as f64;
        for record in group.iter().flat_map(|(_, records)| records) {
            let (from, to) =
                (place(record.started_ms), place(record.started_ms + record.elapsed_ms));
            let [first, last] = [from, to].map(|place| (place as usize).min(COLUMNS - 1));
            columns[last].failures += u32::from(record.state == AttemptState::Failed);
            for (index, column) in (first..).zip(&mut columns[first..=last]) {
                let covered = (to.min(index as f64 + 1.0) - from.max(index as f64)) as f32;
                match record.attempt.task.kind {
                    TaskKind::Map => column.maps += covered,
                    TaskKind::Reduce => column.reduces += covered,
                    TaskKind::Setup | TaskKind::Cleanup => {}
                }
            }
        }
        let trackers = group.iter().map(|(name, _)| (*name).into()).collect();
        Row { trackers, lanes: Vec::new(), columns }
    }

    /// Round times to label the axis with.
    pub fn ticks(&self) -> impl Iterator<Item = u64> + use<> {
        const SECONDS: [u64; 16] =
            [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1_800, 3_600, 7_200, 21_600, 43_200];
        let steps = [1, 2, 5, 10, 20, 50, 100, 200, 500].into_iter();
        let days = (0..).map(|doublings| 86_400_000 << doublings);
        let mut steps = steps.chain(SECONDS.map(|seconds| seconds * 1_000)).chain(days);
        let step = steps.find(|step| self.span_ms / step < 10).expect("the steps never end");
        (0..self.span_ms - self.span_ms / 25).step_by(step as usize)
    }

    pub fn has_bars(&self) -> bool {
        self.rows.iter().all(|row| row.columns.is_empty())
    }

    /// The most that ran at once in any row, which all rows are scaled to.
    pub fn peak(&self) -> f32 {
        let columns = self.rows.iter().flat_map(|row| &row.columns);
        columns.map(|column| column.maps + column.reduces).fold(1.0, f32::max)
    }
}

impl Row {
    /// The outlines of the maps and of all tasks, as SVG paths in a box of one unit a column by 100.
    pub fn outlines(&self, timeline: &Timeline) -> [String; 2] {
        let scale = 100.0 / timeline.peak();
        let outline = |running: fn(&Column) -> f32| {
            let heights = self.columns.iter().map(|column| (running(column) * scale).ceil());
            let steps: String = heights.map(|height| format!("V{}h1", 100.0 - height)).collect();
            format!("M0 100{steps}V100z")
        };
        [outline(|column| column.maps), outline(|column| column.maps + column.reduces)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::charts::testing::attempt;

    #[test]
    fn a_tracker_has_a_lane_for_each_attempt_that_ran_at_once() {
        let times = [[110, 130], [100, 120], [120, 125], [130, 140]];
        let mut records = Vec::from_iter(times.map(|ms| attempt(TaskKind::Map, 0, "birch", ms)));
        records.push(attempt(TaskKind::Reduce, 0, "ash", [140, 150]));
        let timeline = Timeline::of(records.iter());
        let offsets = |row: &Row| -> Vec<Vec<u64>> {
            row.lanes.iter().map(|lane| lane.iter().map(|bar| bar.offset_ms).collect()).collect()
        };
        assert_eq!((timeline.start_ms, timeline.span_ms), (100, 50));
        assert_eq!(offsets(&timeline.rows[0]), [[40]]);
        assert_eq!(offsets(&timeline.rows[1]), [vec![0, 20, 30], vec![10]]);
    }

    #[test]
    fn a_large_job_has_a_picture_of_fixed_size_that_loses_no_time_and_no_failure() {
        let record = |index: u32| {
            let start = u64::from(index) * 3;
            let ms = [start, start + u64::from(index) % 5_000];
            let mut record = attempt(TaskKind::Map, index, &format!("host{}", index % 1_000), ms);
            if index.is_multiple_of(9_999) {
                record.state = AttemptState::Failed;
            }
            record
        };
        let records: Vec<_> = (0..100_000).map(record).collect();
        let timeline = Timeline::of(records.iter());
        assert!(timeline.rows.len() <= MAX_ROWS);
        assert_eq!(timeline.rows.iter().map(|row| row.trackers.len()).sum::<usize>(), 1_000);

        let columns = || timeline.rows.iter().flat_map(|row| &row.columns);
        assert_eq!(columns().map(|column| column.failures).sum::<u32>(), 11);
        let column_ms = timeline.span_ms as f64 / COLUMNS as f64;
        let drawn: f64 = columns().map(|column| f64::from(column.maps) * column_ms).sum();
        let spent: u64 = records.iter().map(|record| record.elapsed_ms).sum();
        assert!((drawn / spent as f64 - 1.0).abs() < 1e-4);
    }
}
