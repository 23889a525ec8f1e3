//! Keeps the lists of input that a stage has set aside, when the rest of its output is removed.

use std::ffi::OsString;
use std::io::{self, ErrorKind};

use anyhow::{Context, Result};
use millrun::model::Location;
use millrun::store::{Creating, Reading};
use millrun_storage::stores;
use tokio::task::block_in_place;

use super::journal::{Entry, Journal};
use crate::render::printable;

/// The folder of malformed records.
const QUARANTINE: &str = "_quarantine";
/// Starts the names of the lists of corrupt files.
const SKIPPED: &str = "_skipped-";

/// Frees an interim output that nothing can read any more, but for its lists.
pub fn remove_rest(entry: &Entry) {
    let removed = block_in_place(|| {
        let lists = lists(entry)?;
        if lists.is_empty() {
            return io::Result::Ok(false);
        }
        let system = stores::open(&entry.output)?;
        let mut rest = names(&entry.output)?;
        rest.retain(|name| name != QUARANTINE && !is_skipped(name));
        // The mark goes first, so that half an output is never taken for a whole one.
        rest.sort_by_key(|name| name != "_SUCCESS");
        rest.iter().try_for_each(|name| system.remove(entry.output.join(name).path(), true))?;
        Ok(true)
    });
    match removed {
        Ok(true) => {}
        Ok(false) => entry.remove_leftovers(),
        Err(cause) => say!("warning: cannot remove {}: {cause}", entry.output),
    }
}

/// Copies the interim outputs' lists into the finished pipeline's `output`, and says where.
pub fn gather(journal: &Journal, output: &Location) -> Result<()> {
    for (stage, entry) in &journal.entries {
        let (stage, from) = (stage + 1, &entry.output);
        let dir = output.join(QUARANTINE).join(format!("stage-{stage}"));
        let copied = block_in_place(|| {
            let lists = lists(entry)?;
            lists.iter().try_for_each(|list| copy_into(list, &dir)).map(|()| lists.len())
        });
        let failure = || format!("cannot copy what stage {stage} set aside from {from} to {dir}");
        if copied.with_context(failure)? > 0 {
            say!("What stage {stage} set aside is listed in {}", printable(&dir.to_string()));
        }
    }
    Ok(())
}

fn lists(entry: &Entry) -> io::Result<Vec<Location>> {
    if !entry.is_interim || entry.is_sample || entry.counters.is_none() {
        return Ok(Vec::new());
    }
    let mut lists = Vec::new();
    for name in names(&entry.output)? {
        let place = entry.output.join(&name);
        if name == QUARANTINE {
            lists.extend(names(&place)?.iter().map(|name| place.join(name)));
        } else if is_skipped(&name) {
            lists.push(place);
        }
    }
    Ok(lists)
}

fn is_skipped(name: &OsString) -> bool {
    name.as_encoded_bytes().starts_with(SKIPPED.as_bytes())
}

fn names(dir: &Location) -> io::Result<Vec<OsString>> {
    match stores::open(dir)?.list(dir.path()) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        entries => Ok(entries?.into_iter().map(|(name, _)| name).collect()),
    }
}

fn copy_into(file: &Location, dir: &Location) -> io::Result<()> {
    let target = dir.join(file.path().file_name().unwrap_or_default());
    let mut from = stores::open(file)?.open(file.path(), &Reading::from(0))?;
    let creating = Creating { overwrite: true, parents: true };
    let mut to = stores::open(&target)?.create(target.path(), creating)?;
    io::copy(&mut from, &mut to)?;
    to.finish()
}
