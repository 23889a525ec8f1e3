//! Small file operations that must be exact about durability, races or permissions.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result};
use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;

/// Creates `dir` and its missing parents, for this user alone.
pub fn create_private_dir(dir: &Path) -> Result<()> {
    (DirBuilder::new().recursive(true).mode(0o700).create(dir))
        .with_context(|| format!("cannot create {}", dir.display()))
}

/// Takes a lock that lasts until the result is dropped or the process ends. `None` if another
/// process has it.
pub fn try_lock(path: &Path) -> Result<Option<File>> {
    let lock = || {
        let file = File::options().create(true).append(true).open(path)?;
        // Not `flock`, which a child would hold on to from its fork until its exec.
        match fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive) {
            Ok(()) => Ok(Some(file)),
            Err(Errno::AGAIN | Errno::ACCESS) => Ok(None),
            Err(cause) => Err(io::Error::from(cause)),
        }
    };
    lock().with_context(|| format!("cannot lock {}", path.display()))
}

/// Syncs a file, or a directory's entries.
pub fn sync(path: &Path) -> Result<()> {
    (File::open(path).and_then(|file| file.sync_all()))
        .with_context(|| format!("cannot sync {}", path.display()))
}

/// Replaces a private file in one step. If `durable`, the result survives a power cut.
pub fn replace(path: &Path, contents: &[u8], durable: bool) -> Result<()> {
    let dir = path.parent().context("a file has no directory")?;
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        file.as_file_mut().write_all(contents)?;
        if durable {
            file.as_file().sync_all()?;
        }
        file.persist(path).map_err(io::Error::from)
    };
    write().with_context(|| format!("cannot write {}", path.display()))?;
    if durable { sync(dir) } else { Ok(()) }
}

/// Removes a tree if it exists, even one whose directories a task made read-only.
pub fn remove_tree(dir: &Path) -> Result<()> {
    let outcome = fs::remove_dir_all(dir).or_else(|cause| match cause.kind() {
        ErrorKind::NotFound => Ok(()),
        ErrorKind::PermissionDenied => allow_removal(dir).and_then(|()| fs::remove_dir_all(dir)),
        _ => Err(cause),
    });
    outcome.with_context(|| format!("cannot remove {}", dir.display()))
}

fn allow_removal(path: &Path) -> io::Result<()> {
    if !path.symlink_metadata()?.is_dir() {
        return Ok(());
    }
    fs::set_permissions(path, fs::Permissions::from_mode(0o700))?;
    fs::read_dir(path)?.try_for_each(|entry| allow_removal(&entry?.path()))
}

/// The entries of `dir` whose names are `T`s, in order. Whatever else is there is not Millrun's.
pub fn entries_named<T: FromStr + Ord>(dir: &Path) -> Result<Vec<(T, PathBuf)>> {
    let cannot_list = || format!("cannot list {}", dir.display());
    let mut entries = Vec::new();
    for entry in fs::read_dir(dir).with_context(cannot_list)? {
        let entry = entry.with_context(cannot_list)?;
        if let Some(name) = entry.file_name().to_str().and_then(|name| name.parse().ok()) {
            entries.push((name, entry.path()));
        }
    }
    entries.sort_unstable();
    Ok(entries)
}
