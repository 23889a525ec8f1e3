//! The way of a map's records to the reducers: combine, partition and sort.

use anyhow::Result;
use millrun::engine::{
    Collector, Groups, Layout, RangePartitioner, Record, SortBuffer, Sorted, memory_budget,
    put_derived,
};
use millrun::model::counters;
use millrun::output::OutputSpec;
use millrun::trace::Phase;
use millrun::types::Buffer;
use millrun::{OutputFormat, Settings, Task};

use crate::builtin::Class;
use crate::keys::{Asking, Coding, FieldOrder, Partitioner, RangeKey, TOTAL_ORDER};
use crate::names;
use crate::record::{Sink, Writable, put_text, text_of, trace};
use crate::role::{Processor, Role, stored_command};
use crate::step::{Attempt, Step};

/// Turns records into the engine's sort keys and payloads, and back.
pub struct Packer {
    coding: Coding,
    order: Option<FieldOrder>,
    key: Buffer,
    value: Buffer,
    group: Buffer,
    derived: Buffer,
}

impl Packer {
    pub fn new(settings: &Settings) -> Result<Self> {
        let coding = Coding::of(settings)?;
        let [key, value, group, derived] = Default::default();
        Ok(Self { coding, order: FieldOrder::of(settings)?, key, value, group, derived })
    }

    fn layout(&self) -> Layout {
        if self.order.is_some() { Layout::Derived } else { Layout::Plain }
    }

    #[inline(always)]
    fn pack<'a>(
        &'a mut self,
        key: Writable<'a>,
        value: Writable<'a>,
        times: u64,
    ) -> (&'a [u8], &'a [u8]) {
        let value = self.coding.encode_times(value, times, &mut self.value);
        let Some(order) = &self.order else {
            return (self.coding.encode(key, &mut self.key), value);
        };
        self.group.clear();
        order.encode(text_of(key, &mut self.key), &mut self.group);
        let key = self.coding.encode(key, &mut self.key);
        put_derived(Record { group: &self.group, key, value }, &[], &mut self.derived)
    }

    /// Passes all of `sorted` through the combiner or the reducer.
    pub fn unpack_through(
        &self,
        role: Role,
        attempt: Attempt,
        sorted: Sorted,
        sink: &mut impl Sink,
    ) -> Result<()> {
        let mut step = Step::start(role, attempt, sink)?;
        let fed = self.unpack(role, attempt.task, sorted, &mut step);
        step.finish(fed)
    }

    pub fn unpack(
        &self,
        role: Role,
        task: &Task,
        sorted: Sorted,
        sink: &mut impl Sink,
    ) -> Result<()> {
        // A command and a text file can do without a value. A class and a binary file cannot.
        let keeps_absent = self.coding == Coding::Tagged
            || match role.processor(task.settings())? {
                Some(Processor::Command(_)) => true,
                Some(Processor::Class(Class::Other(_))) => false,
                _ => {
                    role == Role::Combiner
                        || OutputSpec::from_settings(task.settings())?.format == OutputFormat::Text
                }
            };
        // As in Hadoop, a group is one key, even if the comparator ties it with others.
        let mut groups = Groups::new(sorted, Layout::Plain);
        let mut feed = || {
            while groups.next_group()?.is_some() {
                let (mut repeats, mut key_start) = (0, 0);
                while let Some(packed) = groups.next_record()? {
                    let record = self.layout().open((packed.key, packed.value));
                    let (value, times) = self.coding.decode_times(record.value)?;
                    let is_lost = !keeps_absent && matches!(value, Writable::Null);
                    let value = if is_lost { Writable::Text(b"") } else { value };
                    repeats += times - 1;
                    key_start = packed.key.len() - record.key.len();
                    sink.put_times(self.coding.decode(record.key)?, value, times)?;
                }
                groups.amend(repeats, key_start);
            }
            Ok(())
        };
        let fed = feed();
        if role == Role::Reducer {
            task.count(counters::REDUCE_INPUT_GROUPS, groups.group_count);
            task.count(counters::REDUCE_INPUT_RECORDS, groups.record_count);
            task.set_hot_keys(
                groups
                    .hot_keys
                    .describe(|key, text| self.coding.decode(key).map(|key| put_text(key, text)))?,
            );
        } else {
            task.count(counters::COMBINE_INPUT_RECORDS, groups.record_count);
        }
        fed
    }
}

/// Takes a map's final records.
pub struct Partitions<'t> {
    task: &'t Task,
    /// Whose records they are.
    phase: Phase,
    packer: Packer,
    partitioner: Partitioner,
    /// Takes the partitioner's place.
    special: Option<Box<Special<'t>>>,
    collector: Collector<'t>,
    records: u64,
}

enum Special<'t> {
    Ranges(Box<RangeKey>, RangePartitioner<'t>),
    Command(Asking<'t>),
}

impl<'t> Partitions<'t> {
    pub fn new(attempt: Attempt<'t>, mut memory_bytes: usize) -> Result<Self> {
        let Attempt { task, settings, .. } = attempt;
        let special = match stored_command(settings, names::PARTITIONER_COMMAND) {
            _ if task.reduces() == 1 => None,
            Some(command) => {
                memory_bytes /= 2;
                Some(Special::Command(Asking::new(command, attempt, memory_bytes / 2)))
            }
            None if settings.get(names::PARTITIONER) == Some(TOTAL_ORDER) => {
                let ranges = RangePartitioner::new(&task.context().boundaries);
                Some(Special::Ranges(RangeKey::new(settings)?.into(), ranges))
            }
            None => None,
        };
        Ok(Self {
            task,
            phase: Phase::Map,
            special: special.map(Box::new),
            packer: Packer::new(task.settings())?,
            partitioner: Partitioner::new(task.settings(), task.reduces())?,
            collector: Collector::new(task, memory_bytes),
            records: 0,
        })
    }

    /// Returns the number of records.
    pub fn finish(mut self) -> Result<u64> {
        if let Some(Special::Command(asking)) = self.special.as_deref_mut() {
            asking.flush(&mut self.collector)?;
        }
        self.collector.finish()?;
        Ok(self.records)
    }
}

impl Sink for Partitions<'_> {
    #[inline(always)]
    fn put(&mut self, key: Writable, value: Writable) -> Result<()> {
        self.put_times(key, value, 1)
    }

    #[inline(always)]
    fn put_times(&mut self, key: Writable, value: Writable, times: u64) -> Result<()> {
        trace(self.task, self.phase, key, value);
        self.records += times;
        let partition = match self.special.as_deref_mut() {
            None => self.partitioner.partition(key),
            Some(Special::Ranges(range_key, ranges)) => ranges.partition(range_key.of(key)),
            Some(Special::Command(asking)) => {
                return asking.push(key, self.packer.pack(key, value, times), &mut self.collector);
            }
        };
        let (key, payload) = self.packer.pack(key, value, times);
        self.collector.push(partition, key, payload)
    }
}

/// Sorts a map's records and passes each bufferful through one run of the combiner. What that
/// prints is partitioned and sorted afresh, so it cannot spoil the order.
pub struct Combining<'t> {
    attempt: Attempt<'t>,
    packer: Packer,
    buffer: SortBuffer,
    partitions: Partitions<'t>,
    records: u64,
}

impl<'t> Combining<'t> {
    pub fn new(attempt: Attempt<'t>) -> Result<Self> {
        let half = memory_budget(attempt.task.settings())? / 2;
        Ok(Self {
            attempt,
            packer: Packer::new(attempt.task.settings())?,
            buffer: SortBuffer::new(half),
            partitions: Partitions { phase: Phase::Combine, ..Partitions::new(attempt, half)? },
            records: 0,
        })
    }

    #[inline(never)]
    fn combine(&mut self) -> Result<()> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        let (task, before) = (self.attempt.task, self.partitions.records);
        let sorted = self.buffer.drain().into();
        self.packer.unpack_through(Role::Combiner, self.attempt, sorted, &mut self.partitions)?;
        task.count(names::COMBINER_RUNS, 1);
        task.count(counters::COMBINE_OUTPUT_RECORDS, self.partitions.records - before);
        Ok(())
    }

    #[inline(always)]
    fn try_push(&mut self, key: Writable, value: Writable, times: u64) -> bool {
        let (key, payload) = self.packer.pack(key, value, times);
        self.buffer.push(0, key, payload)
    }

    #[cold]
    fn combine_and_put(&mut self, key: Writable, value: Writable, times: u64) -> Result<()> {
        self.combine()?;
        // A record that is larger than the whole buffer goes on as it is.
        if self.try_push(key, value, times) {
            Ok(())
        } else {
            self.partitions.put_times(key, value, times)
        }
    }

    /// Returns the number of records that the mapper wrote.
    pub fn finish(mut self) -> Result<u64> {
        self.combine()?;
        self.partitions.finish()?;
        Ok(self.records)
    }
}

impl Sink for Combining<'_> {
    #[inline(always)]
    fn put(&mut self, key: Writable, value: Writable) -> Result<()> {
        self.put_times(key, value, 1)
    }

    #[inline(always)]
    fn put_times(&mut self, key: Writable, value: Writable, times: u64) -> Result<()> {
        trace(self.attempt.task, Phase::Map, key, value);
        self.records += times;
        if self.try_push(key, value, times) {
            Ok(())
        } else {
            self.combine_and_put(key, value, times)
        }
    }
}
