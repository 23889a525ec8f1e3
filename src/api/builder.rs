//! The steps by which a program describes its job: read, map, combine, route, reduce.

use std::rc::Rc;

use anyhow::Result;

use super::broadcast::Shipped;
use super::combine::{Combine, Fold};
use super::route::{Derived, DerivedKey, Partitioner, Routing, derive};
use super::source::Source;
use super::stage::{MapOnly, MapReduce, MapSide, Mapper};
use super::values::for_each_group;
use crate::engine::read_records;
use crate::{Emitter, Input, InputFormat, Key, Output, Ready, Task, Value, Values};

/// The start of a job's description.
#[must_use]
pub struct Job {
    pub(super) name: String,
    pub(super) sources: Vec<Source>,
}

/// An input that is waiting for its mapper.
#[must_use]
pub struct Reading<Before, F> {
    pub(super) before: Before,
    pub(super) format: Rc<F>,
    pub(super) inputs: Vec<Input>,
    pub(super) shipped: Vec<Shipped>,
}

/// A job that has its mappers and is waiting for its reducer.
#[must_use]
pub struct Mapped<K, V: Value> {
    pub(super) job: Job,
    pub(super) map: MapSide<K, V>,
}

impl Job {
    /// `name` is what lists and progress lines show.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), sources: Vec::new() }
    }

    /// Reads the job's input paths in `format`.
    pub fn read<F: InputFormat>(self, format: F) -> Reading<Self, F> {
        Reading { before: self, format: Rc::new(format), inputs: Vec::new(), shipped: Vec::new() }
    }
}

impl<K, V: Value> From<Job> for Mapped<K, V> {
    fn from(job: Job) -> Self {
        Self {
            job,
            map: MapSide { mappers: Vec::new(), combiner: None, routing: Routing::default() },
        }
    }
}

impl<Before, F: InputFormat> Reading<Before, F> {
    /// Reads these files, directories, globs or [`Dataset`](crate::Dataset)s, and not the job's inputs.
    pub fn from(mut self, inputs: impl IntoIterator<Item: Into<Input>>) -> Self {
        self.inputs.extend(inputs.into_iter().map(Into::into));
        self
    }

    /// Calls `map` on each record.
    ///
    /// ```
    /// # use millrun::{Emitter, Job, TextLines};
    /// let mapped = Job::new("words").read(TextLines).map(|line, out: &mut Emitter<&[u8], u64>| {
    ///     millrun::words(line).for_each(|word| out.emit(word, 1));
    ///     Ok(())
    /// });
    /// ```
    pub fn map<K: Key, V: Value>(
        self,
        map: impl Fn(F::Record<'_>, &mut Emitter<K, V>) -> Result<()> + 'static,
    ) -> Mapped<K, V>
    where
        Before: Into<Mapped<K, V>>,
    {
        self.map_with(|_| Ok(()), move |(), record, out| map(record, out), |(), _| Ok(()))
    }

    /// Maps with state: each task calls `set_up` once, `map` on each record, then `tear_down`.
    ///
    /// ```
    /// # use millrun::{Emitter, Job, TextLines};
    /// let longest = Job::new("longest").read(TextLines).map_with(
    ///     |_task| Ok(0),
    ///     |most: &mut usize, line, _: &mut Emitter<(), usize>| {
    ///         *most = line.len().max(*most);
    ///         Ok(())
    ///     },
    ///     |most, out| {
    ///         out.emit((), most);
    ///         Ok(())
    ///     },
    /// );
    /// ```
    pub fn map_with<S, K: Key, V: Value>(
        self,
        set_up: impl Fn(&Task) -> Result<S> + 'static,
        map: impl Fn(&mut S, F::Record<'_>, &mut Emitter<K, V>) -> Result<()> + 'static,
        tear_down: impl Fn(S, &mut Emitter<K, V>) -> Result<()> + 'static,
    ) -> Mapped<K, V>
    where
        Before: Into<Mapped<K, V>>,
    {
        let format = self.format.clone();
        let mapper: Mapper<K, V> = Box::new(move |portions, out| {
            let mut state = set_up(out.task())?;
            read_records(&*format, portions, out.task(), |record| {
                map(&mut state, record, out)?;
                out.check()
            })?;
            tear_down(state, out)
        });
        let mut mapped = self.before.into();
        mapped.job.sources.push(Source {
            format: Box::new(self.format),
            inputs: self.inputs,
            shipped: self.shipped,
        });
        mapped.map.mappers.push(mapper);
        mapped
    }
}

impl<F: InputFormat> Reading<Job, F> {
    /// Ends the job at its mapper, which writes one part for each split, in input order.
    ///
    /// ```
    /// # use millrun::{Job, TextLines};
    /// let job = Job::new("shout").read(TextLines).map_only(|line, out| {
    ///     out.line(line.to_ascii_uppercase());
    ///     Ok(())
    /// });
    /// ```
    pub fn map_only(
        self,
        map: impl Fn(F::Record<'_>, &mut Output) -> Result<()> + 'static,
    ) -> Ready {
        self.map_only_with(|_| Ok(()), move |(), record, out| map(record, out), |(), _| Ok(()))
    }

    /// [`map_only`](Self::map_only) with state, as in [`map_with`](Self::map_with).
    pub fn map_only_with<S>(
        mut self,
        set_up: impl Fn(&Task) -> Result<S> + 'static,
        map: impl Fn(&mut S, F::Record<'_>, &mut Output) -> Result<()> + 'static,
        tear_down: impl Fn(S, &mut Output) -> Result<()> + 'static,
    ) -> Ready {
        let format = self.format.clone();
        let stage = MapOnly(Box::new(move |portions, out| {
            let mut state = set_up(out.task())?;
            read_records(&*format, portions, out.task(), |record| {
                map(&mut state, record, out)?;
                out.check()
            })?;
            tear_down(state, out)
        }));
        self.before.sources.push(Source {
            format: Box::new(self.format),
            inputs: self.inputs,
            shipped: self.shipped,
        });
        Ready::new(self.before, Box::new(stage))
    }
}

impl<K: Key + 'static, V: Value + 'static> Mapped<K, V> {
    /// Adds another input, with a mapper of its own. A key's values from it follow the earlier ones.
    pub fn read<F: InputFormat>(self, format: F) -> Reading<Self, F> {
        Reading { before: self, format: Rc::new(format), inputs: Vec::new(), shipped: Vec::new() }
    }

    /// Folds each key's values together in place while mapping. This is the fastest combiner.
    ///
    /// `fold` must be associative. The reducer gets the totals of one or more stretches of input.
    ///
    /// ```
    /// # use millrun::{Emitter, Job, Result, TextLines};
    /// # fn words(line: &[u8], out: &mut Emitter<&[u8], u64>) -> Result<()> {
    /// #     Ok(millrun::words(line).for_each(|word| out.emit(word, 1)))
    /// # }
    /// let mapped = Job::new("count").read(TextLines).map(words).fold(|total, count| *total += count);
    /// ```
    pub fn fold<T: 'static>(mut self, fold: impl Fn(&mut T, T) + 'static) -> Self
    where
        V: for<'a> Value<Item<'a> = T>,
    {
        self.map.combiner = Some(Box::new(Fold::new(fold)));
        self
    }

    /// Replaces some of a key's values, within one map, by what `combine` emits for them.
    ///
    /// ```
    /// # use millrun::{Emitter, Job, Result, TextLines};
    /// # fn words(line: &[u8], out: &mut Emitter<&[u8], u64>) -> Result<()> {
    /// #     Ok(millrun::words(line).for_each(|word| out.emit(word, 1)))
    /// # }
    /// let mapped = Job::new("count").read(TextLines).map(words).combine(|word, counts, out| {
    ///     out.emit(word, counts.sum());
    ///     Ok(())
    /// });
    /// ```
    pub fn combine(
        mut self,
        combine: impl Fn(K::Item<'_>, Values<V>, &mut Emitter<K, V>) -> Result<()> + 'static,
    ) -> Self {
        self.map.combiner = Some(Box::new(Combine::<K, _>::new(combine)));
        self
    }

    /// Chooses each key's reduce task, given their number. The default hashes the group key.
    ///
    /// ```
    /// # use millrun::{Emitter, Job, Result, TextLines};
    /// # fn words(line: &[u8], out: &mut Emitter<&[u8], u64>) -> Result<()> {
    /// #     Ok(millrun::words(line).for_each(|word| out.emit(word, 1)))
    /// # }
    /// let mapped = Job::new("by-length").read(TextLines).map(words);
    /// let mapped = mapped.partition(|word, reduces| word.len() as u32 % reduces);
    /// ```
    pub fn partition(mut self, choose: impl Fn(K::Item<'_>, u32) -> u32 + 'static) -> Self {
        self.map.routing.partitioner = Partitioner::custom::<K>(choose);
        self
    }

    /// Partitions by key range, so that the parts in order are sorted as one. To find the ranges,
    /// the client runs the mappers on a sample of the input.
    pub fn total_order(mut self) -> Self {
        self.map.routing.partitioner = Partitioner::Ranges;
        self
    }

    /// Reduces all keys that give the same `G` in one call, with their values in key order.
    ///
    /// For a secondary sort of `(&str, u64)` keys: `.group_by::<&str>(|(user, _), to| to.key(user))`.
    pub fn group_by<G: Key>(
        mut self,
        make: impl Fn(K::Item<'_>, DerivedKey<G>) -> Derived + 'static,
    ) -> Self {
        self.map.routing.group_key = Some(derive::<K, G>(make));
        self
    }

    /// Orders keys by the `S` made from each: within their group if the job has
    /// [`group_by`](Self::group_by); otherwise keys that give the same `S` are one group.
    ///
    /// ```
    /// # use millrun::{Emitter, Job, Result, TextLines};
    /// # fn words(line: &[u8], out: &mut Emitter<&[u8], u64>) -> Result<()> {
    /// #     Ok(millrun::words(line).for_each(|word| out.emit(word, 1)))
    /// # }
    /// let mapped = Job::new("any-case").read(TextLines).map(words);
    /// let mapped = mapped.sort_by::<&[u8]>(|word, to| to.key(&word.to_ascii_lowercase()));
    /// ```
    pub fn sort_by<S: Key>(
        mut self,
        make: impl Fn(K::Item<'_>, DerivedKey<S>) -> Derived + 'static,
    ) -> Self {
        self.map.routing.sort_key = Some(derive::<K, S>(make));
        self
    }

    /// Calls `reduce` on each key and its values, in key order.
    ///
    /// ```
    /// # use millrun::{Emitter, Job, Result, TextLines};
    /// # fn words(line: &[u8], out: &mut Emitter<&[u8], u64>) -> Result<()> {
    /// #     Ok(millrun::words(line).for_each(|word| out.emit(word, 1)))
    /// # }
    /// let job = Job::new("count").read(TextLines).map(words).total_order().reduce(|word, counts, out| {
    ///     out.emit(word, counts.sum::<u64>());
    ///     Ok(())
    /// });
    /// ```
    pub fn reduce(
        self,
        reduce: impl Fn(K::Item<'_>, Values<V>, &mut Output) -> Result<()> + 'static,
    ) -> Ready {
        self.reduce_with(
            |_| Ok(()),
            move |(), key, values, out| reduce(key, values, out),
            |(), _| Ok(()),
        )
    }

    /// Reduces with state: each task calls `set_up` once, `reduce` on each key, then `tear_down`.
    pub fn reduce_with<S>(
        self,
        set_up: impl Fn(&Task) -> Result<S> + 'static,
        reduce: impl Fn(&mut S, K::Item<'_>, Values<V>, &mut Output) -> Result<()> + 'static,
        tear_down: impl Fn(S, &mut Output) -> Result<()> + 'static,
    ) -> Ready {
        let stage = MapReduce {
            map: self.map,
            reducer: Box::new(move |groups, out| {
                let mut state = set_up(out.task())?;
                for_each_group::<K, V>(groups, |key, values| {
                    reduce(&mut state, key, values, out)?;
                    out.check()
                })?;
                tear_down(state, out)
            }),
        };
        Ready::new(self.job, Box::new(stage))
    }
}
