//! How evenly the reduces' input is spread, and which keys are to blame.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use millrun::model::{AttemptId, TaskKind};
use millrun_protocol::report::{AttemptRecord, AttemptState};
use serde::Serialize;

const MAX_BARS: usize = 128;
const MAX_HOT_KEYS: usize = 8;

/// Of the reduces that have succeeded.
#[derive(Default, Serialize)]
pub struct Partitions {
    pub count: usize,
    pub median_bytes: u64,
    pub largest_bytes: u64,
    pub records: u64,
    /// How many neighbouring partitions each bar stands for.
    pub per_bar: usize,
    /// The largest of each such group, so that skew is never averaged away.
    pub bars: Vec<Partition>,
    /// The largest first.
    pub hot_keys: Vec<HotKey>,
}

#[derive(Serialize)]
pub struct Partition {
    pub partition: u32,
    pub attempt: AttemptId,
    pub bytes: u64,
    pub records: u64,
}

#[derive(Serialize)]
pub struct HotKey {
    pub key: String,
    pub records: u64,
    pub partition: u32,
}

impl Partitions {
    pub fn of<'a>(attempts: impl Iterator<Item = &'a AttemptRecord>) -> Self {
        let has_reduced = |record: &&AttemptRecord| {
            record.attempt.task.kind == TaskKind::Reduce && record.state == AttemptState::Succeeded
        };
        // A later success replaces an earlier one.
        let by_index = attempts.filter(has_reduced).map(|it| (it.attempt.task.index, it));
        let reduces: Vec<_> = BTreeMap::from_iter(by_index).into_values().collect();
        let mut sizes: Vec<u64> = reduces.iter().map(|reduce| reduce.input_bytes).collect();
        let Some(&largest_bytes) = sizes.iter().max() else { return Self::default() };
        let median_bytes = *sizes.select_nth_unstable((reduces.len() - 1) / 2).1;

        let per_bar = reduces.len().div_ceil(MAX_BARS);
        let groups = reduces.chunks(per_bar);
        let bars = groups.filter_map(|group| group.iter().max_by_key(|it| it.input_bytes));
        let bars = bars.map(|reduce| Partition {
            partition: reduce.attempt.task.index,
            attempt: reduce.attempt,
            bytes: reduce.input_bytes,
            records: reduce.input_records,
        });
        Self {
            count: reduces.len(),
            median_bytes,
            largest_bytes,
            records: reduces.iter().map(|reduce| reduce.input_records).fold(0, u64::saturating_add),
            per_bar,
            bars: bars.collect(),
            hot_keys: hottest(&reduces),
        }
    }

    /// How many times the median the largest is.
    pub fn skew(&self) -> Option<f64> {
        let is_meaningful = self.count > 1 && self.median_bytes > 0;
        is_meaningful.then(|| self.largest_bytes as f64 / self.median_bytes as f64)
    }

    pub fn hottest_records(&self) -> u64 {
        self.hot_keys.first().map_or(0, |hot| hot.records)
    }

    pub fn stands_out(&self, bar: &Partition) -> bool {
        bar.bytes > 2 * self.median_bytes
    }
}

fn hottest(reduces: &[&AttemptRecord]) -> Vec<HotKey> {
    let mut hottest: Vec<HotKey> = Vec::new();
    for reduce in reduces {
        for hot in reduce.hot_keys.iter().filter(|hot| hot.records > 1) {
            if hottest.get(MAX_HOT_KEYS - 1).is_some_and(|last| last.records >= hot.records) {
                break;
            }
            let partition = reduce.attempt.task.index;
            hottest.push(HotKey { key: hot.key.clone(), records: hot.records, partition });
            hottest.sort_by_key(|hot| Reverse(hot.records));
            hottest.truncate(MAX_HOT_KEYS);
        }
    }
    hottest
}

#[cfg(test)]
mod tests {
    use millrun::runner::protocol::HotKey;

    use super::*;
    use crate::charts::testing::attempt;

    #[test]
    fn one_large_partition_among_many_shows_with_its_key() {
        let reduce = |index: u32, size: u64| AttemptRecord {
            input_bytes: size,
            hot_keys: vec![HotKey { key: format!("key{index}"), records: size }],
            ..attempt(TaskKind::Reduce, index, "ash", [0, 1])
        };
        let mut records: Vec<_> = (0..10_000).map(|index| reduce(index, 100)).collect();
        records.push(reduce(4_321, 900));
        records.push(AttemptRecord { state: AttemptState::Failed, ..reduce(7, 5_000) });

        let partitions = Partitions::of(records.iter());
        assert_eq!((partitions.count, partitions.skew()), (10_000, Some(9.0)));
        assert!(partitions.bars.len() <= MAX_BARS);
        let outstanding = partitions.bars.iter().filter(|bar| partitions.stands_out(bar));
        assert_eq!(Vec::from_iter(outstanding.map(|bar| bar.partition)), [4_321]);
        let keys = Vec::from_iter(partitions.hot_keys.iter().map(|hot| hot.key.as_str()));
        assert_eq!((&keys[..2], keys.len()), (&["key4321", "key0"][..], MAX_HOT_KEYS));
    }
}
