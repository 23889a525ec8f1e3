//! Temporary copies on the client's disk, of files that are remote or packed.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result};
use millrun::model::{CacheFile, CacheKind, Location, Settings};
use millrun_storage::{archive, stores};
use tempfile::TempDir;

use crate::embedded::scratch_dirs;

/// They last until this is dropped. Making them blocks.
pub struct Copies {
    settings: Settings,
    dirs: Vec<TempDir>,
    downloads: BTreeMap<Location, PathBuf>,
}

impl Copies {
    pub fn new(settings: &Settings) -> Self {
        Self { settings: settings.clone(), dirs: Vec::new(), downloads: BTreeMap::new() }
    }

    pub fn new_file(&self) -> Result<File> {
        let dir = &scratch_dirs(&self.settings)[0];
        tempfile::tempfile_in(dir).with_context(|| format!("cannot write in {}", dir.display()))
    }

    pub fn new_dir(&mut self) -> Result<PathBuf> {
        let parent = &scratch_dirs(&self.settings)[0];
        let dir = TempDir::with_prefix_in("millrun-", parent)
            .with_context(|| format!("cannot write in {}", parent.display()))?;
        Ok(self.dirs.push_mut(dir).path().into())
    }

    /// A local path with the name and contents of `location`.
    pub fn local(&mut self, location: &Location) -> Result<PathBuf> {
        if let Some(path) = location.local_path().or(self.downloads.get(location).map(|it| &**it)) {
            return Ok(path.into());
        }
        let path = self.new_dir()?.join(location.path().file_name().unwrap_or("root".as_ref()));
        stores::download(&location.clone().qualified(&self.settings)?, &path)?;
        self.downloads.insert(location.clone(), path.clone());
        Ok(path)
    }

    /// A cache file as a task would see it.
    pub fn as_in_task(&mut self, cached: &CacheFile) -> Result<Location> {
        let mut path = self.local(&cached.location)?;
        if cached.kind == CacheKind::Archive && path.is_file() {
            let file = File::open(std::mem::replace(&mut path, self.new_dir()?))?;
            archive::unpack(&file, &path)
                .with_context(|| format!("cannot unpack {}", cached.location))?;
        }
        Location::parse(path)
    }
}
