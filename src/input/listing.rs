//! Finds the files that a job's input paths name.

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;

use anyhow::{Context, Result, bail, ensure};

use crate::model::settings::{IGNORE_SUBDIRS, RECURSIVE_INPUT};
use crate::model::{InputFile, Location, Settings};
use crate::store::{self, Status};

type Found = (Location, Status);

/// Lists files, directories and glob patterns, in the order given and then by name. As in Hadoop,
/// names that start with `_` or `.` are skipped, unless they are given outright.
pub fn list_files(paths: &[impl AsRef<OsStr>], settings: &Settings) -> Result<Vec<InputFile>> {
    let recursive = settings.flag(RECURSIVE_INPUT)?.unwrap_or(false);
    let ignores_subdirs = !recursive && settings.flag(IGNORE_SUBDIRS)?.unwrap_or(false);
    let mut lister = Lister { recursive, ignores_subdirs, files: Vec::new() };
    for text in paths {
        let pattern = Location::resolve(text, settings)?;
        let mut matches = expand_glob(&pattern)?;
        matches.retain(|(found, _)| *found == pattern || !is_hidden(found));
        ensure!(
            !matches.is_empty(),
            "input path does not exist: {pattern}\nhelp: check the name; a pattern must match a file"
        );
        matches.into_iter().try_for_each(|found| lister.add(found, true))?;
    }
    Ok(lister.files)
}

/// What `pattern` matches, by name. A name that exists as it is written is no pattern, whatever
/// characters it has.
fn expand_glob(pattern: &Location) -> Result<Vec<Found>> {
    if let Some(status) = stat(pattern)? {
        return Ok(vec![(pattern.clone(), status)]);
    }
    let is_glob = |text: &str| text.contains(['*', '?', '[', '{', '\\']);
    let (Some(parent), Some(name)) = (pattern.path().parent(), pattern.path().iter().next_back())
    else {
        return Ok(Vec::new());
    };
    if !is_glob(&pattern.path().to_string_lossy()) {
        return Ok(Vec::new());
    }
    let mut found = Vec::new();
    for (dir, _) in expand_glob(&pattern.with_path(parent))?.into_iter().filter(|it| it.1.is_dir) {
        let literal = dir.join(name);
        if let Some(status) = stat(&literal)? {
            found.push((literal, status));
        } else if let Some(glob) = name.to_str().filter(|name| is_glob(name)) {
            let matcher = globset::Glob::new(glob)?.compile_matcher();
            let matches = entries(&dir)?.into_iter().filter(|(name, _)| matcher.is_match(name));
            found.extend(matches.map(|(name, status)| (dir.join(name), status)));
        }
    }
    Ok(found)
}

fn stat(location: &Location) -> Result<Option<Status>> {
    use ErrorKind::{InvalidFilename, NotADirectory, NotFound};
    match store::of(location).stat(location.path()) {
        Ok(status) => Ok(Some(status)),
        Err(cause) if matches!(cause.kind(), NotFound | NotADirectory | InvalidFilename) => {
            Ok(None)
        }
        Err(cause) => bail!("cannot look at {location}: {cause}"),
    }
}

fn entries(dir: &Location) -> Result<Vec<(OsString, Status)>> {
    let mut entries =
        store::of(dir).list(dir.path()).with_context(|| format!("cannot list {dir}"))?;
    entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    Ok(entries)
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
        let inside = entries(&location)?.into_iter().map(|(name, it)| (location.join(name), it));
        inside.filter(|(it, _)| !is_hidden(it)).try_for_each(|found| self.add(found, false))
    }
}
