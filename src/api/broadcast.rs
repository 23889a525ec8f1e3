//! A broadcast join: a small table travels in the distributed cache, and each runner maps it once.

use std::cell::{OnceCell, RefCell};
use std::marker::PhantomData;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use xxhash_rust::xxh3::xxh3_64;

use crate::engine::{Batch, Portion, RowTable};
use crate::input::{InputFile, InputFormat, Planning, Range, Split, list_files};
use crate::model::{CacheFile, Settings};
use crate::runner::protocol::PlanRequest;
use crate::types::Buffer;
use crate::{Emitter, Input, Key, Mapped, Reading, Task, Value};

/// What a small job's mappers emitted, by key. See [`Reading::broadcast`].
pub struct Lookup<K, V> {
    table: RowTable,
    key: RefCell<Buffer>,
    types: PhantomData<fn(K) -> V>,
}

impl<K: Key, V: Value> Lookup<K, V> {
    /// The values of `key`, in input order.
    #[inline]
    pub fn get<'a>(
        &'a self,
        key: K::Item<'_>,
    ) -> impl Iterator<Item = V::Item<'a>> + use<'a, K, V> {
        let mut encoded = self.key.borrow_mut();
        encoded.clear();
        K::encode(key, true, &mut encoded);
        let decode = |mut row| V::decode(&mut row, true).expect("it decoded when it was loaded");
        self.table.get(&encoded).map(decode)
    }
}

/// The format of [`Reading::broadcast`]: each record of `F` comes after the table.
pub struct WithLookup<F, K: 'static, V: Value + 'static> {
    format: Rc<F>,
    small: Mapped<K, V>,
    /// A runner serves one job, and keeps the table for all its tasks.
    lookup: OnceCell<&'static Lookup<K, V>>,
}

/// The files of one of a table's inputs, whose names in the cache start with `prefix`.
pub struct Shipped {
    pub prefix: String,
    pub input: Input,
}

impl<Before, F: InputFormat> Reading<Before, F> {
    /// Gives the mapper, with each record, a table of all that `small` emits. So it can join the two
    /// without a shuffle. `small` reads [`from`](Self::from) inputs that fit in a task's memory.
    ///
    /// ```
    /// use millrun::{Context, Emitter, Job, TextLines};
    ///
    /// let names = Job::new("names").read(TextLines).from(["countries.tsv"]).map(
    ///     |line, out: &mut Emitter<&[u8], &str>| {
    ///         let (code, name) = str::from_utf8(line)?.split_once('\t').context("no name")?;
    ///         out.emit(code.as_bytes(), name);
    ///         Ok(())
    ///     },
    /// );
    /// let job = Job::new("spell").read(TextLines).broadcast(names).map_only(|(names, code), out| {
    ///     out.emit(code, names.get(code).next().unwrap_or("unknown"));
    ///     Ok(())
    /// });
    /// ```
    ///
    /// # Panics
    /// If `small` has anything but mappers, or a `read` without `from`.
    #[track_caller]
    pub fn broadcast<K: Key + 'static, V: Value + 'static>(
        self,
        mut small: Mapped<K, V>,
    ) -> Reading<Before, WithLookup<F, K, V>> {
        assert!(
            small.map.combiner.is_none()
                && small.map.routing.is_default()
                && small.job.sources.iter().all(|source| !source.inputs.is_empty()),
            "a broadcast job has only mappers, and each `read` in it needs a `from`"
        );
        let Self { before, format, inputs, mut shipped } = self;
        for (number, source) in small.job.sources.iter_mut().enumerate() {
            shipped.append(&mut source.shipped);
            for (place, input) in source.inputs.drain(..).enumerate() {
                let prefix = format!("{}{place:05}-", prefix(&small.job.name, number));
                shipped.push(Shipped { prefix, input });
            }
        }
        let format = WithLookup { format, small, lookup: OnceCell::new() }.into();
        Reading { before, format, inputs, shipped }
    }
}

fn prefix(job: &str, source: usize) -> String {
    format!("broadcast-{:016x}-{source}-", xxh3_64(job.as_bytes()))
}

impl Shipped {
    pub fn add_to(
        &self,
        cache: &mut Vec<CacheFile>,
        request: &PlanRequest,
        settings: &Settings,
    ) -> Result<()> {
        ensure!(
            !cache.iter().any(|file| file.name.starts_with(&self.prefix)),
            "two broadcast jobs have one name\nhelp: give each its own"
        );
        cache.extend(CacheFile::numbered(
            &self.prefix,
            list_files(&self.input.paths(request)?, settings)?,
        ));
        Ok(())
    }
}

impl<F, K: Key + 'static, V: Value + 'static> WithLookup<F, K, V> {
    fn load(&self, task: &Task) -> Result<Lookup<K, V>> {
        let (quiet, mut table) = (task.for_side_input(), RowTable::new(task.settings())?);
        let mut insert = |batch: &Batch| {
            task.advance(0);
            batch.iter().try_for_each(|(key, row)| {
                V::decode(&mut &*row, true)?;
                table.insert(key, row)
            })
        };
        for (number, mapper) in self.small.map.mappers.iter().enumerate() {
            let prefix = prefix(&self.small.job.name, number);
            let whole = |range| Portion { range, max_records: u64::MAX };
            let portions: Vec<_> = task.cached_ranges(&prefix)?.into_iter().map(whole).collect();
            let mut out = Emitter::new(&quiet, None, &mut insert);
            mapper(&portions, &mut out)?;
            out.finish()?;
        }
        Ok(Lookup { table, key: RefCell::default(), types: PhantomData })
    }
}

impl<F: InputFormat, K: Key + 'static, V: Value + 'static> InputFormat for WithLookup<F, K, V> {
    type Record<'a> = (&'static Lookup<K, V>, F::Record<'a>);

    fn can_split(&self, file: &InputFile) -> bool {
        self.format.can_split(file)
    }

    fn splits(&self, planning: &Planning) -> Result<Vec<Split>> {
        self.format.splits(planning)
    }

    #[inline]
    fn read(
        &self,
        range: &Range,
        task: &Task,
        mut each: impl FnMut(Self::Record<'_>) -> Result<()>,
    ) -> Result<()> {
        let lookup = match self.lookup.get() {
            Some(&lookup) => lookup,
            None => {
                // In words alone, or its cause would be taken for damage to `range`.
                let loaded = self.load(task).map_err(|error| anyhow::anyhow!("{error:#}"));
                let loaded =
                    loaded.with_context(|| format!("in the table {}", self.small.job.name))?;
                *self.lookup.get_or_init(|| Box::leak(loaded.into()))
            }
        };
        self.format.read(range, task, |record| each((lookup, record)))
    }
}
