//! Keys, encoded so that the order of their bytes is their natural order.

use std::cmp::Reverse;

use anyhow::Result;

use super::{Buffer, Text, undecodable};
use crate::sys::{byte_mask, first_16};

/// A type that can be a key: `&[u8]`, `&str`, their owned forms, integers, floats, `bool`, `()`
/// and tuples of these. Keys reach the reducer in their natural order, and a part that is wrapped
/// in [`Reverse`] descends.
///
/// Floats compare as numbers, so `-0.0` and `0.0` are one key; all NaNs are one key, the last.
pub trait Key {
    /// The same type, borrowing for `'a`.
    type Item<'a>;

    /// Unless it is `last`, an encoding marks its own end, so that another may follow it.
    #[doc(hidden)]
    fn encode(item: Self::Item<'_>, last: bool, out: &mut Buffer);

    /// Takes one key off the front of `bytes`, which are mutable so that escapes can be undone in
    /// place and the result can borrow from them.
    #[doc(hidden)]
    fn decode<'a>(bytes: &mut &'a mut [u8], last: bool) -> Result<Self::Item<'a>>;

    /// Writes the key for people to read.
    #[doc(hidden)]
    fn describe(item: Self::Item<'_>, out: &mut Buffer);
}

pub fn describe_key<K: Key>(mut encoded: &mut [u8], last: bool, out: &mut Buffer) -> Result<()> {
    K::decode(&mut encoded, last).map(|key| K::describe(key, out))
}

// Inside a tuple, a string ends with 00 00, and a zero byte within it becomes 00 01.
const END: [u8; 2] = [0, 0];
const ESCAPED_ZERO: [u8; 2] = [0, 1];

#[inline(always)]
fn find_zero(bytes: &[u8]) -> Option<usize> {
    // Most strings in keys are short, and a call would cost more than all else that is done to them.
    match byte_mask(&first_16(bytes), 0).trailing_zeros() as usize {
        16 => memchr::memchr(0, bytes),
        at => (at < bytes.len()).then_some(at),
    }
}

impl Key for &[u8] {
    type Item<'a> = &'a [u8];

    #[inline(always)]
    fn encode(mut item: &[u8], last: bool, out: &mut Buffer) {
        if last {
            return out.put(item);
        }
        while let Some(zero) = find_zero(item) {
            out.put(&item[..zero]);
            out.put_array(ESCAPED_ZERO);
            item = &item[zero + 1..];
        }
        out.put(item);
        out.put_array(END);
    }

    #[inline]
    fn decode<'a>(bytes: &mut &'a mut [u8], last: bool) -> Result<&'a [u8]> {
        let all = std::mem::take(bytes);
        if last {
            return Ok(all);
        }
        let (mut read, mut written) = (0, 0);
        loop {
            let zero = read + find_zero(&all[read..]).ok_or_else(undecodable)?;
            let ends = *all.get(zero + 1).ok_or_else(undecodable)? == END[1];
            if read != written {
                all.copy_within(read..=zero, written);
            }
            written += zero - read;
            read = zero + 2;
            if ends {
                let (item, rest) = all.split_at_mut(read);
                *bytes = rest;
                return Ok(&item[..written]);
            }
            written += 1;
        }
    }

    fn describe(item: &[u8], out: &mut Buffer) {
        out.put(item);
    }
}

/// Implements `Key` for a type that converts to and from another key type.
macro_rules! key_through {
    ($($ty:ty as $item:ty, $base:ty, |$a:ident| $to:expr, |$b:ident| $from:expr;)*) => {$(
        impl Key for $ty {
            type Item<'a> = $item;

            #[inline(always)]
            fn encode($a: Self::Item<'_>, last: bool, out: &mut Buffer) {
                <$base>::encode($to, last, out);
            }

            #[inline]
            fn decode<'a>(bytes: &mut &'a mut [u8], last: bool) -> Result<Self::Item<'a>> {
                let $b = <$base>::decode(bytes, last)?;
                Ok($from)
            }

            fn describe(item: Self::Item<'_>, out: &mut Buffer) {
                item.write_text(out);
            }
        }
    )*};
}

key_through! {
    &str as &'a str, &[u8], |text| text.as_bytes(), |bytes| str::from_utf8(bytes)?;
    String as String, &str, |text| &text, |text| text.to_owned();
    Vec<u8> as Vec<u8>, &[u8], |bytes| &bytes, |bytes| bytes.to_vec();
    bool as bool, u8, |flag| flag.into(), |byte| byte != 0;
    usize as usize, u64, |number| number as u64, |number| number.try_into()?;
    f32 as f32, f64, |number| number.into(), |number| number as f32;
    f64 as f64, i64,
        |number| mirror_negatives(one_of_its_equals(number).to_bits() as i64),
        |bits| f64::from_bits(mirror_negatives(bits) as u64);
}

fn one_of_its_equals(number: f64) -> f64 {
    // Adding zero turns -0.0 into 0.0.
    if number.is_nan() { f64::from_bits(0x7ff8 << 48) } else { number + 0.0 }
}

/// A float's bits order as a signed integer's do, except that the negative ones run backwards.
fn mirror_negatives(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

macro_rules! integer_keys {
    ($($ty:ty)*) => {$(
        impl Key for $ty {
            type Item<'a> = $ty;

            #[inline(always)]
            fn encode(item: $ty, _last: bool, out: &mut Buffer) {
                // Flips the sign bit, if there is one.
                out.put_array((item ^ <$ty>::MIN).to_be_bytes());
            }

            #[inline]
            fn decode<'a>(bytes: &mut &'a mut [u8], _last: bool) -> Result<Self::Item<'a>> {
                let (item, rest) =
                    std::mem::take(bytes).split_first_chunk_mut().ok_or_else(undecodable)?;
                *bytes = rest;
                Ok(<$ty>::from_be_bytes(*item) ^ <$ty>::MIN)
            }

            fn describe(item: $ty, out: &mut Buffer) {
                item.write_text(out);
            }
        }
    )*};
}

integer_keys!(u8 u16 u32 u64 u128 i8 i16 i32 i64 i128);

impl Key for () {
    type Item<'a> = ();

    fn encode((): (), _last: bool, _out: &mut Buffer) {}

    fn decode<'a>(_bytes: &mut &'a mut [u8], _last: bool) -> Result<Self::Item<'a>> {
        Ok(())
    }

    fn describe((): (), _out: &mut Buffer) {}
}

/// The inverse of an encoding that marks its own end, since no such one is the start of another.
impl<K: Key> Key for Reverse<K> {
    type Item<'a> = Reverse<K::Item<'a>>;

    #[inline(always)]
    fn encode(item: Self::Item<'_>, _last: bool, out: &mut Buffer) {
        let start = out.len();
        K::encode(item.0, false, out);
        invert(&mut out.as_mut_slice()[start..]);
    }

    #[inline]
    fn decode<'a>(bytes: &mut &'a mut [u8], _last: bool) -> Result<Self::Item<'a>> {
        // Its end shows only once it is decoded, so what follows is inverted twice.
        invert(bytes);
        let item = K::decode(bytes, false)?;
        invert(bytes);
        Ok(Reverse(item))
    }

    fn describe(item: Self::Item<'_>, out: &mut Buffer) {
        K::describe(item.0, out);
    }
}

#[inline(always)]
fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

macro_rules! tuple_keys {
    ($($($head:ident $at:tt)* : $tail:ident $end:tt;)*) => {$(
        impl<$($head: Key,)* $tail: Key> Key for ($($head,)* $tail,) {
            type Item<'a> = ($($head::Item<'a>,)* $tail::Item<'a>,);

            #[inline(always)]
            fn encode(item: Self::Item<'_>, last: bool, out: &mut Buffer) {
                $($head::encode(item.$at, false, out);)*
                $tail::encode(item.$end, last, out);
            }

            #[inline]
            fn decode<'a>(bytes: &mut &'a mut [u8], last: bool) -> Result<Self::Item<'a>> {
                Ok(($($head::decode(bytes, false)?,)* $tail::decode(bytes, last)?,))
            }

            fn describe(item: Self::Item<'_>, out: &mut Buffer) {
                $($head::describe(item.$at, out); out.put(b", ");)*
                $tail::describe(item.$end, out);
            }
        }
    )*};
}

tuple_keys! {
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
    use crate::testing::{awkward_bytes, seeded};

    fn keeps_order_and_value<K, T>(a: T, b: T)
    where
        K: for<'a> Key<Item<'a> = T>,
        T: Clone + PartialOrd + std::fmt::Debug,
    {
        for last in [false, true] {
            let [mut x, y] = [&a, &b].map(|item| {
                let mut buffer = Buffer::default();
                K::encode(item.clone(), last, &mut buffer);
                buffer.to_vec()
            });
            assert_eq!(Some(x.cmp(&y)), a.partial_cmp(&b));
            let mut rest = x.as_mut_slice();
            assert_eq!(K::decode(&mut rest, last).unwrap(), a);
            assert!(rest.is_empty());
        }
    }

    fn falling((text, flag): &(String, bool)) -> (Reverse<String>, bool) {
        (Reverse(text.clone()), *flag)
    }

    proptest! {
        #![proptest_config(seeded(1024))]

        #[test]
        fn numbers(a: (i64, u16, i128), b: (i64, u16, i128), x: (f64, f32), y: (f64, f32)) {
            keeps_order_and_value::<(i64, u16, i128), _>(a, b);
            keeps_order_and_value::<i128, _>(a.2, b.2);
            keeps_order_and_value::<f64, _>(x.0, y.0);
            keeps_order_and_value::<f32, _>(x.1, y.1);
        }

        #[test]
        fn strings_inside_tuples(
            a in (awkward_bytes(4), -1..1i8, awkward_bytes(3)),
            b in (awkward_bytes(4), -1..1i8, awkward_bytes(3)),
            x in ("[\0aé水]{0,3}", any::<bool>()),
            y in ("[\0aé水]{0,3}", any::<bool>()),
        ) {
            keeps_order_and_value::<(Vec<u8>, i8, Vec<u8>), _>(a, b);
            keeps_order_and_value::<(Reverse<String>, bool), _>(falling(&x), falling(&y));
            keeps_order_and_value::<Reverse<(String, bool)>, _>(Reverse(x.clone()), Reverse(y.clone()));
            keeps_order_and_value::<(String, bool), _>(x, y);
        }
    }

    #[test]
    fn both_zeros_are_one_key_and_every_nan_is_the_last() {
        keeps_order_and_value::<f64, _>(0.0, -0.0);
        let [infinity, nan, negative_nan] = [f64::INFINITY, f64::NAN, -f64::NAN].map(|number| {
            let mut buffer = Buffer::default();
            <f64 as Key>::encode(number, true, &mut buffer);
            buffer.to_vec()
        });
        assert!(infinity < nan);
        assert_eq!(nan, negative_nan);
    }
}
