//! Finds a column of a tab-separated line.

use std::num::NonZeroUsize;
use std::ops::Range;

use millrun::{Error, Result, anyhow};

/// Where column `number` is in `line`.
#[inline(always)]
pub fn column(line: &[u8], number: NonZeroUsize) -> Result<Range<usize>> {
    let mut tabs = millrun::positions(b'\t', line);
    let start = match number.get() - 1 {
        0 => 0,
        before => tabs.nth(before - 1).ok_or_else(|| missing(number))? + 1,
    };
    Ok(start..tabs.next().unwrap_or(line.len()))
}

#[cold]
fn missing(number: NonZeroUsize) -> Error {
    anyhow!("the line has no column {number}\nhelp: columns are separated by tabs")
}
