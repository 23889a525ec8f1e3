//! Values, encoded to be small and quick to read.

use std::marker::PhantomData;

use anyhow::{Context, Result};
use bincode::Options;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Buffer, take_varint, undecodable};

/// A type that can be a value: `&[u8]`, `&str`, their owned forms, integers, floats, `bool`, `()`,
/// [`Serde`], a [`SerdeValue`], and tuples of these.
pub trait Value {
    /// The same type, borrowing for `'a`.
    type Item<'a>;

    /// Unless it is `last`, an encoding marks its own end, so that another may follow it.
    #[doc(hidden)]
    fn encode(item: &Self::Item<'_>, last: bool, out: &mut Buffer) -> Result<()>;

    #[doc(hidden)]
    fn decode<'a>(bytes: &mut &'a [u8], last: bool) -> Result<Self::Item<'a>>;

    /// Writes the value for people to read.
    #[doc(hidden)]
    fn describe(item: &Self::Item<'_>, out: &mut Buffer);

    /// Returns `item` if its type borrows nothing, which lets a fold skip the encoding.
    #[doc(hidden)]
    fn detach(_item: Self::Item<'_>) -> Option<Self::Item<'static>> {
        None
    }
}

/// Makes any owned serde type a value: an `Emitter<&str, Serde<Stats>>` takes a `Stats`.
///
/// The encoding is bincode, which has no field names. So the attributes `flatten`, `untagged`,
/// `tag` and `skip_serializing_if` do not work.
///
/// ```
/// use millrun::{Emitter, Result, Serde};
///
/// fn lengths(line: &[u8], out: &mut Emitter<(), Serde<Vec<usize>>>) -> Result<()> {
///     out.emit((), millrun::words(line).map(<[u8]>::len).collect());
///     Ok(())
/// }
/// ```
pub struct Serde<T>(PhantomData<T>);

/// Makes a serde type that borrows a value, with the same limits as [`Serde`].
///
/// ```
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Visit<'a> {
///     url: &'a str,
///     cents: u32,
/// }
///
/// impl millrun::SerdeValue for Visit<'_> {
///     type Item<'a> = Visit<'a>;
/// }
/// ```
pub trait SerdeValue {
    /// The same type, borrowing for `'a`.
    type Item<'a>: Serialize + Deserialize<'a>;

    #[doc(hidden)]
    fn detach(_item: Self::Item<'_>) -> Option<Self::Item<'static>> {
        None
    }
}

impl<T: Serialize + DeserializeOwned> SerdeValue for Serde<T> {
    type Item<'a> = T;

    fn detach(item: T) -> Option<T> {
        Some(item)
    }
}

const BINCODE_HELP: &str = "a serde value does not survive the shuffle (its type must not use \
                            serde's flatten, untagged, tag or skip_serializing_if)";

impl<T: SerdeValue> Value for T {
    type Item<'a> = T::Item<'a>;

    #[inline]
    fn encode(item: &T::Item<'_>, last: bool, out: &mut Buffer) -> Result<()> {
        if !last {
            out.put_varint(bincode::options().serialized_size(item).context(BINCODE_HELP)?);
        }
        bincode::options().serialize_into(out, item).context(BINCODE_HELP)
    }

    #[inline]
    fn decode<'a>(bytes: &mut &'a [u8], last: bool) -> Result<T::Item<'a>> {
        bincode::options().deserialize(<&[u8]>::decode(bytes, last)?).context(BINCODE_HELP)
    }

    fn describe(item: &T::Item<'_>, out: &mut Buffer) {
        let json = serde_json::to_string(item);
        out.put(json.unwrap_or_else(|cause| format!("(not shown as JSON: {cause})")).as_bytes());
    }

    fn detach(item: T::Item<'_>) -> Option<T::Item<'static>> {
        <T as SerdeValue>::detach(item)
    }
}

impl Value for &[u8] {
    type Item<'a> = &'a [u8];

    #[inline(always)]
    fn encode(item: &&[u8], last: bool, out: &mut Buffer) -> Result<()> {
        if !last {
            out.put_varint(item.len() as u64);
        }
        out.put(item);
        Ok(())
    }

    #[inline(always)]
    fn decode<'a>(bytes: &mut &'a [u8], last: bool) -> Result<&'a [u8]> {
        let len = if last { bytes.len() } else { u64::decode(bytes, false)? as usize };
        bytes.split_off(..len).ok_or_else(undecodable)
    }

    fn describe(item: &&[u8], out: &mut Buffer) {
        out.put(item);
    }
}

impl Value for &str {
    type Item<'a> = &'a str;

    #[inline(always)]
    fn encode(item: &&str, last: bool, out: &mut Buffer) -> Result<()> {
        <&[u8]>::encode(&item.as_bytes(), last, out)
    }

    #[inline]
    fn decode<'a>(bytes: &mut &'a [u8], last: bool) -> Result<&'a str> {
        Ok(str::from_utf8(<&[u8]>::decode(bytes, last)?)?)
    }

    fn describe(item: &&str, out: &mut Buffer) {
        out.put(item.as_bytes());
    }
}

/// Implements `Value` for types that borrow nothing.
macro_rules! owned_values {
    ([$($ty:ty),*] |$item:pat_param, $out:pat_param, $bytes:pat_param, $last:pat_param|
     $encode:expr, $decode:expr) => {$(
        impl Value for $ty {
            type Item<'a> = $ty;

            #[inline(always)]
            fn encode($item: &$ty, $last: bool, $out: &mut Buffer) -> Result<()> {
                $encode;
                Ok(())
            }

            #[inline(always)]
            fn decode<'a>($bytes: &mut &'a [u8], $last: bool) -> Result<Self::Item<'a>> {
                Ok($decode)
            }

            // Every type that borrows nothing is a key too.
            fn describe(item: &$ty, out: &mut Buffer) {
                <$ty as super::Key>::describe(item.clone(), out);
            }

            #[inline(always)]
            fn detach(item: $ty) -> Option<$ty> {
                Some(item)
            }
        }
    )*};
}

owned_values! { [()] |_, _, _, _| {}, () }
owned_values! {
    [String] |text, out, bytes, last|
    <&str>::encode(&text.as_str(), last, out)?,
    <&str>::decode(bytes, last)?.to_owned()
}
owned_values! {
    [Vec<u8>] |item, out, bytes, last|
    <&[u8]>::encode(&item.as_slice(), last, out)?,
    <&[u8]>::decode(bytes, last)?.to_vec()
}
owned_values! {
    [bool] |&flag, out, bytes, _|
    out.put_array([flag.into()]),
    u8::decode(bytes, false)? != 0
}
owned_values! {
    [u8, u16, u32, u64, usize] |&number, out, bytes, _|
    out.put_varint(number as _),
    take_varint(bytes).ok_or_else(undecodable)? as Self
}
/// Moves the sign to the lowest bit, so that small negative numbers are short too.
#[inline]
fn zigzag(number: impl Into<i64>) -> u64 {
    let number = number.into();
    (number << 1 ^ number >> 63) as u64
}

owned_values! {
    [i8, i16, i32, i64] |&number, out, bytes, _|
    out.put_varint(zigzag(number)),
    u64::decode(bytes, false).map(|bits| (bits >> 1) as i64 ^ -(bits as i64 & 1))? as Self
}
// The low half as a signed number, then whatever that leaves, which is mostly zero.
owned_values! {
    [i128, u128] |&number, out, bytes, _|
    {
        let low = number as i64;
        let high = (number.wrapping_sub(low as Self) >> 64) as i64;
        <(i64, i64)>::encode(&(low, high), false, out)?
    },
    <(i64, i64)>::decode(bytes, false)
        .map(|(low, high)| ((high as Self) << 64).wrapping_add(low as Self))?
}
owned_values! {
    [f32, f64] |number, out, bytes, _|
    out.put_array(number.to_le_bytes()),
    Self::from_le_bytes(bytes.split_off(..size_of::<Self>()).ok_or_else(undecodable)?.try_into()?)
}

macro_rules! tuple_values {
    ($($($head:ident $at:tt)* : $tail:ident $end:tt;)*) => {$(
        impl<$($head: Value,)* $tail: Value> Value for ($($head,)* $tail,) {
            type Item<'a> = ($($head::Item<'a>,)* $tail::Item<'a>,);

            #[inline(always)]
            fn encode(item: &Self::Item<'_>, last: bool, out: &mut Buffer) -> Result<()> {
                $($head::encode(&item.$at, false, out)?;)*
                $tail::encode(&item.$end, last, out)
            }

            #[inline(always)]
            fn decode<'a>(bytes: &mut &'a [u8], last: bool) -> Result<Self::Item<'a>> {
                Ok(($($head::decode(bytes, false)?,)* $tail::decode(bytes, last)?,))
            }

            fn describe(item: &Self::Item<'_>, out: &mut Buffer) {
                $($head::describe(&item.$at, out); out.put(b", ");)*
                $tail::describe(&item.$end, out);
            }

            #[inline(always)]
            fn detach(item: Self::Item<'_>) -> Option<Self::Item<'static>> {
                Some(($($head::detach(item.$at)?,)* $tail::detach(item.$end)?,))
            }
        }
    )*};
}

tuple_values! {
    A 0: B 1;
    A 0 B 1: C 2;
    A 0 B 1 C 2: D 3;
    A 0 B 1 C 2 D 3: E 4;
    A 0 B 1 C 2 D 3 E 4: F 5;
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn survives<V, T>(item: T)
    where
        V: for<'a> Value<Item<'a> = T>,
        T: PartialEq + std::fmt::Debug,
    {
        let mut buffer = Buffer::default();
        V::encode(&item, true, &mut buffer).unwrap();
        let mut bytes = &buffer[..];
        assert_eq!(V::decode(&mut bytes, true).unwrap(), item);
        assert!(bytes.is_empty());
    }

    type Numbers = (i8, i64, u64, i128, u128, f32);

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn values_survive(numbers: Numbers, others: (String, Vec<Option<u32>>, bool, Vec<u8>)) {
            survives::<Numbers, _>(numbers);
            survives::<(String, Serde<Vec<Option<u32>>>, bool, Vec<u8>), _>(others);
        }
    }

    #[test]
    fn extremes_survive() {
        survives::<Numbers, _>((i8::MIN, i64::MIN, u64::MAX, i128::MIN, u128::MAX, f32::MIN));
        survives::<Numbers, _>((i8::MAX, i64::MAX, 0, i128::MAX, 1 << 63, f32::INFINITY));
    }
}
