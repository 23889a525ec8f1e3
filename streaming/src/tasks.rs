//! What a map task and a reduce task do.

use anyhow::Result;
use millrun::engine::{Merger, Sorted, memory_budget};
use millrun::input::feed_mapper;
use millrun::model::{Split, counters};
use millrun::{Output, Task};

use crate::formats;
use crate::record::Sink;
use crate::role::Role;
use crate::shuffle::{Combining, Packer, Partitions};
use crate::step::{Attempt, Step};

pub fn map(task: &Task, split: &Split) -> Result<()> {
    let attempt = Attempt { task, split: Some(split) };
    if task.reduces() == 0 {
        let mut output = Output::create(task)?.opened()?;
        map_into(task, split, &mut output)?;
        return output.finish();
    }
    let records = if Role::Combiner.processor(task.settings())?.is_some() {
        let mut sink = Combining::new(attempt)?;
        map_into(task, split, &mut sink)?;
        sink.finish()?
    } else {
        let mut sink = Partitions::new(attempt, memory_budget(task.settings())?)?;
        map_into(task, split, &mut sink)?;
        sink.finish()?
    };
    task.count(counters::MAP_OUTPUT_RECORDS, records);
    Ok(())
}

fn map_into(task: &Task, split: &Split, sink: &mut impl Sink) -> Result<()> {
    let input = formats::input_format(task.settings())?;
    let mut step = Step::start(Role::Mapper, Attempt { task, split: Some(split) }, sink)?;
    let fed = split.ranges.iter().try_for_each(|range| {
        feed_mapper(&input, range, u64::MAX, task, |(key, value)| step.put(key, value))
    });
    step.finish(fed)
}

pub fn reduce(task: &Task, input: Merger) -> Result<()> {
    let (attempt, sorted) = (Attempt { task, split: None }, Sorted::Merged(input));
    let mut output = Output::create(task)?.opened()?;
    Packer::new(task.settings())?.unpack_through(Role::Reducer, attempt, sorted, &mut output)?;
    output.finish()
}
