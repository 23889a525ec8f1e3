//! Stands before a map's combiner and its sink, to show what they are given.

use std::marker::PhantomData;

use anyhow::Result;

use super::combine::Combiner;
use super::route::Sink;
use super::values::decode_copy;
use crate::engine::Batch;
use crate::trace::{Phase, put_value};
use crate::types::Buffer;
use crate::{Key, Task, Value};

/// Adds one test for each batch to a task that is not traced.
pub struct Tracing<'a, K, V, Next: ?Sized> {
    task: &'a Task,
    phase: Phase,
    next: &'a mut Next,
    types: PhantomData<fn(K, V)>,
}

impl<'a, K: Key, V: Value, Next: ?Sized> Tracing<'a, K, V, Next> {
    pub fn new(task: &'a Task, phase: Phase, next: &'a mut Next) -> Self {
        Self { task, phase, next, types: PhantomData }
    }

    /// `values` is empty if they are in the batch.
    fn show(&self, batch: &Batch, values: &[V::Item<'static>]) -> Result<()> {
        if !self.task.is_traced() {
            return Ok(());
        }
        let (mut scratch, mut shown) = (Buffer::default(), Buffer::default());
        for (index, (key, mut encoded)) in batch.iter().enumerate() {
            shown.clear();
            match values.get(index) {
                Some(value) => V::describe(value, &mut shown),
                None => V::describe(&V::decode(&mut encoded, true)?, &mut shown),
            }
            let key = decode_copy::<K>(key, &mut scratch)?;
            self.task.trace(self.phase, "", |text| {
                K::describe(key, text);
                put_value(text, |text| text.put(&shown));
            });
        }
        Ok(())
    }
}

impl<K: Key, V: Value, Next: Sink> Sink for Tracing<'_, K, V, Next> {
    fn accept(&mut self, batch: &Batch) -> Result<()> {
        self.show(batch, &[])?;
        self.next.accept(batch)
    }
}

impl<K: Key, V: Value, Next: Combiner<V> + ?Sized> Combiner<V> for Tracing<'_, K, V, Next> {
    fn folds(&self) -> bool {
        self.next.folds()
    }

    fn accept(
        &mut self,
        batch: &Batch,
        values: &mut Vec<V::Item<'static>>,
        task: &Task,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        self.show(batch, values)?;
        self.next.accept(batch, values, task, sink)
    }

    fn flush(&mut self, task: &Task, sink: &mut dyn Sink) -> Result<()> {
        self.next.flush(task, sink)
    }

    fn release(&mut self) {
        self.next.release();
    }
}
