//! A datum from JSON and as JSON. Numbers keep their digits.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Error as _, MapAccess, Visitor};
use serde::{Deserializer, Serialize};
use serde_json::Error;
use serde_json::value::RawValue;

use super::Datum;

/// Each level is parsed by a call of its own.
const MAX_DEPTH: usize = 128;

impl<'a> Datum<'a> {
    pub fn from_json(json: &'a str) -> Result<Self, Error> {
        match json.starts_with('{') {
            // Its fields are checked as they are cut out.
            true => Self::from_valid(json, 0),
            false => Self::from_valid(serde_json::from_str::<&RawValue>(json)?.get(), 0),
        }
    }

    /// For one value that a parser has cut out already.
    pub fn from_checked_json(json: &'a str) -> Result<Self, Error> {
        Self::from_valid(json, 0)
    }

    fn from_valid(json: &'a str, depth: usize) -> Result<Self, Error> {
        let inner = |json: &'a RawValue| Self::from_valid(json.get(), depth + 1);
        Ok(match json.as_bytes()[0] {
            _ if depth > MAX_DEPTH => return Err(Error::custom("it is nested too deeply")),
            b'n' => Self::Null,
            b't' => Self::Bool(true),
            b'f' => Self::Bool(false),
            b'"' if memchr::memchr(b'\\', json.as_bytes()).is_some() => {
                Self::Text(Cow::Owned(serde_json::from_str(json)?))
            }
            b'"' => Self::Text(json[1..json.len() - 1].into()),
            b'[' => {
                let items: Vec<&RawValue> = serde_json::from_str(json)?;
                Self::List(items.into_iter().map(inner).collect::<Result<_, _>>()?)
            }
            b'{' => {
                let mut parser = serde_json::Deserializer::from_str(json);
                let fields = parser.deserialize_map(Fields)?;
                parser.end()?;
                let fields = fields.into_iter().map(|(name, it)| Ok((inner(name)?, inner(it)?)));
                Self::Object(fields.collect::<Result<_, Error>>()?)
            }
            _ => Self::Number(json.into()),
        })
    }

    /// What JSON has no form for is a string: bytes, NaN, the infinities, and any key.
    pub fn put_json(&self, out: &mut Vec<u8>) {
        match self {
            Self::Null => out.extend_from_slice(b"null"),
            Self::Bool(flag) => put(flag, out),
            Self::Int(number) => put(number, out),
            Self::Float(number) if number.is_finite() => put(number, out),
            Self::Double(number) if number.is_finite() => put(number, out),
            Self::Number(digits) => out.extend_from_slice(digits.as_bytes()),
            Self::Text(text) => put(&**text, out),
            Self::Bytes(_) | Self::Float(_) | Self::Double(_) => {
                put(&self.text(), out);
            }
            Self::List(items) => put_each(*b"[]", items, out, Self::put_json),
            Self::Object(fields) => put_each(*b"{}", fields, out, |(name, value), out| {
                put(&name.text(), out);
                out.push(b':');
                value.put_json(out);
            }),
        }
    }
}

fn put(scalar: &(impl Serialize + ?Sized), out: &mut Vec<u8>) {
    serde_json::to_writer(out, scalar).expect("a vector takes any scalar");
}

fn put_each<T>(marks: [u8; 2], items: &[T], out: &mut Vec<u8>, put: impl Fn(&T, &mut Vec<u8>)) {
    out.push(marks[0]);
    for (index, item) in items.iter().enumerate() {
        out.extend((index > 0).then_some(b','));
        put(item, out);
    }
    out.push(marks[1]);
}

struct Fields;

impl<'a> Visitor<'a> for Fields {
    type Value = Vec<(&'a RawValue, &'a RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| object.next_entry().transpose()).collect()
    }
}
