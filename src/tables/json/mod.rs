//! JSON Lines: one JSON value on each line.

mod deserialize;
mod quick;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range as Span;

use anyhow::{Error, Result};
use serde::de::{DeserializeSeed, Error as _, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::malformed::{Position, Quarantine, is_quarantining, malformed};
use super::typed::{Table, typed_constructors};
use crate::Task;
use crate::input::{InputFile, InputFormat, Planning, Range, Split, read_text};

/// A JSON value on each line, in UTF-8. Blank lines are left out.
///
/// ```
/// use millrun::tables::JsonLines;
///
/// let format = JsonLines::new().fields(["text", "id"]);
/// let line = r#"{"id": 7, "text": "caf\u00e9", "tags": []}"#;
/// format.with_row(line.as_bytes(), |row| {
///     assert_eq!((&*row.text(0)?, row.json(1)), ("café", Some("7")));
///     Ok(())
/// })?;
/// # Ok::<(), millrun::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct JsonLines {
    fields: Vec<String>,
    /// Whether a line is parsed as a serde type later, which will check it.
    is_typed: bool,
}

typed_constructors!(JsonLines);

/// A line that holds valid JSON.
#[derive(Clone, Copy)]
pub struct JsonRow<'a> {
    line: &'a str,
    names: &'a [String],
    /// Empty for a field that is missing.
    spans: &'a [Span<usize>],
}

impl JsonLines {
    pub fn new() -> Self {
        Self::default()
    }

    /// Finds these fields of each line's object, for a job that learns their names when it runs.
    pub fn fields(self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { fields: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// Reads a line from elsewhere, such as the shuffle, as a mapper would be given it.
    pub fn with_row<T>(&self, line: &[u8], work: impl FnOnce(JsonRow) -> Result<T>) -> Result<T> {
        work(self.row(line, &mut vec![0..0; self.fields.len()])?)
    }

    #[inline]
    fn row<'a>(&'a self, line: &'a [u8], spans: &'a mut [Span<usize>]) -> Result<JsonRow<'a>> {
        let line = simdutf8::basic::from_utf8(line)
            .map_err(|_| malformed("the line is not UTF-8\nhelp: save the file as UTF-8"))?;
        if !self.is_typed {
            spans.fill(0..0);
            if quick::pick(line.as_bytes(), &self.fields, spans).is_none() {
                pick(line, &self.fields, spans).map_err(|cause| fault(line, cause))?;
            }
        }
        Ok(JsonRow { line, names: &self.fields, spans })
    }
}

impl<'a> JsonRow<'a> {
    /// The whole line, without its end.
    pub fn line(&self) -> &'a str {
        self.line
    }

    /// The `nth` of the format's [`fields`](JsonLines::fields) as it is written, if it is there.
    #[inline]
    pub fn json(&self, nth: usize) -> Option<&'a str> {
        Some(&self.line[self.spans[nth].clone()]).filter(|json| !json.is_empty())
    }

    /// That field's string, or its number or Boolean as written. Anything else is [`malformed`].
    #[inline]
    pub fn text(&self, nth: usize) -> Result<Cow<'a, str>> {
        let json = self.json(nth).unwrap_or_default();
        let unusable = |what: &dyn fmt::Display| {
            malformed(format_args!("the field {:?} is {what}", self.names[nth]))
        };
        match json.as_bytes() {
            [] => Err(unusable(&"missing")),
            [b'n', ..] => Err(unusable(&"null")),
            [b'[' | b'{', ..] => Err(unusable(&"a list or an object, and not text")),
            [b'"', text @ .., _] if memchr::memchr(b'\\', text).is_none() => {
                Ok(json[1..json.len() - 1].into())
            }
            [b'"', ..] => {
                serde_json::from_str(json).map_err(|_| unusable(&"not Unicode: it has half a pair"))
            }
            _ => Ok(json.into()),
        }
    }

    #[inline]
    pub fn deserialize<T: Deserialize<'a>>(&self) -> Result<T> {
        deserialize::from_line(self.line).map_err(|cause| fault(self.line, cause))
    }
}

#[cold]
fn fault(line: &str, cause: serde_json::Error) -> Error {
    let text = cause.to_string();
    let text = text.rsplit_once(" at line ").map_or(&*text, |(text, _)| text);
    let help = match line.trim() {
        _ if text.contains("borrowed string") => "\nhelp: declare the field as a Cow<str>",
        line if line.starts_with('[') || line.ends_with(['{', ',']) => {
            "\nhelp: each line must hold one record; `jq -c '.[]'` makes such lines of an array"
        }
        _ => "",
    };
    let kind = if cause.is_data() { "" } else { "the line is not JSON: " };
    malformed(format_args!("{kind}{text}, at byte {} of the line{help}", cause.column()))
}

/// Notes where the named fields are, and checks the rest without building it.
fn pick(line: &str, names: &[String], spans: &mut [Span<usize>]) -> serde_json::Result<()> {
    spans.fill(0..0);
    let mut json = serde_json::Deserializer::from_str(line);
    match names {
        [] => json.deserialize_ignored_any(IgnoredAny).map(drop)?,
        _ => json.deserialize_map(Picker { line, names, spans })?,
    }
    json.end()
}

struct Picker<'a> {
    line: &'a str,
    names: &'a [String],
    spans: &'a mut [Span<usize>],
}

impl<'de> Visitor<'de> for Picker<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    #[inline]
    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        while let Some(found) = object.next_key_seed(NameAmong(self.names))? {
            let Some(first) = found else {
                object.next_value::<IgnoredAny>()?;
                continue;
            };
            if !self.spans[first].is_empty() {
                return Err(A::Error::custom(format_args!("{:?} comes twice", self.names[first])));
            }
            let json = object.next_value::<&RawValue>()?.get();
            let start = json.as_ptr().addr() - self.line.as_ptr().addr();
            // A job may ask for one field twice.
            for nth in first..self.names.len() {
                if nth == first || self.names[nth] == self.names[first] {
                    self.spans[nth] = start..start + json.len();
                }
            }
        }
        Ok(())
    }
}

struct NameAmong<'a>(&'a [String]);

impl<'de> DeserializeSeed<'de> for NameAmong<'_> {
    type Value = Option<usize>;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, name: D) -> Result<Option<usize>, D::Error> {
        name.deserialize_str(self)
    }
}

impl Visitor<'_> for NameAmong<'_> {
    type Value = Option<usize>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a name")
    }

    #[inline]
    fn visit_str<E>(self, name: &str) -> Result<Option<usize>, E> {
        Ok(self.0.iter().position(|wanted| wanted == name))
    }
}

impl InputFormat for JsonLines {
    type Record<'a> = JsonRow<'a>;

    fn can_split(&self, file: &InputFile) -> bool {
        file.is_seekable()
    }

    fn splits(&self, planning: &Planning) -> Result<Vec<Split>> {
        is_quarantining(planning.settings())?;
        planning.even_splits(|file| self.can_split(file))
    }

    #[inline]
    fn read(
        &self,
        range: &Range,
        task: &Task,
        mut each: impl FnMut(JsonRow<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut quarantine = Quarantine::new(range, task)?;
        let mut spans = vec![0..0; self.fields.len()];
        read_text(range, task, None, |span, line| {
            if line.iter().all(u8::is_ascii_whitespace) {
                return Ok(());
            }
            let outcome = self.row(line, &mut spans).and_then(&mut each);
            outcome.or_else(|error| quarantine.admit(error, Position::Byte(span.start), line))
        })?;
        quarantine.finish()
    }
}

impl Table for JsonLines {
    fn filling(self, _fields: &'static [&'static str]) -> Self {
        Self { fields: Vec::new(), is_typed: true }
    }

    #[inline]
    fn decode<'a, T: Deserialize<'a>>(row: JsonRow<'a>) -> Result<T> {
        row.deserialize()
    }
}
