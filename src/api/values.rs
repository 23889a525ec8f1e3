//! A key's values, streamed to a reducer or combiner.

use std::marker::PhantomData;

use anyhow::{Error, Result};

use crate::engine::{Groups, Record};
use crate::types::Buffer;
use crate::{Key, Value};

/// The values of one key, in input order. They are read as you ask for them, so there may be more
/// than fit in memory.
///
/// Values that own their data make this an [`Iterator`]. Take borrowed ones with
/// `while let Some(value) = values.next()`; each lasts until the next call.
///
/// ```
/// use millrun::{Output, Result, Values};
///
/// fn longest(key: &str, mut texts: Values<&str>, out: &mut Output) -> Result<()> {
///     let mut most = 0;
///     while let Some(text) = texts.next() {
///         most = text.len().max(most);
///     }
///     out.emit(key, most);
///     Ok(())
/// }
/// ```
pub struct Values<'g, 'm, V> {
    groups: &'g mut Groups<'m>,
    /// A read error ends the values early, and fails the task once the job's function returns.
    error: &'g mut Option<Error>,
    value: PhantomData<fn() -> V>,
}

impl<V: Value> Values<'_, '_, V> {
    /// The next value, or `None` after the last.
    #[inline(always)]
    #[expect(clippy::should_implement_trait, reason = "an Iterator cannot lend its items")]
    pub fn next(&mut self) -> Option<V::Item<'_>> {
        self.next_with(|mut record| V::decode(&mut record.value, true))
    }

    #[inline(always)]
    pub(super) fn next_with<'a, T>(
        &'a mut self,
        decode: impl FnOnce(Record<'a>) -> Result<T>,
    ) -> Option<T> {
        if self.error.is_some() {
            return None;
        }
        let record = self.groups.next_record().transpose()?;
        match record.and_then(decode) {
            Ok(value) => Some(value),
            Err(error) => {
                *self.error = Some(error);
                None
            }
        }
    }
}

impl<T, V: for<'a> Value<Item<'a> = T>> Iterator for Values<'_, '_, V> {
    type Item = T;

    #[inline(always)]
    fn next(&mut self) -> Option<T> {
        Values::next(self)
    }
}

/// Calls `each` with every group's first key and its values.
#[inline(always)]
pub(super) fn for_each_group<K: Key, V: Value>(
    groups: &mut Groups,
    mut each: impl FnMut(K::Item<'_>, Values<V>) -> Result<()>,
) -> Result<()> {
    let mut key = Buffer::default();
    let mut error = None;
    while let Some(encoded) = groups.next_group()? {
        let key = decode_copy::<K>(encoded, &mut key)?;
        let outcome = each(key, Values { groups, error: &mut error, value: PhantomData });
        // The read error comes first: whatever the function made of too few values follows from it.
        error.take().map_or(outcome, Err)?;
    }
    Ok(())
}

/// Decodes a key from a copy in `scratch`, since decoding may rewrite the bytes.
#[inline(always)]
pub(super) fn decode_copy<'a, K: Key>(
    encoded: &[u8],
    scratch: &'a mut Buffer,
) -> Result<K::Item<'a>> {
    scratch.clear();
    scratch.put(encoded);
    K::decode(&mut scratch.as_mut_slice(), true)
}
