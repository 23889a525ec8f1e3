//! Fills a serde type from a datum.

use serde::de::value::{
    BorrowedStrDeserializer, Error, MapAccessDeserializer, MapDeserializer, SeqDeserializer,
};
use serde::de::{DeserializeSeed, Deserializer, Error as _, IntoDeserializer, MapAccess, Visitor};
use serde::forward_to_deserialize_any;

use super::Datum;
use crate::tables::methods;

impl<'a> IntoDeserializer<'a> for &'a Datum<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'a> Datum<'a> {
    /// A decimal is its exact text, unless the type asks for a number.
    fn as_number<V: Visitor<'a>>(&'a self, visitor: V) -> Result<V::Value, Error> {
        let Self::Number(digits) = self else { return self.deserialize_any(visitor) };
        match (digits.parse(), digits.parse()) {
            (Ok(whole), _) => visitor.visit_u64(whole),
            (_, Ok(whole)) => visitor.visit_i128(whole),
            _ => visitor.visit_f64(digits.parse().map_err(Error::custom)?),
        }
    }

    fn as_float<V: Visitor<'a>>(&'a self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Self::Number(digits) => visitor.visit_f64(digits.parse().map_err(Error::custom)?),
            _ => self.deserialize_any(visitor),
        }
    }

    /// A row may fill a tuple, and bytes a `Vec<u8>`.
    fn as_list<V: Visitor<'a>>(&'a self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Self::Object(fields) => {
                SeqDeserializer::new(fields.iter().map(|(_, value)| value)).deserialize_any(visitor)
            }
            Self::Bytes(it) => SeqDeserializer::new(it.iter().copied()).deserialize_any(visitor),
            _ => self.deserialize_any(visitor),
        }
    }
}

impl<'a> Deserializer<'a> for &'a Datum<'a> {
    type Error = Error;

    methods! {
        deserialize_any() |datum, to| match datum {
            Datum::Null => to.visit_unit(),
            Datum::Bool(flag) => to.visit_bool(*flag),
            Datum::Int(number) => to.visit_i64(*number),
            Datum::Float(number) => to.visit_f32(*number),
            Datum::Double(number) => to.visit_f64(*number),
            Datum::Number(text) | Datum::Text(text) => to.visit_borrowed_str(text),
            Datum::Bytes(bytes) => to.visit_borrowed_bytes(bytes),
            Datum::List(items) => SeqDeserializer::new(items.iter()).deserialize_any(to),
            Datum::Object(fields) => to.visit_map(Fields(fields)),
        };
        deserialize_option() |datum, to| {
            if datum.is_null() { to.visit_none() } else { to.visit_some(datum) }
        };
        deserialize_enum(&str, &[&str]) |datum, to| match datum {
            Datum::Text(name) => to.visit_enum(BorrowedStrDeserializer::new(name)),
            Datum::Object(fields) => {
                let fields = MapDeserializer::new(fields.iter().map(|(name, it)| (name, it)));
                to.visit_enum(MapAccessDeserializer::new(fields))
            }
            _ => datum.deserialize_any(to),
        };
        deserialize_newtype_struct(&str) |datum, to| to.visit_newtype_struct(datum);
        deserialize_ignored_any() |_datum, to| to.visit_unit();
        deserialize_u64() |datum, to| datum.as_number(to);
        deserialize_i128() |datum, to| datum.as_number(to);
        deserialize_u128() |datum, to| datum.as_number(to);
        deserialize_f32() |datum, to| datum.as_float(to);
        deserialize_f64() |datum, to| datum.as_float(to);
        deserialize_seq() |datum, to| datum.as_list(to);
        deserialize_tuple(usize) |datum, to| datum.as_list(to);
        deserialize_tuple_struct(&str, usize) |datum, to| datum.as_list(to);
    }

    forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 u8 u16 u32 char str string bytes byte_buf unit unit_struct map struct
        identifier
    }
}

/// Unlike serde's own, this names the field in an error.
struct Fields<'a>(&'a [(Datum<'a>, Datum<'a>)]);

impl<'a> MapAccess<'a> for Fields<'a> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'a>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Error> {
        self.0.first().map(|(name, _)| seed.deserialize(name)).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, seed: V) -> Result<V::Value, Error> {
        let (name, value) = self.0.split_off_first().expect("a value follows its key");
        let named = |cause| Error::custom(format_args!("column {:?}: {cause}", name.text()));
        seed.deserialize(value).map_err(named)
    }
}
