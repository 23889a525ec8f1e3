//! A path in a file system, with the name by which the user knows it.

use std::ffi::{OsStr, OsString};
use std::fmt::{self, Display};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Error, Result, anyhow};
use millrun::model::{Location, Store};
use millrun::store::{FileSystem, Reading, Status, glob};

use crate::render::printable;

pub const NOT_FOUND: &str = "No such file or directory";
pub const EXISTS: &str = "File exists";
pub const IS_DIR: &str = "Is a directory";
pub const NOT_DIR: &str = "Is not a directory";

#[derive(Clone)]
pub struct Place {
    pub system: Arc<dyn FileSystem>,
    /// Where the file system's root really is. Only a stand-in's is not `/`.
    root: Location,
    pub path: PathBuf,
    /// The scheme and authority, if the user gave them.
    prefix: OsString,
    /// Relative if the user's was, and empty for the home directory.
    typed: PathBuf,
}

#[derive(Clone)]
pub struct Mount {
    pub system: Arc<dyn FileSystem>,
    pub root: Location,
    /// Where relative paths start.
    pub home: PathBuf,
}

/// A place where something is.
#[derive(Clone)]
pub struct Entry {
    pub place: Place,
    pub status: Status,
}

/// `path` as seen from `base`, without `.` or `..`. Nothing is above the root.
pub fn resolve(base: &Path, path: &Path) -> PathBuf {
    let mut resolved = base.to_owned();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if resolved.file_name().is_some() || resolved.has_root() => {
                resolved.pop();
            }
            _ => resolved.push(part),
        }
    }
    resolved
}

impl Place {
    pub fn new(mount: &Mount, prefix: OsString, path: &Path) -> Self {
        let Mount { system, root, home } = mount.clone();
        Self {
            system,
            root,
            path: resolve(&home, path),
            prefix,
            typed: resolve(Path::new(""), path),
        }
    }

    /// What output calls it.
    pub fn shown(&self) -> OsString {
        let typed = if self.typed.as_os_str().is_empty() { Path::new(".") } else { &self.typed };
        [&self.prefix, typed.as_os_str()].into_iter().collect()
    }

    /// Empty for the root.
    pub fn name(&self) -> &OsStr {
        self.path.file_name().unwrap_or_default()
    }

    pub fn join(&self, name: impl AsRef<Path>) -> Self {
        let (path, typed) =
            (resolve(&self.path, name.as_ref()), resolve(&self.typed, name.as_ref()));
        Self { path, typed, ..self.clone() }
    }

    pub fn parent(&self) -> Self {
        self.join("..")
    }

    /// The directory where the user's text starts.
    pub fn start(&self) -> Self {
        let names = self.typed.components().filter(|part| matches!(part, Component::Normal(_)));
        names.fold(self.clone(), |place, _| place.parent())
    }

    fn location(&self) -> Location {
        self.root
            .with_path(self.root.path().iter().chain(self.path.iter().skip(1)).collect::<PathBuf>())
    }

    /// What a job's command line calls it.
    pub fn name_in_jobs(&self) -> OsString {
        let location = self.location();
        location.local_path().map_or_else(|| location.uri(), Into::into)
    }

    /// The same for all names of one place, which need not exist.
    pub fn identity(&self) -> Location {
        let location = self.location();
        let mut known = location.local_path().into_iter().flat_map(Path::ancestors);
        let real = |dir: &Path| {
            Some(dir.canonicalize().ok()?.join(location.path().strip_prefix(dir).ok()?))
        };
        known.find_map(real).map_or_else(|| location.clone(), |path| location.with_path(path))
    }

    pub fn shares_system_with(&self, other: &Self) -> bool {
        self.root == other.root
    }

    /// Whether a directory exists as soon as a file is in it, and need not be made first.
    pub fn implies_directories(&self) -> bool {
        matches!(self.root.store(), Store::S3(_))
    }

    /// In the form that Hadoop's clients match.
    pub fn error(&self, what: impl Display) -> Error {
        anyhow!("`{self}': {what}")
    }

    pub fn io_error(&self, cause: io::Error) -> Error {
        let text = cause.to_string();
        self.error(text.split(" (os error ").next().unwrap_or_default())
    }

    /// Asks the file system about this path, and names it in an error.
    pub fn ask<T>(&self, call: impl FnOnce(&dyn FileSystem, &Path) -> io::Result<T>) -> Result<T> {
        call(&*self.system, &self.path).map_err(|cause| self.io_error(cause))
    }

    /// `None` if nothing is here.
    pub fn look(&self) -> Result<Option<Entry>> {
        Ok(self.ask(glob::look)?.map(|status| Entry { place: self.clone(), status }))
    }

    pub fn existing(&self) -> Result<Entry> {
        self.look()?.ok_or_else(|| self.error(NOT_FOUND))
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        printable(&self.shown().to_string_lossy()).fmt(f)
    }
}

impl Entry {
    /// A directory's entries, by name.
    pub fn children(&self) -> Result<Vec<Self>> {
        let entries = self.place.ask(glob::sorted_entries)?;
        let entry = |(name, status)| Self { place: self.place.join(name), status };
        Ok(entries.into_iter().map(entry).collect())
    }

    pub fn check_is_file(&self) -> Result<()> {
        if self.status.is_dir { Err(self.place.error(IS_DIR)) } else { Ok(()) }
    }

    pub fn open(&self, offset: u64) -> Result<Box<dyn Read + Send>> {
        self.check_is_file()?;
        self.place.ask(|system, path| system.open(path, &Reading::from(offset)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dots_never_lead_above_the_root() {
        for (base, path, expected) in [
            ("/user/me", "a/./b//../c/", "/user/me/a/c"),
            ("/user/me", "../../../../etc", "/etc"),
            ("/user/me", "/..", "/"),
            ("", "a/../../../b", "../../b"),
        ] {
            assert_eq!(resolve(base.as_ref(), path.as_ref()).as_os_str(), expected);
        }
    }
}
