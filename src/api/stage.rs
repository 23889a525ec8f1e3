//! A job's functions with their types erased, and how each kind of task runs them.

use anyhow::{Result, bail};

use super::combine::Combiner;
use super::route::{Partitioner, Router, Routing};
use super::source::Source;
use super::traced::Tracing;
use crate::engine::{
    Batch, COARSE, Groups, KeySample, Merger, Portion, Sorted, memory_budget, windows,
};
use crate::input::Split;
use crate::model::counters::{MAP_OUTPUT_RECORDS, REDUCE_INPUT_GROUPS, REDUCE_INPUT_RECORDS};
use crate::trace::Phase;
use crate::{Emitter, Key, Output, Task, Value};

pub trait Stage {
    fn has_reducer(&self) -> bool;

    fn has_combiner(&self) -> bool {
        false
    }

    /// The boundaries of a total order, if the job asks for one.
    fn boundaries(&self, task: &Task, sources: &[Source], splits: &[Split])
    -> Result<Vec<Vec<u8>>>;

    fn map(&mut self, task: &Task, split: &Split) -> Result<()>;

    fn reduce(&mut self, task: &Task, input: Merger) -> Result<()>;
}

pub type Mapper<K, V> = Box<dyn Fn(&[Portion], &mut Emitter<K, V>) -> Result<()>>;
pub type Reducer = Box<dyn Fn(&mut Groups, &mut Output) -> Result<()>>;
pub type Writer = Box<dyn Fn(&[Portion], &mut Output) -> Result<()>>;

pub struct MapSide<K, V: Value> {
    /// One for each source.
    pub mappers: Vec<Mapper<K, V>>,
    pub combiner: Option<Box<dyn Combiner<V>>>,
    pub routing: Routing,
}

pub struct MapReduce<K, V: Value> {
    pub map: MapSide<K, V>,
    pub reducer: Reducer,
}

impl<K: Key, V: Value> Stage for MapReduce<K, V> {
    fn has_reducer(&self) -> bool {
        true
    }

    fn has_combiner(&self) -> bool {
        self.map.combiner.is_some()
    }

    fn boundaries(
        &self,
        task: &Task,
        sources: &[Source],
        splits: &[Split],
    ) -> Result<Vec<Vec<u8>>> {
        let MapSide { mappers, routing, .. } = &self.map;
        if !matches!(routing.partitioner, Partitioner::Ranges) || task.reduces() < 2 {
            return Ok(Vec::new());
        }
        let sample = |coarseness| {
            let (mut sample, mut scratch) = (KeySample::default(), Batch::default());
            let mut sampler = |batch: &Batch| {
                routing
                    .group_keys(batch, &mut scratch)?
                    .iter()
                    .for_each(|(key, _)| sample.add(key));
                Ok(())
            };
            let windows = windows(splits, task.reduces(), coarseness, |source, file| {
                sources[source as usize].format.can_split(file)
            });
            for (mapper, source) in mappers.iter().zip(0..) {
                let own = windows.iter().filter(|(of, _)| *of == source);
                let mut out = Emitter::new(task, None, &mut sampler);
                mapper(&Vec::from_iter(own.map(|(_, portion)| portion.clone())), &mut out)?;
                out.finish()?;
            }
            anyhow::Ok(sample)
        };
        let coarse = sample(COARSE)?;
        let keys = if coarse.is_shuffled() { coarse } else { sample(1)? };
        Ok(keys.boundaries(task.reduces()))
    }

    fn map(&mut self, task: &Task, split: &Split) -> Result<()> {
        let MapSide { mappers, combiner, routing } = &mut self.map;
        let shares = if combiner.is_some() { 2 } else { 1 };
        let mut router = Router::new(routing, task, memory_budget(task.settings())? / shares);
        let last = if combiner.is_some() { Phase::Combine } else { Phase::Map };
        let mut sink = Tracing::<K, V, _>::new(task, last, &mut router);
        let mut combiner =
            combiner.as_deref_mut().map(|it| Tracing::<K, V, _>::new(task, Phase::Map, it));
        let combiner = combiner.as_mut().map(|combiner| combiner as &mut dyn Combiner<V>);
        let mut out = Emitter::new(task, combiner, &mut sink);
        mappers[split.source as usize](&Portion::all_of(split), &mut out)?;
        task.count(MAP_OUTPUT_RECORDS, out.finish()?);
        router.finish()
    }

    fn reduce(&mut self, task: &Task, input: Merger) -> Result<()> {
        self.map.combiner.iter_mut().for_each(|combiner| combiner.release());
        let mut groups = Groups::new(Sorted::Merged(input), self.map.routing.layout());
        let mut out = Output::create(task)?;
        (self.reducer)(&mut groups, &mut out)?;
        task.count(REDUCE_INPUT_GROUPS, groups.group_count);
        task.count(REDUCE_INPUT_RECORDS, groups.record_count);
        task.set_hot_keys(groups.hot_keys.describe(self.map.routing.describer::<K>())?);
        out.finish()
    }
}

pub struct MapOnly(pub Writer);

impl Stage for MapOnly {
    fn has_reducer(&self) -> bool {
        false
    }

    fn boundaries(&self, _: &Task, _: &[Source], _: &[Split]) -> Result<Vec<Vec<u8>>> {
        Ok(Vec::new())
    }

    fn map(&mut self, task: &Task, split: &Split) -> Result<()> {
        let mut out = Output::create(task)?;
        (self.0)(&Portion::all_of(split), &mut out)?;
        out.finish()
    }

    fn reduce(&mut self, _task: &Task, _input: Merger) -> Result<()> {
        bail!("a map-only job has no reducer")
    }
}
