//! What joins hold in memory: one key's left rows in a reduce, or a whole small table in a map.

use std::collections::HashMap;

use anyhow::{Result, ensure};

use crate::model::{Settings, settings};
use crate::types::{Buffer, take_varint};

/// The most bytes that either may take.
fn join_budget(settings: &Settings) -> Result<usize> {
    Ok((settings.number(settings::JOIN_MB, 1..=1 << 20)?.unwrap_or(512) as usize) << 20)
}

/// Which rows without a match a join keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unmatched {
    pub left: bool,
    pub right: bool,
}

/// Pairs one key's rows, of which all the left ones come first.
pub struct Pairing {
    keeps: Unmatched,
    budget: usize,
    left_rows: Buffer,
    has_right: bool,
}

impl Pairing {
    pub fn new(keeps: Unmatched, settings: &Settings) -> Result<Self> {
        let (budget, left_rows) = (join_budget(settings)?, Buffer::default());
        Ok(Self { keeps, budget, left_rows, has_right: false })
    }

    #[inline]
    pub fn left(&mut self, row: &[u8]) -> Result<()> {
        ensure!(
            self.left_rows.len() + row.len() <= self.budget,
            "the left side of the join has over {} MiB of rows with one key\n\
             help: put the side with fewer rows for each key on the left, or raise {}",
            self.budget >> 20,
            settings::JOIN_MB
        );
        self.left_rows.put_varint(row.len() as u64);
        self.left_rows.put(row);
        Ok(())
    }

    /// Gives `each` the left rows for a right one, or else `None` if it is kept all the same.
    #[inline]
    pub fn right(&mut self, mut each: impl FnMut(Option<&[u8]>) -> Result<()>) -> Result<()> {
        self.has_right = true;
        if self.left_rows.is_empty() && self.keeps.right {
            return each(None);
        }
        rows(&self.left_rows).try_for_each(|row| each(Some(row)))
    }

    /// Gives `each` the left rows that are kept without a match.
    #[inline]
    pub fn end_key(&mut self, each: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        if !std::mem::take(&mut self.has_right) && self.keeps.left {
            rows(&self.left_rows).try_for_each(each)?;
        }
        self.left_rows.clear();
        Ok(())
    }
}

/// The rows of each key, in the order of their arrival.
pub struct RowTable {
    rows: HashMap<Box<[u8]>, Vec<u8>>,
    framed: Buffer,
    bytes: usize,
    budget: usize,
}

impl RowTable {
    /// A slot with its share of empty ones, and two allocations.
    const BYTES_PER_KEY: usize = 128;

    pub fn new(settings: &Settings) -> Result<Self> {
        let budget = join_budget(settings)?;
        Ok(Self { rows: HashMap::new(), framed: Buffer::default(), bytes: 0, budget })
    }

    pub fn insert(&mut self, key: &[u8], row: &[u8]) -> Result<()> {
        self.framed.clear();
        self.framed.put_varint(row.len() as u64);
        self.framed.put(row);
        self.bytes += self.framed.len();
        match self.rows.get_mut(key) {
            Some(rows) => rows.extend_from_slice(&self.framed),
            None => {
                self.bytes += key.len() + Self::BYTES_PER_KEY;
                self.rows.insert(key.into(), self.framed.to_vec());
            }
        }
        ensure!(
            self.bytes <= self.budget,
            "the broadcast table takes over {} MiB\nhelp: join in the reduces instead, or raise {}",
            self.budget >> 20,
            settings::JOIN_MB
        );
        Ok(())
    }

    #[inline]
    pub fn get<'a>(&'a self, key: &[u8]) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        rows(self.rows.get(key).map_or(&[], Vec::as_slice))
    }
}

/// Each follows its length.
#[inline]
fn rows(mut framed: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let len = take_varint(&mut framed)?;
        framed.split_off(..len as usize)
    })
}
