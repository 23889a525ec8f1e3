//! A reduce-side join. A key's values arrive in input order, so its left rows precede its right ones.

use std::marker::PhantomData;

use anyhow::{Context, Result};

use super::stage::MapReduce;
use super::values::decode_copy;
use crate::engine::{Groups, Layout, Pairing, Unmatched};
use crate::types::Buffer;
use crate::{Key, Mapped, Output, Ready, Value};

/// Whether it is a left row, and its encoded value.
type Tagged = (bool, &'static [u8]);

/// [`Tagged`], which a sample shows as the value that the mapper emitted.
struct Row<L, R>(PhantomData<fn() -> (L, R)>);

impl<L: Value, R: Value> Value for Row<L, R> {
    type Item<'a> = (bool, &'a [u8]);

    #[inline(always)]
    fn encode(item: &Self::Item<'_>, last: bool, out: &mut Buffer) -> Result<()> {
        <Tagged as Value>::encode(item, last, out)
    }

    #[inline(always)]
    fn decode<'a>(bytes: &mut &'a [u8], last: bool) -> Result<Self::Item<'a>> {
        <Tagged as Value>::decode(bytes, last)
    }

    fn describe(item: &Self::Item<'_>, out: &mut Buffer) {
        let (is_left, mut row) = *item;
        let described = match is_left {
            true => L::decode(&mut row, true).map(|value| L::describe(&value, out)),
            false => R::decode(&mut row, true).map(|value| R::describe(&value, out)),
        };
        described.unwrap_or_else(|error| out.put(error.to_string().as_bytes()));
    }
}

/// Two mapped inputs that are waiting for the kind of their join. See [`Mapped::join`].
#[must_use]
pub struct Joined<K, L: Value, R: Value> {
    both: Mapped<K, Row<L, R>>,
}

impl<K: Key + 'static, L: Value + 'static> Mapped<K, L> {
    /// Joins two inputs of any size by the keys that their mappers emit. One key's left rows are held
    /// in memory, and its right ones are streamed. The job has the left one's name and partitioner.
    ///
    /// ```
    /// use millrun::{Context, Emitter, Job, Result, TextLines};
    ///
    /// fn by_first_column(line: &[u8], out: &mut Emitter<&str, &str>) -> Result<()> {
    ///     let (key, rest) = str::from_utf8(line)?.split_once('\t').context("no tab")?;
    ///     out.emit(key, rest);
    ///     Ok(())
    /// }
    ///
    /// let users = Job::new("orders-by-user").read(TextLines).from(["users"]).map(by_first_column);
    /// let orders = Job::new("orders").read(TextLines).from(["orders"]).map(by_first_column);
    /// let job = users.join(orders).left_outer(|id, user, order, out| {
    ///     out.line((id, user, order.unwrap_or("none")));
    ///     Ok(())
    /// });
    /// ```
    ///
    /// # Panics
    /// If either side has a combiner or derived keys, or the right one a partitioner.
    #[track_caller]
    pub fn join<R: Value + 'static>(mut self, right: Mapped<K, R>) -> Joined<K, L, R> {
        let routing = std::mem::take(&mut self.map.routing);
        assert!(
            self.map.combiner.is_none()
                && right.map.combiner.is_none()
                && routing.layout() == Layout::Plain
                && right.map.routing.is_default(),
            "the sides of a join have no combiner, `group_by` or `sort_by`, and only the left one \
             a partitioner"
        );
        let (mut both, right) = (self.tagged::<L, R>(true), right.tagged::<L, R>(false));
        both.job.sources.extend(right.job.sources);
        both.map.mappers.extend(right.map.mappers);
        both.map.routing = routing;
        Joined { both }
    }

    fn tagged<A: Value + 'static, B: Value + 'static>(self, is_left: bool) -> Mapped<K, Row<A, B>> {
        self.relayed::<K, Row<A, B>>(move |batch, out| {
            batch.iter().for_each(|(key, value)| out.emit_encoded(key, (is_left, value)));
            out.check()
        })
    }
}

const KEPT: &str = "a join lost a row that it keeps";

impl<K: Key + 'static, L: Value + 'static, R: Value + 'static> Joined<K, L, R> {
    /// Calls `each` for every left and right row that share a key.
    pub fn inner(
        self,
        each: impl Fn(K::Item<'_>, L::Item<'_>, R::Item<'_>, &mut Output) -> Result<()> + 'static,
    ) -> Ready {
        self.pair(Unmatched { left: false, right: false }, move |key, left, right, out| {
            each(key, left.context(KEPT)?, right.context(KEPT)?, out)
        })
    }

    /// As [`inner`](Self::inner), and with `None` for each left row that has no match.
    pub fn left_outer(
        self,
        each: impl Fn(K::Item<'_>, L::Item<'_>, Option<R::Item<'_>>, &mut Output) -> Result<()>
        + 'static,
    ) -> Ready {
        self.pair(Unmatched { left: true, right: false }, move |key, left, right, out| {
            each(key, left.context(KEPT)?, right, out)
        })
    }

    /// As [`inner`](Self::inner), and with `None` for each right row that has no match.
    pub fn right_outer(
        self,
        each: impl Fn(K::Item<'_>, Option<L::Item<'_>>, R::Item<'_>, &mut Output) -> Result<()>
        + 'static,
    ) -> Ready {
        self.pair(Unmatched { left: false, right: true }, move |key, left, right, out| {
            each(key, left, right.context(KEPT)?, out)
        })
    }

    /// As [`inner`](Self::inner), and with `None` for each row of either side that has no match.
    pub fn full_outer(
        self,
        each: impl Fn(K::Item<'_>, Option<L::Item<'_>>, Option<R::Item<'_>>, &mut Output) -> Result<()>
        + 'static,
    ) -> Ready {
        self.pair(Unmatched { left: true, right: true }, each)
    }

    fn pair(
        self,
        keeps: Unmatched,
        each: impl Fn(K::Item<'_>, Option<L::Item<'_>>, Option<R::Item<'_>>, &mut Output) -> Result<()>
        + 'static,
    ) -> Ready {
        let reducer = move |groups: &mut Groups, out: &mut Output| {
            let mut pairing = Pairing::new(keeps, out.task().settings())?;
            let (mut key, mut scratch) = (Vec::new(), Buffer::default());
            while let Some(encoded) = groups.next_group()? {
                encoded.clone_into(&mut key);
                let mut give = |left: Option<&[u8]>, right: Option<&[u8]>| {
                    let left = left.map(|mut row| L::decode(&mut row, true)).transpose()?;
                    let right = right.map(|mut row| R::decode(&mut row, true)).transpose()?;
                    each(decode_copy::<K>(&key, &mut scratch)?, left, right, out)?;
                    out.check()
                };
                while let Some(mut record) = groups.next_record()? {
                    match <Tagged as Value>::decode(&mut record.value, true)? {
                        (true, row) => pairing.left(row)?,
                        (false, row) => pairing.right(|left| give(left, Some(row)))?,
                    }
                }
                pairing.end_key(|left| give(Some(left), None))?;
            }
            Ok(())
        };
        let Mapped { job, map } = self.both;
        Ready::new(job, Box::new(MapReduce { map, reducer: Box::new(reducer) }))
    }
}
