//! A path in a file system, with the name by which the user knows it.

use std::ffi::{OsStr, OsString};
use std::fmt::{self, Display};
use std::io::{self, ErrorKind, Read};
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use anyhow::{Error, Result, anyhow};

use super::system::{FileSystem, Status};
use crate::render::printable;

pub const NOT_FOUND: &str = "No such file or directory";
pub const EXISTS: &str = "File exists";
pub const IS_DIR: &str = "Is a directory";
pub const NOT_DIR: &str = "Is not a directory";

#[derive(Clone)]
pub struct Place {
    pub system: Rc<dyn FileSystem>,
    pub path: PathBuf,
    /// The scheme and authority, if the user gave them.
    prefix: OsString,
    /// Relative if the user's was, and empty for the home directory.
    typed: PathBuf,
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
    pub fn new(system: Rc<dyn FileSystem>, home: &Path, prefix: OsString, path: &Path) -> Self {
        Self { system, path: resolve(home, path), prefix, typed: resolve(Path::new(""), path) }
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

    /// The directory where the user's text starts, and the names that lead from there to here.
    pub fn steps(&self) -> (Self, Vec<&OsStr>) {
        let is_name = |part: &Component| matches!(part, Component::Normal(_));
        let names: Vec<_> =
            self.typed.components().filter(is_name).map(Component::as_os_str).collect();
        (names.iter().fold(self.clone(), |place, _| place.parent()), names)
    }

    pub fn name_in_jobs(&self) -> OsString {
        self.system.name_in_jobs(&self.path)
    }

    pub fn shares_system_with(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.system, &other.system)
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
        match self.system.stat(&self.path) {
            Ok(status) => Ok(Some(Entry { place: self.clone(), status })),
            Err(cause)
                if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Ok(None)
            }
            Err(cause) => Err(self.io_error(cause)),
        }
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
        let mut entries = self.place.ask(|system, dir| system.list(dir))?;
        entries.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
        let entry = |(name, status)| Self { place: self.place.join(name), status };
        Ok(entries.into_iter().map(entry).collect())
    }

    pub fn check_is_file(&self) -> Result<()> {
        if self.status.is_dir { Err(self.place.error(IS_DIR)) } else { Ok(()) }
    }

    pub fn open(&self, offset: u64) -> Result<Box<dyn Read>> {
        self.check_is_file()?;
        self.place.ask(|system, path| system.open(path, offset))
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
