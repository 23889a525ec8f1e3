//! Finds the places that a pattern matches.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::Result;
use millrun::store::glob::{matches, without_braces};

use super::namespace::Namespace;
use super::place::{Entry, Place};

/// The matches, by name. As for a job's input, a name that exists as it is written is no pattern.
pub fn expand(names: &Namespace, pattern: &OsStr) -> Result<Vec<Entry>> {
    if let Some(entry) = names.place(pattern)?.look()? {
        return Ok(vec![entry]);
    }
    let mut found = Vec::new();
    for pattern in without_braces(pattern.as_bytes()) {
        found.extend(walk(&names.place(&pattern)?)?);
    }
    found.sort_by(|a, b| a.place.path.as_os_str().cmp(b.place.path.as_os_str()));
    found.dedup_by(|a, b| a.place.path == b.place.path);
    Ok(found)
}

fn walk(pattern: &Place) -> Result<Vec<Entry>> {
    let start = pattern.start();
    let entry = |(path, status): (PathBuf, _)| Entry {
        place: start.join(path.strip_prefix(&start.path).unwrap_or(&path)),
        status,
    };
    Ok(pattern.ask(matches)?.into_iter().map(entry).collect())
}
