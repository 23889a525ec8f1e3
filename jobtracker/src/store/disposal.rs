//! Frees large files and memory on other threads, so that no heartbeat waits for it.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use millrun_storage::files;

const LARGE_FILE_BYTES: u64 = 1 << 20;

pub fn drop_elsewhere(remains: impl Send + 'static) {
    // If no thread can be started, this one drops it.
    let _ = std::thread::Builder::new().spawn(move || {
        drop(remains);
        millrun::sys::release_free_memory();
    });
}

pub fn remove_files(paths: impl IntoIterator<Item = PathBuf>) -> Result<()> {
    for path in paths {
        // Its name goes now, and its blocks when it is closed.
        let is_large = path.metadata().is_ok_and(|it| it.len() >= LARGE_FILE_BYTES);
        let held = is_large.then(|| File::open(&path));
        match fs::remove_file(&path) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                bail!("cannot remove {}: {cause}", path.display())
            }
            _ => held.into_iter().for_each(drop_elsewhere),
        }
    }
    Ok(())
}

pub fn remove_dir(dir: &Path) -> Result<()> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    // Whatever this cannot remove is tried again below.
    let _ = remove_files(entries.map(|entry| entry.path()));
    files::remove_tree(dir)
}
