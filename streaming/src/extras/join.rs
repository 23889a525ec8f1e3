//! Joins by key: of two inputs in the reduces, or with a broadcast table in the maps. A joined
//! record's value is the left value, a tab and the right one, either of which may be missing.

use anyhow::{Context, Result, bail};
use millrun::engine::{Pairing, RowTable, Unmatched};
use millrun::input::read_range;
use millrun::types::Buffer;
use millrun::{Settings, Task, TextLines};

use crate::child::KeySplit;
use crate::names;
use crate::record::{Sink, Writable, put_text, text_of};
use crate::role::Role;
use crate::separator::Separator;

/// Starts the names of a broadcast table's cache files.
pub const TABLE_PREFIX: &str = "broadcast-";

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
    for range in task.cached_ranges(TABLE_PREFIX)? {
        let read = read_range(&TextLines, &range, &quiet, |line| {
            task.advance(0);
            let (key, value) = split.cut(line);
            if line.is_empty() { Ok(()) } else { table.insert(key, value) }
        });
        read.context("cannot read the broadcast table")?;
    }
    Ok(table)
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
