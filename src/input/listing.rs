//! Finds the files that a job's input paths name.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::model::settings::{IGNORE_SUBDIRS, RECURSIVE_INPUT};
use crate::model::{InputFile, Location, Settings};

/// Lists files, directories and glob patterns, in the order given and then by name. As in Hadoop,
/// names that start with `_` or `.` are skipped, unless they are given outright.
pub fn list_files(paths: &[impl AsRef<OsStr>], settings: &Settings) -> Result<Vec<InputFile>> {
    let recursive = settings.flag(RECURSIVE_INPUT)?.unwrap_or(false);
    let ignores_subdirs = !recursive && settings.flag(IGNORE_SUBDIRS)?.unwrap_or(false);
    let mut lister =
        Lister { recursive, ignores_subdirs, files: Vec::new(), ancestors: Vec::new() };
    for text in paths {
        let pattern = Location::local_path(text.as_ref())?;
        let mut matches = expand_glob(pattern)?;
        matches.retain(|path| path == pattern || !is_hidden(path));
        ensure!(
            !matches.is_empty(),
            "input path does not exist: {}\nhelp: check the name; a pattern must match a file",
            Location::parse(text)?
        );
        for path in matches {
            lister.add(Location::parse(path)?)?;
        }
    }
    Ok(lister.files)
}

/// The existing paths that `pattern` matches, by name. A name that exists as it is written is no
/// pattern, whatever characters it has.
pub fn expand_glob(pattern: &Path) -> Result<Vec<PathBuf>> {
    let mut found = vec![PathBuf::new()];
    for name in pattern {
        let glob = name.to_str().filter(|name| name.contains(['*', '?', '[', '{', '\\']));
        let mut deeper = Vec::new();
        for dir in found {
            let literal = dir.join(name);
            match (literal.symlink_metadata(), glob) {
                (Ok(_), _) => deeper.push(literal),
                (Err(cause), _) if cause.kind() == std::io::ErrorKind::PermissionDenied => {
                    bail!("cannot look at {}: {cause}", literal.display())
                }
                (Err(_), Some(glob)) if Path::new(".").join(&dir).is_dir() => {
                    let matcher = globset::Glob::new(glob)?.compile_matcher();
                    let names = names_in(&Path::new(".").join(&dir))?.into_iter();
                    deeper.extend(
                        names.filter(|name| matcher.is_match(name)).map(|name| dir.join(name)),
                    );
                }
                (Err(_), _) => {}
            }
        }
        found = deeper;
    }
    Ok(found)
}

fn names_in(dir: &Path) -> Result<Vec<PathBuf>> {
    let names = fs::read_dir(dir)
        .and_then(|entries| entries.map(|entry| Ok(entry?.file_name().into())).collect());
    let mut names: Vec<PathBuf> =
        names.with_context(|| format!("cannot list {}", dir.display()))?;
    names.sort_unstable();
    Ok(names)
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| matches!(name.as_encoded_bytes(), [b'_' | b'.', ..]))
}

struct Lister {
    recursive: bool,
    ignores_subdirs: bool,
    files: Vec<InputFile>,
    /// The device and inode of each directory being listed, to catch a loop of links.
    ancestors: Vec<(u64, u64)>,
}

impl Lister {
    fn add(&mut self, location: Location) -> Result<()> {
        let metadata = (location.path().metadata())
            .with_context(|| format!("cannot read input {location}"))?;
        if metadata.is_file() {
            self.files.push(InputFile::new(location, &metadata));
            return Ok(());
        }
        ensure!(
            metadata.is_dir(),
            "input {location} is not a regular file\nhelp: save the data to a file first"
        );
        if self.ignores_subdirs && !self.ancestors.is_empty() {
            return Ok(());
        }
        ensure!(
            self.recursive || self.ancestors.is_empty(),
            "input {location} is a directory inside an input directory\n\
             help: to read it too, pass -D {RECURSIVE_INPUT}=true"
        );
        let identity = (metadata.dev(), metadata.ino());
        ensure!(!self.ancestors.contains(&identity), "input {location} links back to its parent");
        self.ancestors.push(identity);
        for name in names_in(location.path())?.into_iter().filter(|name| !is_hidden(name)) {
            self.add(location.join(name))?;
        }
        self.ancestors.pop();
        Ok(())
    }
}
