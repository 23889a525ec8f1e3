//! Where an embedded job keeps its journal and map output.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use millrun::model::{Location, Settings, settings};
use millrun_storage::{BlobId, files};
use rustix::fs::{Access, StatVfsMountFlags};

/// The directories that the settings name, or else the first usual place that is on a disk.
pub fn scratch_dirs(settings: &Settings) -> Vec<PathBuf> {
    let named = settings.get(settings::LOCAL_DIR).unwrap_or_default().split(',').map(str::trim);
    let named: Vec<_> = named.flat_map(std::path::absolute).collect();
    if !named.is_empty() {
        return named;
    }
    let usual = [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into()];
    let on_disk = usual.into_iter().flat_map(std::path::absolute).find(|dir| is_suitable(dir));
    vec![on_disk.unwrap_or_else(|| {
        static WARNING: std::sync::Once = std::sync::Once::new();
        WARNING.call_once(|| {
            say!(
                "warning: no temporary directory is on a disk, so map output may fill memory\n\
                 help: name a directory with -D {}=DIR",
                settings::LOCAL_DIR
            );
        });
        std::env::temp_dir()
    })]
}

/// Shipped programs are run from it, too.
fn is_suitable(dir: &Path) -> bool {
    rustix::fs::access(dir, Access::WRITE_OK).is_ok()
        && rustix::fs::statvfs(dir).is_ok_and(|it| !it.f_flag.contains(StatVfsMountFlags::NOEXEC))
        && !millrun::sys::is_in_memory(dir)
}

/// One output's scratch directories. Their names follow from the output's, so a later run finds them.
pub struct Scratch {
    /// Never empty.
    pub dirs: Vec<PathBuf>,
    _locks: Vec<File>,
}

impl Scratch {
    pub fn lock(output: &Location, settings: &Settings) -> Result<Self> {
        let hash = BlobId::of_bytes(output.uri().as_encoded_bytes()).to_string();
        let name = format!("millrun-{}-{}", rustix::process::geteuid().as_raw(), &hash[..16]);
        let mut dirs: Vec<_> = scratch_dirs(settings).iter().map(|dir| dir.join(&name)).collect();
        dirs.dedup();
        let locks = dirs.iter().map(|dir| lock_dir(dir, output)).collect::<Result<_>>()?;
        Ok(Self { dirs, _locks: locks })
    }

    /// The one that holds the JobTracker's files.
    pub fn main(&self) -> &Path {
        &self.dirs[0]
    }

    /// Empties the directories, which keep their locks.
    pub fn clear(&self) -> Result<()> {
        for dir in &self.dirs {
            for entry in fs::read_dir(dir).with_context(|| format!("cannot list {dir:?}"))? {
                let entry = entry?;
                if entry.file_type()?.is_dir() {
                    files::remove_tree(&entry.path())?;
                } else {
                    fs::remove_file(entry.path())?;
                }
            }
        }
        Ok(())
    }

    pub fn remove(self) {
        for dir in &self.dirs {
            files::remove_tree(dir).unwrap_or_else(|error| say!("warning: {error:#}"));
        }
    }
}

fn lock_dir(dir: &Path, output: &Location) -> Result<File> {
    let help = format!("help: name another place with -D {}=DIR", settings::LOCAL_DIR);
    loop {
        files::create_private_dir(dir).map_err(|error| anyhow::anyhow!("{error:#}\n{help}"))?;
        // The run that had it may remove it at any moment.
        let Ok(found) = dir.symlink_metadata() else { continue };
        ensure!(
            found.is_dir() && found.uid() == rustix::process::geteuid().as_raw(),
            "{} is not this user's own directory\n{help}",
            dir.display()
        );
        let handle = File::open(dir).with_context(|| format!("cannot open {}", dir.display()))?;
        match handle.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => bail!(
                "another millrun is already writing {output}\n\
                 help: name another directory, or stop that job"
            ),
            Err(TryLockError::Error(cause)) => bail!("cannot lock {dir:?}: {cause}\n{help}"),
        }
        let locked = handle.metadata()?.ino();
        if locked == found.ino() && dir.symlink_metadata().is_ok_and(|now| now.ino() == locked) {
            return Ok(handle);
        }
    }
}
