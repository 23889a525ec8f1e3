//! Gives a mapper each record of a table as a serde type.

use std::marker::PhantomData;

use anyhow::Result;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::trace::field_names;
use crate::Task;
use crate::input::{InputFile, InputFormat, Planning, Range, Split};

/// A serde type that borrows its strings from the read buffer, so that no record allocates.
///
/// In JSON, a string with an escape cannot be borrowed, so use `Cow` there.
///
/// ```
/// use std::borrow::Cow;
///
/// use millrun::tables::{Borrowing, JsonLines};
///
/// #[derive(serde::Deserialize)]
/// struct Visit<'a> {
///     #[serde(borrow)]
///     url: Cow<'a, str>,
///     cents: u64,
/// }
///
/// impl Borrowing for Visit<'_> {
///     type Item<'a> = Visit<'a>;
/// }
///
/// let format = JsonLines::new().borrowing::<Visit>();
/// ```
pub trait Borrowing {
    /// The same type, borrowing for `'a`.
    type Item<'a>: Deserialize<'a>;
}

/// Stands for a serde type that borrows nothing.
pub struct Owned<T>(PhantomData<T>);

impl<T: DeserializeOwned> Borrowing for Owned<T> {
    type Item<'a> = T;
}

/// A format whose records serde can read.
pub trait Table: InputFormat {
    /// Prepares to fill a struct that has these fields. Any other type has none.
    fn filling(self, fields: &'static [&'static str]) -> Self;

    fn decode<'a, T: Deserialize<'a>>(record: Self::Record<'a>) -> Result<T>;
}

/// A table format whose records are `T`s. A record that is no `T` is [`malformed`](super::malformed).
pub struct Typed<F, T>(F, PhantomData<fn() -> T>);

impl<F: Table, T: Borrowing> Typed<F, T> {
    pub(super) fn new(format: F) -> Self {
        Self(format.filling(field_names::<T::Item<'_>>()), PhantomData)
    }
}

impl<F: Table, T: Borrowing + 'static> InputFormat for Typed<F, T> {
    type Record<'a> = T::Item<'a>;

    fn can_split(&self, file: &InputFile) -> bool {
        self.0.can_split(file)
    }

    fn splits(&self, planning: &Planning) -> Result<Vec<Split>> {
        self.0.splits(planning)
    }

    #[inline]
    fn read(
        &self,
        range: &Range,
        task: &Task,
        mut each: impl FnMut(Self::Record<'_>) -> Result<()>,
    ) -> Result<()> {
        self.0.read(range, task, |record| each(F::decode(record)?))
    }
}

/// As methods of the format itself, they need no trait in scope.
macro_rules! typed_constructors {
    ($format:ty) => {
        impl $format {
            /// Gives the mapper each record as a `T`.
            pub fn of<T: serde::de::DeserializeOwned>(
                self,
            ) -> $crate::tables::Typed<Self, $crate::tables::Owned<T>> {
                self.borrowing()
            }

            /// Gives the mapper each record as a `T` that borrows from it.
            pub fn borrowing<T: $crate::tables::Borrowing>(self) -> $crate::tables::Typed<Self, T> {
                $crate::tables::Typed::new(self)
            }
        }
    };
}
pub(super) use typed_constructors;
