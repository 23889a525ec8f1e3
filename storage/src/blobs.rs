//! A cache of files by content hash, so that a bundle travels once.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::files::{create_private_dir, entries_named, remove_tree};

/// Beyond this, the blobs that have gone unused for longest are dropped.
const MAX_BYTES: u64 = 4 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct BlobId([u8; 32]);

impl BlobId {
    /// Hashes all of `file`, and leaves it at its start.
    pub fn of(mut file: &File) -> io::Result<Self> {
        file.rewind()?;
        let hash = blake3::Hasher::new().update_reader(file)?.finalize();
        file.rewind()?;
        Ok(Self(hash.into()))
    }

    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }
}

impl fmt::Display for BlobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        blake3::Hash::from(self.0).fmt(f)
    }
}

impl FromStr for BlobId {
    type Err = blake3::HexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        blake3::Hash::from_hex(text).map(|hash| Self(hash.into()))
    }
}

#[derive(Clone, Debug)]
pub struct BlobStore {
    dir: PathBuf,
    incoming_dir: PathBuf,
}

impl BlobStore {
    /// Opens the store in a daemon's directory. A JobTracker and a tracker may share one, each
    /// under its own `role`, whose lock it holds.
    pub fn open(daemon_dir: &Path, role: &str) -> Result<Self> {
        let dir = daemon_dir.join("blobs");
        let incoming_dir = dir.join(format!("incoming-{role}"));
        remove_tree(&incoming_dir)?;
        create_private_dir(&incoming_dir)?;
        Ok(Self { dir, incoming_dir })
    }

    pub fn path(&self, id: BlobId) -> PathBuf {
        self.dir.join(id.to_string())
    }

    /// The blob, if it is here and intact.
    pub fn get(&self, id: BlobId) -> Option<File> {
        let file = File::open(self.path(id)).ok()?;
        // The time only orders evictions.
        let _ = file.set_modified(SystemTime::now());
        (BlobId::of(&file).ok()? == id).then_some(file)
    }

    /// A file to receive a blob in, for [`Self::insert`].
    pub fn incoming(&self) -> Result<NamedTempFile> {
        NamedTempFile::new_in(&self.incoming_dir)
            .with_context(|| format!("cannot write in {}", self.dir.display()))
    }

    pub fn insert(&self, id: BlobId, file: NamedTempFile) -> Result<File> {
        ensure!(
            BlobId::of(file.as_file())? == id,
            "a shipped file changed or was damaged on its way\nhelp: submit the job again"
        );
        self.make_room(file.as_file().metadata()?.len())?;
        Ok(file.persist(self.path(id))?)
    }

    /// Blobs that are open, or linked elsewhere, stay readable there.
    fn make_room(&self, mut total: u64) -> Result<()> {
        let stat = |path: &Path| path.metadata().and_then(|it| Ok((it.modified()?, it.len())));
        let mut blobs: Vec<_> = (entries_named::<BlobId>(&self.dir)?.into_iter())
            .filter_map(|(_, path)| Some((stat(&path).ok()?, path)))
            .collect();
        blobs.sort_unstable();
        for ((_, len), path) in blobs.into_iter().rev() {
            total += len;
            if total > MAX_BYTES {
                // Another insertion may have been quicker.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}
