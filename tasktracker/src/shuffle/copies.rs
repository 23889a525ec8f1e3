//! Segments from other trackers, on this one's disk.

use std::collections::HashMap;
use std::fs::File;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use millrun::runner::protocol::Extent;
use millrun_protocol::locations::MapAttempt;

use crate::site::lock;

/// Takes segments from many transfers at once.
pub struct CopyFile {
    pub path: PathBuf,
    pub file: File,
    len: AtomicU64,
    /// Counts the bytes of a file that is removed when dropped.
    account: Option<Arc<AtomicU64>>,
}

impl CopyFile {
    pub fn create(path: PathBuf, account: Option<Arc<AtomicU64>>) -> Result<Arc<Self>> {
        let file = File::create_new(&path).with_context(|| cannot_write(&path))?;
        Ok(Arc::new(Self { path, file, len: AtomicU64::new(0), account }))
    }

    /// Returns where `len` new bytes are to go.
    pub fn reserve(&self, len: u64) -> u64 {
        self.account.iter().for_each(|account| _ = account.fetch_add(len, Ordering::Relaxed));
        self.len.fetch_add(len, Ordering::Relaxed)
    }

    pub fn is_empty(&self) -> bool {
        self.len.load(Ordering::Relaxed) == 0
    }
}

impl Drop for CopyFile {
    fn drop(&mut self) {
        if let Some(account) = &self.account {
            account.fetch_sub(*self.len.get_mut(), Ordering::Relaxed);
            // If this fails, the file goes with its job's directory.
            let _ = std::fs::remove_file(&self.path);
        }
    }
}

pub fn cannot_write(path: &std::path::Path) -> String {
    format!("cannot write {}", path.display())
}

/// What has been copied for one reduce.
pub struct Shelf {
    pub partition: u32,
    /// Neighbouring shelves may share it.
    pub file: Arc<CopyFile>,
    copies: Mutex<HashMap<MapAttempt, Copied>>,
}

#[derive(Clone, Copy)]
pub struct Copied {
    pub extent: Extent,
    /// Its share of the answer that brought it.
    pub wire_bytes: u64,
}

impl Shelf {
    pub fn new(partition: u32, file: Arc<CopyFile>) -> Arc<Self> {
        Arc::new(Self { partition, file, copies: Mutex::default() })
    }

    pub fn get(&self, map: MapAttempt) -> Option<Copied> {
        lock(&self.copies).get(&map).copied()
    }

    pub fn extend(&self, copies: impl IntoIterator<Item = (MapAttempt, Copied)>) {
        lock(&self.copies).extend(copies);
    }
}
