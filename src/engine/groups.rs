//! Walks sorted records one group at a time, without holding a group in memory.

use anyhow::Result;

use super::Merger;
use super::hot_keys::HotKeys;
use super::record::{Layout, Record, Shape};
use super::sort_buffer::SortedRecords;
use crate::sys::first_16;
use crate::types::Buffer;

/// Where sorted records come from: a reduce's merge, or a combiner's buffer.
pub enum Sorted<'a> {
    Merged(Merger<'a>),
    Buffered { current: Option<&'a [u8]>, rest: SortedRecords<'a> },
}

impl<'a> From<SortedRecords<'a>> for Sorted<'a> {
    fn from(mut rest: SortedRecords<'a>) -> Self {
        Self::Buffered { current: rest.next(), rest }
    }
}

impl Sorted<'_> {
    #[inline(always)]
    fn current(&self) -> Option<(&[u8], &[u8])> {
        match self {
            Self::Merged(merger) => merger.current(),
            Self::Buffered { current, .. } => Some(Shape::pair((*current)?)),
        }
    }

    #[inline(always)]
    fn advance(&mut self) -> Result<()> {
        match self {
            Self::Merged(merger) => merger.advance()?,
            Self::Buffered { current, rest } => *current = rest.next(),
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Position {
    /// The current record starts a group that has not been entered.
    BeforeGroup,
    /// The current record is the group's first, and has not been handed out.
    AtFirst,
    /// The current record has been handed out.
    Inside,
}

pub struct Groups<'a> {
    source: Sorted<'a>,
    layout: Layout,
    group: Buffer,
    /// Its first bytes, which mostly tell it from the next without a call.
    group_head: [u8; 16],
    position: Position,
    pub group_count: u64,
    pub record_count: u64,
    /// Whole once [`Self::next_group`] has returned `None`.
    pub hot_keys: HotKeys,
    /// The number of records before the current group.
    group_start: u64,
    /// Where in `group` the key starts that `hot_keys` keeps.
    key_start: usize,
}

impl<'a> Groups<'a> {
    pub fn new(source: Sorted<'a>, layout: Layout) -> Self {
        let (group, position) = (Buffer::default(), Position::BeforeGroup);
        Self {
            source,
            layout,
            group,
            group_head: [0; 16],
            position,
            group_count: 0,
            record_count: 0,
            hot_keys: HotKeys::default(),
            group_start: 0,
            key_start: 0,
        }
    }

    /// For a caller that packs records itself: the current group stands for `more_records` than it
    /// has, and its key follows `key_start` bytes that are only there to sort by.
    #[inline(always)]
    pub fn amend(&mut self, more_records: u64, key_start: usize) {
        self.record_count += more_records;
        self.key_start = key_start;
    }

    /// Skips what is left of the group, enters the next, and returns its first emitted key.
    #[inline(always)]
    pub fn next_group(&mut self) -> Result<Option<&[u8]>> {
        if self.position != Position::BeforeGroup {
            self.skip_group()?;
        }
        let size = self.record_count - std::mem::replace(&mut self.group_start, self.record_count);
        if self.hot_keys.wants(size) {
            self.hot_keys.insert(size, &self.group[self.key_start..]);
        }
        let Some(pair) = self.source.current() else { return Ok(None) };
        let record = self.layout.open(pair);
        self.group.clear();
        self.group.put(record.group);
        self.group_head = first_16(record.group);
        self.position = Position::AtFirst;
        self.group_count += 1;
        Ok(Some(record.key))
    }

    #[inline(never)]
    fn skip_group(&mut self) -> Result<()> {
        while self.next_record()?.is_some() {}
        Ok(())
    }

    /// The group's next record, or `None` at its end.
    #[inline(always)]
    pub fn next_record(&mut self) -> Result<Option<Record<'_>>> {
        match self.position {
            Position::BeforeGroup => return Ok(None),
            Position::AtFirst => {}
            Position::Inside => self.source.advance()?,
        }
        let is_first =
            std::mem::replace(&mut self.position, Position::BeforeGroup) == Position::AtFirst;
        let Some(pair) = self.source.current() else { return Ok(None) };
        let record @ Record { group, .. } = self.layout.open(pair);
        let is_member = is_first
            || (first_16(group) == self.group_head) & (group.len() == self.group.len())
                && (group.len() <= 16 || group == &*self.group);
        if !is_member {
            return Ok(None);
        }
        self.position = Position::Inside;
        self.record_count += 1;
        Ok(Some(record))
    }
}
