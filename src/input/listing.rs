//! Finds the files that a job's input paths name.

use std::ffi::OsStr;

use anyhow::{Context, Result, ensure};

use crate::model::settings::{IGNORE_SUBDIRS, RECURSIVE_INPUT};
use crate::model::{InputFile, Location, Settings};
use crate::store::{self, Status, glob};

type Found = (Location, Status);

/// Lists files, directories and glob patterns, in the order given and then by name. As in Hadoop,
/// names that start with `_` or `.` are skipped, unless they are given outright.
pub fn list_files(paths: &[impl AsRef<OsStr>], settings: &Settings) -> Result<Vec<InputFile>> {
    let recursive = settings.flag(RECURSIVE_INPUT)?.unwrap_or(false);
    let ignores_subdirs = !recursive && settings.flag(IGNORE_SUBDIRS)?.unwrap_or(false);
    let mut lister = Lister { recursive, ignores_subdirs, files: Vec::new() };
    for text in paths {
        expand(text.as_ref(), settings)?
            .into_iter()
            .try_for_each(|found| lister.add(found, true))?;
    }
    Ok(lister.files)
}

/// What the text matches, by name, without hidden names that it does not spell out.
fn expand(text: &OsStr, settings: &Settings) -> Result<Vec<Found>> {
    let whole = Location::resolve(text, settings)?;
    let system = store::of(&whole);
    let cannot_look = || format!("cannot look at {whole}");
    if let Some(status) = glob::look(&*system, whole.path()).with_context(cannot_look)? {
        return Ok(vec![(whole, status)]);
    }
    let mut found = Vec::new();
    for choice in glob::without_braces(text.as_encoded_bytes()) {
        let pattern = Location::resolve(choice, settings)?;
        let matches =
            glob::matches(&*store::of(&pattern), pattern.path()).with_context(cannot_look)?;
        found.extend(matches.into_iter().map(|(path, status)| (pattern.with_path(path), status)));
    }
    found.retain(|(location, _)| !is_hidden(location));
    found.sort_by(|a, b| a.0.cmp(&b.0));
    found.dedup_by(|a, b| a.0 == b.0);
    ensure!(
        !found.is_empty(),
        "input path does not exist: {whole}\nhelp: check the name; a pattern must match a file"
    );
    Ok(found)
}

fn is_hidden(location: &Location) -> bool {
    let name = location.path().file_name().unwrap_or_default();
    matches!(name.as_encoded_bytes(), [b'_' | b'.', ..])
}

struct Lister {
    recursive: bool,
    ignores_subdirs: bool,
    files: Vec<InputFile>,
}

impl Lister {
    fn add(&mut self, (location, status): Found, is_named: bool) -> Result<()> {
        ensure!(
            !status.is_special,
            "input {location} is not a regular file, or is a link to nothing\n\
             help: save the data to a file first"
        );
        if !status.is_dir {
            self.files.push(InputFile::new(location, status));
            return Ok(());
        }
        if self.ignores_subdirs && !is_named {
            return Ok(());
        }
        ensure!(
            self.recursive || is_named,
            "input {location} is a directory inside an input directory\n\
             help: to read it too, pass -D {RECURSIVE_INPUT}=true"
        );
        let entries = glob::sorted_entries(&*store::of(&location), location.path());
        let entries = entries.with_context(|| format!("cannot list {location}"))?;
        let inside = entries.into_iter().map(|(name, it)| (location.join(name), it));
        inside.filter(|(it, _)| !is_hidden(it)).try_for_each(|found| self.add(found, false))
    }
}
