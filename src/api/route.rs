//! Gives each emitted record its partition, group key and sort key.

use std::marker::PhantomData;

use anyhow::{Result, ensure};

use super::values::decode_copy;
use crate::engine::{Batch, Collector, Layout, RangePartitioner, Record, put_derived};
use crate::types::{Buffer, describe_key};
use crate::{Key, Task};

pub trait Sink {
    fn accept(&mut self, batch: &Batch) -> Result<()>;
}

/// Fills the second batch with a key made from each key of the first.
type Make = Box<dyn Fn(&Batch, &mut Batch) -> Result<()>>;

/// Writes an encoded key as text.
pub type Describe = fn(&mut [u8], &mut Buffer) -> Result<()>;

pub struct Derive {
    make: Make,
    describe: Describe,
}

/// Pushes each key's partition, given their number.
type Assign = Box<dyn Fn(&Batch, u32, &mut Vec<u32>) -> Result<()>>;

/// Takes the group or sort key that a job makes from an emitted key. The key is handed over, and not
/// returned, so that it may borrow from the emitted key or from a local variable.
pub struct DerivedKey<'a, D> {
    bytes: &'a mut Buffer,
    key: PhantomData<fn(D)>,
}

/// Shows that a [`DerivedKey`] has been given its key.
pub struct Derived(());

impl<D: Key> DerivedKey<'_, D> {
    #[inline(always)]
    pub fn key(self, key: D::Item<'_>) -> Derived {
        D::encode(key, false, self.bytes);
        Derived(())
    }
}

pub fn derive<K: Key, D: Key>(
    make: impl Fn(K::Item<'_>, DerivedKey<D>) -> Derived + 'static,
) -> Derive {
    let make: Make = Box::new(move |batch, derived| {
        let mut scratch = Buffer::default();
        derived.clear();
        for (key, _) in batch.iter() {
            let to = DerivedKey { bytes: &mut derived.bytes, key: PhantomData };
            make(decode_copy::<K>(key, &mut scratch)?, to);
            derived.seal(derived.bytes.len());
        }
        Ok(())
    });
    Derive { make, describe: |key, text| describe_key::<D>(key, false, text) }
}

#[derive(Default)]
pub enum Partitioner {
    #[default]
    Hash,
    Ranges,
    Custom(Assign),
}

impl Partitioner {
    pub fn custom<K: Key>(choose: impl Fn(K::Item<'_>, u32) -> u32 + 'static) -> Self {
        Self::Custom(Box::new(move |batch, reduces, partitions| {
            let mut scratch = Buffer::default();
            for (key, _) in batch.iter() {
                let partition = choose(decode_copy::<K>(key, &mut scratch)?, reduces);
                ensure!(
                    partition < reduces,
                    "the partition function returned {partition}, but the job has {reduces} reduces"
                );
                partitions.push(partition);
            }
            Ok(())
        }))
    }
}

#[derive(Default)]
pub struct Routing {
    pub partitioner: Partitioner,
    pub group_key: Option<Derive>,
    pub sort_key: Option<Derive>,
}

impl Routing {
    pub fn is_default(&self) -> bool {
        matches!(self.partitioner, Partitioner::Hash) && self.grouping().is_none()
    }

    pub fn layout(&self) -> Layout {
        if self.grouping().is_some() { Layout::Derived } else { Layout::Plain }
    }

    /// With no group key of their own, records that sort as equal are one group, as in Hadoop.
    fn grouping(&self) -> Option<&Derive> {
        self.group_key.as_ref().or(self.sort_key.as_ref())
    }

    /// For the group keys of a job that emits `K`s.
    pub fn describer<K: Key>(&self) -> Describe {
        self.grouping().map_or(|key, text| describe_key::<K>(key, true, text), |it| it.describe)
    }

    /// The group keys of `batch`: its own keys, or those derived into `scratch`.
    pub fn group_keys<'a>(&self, batch: &'a Batch, scratch: &'a mut Batch) -> Result<&'a Batch> {
        match self.grouping() {
            Some(derive) => (derive.make)(batch, scratch).map(|()| &*scratch),
            None => Ok(batch),
        }
    }
}

pub struct Router<'a> {
    routing: &'a Routing,
    ranges: RangePartitioner<'a>,
    reduces: u32,
    collector: Collector<'a>,
    partitions: Vec<u32>,
    group_keys: Batch,
    sort_keys: Batch,
    record: Buffer,
}

impl<'a> Router<'a> {
    pub fn new(routing: &'a Routing, task: &'a Task, memory_bytes: usize) -> Self {
        Self {
            routing,
            ranges: RangePartitioner::new(&task.context().boundaries),
            reduces: task.reduces(),
            collector: Collector::new(task, memory_bytes),
            partitions: Vec::new(),
            group_keys: Batch::default(),
            sort_keys: Batch::default(),
            record: Buffer::default(),
        }
    }

    pub fn finish(self) -> Result<()> {
        self.collector.finish()
    }
}

impl Sink for Router<'_> {
    fn accept(&mut self, batch: &Batch) -> Result<()> {
        let Self { routing, ranges, reduces, collector, partitions, .. } = self;
        let groups = routing.group_keys(batch, &mut self.group_keys)?;
        partitions.clear();
        match &routing.partitioner {
            Partitioner::Custom(assign) => assign(batch, *reduces, partitions)?,
            _ if *reduces == 1 => partitions.resize(batch.records(), 0),
            Partitioner::Hash => partitions.extend(groups.iter().map(|(key, _)| {
                ((u128::from(xxhash_rust::xxh3::xxh3_64(key)) * u128::from(*reduces)) >> 64) as u32
            })),
            Partitioner::Ranges => {
                partitions.extend(groups.iter().map(|(key, _)| ranges.partition(key)));
            }
        }

        let mut records = batch.iter().zip(&*partitions);
        if routing.layout() == Layout::Plain {
            return records.try_for_each(|((key, value), &to)| collector.push(to, key, value));
        }
        let within_group = routing.group_key.as_ref().and(routing.sort_key.as_ref());
        within_group.map(|derive| (derive.make)(batch, &mut self.sort_keys)).transpose()?;
        for (index, ((key, value), &to)) in records.enumerate() {
            let order = if within_group.is_some() { self.sort_keys.key(index) } else { &[] };
            let record = Record { group: groups.key(index), key, value };
            let (sort_key, payload) = put_derived(record, order, &mut self.record);
            collector.push(to, sort_key, payload)?;
        }
        Ok(())
    }
}
