//! Turns the lines that a command prints into records.

use std::ops::Range;

use anyhow::Result;
use millrun::Settings;
use millrun::engine::memory_budget;
use millrun::input::reduces_setting;

use super::key_split::KeySplit;
use super::repeats::{BATCH_LINES, Repeats};
use crate::record::{Sink, Writable};
use crate::role::Role;
use crate::separator::find_byte;

#[derive(Default)]
pub struct Lines {
    /// None if a line is all key and has no value.
    split: Option<KeySplit>,
    repeats: Option<Repeats>,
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
        let (mut start, mut from) = (0, self.searched);
        let mut batch = [const { 0..0 }; BATCH_LINES];
        loop {
            let mut count = 0;
            while count < BATCH_LINES
                && let Some(at) = find_byte(b'\n', &bytes[from..])
            {
                batch[count] = start..from + at;
                count += 1;
                start = from + at + 1;
                from = start;
            }
            self.take(bytes, &batch[..count], sink)?;
            if count < BATCH_LINES {
                break;
            }
        }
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

    #[inline(always)]
    fn take(&mut self, bytes: &[u8], lines: &[Range<usize>], sink: &mut impl Sink) -> Result<()> {
        let mut emit = |line: &[u8], times| put(line, times, &self.split, sink);
        match &mut self.repeats {
            Some(repeats) => repeats.put_all(bytes, lines, emit),
            None => lines.iter().try_for_each(|line| emit(&bytes[line.clone()], 1)),
        }
    }
}

/// CRLF ends a line as LF does. A CR anywhere else is data.
#[inline]
fn put(line: &[u8], times: u64, split: &Option<KeySplit>, sink: &mut impl Sink) -> Result<()> {
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    let Some(split) = split else { return sink.put(Writable::Text(line), Writable::Null) };
    let (key, value) = split.cut(line);
    sink.put_times(Writable::Text(key), Writable::Text(value), times)
}
