//! The two ways to shrink a map's output before it is sorted: a fold, and a combine function.

use std::marker::PhantomData;

use anyhow::Result;

use super::route::Sink;
use super::values::for_each_group;
use crate::engine::{Batch, FoldTable, Groups, Layout, SortBuffer, memory_budget};
use crate::model::counters::{COMBINE_INPUT_RECORDS, COMBINE_OUTPUT_RECORDS};
use crate::types::Buffer;
use crate::{Emitter, Key, Task, Value, Values};

/// Stands between an emitter and its sink, and has half of the map's memory.
pub trait Combiner<V: Value> {
    /// Whether values arrive beside the batch as they are, and not encoded in it.
    fn folds(&self) -> bool;

    fn accept(
        &mut self,
        batch: &Batch,
        values: &mut Vec<V::Item<'static>>,
        task: &Task,
        sink: &mut dyn Sink,
    ) -> Result<()>;

    /// Passes on all that is held.
    fn flush(&mut self, task: &Task, sink: &mut dyn Sink) -> Result<()>;

    /// Gives up memory that was kept for the next map.
    fn release(&mut self);
}

pub struct Fold<T, F> {
    fold: F,
    table: Option<FoldTable<T>>,
    records: u64,
}

impl<T, F> Fold<T, F> {
    pub fn new(fold: F) -> Self {
        Self { fold, table: None, records: 0 }
    }
}

impl<T, V, F> Combiner<V> for Fold<T, F>
where
    V: for<'a> Value<Item<'a> = T>,
    F: Fn(&mut T, T),
{
    fn folds(&self) -> bool {
        true
    }

    fn accept(
        &mut self,
        batch: &Batch,
        values: &mut Vec<T>,
        task: &Task,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let table = match &mut self.table {
            Some(table) => table,
            None => self.table.insert(FoldTable::new(memory_budget(task.settings())? / 2)),
        };
        if std::mem::needs_drop::<T>() {
            // A total may keep all that is folded into it, and what it keeps cannot be seen. So
            // each value counts, at a multiple of its encoded size that covers most containers.
            let mut encoded = Buffer::default();
            values.iter().try_for_each(|value| V::encode(value, true, &mut encoded))?;
            table.charge(4 * encoded.len());
        }
        self.records += batch.records() as u64;
        table.insert(batch, values.drain(..), &self.fold);
        if table.is_full() { Combiner::<V>::flush(self, task, sink) } else { Ok(()) }
    }

    fn flush(&mut self, task: &Task, sink: &mut dyn Sink) -> Result<()> {
        let Some(table) = &mut self.table else { return Ok(()) };
        let mut out = Emitter::<&[u8], V>::new(task, None, sink);
        table.drain(|key, total| {
            out.emit(key, total);
            out.check()
        })?;
        task.count(COMBINE_INPUT_RECORDS, std::mem::take(&mut self.records));
        task.count(COMBINE_OUTPUT_RECORDS, out.finish()?);
        Ok(())
    }

    fn release(&mut self) {
        self.table = None;
    }
}

pub struct Combine<K, F> {
    combine: F,
    buffer: Option<SortBuffer>,
    key: PhantomData<K>,
}

impl<K, F> Combine<K, F> {
    pub fn new(combine: F) -> Self {
        Self { combine, buffer: None, key: PhantomData }
    }
}

impl<K: Key, V: Value, F> Combiner<V> for Combine<K, F>
where
    F: Fn(K::Item<'_>, Values<V>, &mut Emitter<K, V>) -> Result<()>,
{
    fn folds(&self) -> bool {
        false
    }

    fn accept(
        &mut self,
        batch: &Batch,
        _values: &mut Vec<V::Item<'static>>,
        task: &Task,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let mut buffer = match self.buffer.take() {
            Some(buffer) => buffer,
            None => SortBuffer::new(memory_budget(task.settings())? / 2),
        };
        for (key, value) in batch.iter() {
            if buffer.push(0, key, value) {
                continue;
            }
            combine_all(&self.combine, &mut buffer, task, sink)?;
            if !buffer.push(0, key, value) {
                // Larger than the whole buffer, so it goes on as it is.
                let mut out = Emitter::<&[u8], &[u8]>::new(task, None, sink);
                out.emit(key, value);
                out.finish()?;
            }
        }
        self.buffer = Some(buffer);
        Ok(())
    }

    fn flush(&mut self, task: &Task, sink: &mut dyn Sink) -> Result<()> {
        let Some(mut buffer) = self.buffer.take() else { return Ok(()) };
        combine_all(&self.combine, &mut buffer, task, sink)
    }

    fn release(&mut self) {}
}

fn combine_all<K: Key, V: Value>(
    combine: &impl Fn(K::Item<'_>, Values<V>, &mut Emitter<K, V>) -> Result<()>,
    buffer: &mut SortBuffer,
    task: &Task,
    sink: &mut dyn Sink,
) -> Result<()> {
    let mut groups = Groups::new(buffer.drain().into(), Layout::Plain);
    let mut out = Emitter::new(task, None, sink);
    for_each_group::<K, V>(&mut groups, |key, values| {
        combine(key, values, &mut out)?;
        out.check()
    })?;
    task.count(COMBINE_INPUT_RECORDS, groups.record_count);
    task.count(COMBINE_OUTPUT_RECORDS, out.finish()?);
    Ok(())
}
