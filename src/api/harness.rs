//! Runs one of a job's functions in memory, for a unit test.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

use super::route::Sink;
use super::values::for_each_group;
use crate::engine::{Batch, Groups, Layout, Record, SortBuffer, put_derived};
use crate::model::{JobId, TaskKind};
use crate::runner::protocol::JobContext;
use crate::task::lock;
use crate::trace::Traced;
use crate::types::Buffer;
use crate::{Emitter, Key, Output, SortedValues, Task, Value, Values};

/// Calls a mapper, combiner or reducer as a task would, with no process and no file.
///
/// ```
/// use millrun::{Emitter, Harness, Output, Result, Values};
///
/// fn tokenize(line: &[u8], out: &mut Emitter<&str, u64>) -> Result<()> {
///     str::from_utf8(line)?.split(' ').for_each(|word| out.emit(word, 1));
///     Ok(())
/// }
///
/// fn total(word: &str, counts: Values<u64>, out: &mut Output) -> Result<()> {
///     out.emit(word, counts.sum::<u64>());
///     Ok(())
/// }
///
/// let harness = Harness::new();
/// assert_eq!(harness.map_lines(tokenize, "to be\nto")?, [("to", 1), ("be", 1), ("to", 1)]);
/// assert_eq!(harness.reduce(total, "to", [1, 1])?, ["to\t2"]);
/// assert!(harness.map(tokenize, [&b"\xff"[..]]).is_err());
/// # millrun::Result::<()>::Ok(())
/// ```
///
/// Keys and values go through their real encodings. The memory that results borrow from is never
/// freed, so that a test can compare them with literals.
pub struct Harness {
    task: Task,
    written: Arc<Mutex<Vec<Traced>>>,
}

/// Keys and values, in the order in which they were emitted.
type Pairs<K, V> = Vec<(<K as Key>::Item<'static>, <V as Value>::Item<'static>)>;

impl Default for Harness {
    fn default() -> Self {
        Self::new()
    }
}

impl Harness {
    pub fn new() -> Self {
        Self::with_settings([])
    }

    /// Takes the names and values that `-D` would give.
    pub fn with_settings<'a>(settings: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut context = JobContext { reduces: 1, ..JobContext::default() };
        settings.into_iter().for_each(|(name, value)| context.settings.set(name, value));
        let attempt = JobId::default().task(TaskKind::Map, 0).attempt(0);
        let mut task = Task::new(context.into(), attempt, PathBuf::new(), None);
        let written = Arc::<Mutex<Vec<_>>>::default();
        let kept = written.clone();
        task.tracer = Some(Box::new(move |record| lock(&kept).push(record)));
        Self { task, written }
    }

    /// Has [`Task::cache_file`] find `name` at `path`.
    #[must_use]
    pub fn cache_file(mut self, name: &str, path: impl Into<PathBuf>) -> Self {
        self.task.cache.insert(name.into(), path.into());
        self
    }

    /// The task to give a set-up function.
    pub fn task(&self) -> &Task {
        &self.task
    }

    /// A counter's total over all calls so far.
    pub fn counter(&self, group: &str, name: &str) -> i64 {
        self.task.progress().counters.get((group, name))
    }

    /// What `map` emits for `records`.
    pub fn map<R, K: Key, V: Value>(
        &self,
        mut map: impl FnMut(R, &mut Emitter<K, V>) -> Result<()>,
        records: impl IntoIterator<Item = R>,
    ) -> Result<Pairs<K, V>> {
        self.emitted(|out| records.into_iter().try_for_each(|record| map(record, out)))
    }

    /// What a mapper of [`TextLines`](crate::TextLines) emits for the lines of `text`.
    pub fn map_lines<'a, K: Key, V: Value>(
        &self,
        map: impl FnMut(&'a [u8], &mut Emitter<K, V>) -> Result<()>,
        text: &'a str,
    ) -> Result<Pairs<K, V>> {
        self.map(map, text.lines().map(str::as_bytes))
    }

    /// What `combine` emits for one key.
    pub fn combine<'v, G, K: Key, V: Value>(
        &self,
        combine: impl FnOnce(G, Values<V>, &mut Emitter<K, V>) -> Result<()>,
        key: G,
        values: impl IntoIterator<Item = V::Item<'v>>,
    ) -> Result<Pairs<K, V>> {
        self.emitted(|out| as_group(values, |values| combine(key, values, out)))
    }

    /// The lines that `reduce` writes for one key.
    pub fn reduce<'v, G, V: Value>(
        &self,
        reduce: impl FnOnce(G, Values<V>, &mut Output) -> Result<()>,
        key: G,
        values: impl IntoIterator<Item = V::Item<'v>>,
    ) -> Result<Vec<String>> {
        self.written(|out| as_group(values, |values| reduce(key, values, out)))
    }

    /// The lines that a function for [`reduce_sorted`](crate::Mapped::reduce_sorted) writes for one
    /// group. Each value comes after what it is sorted by, and they are sorted as in a job.
    pub fn reduce_sorted<'v, G: Key, S: Key, V: Value>(
        &self,
        reduce: impl FnOnce(G::Item<'static>, SortedValues<G, S, V>, &mut Output) -> Result<()>,
        group: G::Item<'v>,
        values: impl IntoIterator<Item = (S::Item<'v>, V::Item<'v>)>,
    ) -> Result<Vec<String>> {
        let mut start = Buffer::default();
        G::encode(group, false, &mut start);
        let with_key = |(order, value)| {
            let mut key = Buffer::default();
            key.put(&start);
            S::encode(order, true, &mut key);
            (key.to_vec(), value)
        };
        let group = G::decode(&mut start.to_vec().leak(), false)?;
        self.written(|out| {
            as_sorted_group::<V>(values.into_iter().map(with_key), |values| {
                reduce(group, SortedValues::new(values, &mut Buffer::default()), out)
            })
        })
    }

    /// What `work` emits. This suits functions with state:
    ///
    /// ```
    /// use millrun::{Emitter, Harness, Result, Task};
    ///
    /// fn set_up(task: &Task) -> Result<usize> {
    ///     Ok(task.settings().parse("shortest")?.unwrap_or(0))
    /// }
    ///
    /// fn map(shortest: &mut usize, line: &str, out: &mut Emitter<&str, ()>) -> Result<()> {
    ///     match line.len() >= *shortest {
    ///         true => out.emit(line, ()),
    ///         false => out.task().counter("Lines", "Short").add(1),
    ///     }
    ///     Ok(())
    /// }
    ///
    /// let harness = Harness::with_settings([("shortest", "3")]);
    /// let mut state = set_up(harness.task())?;
    /// let pairs = harness.emitted(|out| {
    ///     ["to", "three"].into_iter().try_for_each(|line| map(&mut state, line, out))
    /// })?;
    /// assert_eq!(pairs, [("three", ())]);
    /// assert_eq!(harness.counter("Lines", "Short"), 1);
    /// # millrun::Result::<()>::Ok(())
    /// ```
    pub fn emitted<K: Key, V: Value>(
        &self,
        work: impl FnOnce(&mut Emitter<K, V>) -> Result<()>,
    ) -> Result<Pairs<K, V>> {
        let mut kept = Kept::default();
        let mut out = Emitter::new(&self.task, None, &mut kept);
        work(&mut out)?;
        out.finish()?;
        let decode = |(key, value): (Vec<u8>, Vec<u8>)| {
            Ok((K::decode(&mut key.leak(), true)?, V::decode(&mut &*value.leak(), true)?))
        };
        kept.0.into_iter().map(decode).collect()
    }

    /// The lines that `work` writes, with a row as JSON and a typed record as its fields. This suits
    /// a map-only job:
    ///
    /// ```
    /// use millrun::{Harness, Output, Result};
    ///
    /// fn check(line: &str, out: &mut Output) -> Result<()> {
    ///     if line.is_ascii() { out.line(line) } else { out.named("rejected").line(line) }
    ///     Ok(())
    /// }
    ///
    /// let harness = Harness::new();
    /// let lines = harness.written(|out| check("tea", out).and(check("thé", out)))?;
    /// assert_eq!(lines, ["tea"]);
    /// assert_eq!(harness.folder("rejected"), ["thé"]);
    /// # millrun::Result::<()>::Ok(())
    /// ```
    pub fn written(&self, work: impl FnOnce(&mut Output) -> Result<()>) -> Result<Vec<String>> {
        lock(&self.written).retain(|record| !record.folder.is_empty());
        let mut out = Output::create(&self.task)?;
        work(&mut out)?;
        out.close().map(|_| self.folder(""))
    }

    /// The lines that all calls so far have written to a folder, such as `rejected` or `day=1`.
    pub fn folder(&self, name: &str) -> Vec<String> {
        let written = lock(&self.written);
        let inside = written.iter().filter(|record| record.folder.trim_end_matches('/') == name);
        inside.map(|record| record.text.clone()).collect()
    }
}

#[derive(Default)]
struct Kept(Vec<(Vec<u8>, Vec<u8>)>);

impl Sink for Kept {
    fn accept(&mut self, batch: &Batch) -> Result<()> {
        self.0.extend(batch.iter().map(|(key, value)| (key.to_vec(), value.to_vec())));
        Ok(())
    }
}

fn as_group<'v, V: Value>(
    values: impl IntoIterator<Item = V::Item<'v>>,
    take: impl FnOnce(Values<V>) -> Result<()>,
) -> Result<()> {
    as_sorted_group::<V>(values.into_iter().map(|value| (Vec::new(), value)), take)
}

/// Makes one group of `records`, in the order of their encoded keys.
fn as_sorted_group<'v, V: Value>(
    records: impl Iterator<Item = (Vec<u8>, V::Item<'v>)>,
    take: impl FnOnce(Values<V>) -> Result<()>,
) -> Result<()> {
    /// More than a record's header and its entries in the sort buffer take.
    const OVERHEAD: usize = 128;
    let mut packed = Vec::new();
    for (key, value) in records {
        let (mut encoded, mut derived) = (Buffer::default(), Buffer::default());
        V::encode(&value, true, &mut encoded)?;
        let record = Record { group: &[], key: &key, value: &encoded };
        let (key, payload) = put_derived(record, &[], &mut derived);
        packed.push((key.to_vec(), payload.to_vec()));
    }
    packed.first().context("a key has at least one value")?;
    let sizes = packed.iter().map(|(key, payload)| key.len() + payload.len() + OVERHEAD);
    let mut buffer = SortBuffer::new(sizes.sum());
    assert!(packed.iter().all(|(key, it)| buffer.push(0, key, it)), "the buffer has room for all");
    let (mut groups, mut take) = (Groups::new(buffer.drain().into(), Layout::Derived), Some(take));
    for_each_group::<&[u8], V>(&mut groups, |_, values| take.take().map_or(Ok(()), |it| it(values)))
}

#[cfg(test)]
mod tests {
    use serde::{Deserialize, Serialize};

    use super::*;
    use crate::{Records, Serde};

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Sale {
        cents: u32,
    }

    #[test]
    fn values_keep_their_order_and_bytes_beyond_one_batch() {
        fn copy(
            key: &[u8],
            values: Values<u64>,
            out: &mut Emitter<(&[u8], u8), u64>,
        ) -> Result<()> {
            values.for_each(|value| out.emit((key, 7), value));
            Ok(())
        }
        let pairs = Harness::new().combine(copy, b"a\0b", (0..5_000).rev()).unwrap();
        assert_eq!(pairs, Vec::from_iter((0..5_000).rev().map(|it| ((&b"a\0b"[..], 7), it))));
    }

    #[test]
    fn rows_and_typed_records_are_readable_and_each_call_has_its_own_lines() {
        const SALES: Records<(&str, Serde<Sale>)> = Records::new("sales");
        fn write(shop: &str, sales: Values<Serde<Sale>>, out: &mut Output) -> Result<()> {
            for sale in sales {
                out.row(&sale);
                out.by_key("shop", shop).record(SALES, (shop, sale));
            }
            Ok(())
        }
        let harness = Harness::new();
        for cents in [5, 6] {
            let lines = harness.reduce(write, "a", [Sale { cents }]).unwrap();
            assert_eq!(lines, [format!(r#"{{"cents":{cents}}}"#)]);
        }
        assert_eq!(harness.folder("shop=a"), [r#"a, {"cents":5}"#, r#"a, {"cents":6}"#]);
    }

    #[test]
    fn a_secondary_sort_gets_its_values_in_order_and_ties_as_given() {
        use std::cmp::Reverse;
        fn best(
            player: &str,
            scores: SortedValues<&str, Reverse<u32>, u8>,
            out: &mut Output,
        ) -> Result<()> {
            scores.take(3).for_each(|(Reverse(score), day)| out.line((player, score, day)));
            Ok(())
        }
        let scores = [(Reverse(5), 9), (Reverse(1), 2), (Reverse(300), 3), (Reverse(5), 4)];
        let lines = Harness::new().reduce_sorted(best, "a\0b", scores).unwrap();
        assert_eq!(lines, ["a\0b\t300\t3", "a\0b\t5\t9", "a\0b\t5\t4"]);
    }

    #[test]
    fn what_would_fail_a_task_fails_the_call() {
        let escaping = Harness::new().written(|out| {
            out.named("../up").line("x");
            Ok(())
        });
        assert!(escaping.is_err());
        let no_values = Harness::new().reduce(|(), _: Values<u8>, _| Ok(()), (), []);
        assert!(no_values.unwrap_err().to_string().contains("at least one value"));
    }
}
