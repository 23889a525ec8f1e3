//! Fills a serde type from a row. The type says what each cell is; nothing is guessed from its look.

use std::str::FromStr;

use serde::de::value::{BorrowedStrDeserializer, Error};
use serde::de::{DeserializeSeed, Deserializer, Error as _, MapAccess, SeqAccess, Visitor};
use serde::forward_to_deserialize_any;

use super::CsvRow;
use super::numbers::plain_number;
use crate::tables::{excerpt, methods};

pub struct RowDeserializer<'a>(pub CsvRow<'a>);

impl<'a> Deserializer<'a> for RowDeserializer<'a> {
    type Error = Error;

    methods! {
        deserialize_any() |row, to| to.visit_map(Cell { row: row.0, index: 0 });
        deserialize_seq() |row, to| to.visit_seq(Cell { row: row.0, index: 0 });
        deserialize_tuple(usize) |row, to| row.deserialize_seq(to);
        deserialize_tuple_struct(&str, usize) |row, to| row.deserialize_seq(to);
        deserialize_struct(&str, &[&str]) |row, to| match row.0.layout.header.is_empty() {
            true => row.deserialize_seq(to),
            false => row.deserialize_any(to),
        };
    }

    forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct newtype_struct map enum identifier ignored_any
    }
}

/// One cell or, as a map or a sequence, the cells from it on.
#[derive(Clone, Copy)]
struct Cell<'a> {
    row: CsvRow<'a>,
    index: usize,
}

impl<'a> Cell<'a> {
    fn bytes(self) -> &'a [u8] {
        self.row.cell(self.index)
    }

    fn text(self) -> Result<&'a str, Error> {
        str::from_utf8(self.bytes()).map_err(|_| self.is_not("UTF-8\nhelp: save the file as UTF-8"))
    }

    fn number<T: FromStr>(self) -> Result<T, Error> {
        let plain = plain_number(self.bytes(), self.row.layout).map_err(Error::custom)?;
        let number = str::from_utf8(&plain).ok().and_then(|text| text.parse().ok());
        number
            .ok_or_else(|| self.is_not(&format!("a number of type {}", std::any::type_name::<T>())))
    }

    /// Lists and structs are JSON within a cell, as CSV output writes them.
    fn json<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        let mut json = serde_json::Deserializer::from_slice(self.bytes());
        let value = json.deserialize_any(visitor);
        value.and_then(|value| json.end().map(|()| value)).map_err(Error::custom)
    }

    fn is_not(self, what: &str) -> Error {
        Error::custom(format_args!("{} is not {what}", excerpt(self.bytes())))
    }

    fn take<T: DeserializeSeed<'a>>(&mut self, seed: T) -> Result<T::Value, Error> {
        let cell = *self;
        self.index += 1;
        seed.deserialize(cell).map_err(|cause| {
            Error::custom(format_args!("column {:?}: {cause}", cell.row.name(cell.index)))
        })
    }
}

impl<'a> MapAccess<'a> for Cell<'a> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'a>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Error> {
        let key = self.row.layout.keys.get(self.index);
        key.map(|key| seed.deserialize(BorrowedStrDeserializer::new(key))).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, seed: V) -> Result<V::Value, Error> {
        self.take(seed)
    }
}

impl<'a> SeqAccess<'a> for Cell<'a> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'a>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Error> {
        (self.index < self.row.width()).then(|| self.take(seed)).transpose()
    }
}

impl<'a> Deserializer<'a> for Cell<'a> {
    type Error = Error;

    methods! {
        deserialize_any() |cell, to| to.visit_borrowed_str(cell.text()?);
        deserialize_i8() |cell, to| to.visit_i8(cell.number()?);
        deserialize_i16() |cell, to| to.visit_i16(cell.number()?);
        deserialize_i32() |cell, to| to.visit_i32(cell.number()?);
        deserialize_i64() |cell, to| to.visit_i64(cell.number()?);
        deserialize_i128() |cell, to| to.visit_i128(cell.number()?);
        deserialize_u8() |cell, to| to.visit_u8(cell.number()?);
        deserialize_u16() |cell, to| to.visit_u16(cell.number()?);
        deserialize_u32() |cell, to| to.visit_u32(cell.number()?);
        deserialize_u64() |cell, to| to.visit_u64(cell.number()?);
        deserialize_u128() |cell, to| to.visit_u128(cell.number()?);
        deserialize_f32() |cell, to| to.visit_f32(cell.number()?);
        deserialize_f64() |cell, to| to.visit_f64(cell.number()?);
        deserialize_bytes() |cell, to| to.visit_borrowed_bytes(cell.bytes());
        deserialize_byte_buf() |cell, to| to.visit_borrowed_bytes(cell.bytes());
        deserialize_ignored_any() |_cell, to| to.visit_unit();
        deserialize_newtype_struct(&str) |cell, to| to.visit_newtype_struct(cell);
        deserialize_seq() |cell, to| cell.json(to);
        deserialize_map() |cell, to| cell.json(to);
        deserialize_tuple(usize) |cell, to| cell.json(to);
        deserialize_tuple_struct(&str, usize) |cell, to| cell.json(to);
        deserialize_struct(&str, &[&str]) |cell, to| cell.json(to);
        deserialize_enum(&str, &[&str]) |cell, to| {
            to.visit_enum(BorrowedStrDeserializer::new(cell.text()?))
        };
        deserialize_option() |cell, to| {
            if cell.bytes().is_empty() { to.visit_none() } else { to.visit_some(cell) }
        };
        deserialize_bool() |cell, to| match crate::tables::parse_flag(cell.bytes()) {
            Some(flag) => to.visit_bool(flag),
            None => Err(cell.is_not("true or false")),
        };
    }

    forward_to_deserialize_any! { <W: Visitor<'a>> char str string unit unit_struct identifier }
}
