//! Walks sorted records one group at a time, without holding a group in memory.

use anyhow::Result;

use super::Merger;
use super::record::{Layout, Record, Shape};
use super::sort_buffer::SortedRecords;
use crate::types::Buffer;

/// Where sorted records come from: a reduce's merge, or a combiner's buffer.
pub enum Sorted<'a> {
    Merged(Merger<'a>),
    Buffered { current: Option<&'a [u8]>, rest: SortedRecords<'a> },
}

impl<'a> From<SortedRecords<'a>> for Sorted<'a> {
    fn from(mut rest: SortedRecords<'a>) -> Self {
        Self::Buffered { current: rest.next().map(|(_, record)| record), rest }
    }
}

impl Sorted<'_> {
    #[inline(always)]
    fn current(&self) -> Option<(&[u8], &[u8])> {
        match self {
            Self::Merged(merger) => merger.current(),
            Self::Buffered { current, .. } => current.map(|record| Shape::of(record).split(record)),
        }
    }

    #[inline(always)]
    fn advance(&mut self) -> Result<()> {
        match self {
            Self::Merged(merger) => merger.advance()?,
            Self::Buffered { current, rest } => *current = rest.next().map(|(_, record)| record),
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
    position: Position,
    pub group_count: u64,
    pub record_count: u64,
}

impl<'a> Groups<'a> {
    pub fn new(source: Sorted<'a>, layout: Layout) -> Self {
        let (group, position) = (Buffer::default(), Position::BeforeGroup);
        Self { source, layout, group, position, group_count: 0, record_count: 0 }
    }

    /// Skips what is left of the group, enters the next, and returns its first emitted key.
    #[inline]
    pub fn next_group(&mut self) -> Result<Option<&[u8]>> {
        while self.position != Position::BeforeGroup {
            self.next_record()?;
        }
        let Some(record) = self.source.current().map(|pair| self.layout.open(pair)) else {
            return Ok(None);
        };
        self.group.clear();
        self.group.put(record.group);
        self.position = Position::AtFirst;
        self.group_count += 1;
        Ok(Some(record.key))
    }

    /// The group's next record, or `None` at its end.
    #[inline(always)]
    pub fn next_record(&mut self) -> Result<Option<Record<'_>>> {
        match self.position {
            Position::BeforeGroup => return Ok(None),
            Position::AtFirst => {}
            Position::Inside => self.source.advance()?,
        }
        let record = self.source.current().map(|pair| self.layout.open(pair));
        let is_first = self.position == Position::AtFirst;
        let record = record.filter(|record| is_first || record.group == &*self.group);
        self.position = if record.is_some() { Position::Inside } else { Position::BeforeGroup };
        self.record_count += u64::from(record.is_some());
        Ok(record)
    }
}
