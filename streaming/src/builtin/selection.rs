//! `FieldSelectionMapReduce`: a spec such as `2,0:1,3-` picks a key's fields, then a value's.

use std::ops::RangeInclusive;

use anyhow::{Context, Result};
use millrun::Settings;
use millrun::types::Buffer;

use super::Builtin;
use crate::record::{Sink, Writable, put_text};
use crate::role::Role;
use crate::separator::Separator;
use crate::{formats, names};

/// Each field that a line lacks still takes a separator, so a range cannot be endless.
const MAX_FIELD: usize = 1 << 20;

pub struct Selection {
    role: Role,
    separator: Separator,
    hides_key: bool,
    key: Fields,
    value: Fields,
    line: Buffer,
    /// Where each of the line's fields starts and ends.
    bounds: Vec<(usize, usize)>,
}

#[derive(Default)]
struct Fields {
    listed: Vec<RangeInclusive<usize>>,
    /// The start of the open range, which always comes last.
    rest_from: Option<usize>,
    selected: Buffer,
}

impl Selection {
    pub fn new(role: Role, settings: &Settings) -> Result<Self> {
        let name =
            if role == Role::Mapper { names::MAP_SELECTION } else { names::REDUCE_SELECTION };
        let spec = settings.get(name).unwrap_or("0-:");
        let mut sides = spec.split(':');
        let mut side = || {
            Fields::parse(sides.next().unwrap_or_default()).with_context(|| {
                format!(
                    "setting {name} is {spec:?}\n\
                     help: write KEY:VALUE, each with fields counted from 0, as in 2,0-1:3-"
                )
            })
        };
        // As Hadoop documents, an open range has no effect in the key.
        let (key, value) = (Fields { rest_from: None, ..side()? }, side()?);
        Ok(Self {
            role,
            separator: Separator::of(settings, names::SELECTION_SEPARATOR),
            hides_key: role == Role::Mapper && formats::is_plain_text(settings),
            key,
            value,
            line: Buffer::default(),
            bounds: Vec::new(),
        })
    }
}

impl Builtin for Selection {
    fn put(&mut self, key: Writable, value: Writable, sink: &mut dyn Sink) -> Result<()> {
        let (line, separator) = (&mut self.line, self.separator.bytes());
        line.clear();
        if !self.hides_key {
            put_text(key, line);
            // Hadoop's mapper joins the key to the value's first field, and specs count on that.
            if self.role != Role::Mapper {
                line.put(separator);
            }
        }
        put_text(value, line);

        self.bounds.clear();
        let mut start = 0;
        for field in self.separator.split(line) {
            self.bounds.push((start, start + field.len()));
            start += field.len() + separator.len();
        }
        // Java's `split` leaves out the empty fields at the end.
        while self.bounds.pop_if(|(start, end)| start == end).is_some() {}

        let key = self.key.select(line, &self.bounds, separator);
        let value = self.value.select(line, &self.bounds, separator);
        let (key, value) = match self.role {
            Role::Mapper if key.is_none() => (value.or(Some(b"")), Some(&b""[..])),
            Role::Mapper => (key, value.or(Some(b""))),
            _ => (key, value),
        };
        let [key, value] = [key, value].map(|text| text.map_or(Writable::Null, Writable::Text));
        sink.put(key, value)
    }
}

impl Fields {
    fn parse(list: &str) -> Option<Self> {
        let number = |text: &str| text.parse().ok().filter(|&field| field <= MAX_FIELD);
        let mut fields = Self::default();
        for item in list.split(',').filter(|item| !item.is_empty()) {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            let first = if first.is_empty() { 0 } else { number(first)? };
            match last {
                "" => fields.rest_from = Some(first),
                _ => fields.listed.push(first..=number(last)?),
            }
        }
        Some(fields)
    }

    /// None if the spec asks for no field.
    fn select(
        &mut self,
        line: &[u8],
        bounds: &[(usize, usize)],
        separator: &[u8],
    ) -> Option<&[u8]> {
        if self.listed.iter().all(RangeInclusive::is_empty) && self.rest_from.is_none() {
            return None;
        }
        let rest = self.rest_from.unwrap_or(bounds.len())..bounds.len();
        self.selected.clear();
        for (place, field) in self.listed.iter().cloned().flatten().chain(rest).enumerate() {
            if place > 0 {
                self.selected.put(separator);
            }
            let (start, end) = bounds.get(field).copied().unwrap_or_default();
            self.selected.put(&line[start..end]);
        }
        Some(&self.selected)
    }
}
