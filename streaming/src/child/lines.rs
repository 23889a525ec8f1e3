//! Turns the lines that a command prints into records.

use std::ops::Range;

use anyhow::Result;
use millrun::Settings;
use millrun::engine::memory_budget;
use millrun::input::reduces_setting;
use millrun::sys::byte_mask;

use super::key_split::KeySplit;
use super::repeats::{BATCH_LINES, Repeats};
use crate::record::{Sink, Writable};
use crate::role::Role;

const BLOCK_BYTES: usize = 64;

#[derive(Default)]
pub struct Lines {
    /// None if a line is all key and has no value.
    split: Option<KeySplit>,
    pub(super) repeats: Option<Repeats>,
    /// How much of the unused output is known to hold no line end.
    searched: usize,
}

impl Lines {
    pub fn with_values(role: Role, settings: &Settings) -> Result<Self> {
        let split = KeySplit::new(role, settings)?;
        let will_be_sorted = role == Role::Mapper && reduces_setting(settings)? != Some(0);
        let separator = split.separator().first().filter(|_| will_be_sorted);
        let memory_bytes = memory_budget(settings)? / 32;
        let repeats = separator.map(|&byte| Repeats::new(byte, memory_bytes));
        Ok(Self { repeats, split: Some(split), searched: 0 })
    }

    /// Passes on the whole lines at the start of `bytes`, and returns their length.
    pub fn decode(&mut self, bytes: &[u8], sink: &mut impl Sink) -> Result<usize> {
        let (blocks, rest) = bytes[self.searched..].as_chunks();
        let mut last = [0; BLOCK_BYTES];
        last[..rest.len()].copy_from_slice(rest);

        let (mut batch, mut count, mut start) = ([const { 0..0 }; BATCH_LINES], 0, 0);
        let offsets = (self.searched..).step_by(BLOCK_BYTES);
        for (block, offset) in blocks.iter().chain([&last]).zip(offsets) {
            let mut ends = line_ends(block);
            while ends != 0 {
                let end = offset + ends.trailing_zeros() as usize;
                ends &= ends - 1;
                batch[count] = start..end;
                (start, count) = (end + 1, count + 1);
                if count == BATCH_LINES {
                    self.take(bytes, &batch, sink)?;
                    count = 0;
                }
            }
        }
        self.take(bytes, &batch[..count], sink)?;
        self.searched = bytes.len() - start;
        Ok(start)
    }

    /// `rest` is a last line without an end, or empty.
    pub fn finish(&mut self, rest: &[u8], sink: &mut impl Sink) -> Result<()> {
        if !rest.is_empty() {
            self.take(rest, std::slice::from_ref(&(0..rest.len())), sink)?;
        }
        let Some(repeats) = &mut self.repeats else { return Ok(()) };
        repeats.finish(|line, times| put(line, times, &self.split, sink))
    }

    #[inline(never)]
    fn take(&mut self, bytes: &[u8], lines: &[Range<usize>], sink: &mut impl Sink) -> Result<()> {
        let mut emit = |line: &[u8], times| put(line, times, &self.split, sink);
        match &mut self.repeats {
            Some(repeats) => repeats.put_all(bytes, lines, emit),
            None => lines.iter().try_for_each(|line| emit(&bytes[line.clone()], 1)),
        }
    }
}

/// One bit for each newline.
#[inline(always)]
fn line_ends(block: &[u8; BLOCK_BYTES]) -> u64 {
    let quarters = block.as_chunks().0.iter().rev();
    quarters.fold(0, |ends, quarter| ends << 16 | u64::from(byte_mask(quarter, b'\n')))
}

/// CRLF ends a line as LF does. A CR anywhere else is data.
#[inline]
fn put(line: &[u8], times: u64, split: &Option<KeySplit>, sink: &mut impl Sink) -> Result<()> {
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    let Some(split) = split else { return sink.put(Writable::Text(line), Writable::Null) };
    let (key, value) = split.record(line);
    sink.put_times(key, value, times)
}
