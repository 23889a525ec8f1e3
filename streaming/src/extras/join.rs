//! Joins by key: of two inputs in the reduces, or with a broadcast table in the maps. A joined
//! record's value is the left value, a tab and the right one, either of which may be missing.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use millrun::engine::{Pairing, RowTable, Unmatched};
use millrun::input::{NamedFormat, Range, read_range};
use millrun::types::Buffer;
use millrun::{Settings, Task, TextLines};

use crate::child::{Encoder, KeySplit};
use crate::record::{Sink, Writable, put_text, text_of};
use crate::role::Role;
use crate::separator::Separator;
use crate::source::Source;
use crate::{formats, names};

/// Starts the names of a broadcast table's cache files.
const TABLE_PREFIX: &str = "broadcast-";

/// Starts the names of the files of one `-broadcast`, and tells tasks how to read them.
pub fn table_prefix(place: usize, source: Source) -> String {
    format!("{TABLE_PREFIX}{place:05}-{}-", source.number())
}

/// The place and the source's number in the name of a table's file.
fn table_of(name: &str) -> Option<(usize, u32)> {
    let mut numbers = name.strip_prefix(TABLE_PREFIX)?.split('-');
    numbers.next()?.parse().ok().zip(numbers.next()?.parse().ok())
}

/// What a job's settings say.
#[derive(Clone, Copy)]
pub struct Join {
    pub keeps: Unmatched,
    pub is_broadcast: bool,
}

impl Join {
    pub fn of(settings: &Settings) -> Result<Option<Self>> {
        let (left, right) = match settings.get(names::JOIN).map(str::trim) {
            None => return Ok(None),
            Some("inner") => (false, false),
            Some("left") => (true, false),
            Some("right") => (false, true),
            Some("full") => (true, true),
            Some(other) => {
                bail!("there is no {other:?} join\nhelp: use inner, left, right or full")
            }
        };
        let is_broadcast = settings.flag(names::JOIN_BROADCAST)? == Some(true);
        Ok(Some(Self { keeps: Unmatched { left, right }, is_broadcast }))
    }
}

/// Writes joined records.
struct Joined<'a> {
    separator: Separator,
    value: Buffer,
    sink: &'a mut dyn Sink,
}

impl<'a> Joined<'a> {
    fn new(settings: &Settings, sink: &'a mut dyn Sink) -> Self {
        let separator = Separator::of(settings, names::MAP_OUTPUT_SEPARATOR);
        Self { separator, value: Buffer::default(), sink }
    }

    fn put(&mut self, key: &[u8], left: &[u8], right: &[u8]) -> Result<()> {
        self.value.clear();
        [left, self.separator.bytes(), right].iter().for_each(|piece| self.value.put(piece));
        self.sink.put(Writable::Text(key), Writable::Text(&self.value))
    }
}

const LEFT: u8 = b'L';
const RIGHT: u8 = b'R';

/// In a map: marks each value with its side.
pub struct Tagging<'a> {
    tag: u8,
    value: Buffer,
    sink: &'a mut dyn Sink,
}

impl<'a> Tagging<'a> {
    pub fn new(is_right: bool, sink: &'a mut dyn Sink) -> Self {
        Self { tag: if is_right { RIGHT } else { LEFT }, value: Buffer::default(), sink }
    }
}

impl Sink for Tagging<'_> {
    fn put(&mut self, key: Writable, value: Writable) -> Result<()> {
        self.value.clear();
        self.value.put_array([self.tag]);
        put_text(value, &mut self.value);
        self.sink.put(key, Writable::Text(&self.value))
    }
}

/// In a reduce: pairs the marked values, of which a key's left ones come first.
pub struct Joining<'a> {
    pairing: Pairing,
    key: Vec<u8>,
    joined: Joined<'a>,
}

impl<'a> Joining<'a> {
    pub fn new(join: Join, settings: &Settings, sink: &'a mut dyn Sink) -> Result<Self> {
        let pairing = Pairing::new(join.keeps, settings)?;
        Ok(Self { pairing, key: Vec::new(), joined: Joined::new(settings, sink) })
    }

    pub fn end_key(&mut self) -> Result<()> {
        self.pairing.end_key(|left| self.joined.put(&self.key, left, b""))
    }
}

impl Sink for Joining<'_> {
    fn put(&mut self, key: Writable, value: Writable) -> Result<()> {
        let (Writable::Text(key), Writable::Text([tag, row @ ..])) = (key, value) else {
            bail!("a map wrote a record of another job")
        };
        if key != self.key {
            self.end_key()?;
            key.clone_into(&mut self.key);
        }
        match *tag {
            LEFT => self.pairing.left(row),
            _ => self.pairing.right(|left| self.joined.put(key, left.unwrap_or_default(), row)),
        }
    }
}

/// Reads the broadcast files, whose lines are cut into key and value as the mapper's are.
pub fn load_table(task: &Task) -> Result<RowTable> {
    let (quiet, mut table) = (task.for_side_input(), RowTable::new(task.settings())?);
    let split = KeySplit::new(Role::Mapper, task.settings())?;
    let parts = task.context().cache.iter().filter_map(|file| table_of(&file.name));
    for (place, number) in BTreeSet::from_iter(parts) {
        let source = Source::numbered(number);
        for range in task.cached_ranges(&table_prefix(place, source))? {
            let read = read_lines(&range, &source.settings(task.settings()), &quiet, |line| {
                task.advance(0);
                let (key, value) = split.cut(line);
                if line.is_empty() { Ok(()) } else { table.insert(key, value) }
            });
            read.context("cannot read the broadcast table")?;
        }
    }
    Ok(table)
}

/// Gives each record as a line. Formats that only say how to cut up text do not apply to a table.
fn read_lines(
    range: &Range,
    settings: &Settings,
    task: &Task,
    mut each: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    use NamedFormat::*;
    let format = formats::input_format(settings)?;
    if matches!(format, Text | KeyValueText | NLine(_) | CombineText | Xml(_) | WholeFile) {
        return read_range(&TextLines, range, task, each);
    }
    let separator = Separator::of(settings, names::MAP_OUTPUT_SEPARATOR).bytes().into();
    let (encoder, mut line) = (Encoder::Line { separator }, Buffer::default());
    read_range(&format, range, task, |(key, value)| {
        line.clear();
        encoder.encode(key, value, &mut line);
        each(&line[..line.len() - 1])
    })
}

/// In a map: joins the mapper's records with a table.
pub struct LookingUp<'a> {
    table: &'a RowTable,
    keeps_unmatched: bool,
    scratch: [Buffer; 2],
    joined: Joined<'a>,
}

impl<'a> LookingUp<'a> {
    pub fn new(
        join: Join,
        table: &'a RowTable,
        settings: &Settings,
        sink: &'a mut dyn Sink,
    ) -> Self {
        let joined = Joined::new(settings, sink);
        Self { table, keeps_unmatched: join.keeps.left, scratch: Default::default(), joined }
    }
}

impl Sink for LookingUp<'_> {
    fn put(&mut self, key: Writable, value: Writable) -> Result<()> {
        let [for_key, for_value] = &mut self.scratch;
        let (key, value) = (text_of(key, for_key), text_of(value, for_value));
        let mut rows = self.table.get(key).peekable();
        if rows.peek().is_none() && self.keeps_unmatched {
            return self.joined.put(key, value, b"");
        }
        rows.try_for_each(|row| self.joined.put(key, value, row))
    }
}
