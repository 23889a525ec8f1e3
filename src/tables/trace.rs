//! Learns a serde type's shape from what it asks a deserializer for.

use std::cell::{Cell, RefCell};

use serde::de::value::{Error, MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, Error as _, IntoDeserializer, Visitor};
use serde::{Deserialize, forward_to_deserialize_any};

use super::columns::{Columns, Kind, MAX_DEPTH, MAX_PRECISION, Scalar};
use super::methods;

/// The fields of `T`, if it is a struct.
pub fn field_names<'a, T: Deserialize<'a>>() -> &'static [&'static str] {
    let fields = Cell::default();
    let _ = T::deserialize(FieldNames(&fields));
    fields.get()
}

struct FieldNames<'f>(&'f Cell<&'static [&'static str]>);

impl<'a> Deserializer<'a> for FieldNames<'_> {
    type Error = Error;

    methods! {
        deserialize_any() |_names, _to| Err(Error::custom("there is no data"));
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _name: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.0.set(fields);
        self.deserialize_any(visitor)
    }

    forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

pub fn columns_of<'a, T: Deserialize<'a>>() -> Result<Columns, Error> {
    let found = RefCell::default();
    T::deserialize(Tracer { found: &found, depth: 0 })?;
    match found.into_inner().pop() {
        Some(Kind::Struct(columns)) if !columns.names.is_empty() => Ok(columns),
        _ => Err(Error::custom("it is not a struct with fields")),
    }
}

/// Gives a type some value of each kind that it asks for, and notes the kinds.
#[derive(Clone, Copy)]
struct Tracer<'f> {
    found: &'f RefCell<Vec<Kind>>,
    depth: usize,
}

impl Tracer<'_> {
    fn scalar<T>(self, scalar: Scalar, value: T) -> T {
        self.found.borrow_mut().push(Kind::Scalar(scalar));
        value
    }

    /// Notes what `make` makes of the kinds that `visit` asks for.
    fn nested<T>(
        self,
        visit: impl FnOnce(Tracer) -> Result<T, Error>,
        make: impl FnOnce(Vec<Kind>) -> Option<Kind>,
    ) -> Result<T, Error> {
        if self.depth >= MAX_DEPTH {
            return Err(Error::custom("it holds itself"));
        }
        let inner = RefCell::default();
        let value = visit(Tracer { found: &inner, depth: self.depth + 1 })?;
        self.found.borrow_mut().push(make(inner.into_inner()).ok_or_else(shapeless)?);
        Ok(value)
    }
}

fn shapeless() -> Error {
    Error::custom("a field's type has no one kind of column")
}

impl<'a> IntoDeserializer<'a> for Tracer<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

const HUGE: Scalar = Scalar::Decimal { precision: MAX_PRECISION, scale: 0 };

impl<'a> Deserializer<'a> for Tracer<'_> {
    type Error = Error;

    methods! {
        deserialize_any() |_it, _to| Err(shapeless());
        deserialize_bool() |it, to| it.scalar(Scalar::Bool, to.visit_bool(true));
        deserialize_i8() |it, to| it.deserialize_i32(to);
        deserialize_i16() |it, to| it.deserialize_i32(to);
        deserialize_u8() |it, to| it.deserialize_i32(to);
        deserialize_u16() |it, to| it.deserialize_i32(to);
        deserialize_i32() |it, to| it.scalar(Scalar::Int32, to.visit_u8(1));
        deserialize_u32() |it, to| it.deserialize_i64(to);
        deserialize_i64() |it, to| it.scalar(Scalar::Int64, to.visit_u8(1));
        deserialize_u64() |it, to| it.scalar(Scalar::Uint64, to.visit_u8(1));
        deserialize_i128() |it, to| it.scalar(HUGE, to.visit_u8(1));
        deserialize_u128() |it, to| it.deserialize_i128(to);
        deserialize_f32() |it, to| it.scalar(Scalar::Float, to.visit_f32(1.0));
        deserialize_f64() |it, to| it.scalar(Scalar::Double, to.visit_f64(1.0));
        deserialize_char() |it, to| it.deserialize_str(to);
        deserialize_string() |it, to| it.deserialize_str(to);
        deserialize_str() |it, to| it.scalar(Scalar::String, to.visit_borrowed_str("1"));
        deserialize_byte_buf() |it, to| it.deserialize_bytes(to);
        deserialize_bytes() |it, to| it.scalar(Scalar::Binary, to.visit_borrowed_bytes(b""));
        deserialize_option() |it, to| to.visit_some(it);
        deserialize_newtype_struct(&str) |it, to| to.visit_newtype_struct(it);
        deserialize_seq() |it, to| it.nested(
            |item| to.visit_seq(SeqDeserializer::new([item].into_iter())),
            |mut kinds| Some(Kind::List(kinds.pop()?.into())),
        );
        deserialize_map() |it, to| it.nested(
            |inner| to.visit_map(MapDeserializer::new([(inner, inner)].into_iter())),
            |mut kinds| match (kinds.pop()?, kinds.pop()?) {
                (value, Kind::Scalar(key)) => Some(Kind::Map(key, value.into())),
                _ => None,
            },
        );
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _name: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let names: Vec<String> = fields.iter().map(|&name| name.into()).collect();
        self.nested(
            |inner| visitor.visit_map(MapDeserializer::new(fields.iter().map(|&it| (it, inner)))),
            |kinds| (kinds.len() == names.len()).then_some(Kind::Struct(Columns { names, kinds })),
        )
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _name: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let first = *variants.first().ok_or_else(shapeless)?;
        self.scalar(Scalar::String, visitor.visit_enum(first.into_deserializer()))
    }

    forward_to_deserialize_any! {
        <W: Visitor<'a>> unit unit_struct tuple tuple_struct identifier ignored_any
    }
}
