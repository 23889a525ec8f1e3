//! Fills a struct from the fields that the quick scan finds, so that those it lacks cost little.

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{DeserializeSeed, Error as _, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Error;

use super::quick::Fields;

/// The same as `serde_json::from_str`, which has the last word on a line that fails.
#[inline]
pub fn from_line<'a, T: Deserialize<'a>>(line: &'a str) -> Result<T, Error> {
    T::deserialize(Json { text: line, known: Known::Nothing })
        .or_else(|_| serde_json::from_str(line))
}

#[derive(Clone, Copy)]
struct Json<'a> {
    text: &'a str,
    known: Known,
}

#[derive(Clone, Copy, PartialEq)]
enum Known {
    Nothing,
    Valid,
    PlainString,
}

impl<'a> Json<'a> {
    #[inline]
    fn parse<T>(
        self,
        read: impl FnOnce(
            &mut serde_json::Deserializer<serde_json::de::StrRead<'a>>,
        ) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut parser = serde_json::Deserializer::from_str(self.text);
        read(&mut parser).and_then(|value| parser.end().map(|()| value))
    }
}

#[cold]
fn given_up() -> Error {
    Error::custom("")
}

macro_rules! parsed {
    ($($method:ident($($argument:ident: $ty:ty),*))*) => {$(
        #[inline]
        fn $method<V: Visitor<'a>>(self, $($argument: $ty,)* visitor: V) -> Result<V::Value, Error> {
            self.parse(|parser| parser.$method($($argument,)* visitor))
        }
    )*};
}

impl<'a> Deserializer<'a> for Json<'a> {
    type Error = Error;

    #[inline]
    fn deserialize_struct<V: Visitor<'a>>(
        self,
        name: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        // A struct inside the line has been scanned once already.
        let fields = (self.known == Known::Nothing).then(|| Fields::of(self.text.as_bytes()));
        let Some(fields) = fields.flatten() else {
            return self.parse(|parser| parser.deserialize_struct(name, names, visitor));
        };
        let mut object = Object { fields, line: self.text, value: self };
        let filled = visitor.visit_map(&mut object)?;
        if object.fields.has_ended { Ok(filled) } else { Err(given_up()) }
    }

    #[inline]
    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.known {
            Known::Nothing => self.parse(|parser| parser.deserialize_ignored_any(visitor)),
            _ => visitor.visit_unit(),
        }
    }

    #[inline]
    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.known {
            Known::PlainString => visitor.visit_borrowed_str(&self.text[1..self.text.len() - 1]),
            _ => self.parse(|parser| parser.deserialize_str(visitor)),
        }
    }

    #[inline]
    fn deserialize_string<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    parsed! {
        deserialize_any() deserialize_bool() deserialize_char() deserialize_f32() deserialize_f64()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_bytes() deserialize_byte_buf() deserialize_option() deserialize_unit()
        deserialize_seq() deserialize_map() deserialize_identifier() deserialize_tuple(len: usize)
        deserialize_unit_struct(name: &'static str) deserialize_newtype_struct(name: &'static str)
        deserialize_tuple_struct(name: &'static str, len: usize)
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }
}

struct Object<'a> {
    fields: Fields<'a>,
    line: &'a str,
    /// That of the latest name.
    value: Json<'a>,
}

impl<'a> MapAccess<'a> for Object<'a> {
    type Error = Error;

    #[inline(always)]
    fn next_key_seed<K: DeserializeSeed<'a>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Error> {
        if self.fields.has_ended {
            return Ok(None);
        }
        let field = self.fields.next().ok_or_else(given_up)?;
        let known = if field.is_plain { Known::PlainString } else { Known::Valid };
        self.value = Json { text: &self.line[field.value], known };
        seed.deserialize(BorrowedStrDeserializer::new(&self.line[field.name])).map(Some)
    }

    #[inline(always)]
    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, seed: V) -> Result<V::Value, Error> {
        seed.deserialize(self.value)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;
    use serde_json::value::RawValue;

    use super::super::quick::tests::lines;
    use super::*;
    use crate::testing::seeded;

    #[derive(Debug, Default, Deserialize)]
    #[serde(default)]
    struct Lenient<'a> {
        a: String,
        #[serde(alias = "d")]
        b: Value,
        #[serde(borrow)]
        c: Option<&'a RawValue>,
    }

    #[derive(Debug, Default, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    struct Strict<'a> {
        a: &'a str,
        b: i64,
        c: f64,
        #[serde(borrow)]
        d: Lenient<'a>,
    }

    fn both<'a, T: Deserialize<'a> + std::fmt::Debug>(line: &'a str) -> [String; 2] {
        [from_line::<T>(line), serde_json::from_str(line)].map(|it| format!("{it:?}"))
    }

    proptest! {
        #![proptest_config(seeded(5_000))]

        #[test]
        fn every_line_gives_the_value_or_the_error_that_serde_json_does(line in lines()) {
            for [found, expected] in [both::<Lenient>(&line), both::<Strict>(&line), both::<Value>(&line)] {
                prop_assert_eq!(found, expected);
            }
        }
    }

    #[test]
    fn a_usual_line_needs_no_second_reading() {
        let text = r#"{"e": [1, {"x": null}], "a": "rye", "b": 2.5}"#;
        let row = Lenient::deserialize(Json { text, known: Known::Nothing }).unwrap();
        assert_eq!((&*row.a, row.b), ("rye", 2.5.into()));
    }
}
