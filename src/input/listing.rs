//! Finds the files that a job's input paths name.

use std::ffi::OsStr;

use anyhow::{Context, Result, ensure};

use crate::model::settings::{IGNORE_SUBDIRS, RECURSIVE_INPUT};
use crate::model::{InputFile, Location, Settings};
use crate::store::{self, Status, ask_all, glob};

type Found = (Location, Status);

/// Lists files, directories and glob patterns, in the order given and then by name. As in Hadoop,
/// names that start with `_` or `.` are skipped, unless they are given outright.
pub fn list_files(paths: &[impl AsRef<OsStr>], settings: &Settings) -> Result<Vec<InputFile>> {
    let recursive = settings.flag(RECURSIVE_INPUT)?.unwrap_or(false);
    let ignores_subdirs = !recursive && settings.flag(IGNORE_SUBDIRS)?.unwrap_or(false);
    let lister = Lister { recursive, ignores_subdirs };
    let paths = Vec::from_iter(paths.iter().map(AsRef::as_ref));
    let files = ask_all(&paths, |text| lister.files_among(expand(text, settings)?, true))?;
    Ok(files.into_iter().flatten().collect())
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
}

impl Lister {
    /// Lists all the directories at once, and then takes the entries in order.
    fn files_among(&self, mut entries: Vec<Found>, are_named: bool) -> Result<Vec<InputFile>> {
        entries.retain(|(_, status)| !(status.is_dir && self.ignores_subdirs && !are_named));
        for (location, status) in &entries {
            ensure!(
                !status.is_special,
                "input {location} is not a regular file, or is a link to nothing\n\
                 help: save the data to a file first"
            );
            ensure!(
                !status.is_dir || self.recursive || are_named,
                "input {location} is a directory inside an input directory\n\
                 help: to read it too, pass -D {RECURSIVE_INPUT}=true"
            );
        }
        let dirs = Vec::from_iter(entries.iter().filter(|(_, status)| status.is_dir));
        let mut contents = ask_all(&dirs, |(dir, _)| self.files_in(dir))?.into_iter();
        let mut files = Vec::with_capacity(entries.len());
        for (location, status) in entries {
            match status.is_dir {
                true => files.extend(contents.next().into_iter().flatten()),
                false => files.push(InputFile::new(location, status)),
            }
        }
        Ok(files)
    }

    fn files_in(&self, dir: &Location) -> Result<Vec<InputFile>> {
        let entries = glob::sorted_entries(&*store::of(dir), dir.path());
        let entries = entries.with_context(|| format!("cannot list {dir}"))?;
        let inside = entries.into_iter().map(|(name, status)| (dir.join(name), status));
        self.files_among(inside.filter(|(it, _)| !is_hidden(it)).collect(), false)
    }
}
