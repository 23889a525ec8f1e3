//! A secondary sort: a key's second part orders the values of its first.

use std::marker::PhantomData;

use anyhow::Result;

use super::values::decode_copy;
use crate::types::Buffer;
use crate::{Key, Mapped, Output, Ready, Task, Value, Values};

/// The values of one group in [`Mapped::reduce_sorted`], each with what it is sorted by. They are
/// read as [`Values`] are.
pub struct SortedValues<'g, 'm, G, S, V> {
    values: Values<'g, 'm, V>,
    scratch: &'g mut Buffer,
    key: PhantomData<fn() -> (G, S)>,
}

impl<'g, 'm, G: Key, S: Key, V: Value> SortedValues<'g, 'm, G, S, V> {
    pub(super) fn new(values: Values<'g, 'm, V>, scratch: &'g mut Buffer) -> Self {
        Self { values, scratch, key: PhantomData }
    }

    /// The next value after what it is sorted by, or `None` after the last.
    #[inline]
    #[expect(clippy::should_implement_trait, reason = "an Iterator cannot lend its items")]
    pub fn next(&mut self) -> Option<(S::Item<'_>, V::Item<'_>)> {
        let scratch = &mut *self.scratch;
        self.values.next_with(|mut record| {
            let (_, order) = decode_copy::<(G, S)>(record.key, scratch)?;
            Ok((order, V::decode(&mut record.value, true)?))
        })
    }
}

impl<G: Key, T, U, S, V> Iterator for SortedValues<'_, '_, G, S, V>
where
    S: for<'a> Key<Item<'a> = T>,
    V: for<'a> Value<Item<'a> = U>,
{
    type Item = (T, U);

    fn next(&mut self) -> Option<(T, U)> {
        SortedValues::next(self)
    }
}

impl<G: Key + 'static, S: Key + 'static, V: Value + 'static> Mapped<(G, S), V> {
    /// For keys of two parts: calls `reduce` once for each first part, with its values in the order
    /// of the second. That may be a tuple, and any of it may descend.
    ///
    /// ```
    /// use std::cmp::Reverse;
    /// use millrun::{Context, Emitter, Job, TextLines};
    ///
    /// let best = Job::new("best-score")
    ///     .read(TextLines)
    ///     .map(|line, out: &mut Emitter<(&str, Reverse<u32>), ()>| {
    ///         let (player, score) = str::from_utf8(line)?.split_once('\t').context("no score")?;
    ///         out.emit((player, Reverse(score.parse()?)), ());
    ///         Ok(())
    ///     })
    ///     .reduce_sorted(|player, scores, out| {
    ///         scores.take(3).for_each(|(Reverse(score), ())| out.emit(player, score));
    ///         Ok(())
    ///     });
    /// ```
    pub fn reduce_sorted(
        self,
        reduce: impl Fn(G::Item<'_>, SortedValues<G, S, V>, &mut Output) -> Result<()> + 'static,
    ) -> Ready {
        self.reduce_sorted_with(
            |_| Ok(()),
            move |(), group, values, out| reduce(group, values, out),
            |(), _| Ok(()),
        )
    }

    /// [`reduce_sorted`](Self::reduce_sorted) with state, as in [`reduce_with`](Self::reduce_with).
    pub fn reduce_sorted_with<T>(
        self,
        set_up: impl Fn(&Task) -> Result<T> + 'static,
        reduce: impl Fn(&mut T, G::Item<'_>, SortedValues<G, S, V>, &mut Output) -> Result<()> + 'static,
        tear_down: impl Fn(T, &mut Output) -> Result<()> + 'static,
    ) -> Ready {
        self.group_by::<G>(|(group, _), to| to.key(group)).reduce_with(
            move |task| Ok((set_up(task)?, Buffer::default())),
            move |(state, scratch), (group, _), values, out| {
                let values = SortedValues { values, scratch, key: PhantomData };
                reduce(state, group, values, out)
            },
            move |(state, _), out| tear_down(state, out),
        )
    }
}
