//! Temporary copies on the client's disk, of files that are remote or packed.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use millrun::model::{CacheFile, CacheKind, Location, Settings};
use millrun_storage::{archive, files, stores};
use tempfile::TempDir;

use crate::embedded::scratch_dirs;

/// Making them blocks.
pub struct Copies {
    settings: Settings,
    /// Each with a lock that shows that its client is alive.
    dirs: Mutex<Vec<(TempDir, File)>>,
    downloads: Mutex<BTreeMap<Location, PathBuf>>,
}

impl Copies {
    pub fn new(settings: &Settings) -> Self {
        Self { settings: settings.clone(), dirs: Mutex::default(), downloads: Mutex::default() }
    }

    pub fn remove(&self) {
        lock(&self.dirs).drain(..).for_each(|(dir, _lock)| drop(files::remove_tree(dir.path())));
    }

    pub fn new_file(&self) -> Result<File> {
        let dir = &scratch_dirs(&self.settings)[0];
        tempfile::tempfile_in(dir).with_context(|| format!("cannot write in {}", dir.display()))
    }

    pub fn new_dir(&self) -> Result<PathBuf> {
        let parent = &scratch_dirs(&self.settings)[0];
        let prefix = format!("millrun-{}-copy-", rustix::process::geteuid().as_raw());
        remove_abandoned(parent, &prefix);
        loop {
            let dir = TempDir::with_prefix_in(&prefix, parent)
                .with_context(|| format!("cannot write in {}", parent.display()))?;
            // Until it is locked, another client may take it for abandoned.
            let Ok(handle) = File::open(&dir) else { continue };
            handle.lock()?;
            if dir.path().exists() {
                return Ok(lock(&self.dirs).push_mut((dir, handle)).0.path().into());
            }
        }
    }

    /// A local path with the name and contents of `location`.
    pub fn local(&self, location: &Location) -> Result<PathBuf> {
        let downloaded = lock(&self.downloads).get(location).cloned();
        if let Some(path) = location.local_path().map(PathBuf::from).or(downloaded) {
            return Ok(path);
        }
        let path = self.new_dir()?.join(location.path().file_name().unwrap_or("root".as_ref()));
        stores::download(&location.clone().qualified(&self.settings)?, &path)?;
        lock(&self.downloads).insert(location.clone(), path.clone());
        Ok(path)
    }

    /// A cache file as a task would see it.
    pub fn as_in_task(&self, cached: &CacheFile) -> Result<Location> {
        let mut path = self.local(&cached.location)?;
        if cached.kind == CacheKind::Archive && path.is_file() {
            let file = File::open(std::mem::replace(&mut path, self.new_dir()?))?;
            archive::unpack(&file, &path)
                .with_context(|| format!("cannot unpack {}", cached.location))?;
        }
        Location::parse(path)
    }
}

/// Removes what this user's clients left when they were killed.
fn remove_abandoned(parent: &Path, prefix: &str) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(prefix)
            && entry.file_type().is_ok_and(|kind| kind.is_dir())
            && let Ok(handle) = File::open(entry.path())
            && handle.try_lock().is_ok()
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
