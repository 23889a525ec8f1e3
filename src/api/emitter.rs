//! Where a mapper puts its records.

use std::marker::PhantomData;

use anyhow::{Error, Result, anyhow};

use super::combine::Combiner;
use super::route::Sink;
use crate::engine::Batch;
use crate::output::OutputSpec;
use crate::{Key, Output, Task, Value};

/// Takes a mapper's keys and values. Write the types as you pass them: `Emitter<(&str, u32), f64>`.
///
/// Emitting never returns an error. If it fails, the task fails when the job's function returns.
pub struct Emitter<'t, K, V: Value> {
    task: &'t Task,
    batch: Batch,
    /// For a fold, the batch's values as they are. Otherwise they are encoded in the batch.
    values: Option<Vec<V::Item<'static>>>,
    combiner: Option<&'t mut dyn Combiner<V>>,
    sink: &'t mut dyn Sink,
    /// Holds the named outputs, and has no part of its own.
    side: Option<Box<Output<'t>>>,
    records: u64,
    error: Option<Error>,
    key: PhantomData<fn(K)>,
}

impl<'t, K: Key, V: Value> Emitter<'t, K, V> {
    /// Copies both, so they may borrow from anything.
    #[inline(always)]
    pub fn emit(&mut self, key: K::Item<'_>, value: V::Item<'_>) {
        K::encode(key, true, &mut self.batch.bytes);
        self.end_record(value);
    }

    #[inline(always)]
    pub(super) fn emit_encoded(&mut self, key: &[u8], value: V::Item<'_>) {
        self.batch.bytes.put(key);
        self.end_record(value);
    }

    #[inline(always)]
    fn end_record(&mut self, value: V::Item<'_>) {
        let key_end = self.batch.bytes.len();
        let stored = match &mut self.values {
            Some(values) => {
                V::detach(value).map(|value| values.push(value)).ok_or_else(cannot_fold)
            }
            None => V::encode(&value, true, &mut self.batch.bytes),
        };
        if let Err(error) = stored {
            self.error.get_or_insert(error);
        }
        self.batch.seal(key_end);
        if self.batch.is_full() {
            self.flush();
        }
    }

    /// The job's output in the folder `name`, as in [`Output::named`]. What a mapper writes there
    /// goes to no reducer.
    pub fn named(&mut self, name: &str) -> Result<&mut Output<'t>> {
        let side = match &mut self.side {
            Some(side) => side,
            none => {
                let spec = OutputSpec::from_settings(self.task.settings())?;
                none.insert(Output::create_as(self.task, OutputSpec { lazy: true, ..spec })?.into())
            }
        };
        side.check()?;
        Ok(side.named(name))
    }

    /// The running task, for its settings and counters.
    pub fn task(&self) -> &'t Task {
        self.task
    }

    pub(super) fn new(
        task: &'t Task,
        combiner: Option<&'t mut dyn Combiner<V>>,
        sink: &'t mut dyn Sink,
    ) -> Self {
        let values = combiner.as_ref().is_some_and(|combiner| combiner.folds()).then(Vec::new);
        let batch = Batch::default();
        Self {
            task,
            batch,
            values,
            combiner,
            sink,
            side: None,
            records: 0,
            error: None,
            key: PhantomData,
        }
    }

    /// Returns the error of an earlier `emit`, after which the emitter must be given up.
    #[inline(always)]
    pub(super) fn check(&mut self) -> Result<()> {
        if self.error.is_none() {
            return Ok(());
        }
        self.error.take().map_or(Ok(()), Err)
    }

    /// Passes on all that is held back, and returns the number of records emitted.
    pub(super) fn finish(mut self) -> Result<u64> {
        self.flush();
        self.check()?;
        self.side.map(|side| side.close()).transpose()?;
        if let Some(combiner) = self.combiner {
            combiner.flush(self.task, self.sink)?;
        }
        Ok(self.records)
    }

    #[inline(never)]
    fn flush(&mut self) {
        let mut no_values = Vec::new();
        let values = self.values.as_mut().unwrap_or(&mut no_values);
        if self.error.is_none() {
            let passed = match &mut self.combiner {
                Some(combiner) => combiner.accept(&self.batch, values, self.task, self.sink),
                None => self.sink.accept(&self.batch),
            };
            self.error = passed.err();
        }
        self.records += self.batch.records() as u64;
        self.batch.clear();
        values.clear();
    }
}

#[cold]
fn cannot_fold() -> Error {
    anyhow!("a fold needs values that borrow nothing\nhelp: declare the value type as Serde<T>")
}
