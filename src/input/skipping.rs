//! What a task does with corrupt input: it fails or, on request, leaves the input out and lists it.

use std::fs::File;
use std::io::Write;

use anyhow::{Context, Error, Result, anyhow};

use super::{InputFormat, Range};
use crate::Task;
use crate::model::settings::SKIP_CORRUPT;
use crate::scanner::Corrupt;

const GROUP: &str = "Skipped Corrupt Input";
const SKIPPED: &str = "Files or splits (all are listed in the output's _skipped-* files)";

/// A task's counters are bounded, so only its first few skipped ranges get one each.
const MAX_NAMED: i64 = 10;
const MAX_NAME_BYTES: usize = 900;

/// Gives `each` the records of `range`, as a task does.
#[inline]
pub fn read_range<F: InputFormat>(
    format: &F,
    range: &Range,
    task: &Task,
    mut each: impl FnMut(F::Record<'_>) -> Result<()>,
) -> Result<()> {
    if task.settings().flag(SKIP_CORRUPT)? == Some(true)
        && let Err(error) = try_out(format, range, task)
    {
        return match Corrupt::behind(&error) {
            Some(_) => list_skipped(range, task, &error),
            None => Err(error),
        };
    }
    let mut job_failed = false;
    let outcome =
        format.read(range, task, |record| each(record).inspect_err(|_| job_failed = true));
    outcome.map_err(|error| match Corrupt::behind(&error) {
        Some(Corrupt { remedy, .. }) if !job_failed => anyhow!(
            "{error:#}\nhelp: {remedy}\nhelp: to leave such input out, pass -D {SKIP_CORRUPT}=true"
        ),
        _ => error,
    })
}

/// Reads `range` for nothing, because a checksum may reveal damage only long after the records
/// that it spoilt.
fn try_out(format: &impl InputFormat, range: &Range, task: &Task) -> Result<()> {
    format.read(range, &task.stand_in(), |_| {
        task.advance(0);
        Ok(())
    })
}

fn list_skipped(range: &Range, task: &Task, cause: &Error) -> Result<()> {
    if task.is_sample() {
        return Ok(());
    }
    if task.progress().counters.get((GROUP, SKIPPED)) < MAX_NAMED {
        let name = range.to_string();
        task.count((GROUP, &name[..name.floor_char_boundary(MAX_NAME_BYTES)]), 1);
    }
    task.count((GROUP, SKIPPED), 1);
    let path = task.output_dir()?.join(format!("_skipped-{:05}", task.index()));
    let list = File::options().create(true).append(true).open(&path);
    list.and_then(|mut list| list.write_all(format!("{range}\t{cause:#}\n").as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))
}
