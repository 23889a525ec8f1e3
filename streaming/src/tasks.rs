//! What a map task and a reduce task do.

use std::cell::OnceCell;

use anyhow::Result;
use millrun::engine::{Merger, Portion, RowTable, Sorted, memory_budget, read_records};
use millrun::input::InputFormat;
use millrun::model::{Split, counters};
use millrun::{Output, Task};

use crate::extras::folders::{Filing, Folders};
use crate::extras::join::{self, Join, Joining, LookingUp, Tagging};
use crate::extras::{Feed, chain};
use crate::keys::{RangeKey, Sampling};
use crate::record::{Sink, Writable};
use crate::role::Role;
use crate::shuffle::{Combining, Packer, Partitions};
use crate::source::Source;
use crate::step::{Attempt, Step};
use crate::{formats, names};

/// How many records the sample stage takes from a window, and from a file that cannot be cut.
const SAMPLED_RECORDS: [u64; 2] = [16, 10_000];

/// A map, with the broadcast table that its runner keeps for all of them.
#[derive(Clone, Copy)]
struct Map<'a> {
    attempt: Attempt<'a>,
    split: &'a Split,
    table: &'a OnceCell<RowTable>,
    is_sample: bool,
}

pub fn map(task: &Task, split: &Split, table: &OnceCell<RowTable>) -> Result<()> {
    let settings = Source::of(split).settings(task.settings());
    let attempt = Attempt { task, split: Some(split), settings: &settings };
    let is_sample = settings.flag(names::IS_SAMPLE)? == Some(true);
    let map = Map { attempt, split, table, is_sample };
    if task.reduces() == 0 {
        let mut output = Output::create(task)?;
        if is_sample {
            map.write_to(&mut Sampling(RangeKey::new(&settings)?, &mut output))?;
        } else if let Some(folders) = Folders::of(&settings, true)? {
            map.write_to(&mut Filing(folders, &mut output))?;
        } else {
            map.write_to(output.opened()?)?;
        }
        return output.finish();
    }
    let records = if Role::Combiner.processor(&settings)?.is_some() {
        let mut sink = Combining::new(attempt)?;
        map.write_to(&mut sink)?;
        sink.finish()?
    } else {
        let mut sink = Partitions::new(attempt, memory_budget(&settings)?)?;
        map.write_to(&mut sink)?;
        sink.finish()?
    };
    task.count(counters::MAP_OUTPUT_RECORDS, records);
    Ok(())
}

impl Map<'_> {
    fn write_to(self, sink: &mut impl Sink) -> Result<()> {
        let Attempt { task, settings, .. } = self.attempt;
        match Join::of(settings)? {
            None => self.run_mappers(sink),
            Some(join) if join.is_broadcast => {
                let table = match self.table.get() {
                    Some(table) => table,
                    None => join::load_table(task).map(|table| self.table.get_or_init(|| table))?,
                };
                self.run_mappers(&mut LookingUp::new(join, table, settings, sink))
            }
            Some(_) => self.run_mappers(&mut Tagging::new(Source::of(self.split).is_right, sink)),
        }
    }

    fn run_mappers(self, sink: &mut impl Sink) -> Result<()> {
        let links = chain::links(Role::Mapper, self.attempt.settings)?;
        if !links.is_empty() {
            return chain::run(Role::Mapper, self.attempt, &links, sink, &mut |mut it| {
                self.read(&mut it)
            });
        }
        let mut step = Step::start(Role::Mapper, self.attempt, sink)?;
        let fed = self.read(&mut step);
        step.finish(fed)
    }

    fn read(self, sink: &mut impl Sink) -> Result<()> {
        let format = formats::input_format(self.attempt.settings)?;
        let mut portions = Portion::all_of(self.split);
        for Portion { range, max_records } in portions.iter_mut().filter(|_| self.is_sample) {
            let is_whole = range.file.as_ref().is_some_and(|file| !format.can_split(file));
            *max_records = SAMPLED_RECORDS[usize::from(is_whole)];
        }
        let has_pairs = Source::of(self.split).has_pairs();
        read_records(&format, &portions, self.attempt.task, |(key, value)| {
            // A stage that printed only keys. No value is no reason to print "(null)".
            let is_absent = has_pairs && matches!(value, Writable::Null);
            sink.put(key, if is_absent { Writable::Text(b"") } else { value })
        })
    }
}

pub fn reduce(task: &Task, input: Merger) -> Result<()> {
    let attempt = Attempt { task, split: None, settings: task.settings() };
    let mut output = Output::create(task)?;
    match Folders::of(task.settings(), false)? {
        Some(folders) => reduce_to(attempt, input, &mut Filing(folders, &mut output))?,
        None => reduce_to(attempt, input, output.opened()?)?,
    }
    output.finish()
}

fn reduce_to(attempt: Attempt, input: Merger, sink: &mut impl Sink) -> Result<()> {
    let Attempt { task, settings, .. } = attempt;
    let (packer, sorted) = (Packer::new(settings)?, Sorted::Merged(input));
    let mut links = chain::links(Role::Reducer, settings)?;
    let join = Join::of(settings)?.filter(|join| !join.is_broadcast);
    if links.is_empty() && join.is_none() {
        return packer.unpack_through(Role::Reducer, attempt, sorted, sink);
    }
    if links.is_empty() {
        links.push(settings.clone());
    }
    let mut sorted = Some(sorted);
    let feed: Feed = &mut |mut sink| {
        let sorted = sorted.take().expect("a chain is fed once");
        let Some(join) = join else { return packer.unpack(Role::Reducer, task, sorted, &mut sink) };
        let mut joining = Joining::new(join, settings, sink)?;
        packer.unpack(Role::Reducer, task, sorted, &mut joining)?;
        joining.end_key()
    };
    chain::run(Role::Reducer, attempt, &links, sink, feed)
}
