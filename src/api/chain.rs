//! Mappers that take another mapper's records, within one task.

use anyhow::Result;

use super::route::Sink;
use super::stage::Mapper;
use super::values::decode_copy;
use crate::engine::Batch;
use crate::types::Buffer;
use crate::{Emitter, Key, Mapped, Value};

impl<K: Key + 'static, V: Value + 'static> Mapped<K, V> {
    /// Passes all that has been emitted so far through another mapper, as Hadoop's `ChainMapper`
    /// does. Nothing is sorted or written in between.
    ///
    /// ```
    /// use millrun::{Emitter, Job, TextLines};
    ///
    /// let lengths = Job::new("lengths")
    ///     .read(TextLines)
    ///     .map(|line, out: &mut Emitter<&[u8], ()>| {
    ///         millrun::words(line).for_each(|word| out.emit(word, ()));
    ///         Ok(())
    ///     })
    ///     .and_map(|word, (), out: &mut Emitter<usize, u64>| {
    ///         out.emit(word.len(), 1);
    ///         Ok(())
    ///     });
    /// ```
    ///
    /// # Panics
    /// If the job has been given a combiner, a partitioner or derived keys, which belong after it.
    #[track_caller]
    pub fn and_map<K2: Key + 'static, V2: Value + 'static>(
        self,
        map: impl Fn(K::Item<'_>, V::Item<'_>, &mut Emitter<K2, V2>) -> Result<()> + 'static,
    ) -> Mapped<K2, V2> {
        assert!(
            self.map.combiner.is_none() && self.map.routing.is_default(),
            "`and_map` must come before a job's combiner, partitioner, `group_by` and `sort_by`"
        );
        self.relayed(move |batch, out| {
            let mut scratch = Buffer::default();
            batch.iter().try_for_each(|(key, mut value)| {
                map(decode_copy::<K>(key, &mut scratch)?, V::decode(&mut value, true)?, out)?;
                out.check()
            })
        })
    }

    /// A job with these mappers, whose batches `relay` emits anew.
    pub(super) fn relayed<K2: Key + 'static, V2: Value + 'static>(
        self,
        relay: impl Fn(&Batch, &mut Emitter<K2, V2>) -> Result<()> + 'static,
    ) -> Mapped<K2, V2> {
        let relay = std::rc::Rc::new(relay);
        let wrap = |mapper: Mapper<K, V>| -> Mapper<K2, V2> {
            let relay = relay.clone();
            Box::new(move |portions, out| {
                let task = out.task();
                let mut sink = |batch: &Batch| relay(batch, out);
                let mut inner = Emitter::new(task, None, &mut sink);
                mapper(portions, &mut inner)?;
                inner.finish().map(drop)
            })
        };
        let mut relayed = Mapped::from(self.job);
        relayed.map.mappers = self.map.mappers.into_iter().map(wrap).collect();
        relayed
    }
}

impl<F: FnMut(&Batch) -> Result<()>> Sink for F {
    fn accept(&mut self, batch: &Batch) -> Result<()> {
        self(batch)
    }
}
