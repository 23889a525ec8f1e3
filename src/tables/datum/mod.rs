//! A record of any shape: what Parquet is read into, and what CSV and Parquet are written from.
//!
//! Unlike `serde_json::Value`, it borrows, keeps its fields' order, and holds bytes, NaN and
//! decimals exactly.

#[cfg(feature = "parquet")]
mod deserialize;
mod json;
mod serialize;
pub mod tape;

use std::borrow::Cow;

use anyhow::{Result, bail, ensure};

pub use self::serialize::put_on_tape;
use super::names;
use crate::model::settings::OUTPUT_COLUMNS;

#[derive(Clone, Debug, PartialEq)]
pub enum Datum<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Float(f32),
    Double(f64),
    /// Any other number, as JSON writes it.
    Number(Cow<'a, str>),
    Text(Cow<'a, str>),
    Bytes(&'a [u8]),
    List(Vec<Datum<'a>>),
    /// A struct or a map.
    Object(Vec<(Datum<'a>, Datum<'a>)>),
}

impl Datum<'_> {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// As a cell: bytes in hex, a null as nothing, and a list or an object as JSON.
    #[inline]
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Null => "".into(),
            Self::Text(text) | Self::Number(text) => Cow::Borrowed(text),
            Self::Bytes(bytes) => super::hex(bytes).into(),
            Self::Float(number) if !number.is_finite() => name_of((*number).into()).into(),
            Self::Double(number) if !number.is_finite() => name_of(*number).into(),
            _ => {
                let mut json = Vec::new();
                self.put_json(&mut json);
                String::from_utf8(json).expect("JSON is UTF-8").into()
            }
        }
    }

    /// A list's items. Anything else is its own only item.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// A value for each of `columns`: an object's by name, with null for one that it lacks, and any
    /// other's by position.
    pub fn in_columns(&self, columns: &[impl AsRef<str>]) -> Result<Vec<&Self>> {
        let refusal = |fault: String| {
            format!(
                "{fault}, and the columns are {}\nhelp: name them all, with -D {OUTPUT_COLUMNS}",
                names::listed(columns)
            )
        };
        let Self::Object(fields) = self else {
            let len = self.items().len();
            ensure!(len == columns.len(), refusal(format!("a record has {len} values")));
            return Ok(self.items().iter().collect());
        };
        let mut values = vec![None; columns.len()];
        let mut next = 0;
        for (name, value) in fields {
            let name = name.text();
            // Fields mostly come in the columns' order.
            let found =
                (next..columns.len()).chain(0..next).find(|&at| columns[at].as_ref() == name);
            let Some(at) = found else {
                bail!(refusal(format!("a record has the field {name:?}")))
            };
            ensure!(values[at].replace(value).is_none(), "a record has the field {name:?} twice");
            next = at + 1;
        }
        Ok(values.into_iter().map(|value| value.unwrap_or(&Datum::Null)).collect())
    }
}

/// As Rust, Python, Java and DuckDB all parse it.
fn name_of(not_finite: f64) -> &'static str {
    match not_finite {
        f64::INFINITY => "Infinity",
        f64::NEG_INFINITY => "-Infinity",
        _ => "NaN",
    }
}
