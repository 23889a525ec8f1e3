//! Keeps a JobTracker's jobs on HDFS, since the next ApplicationMaster may be on another node.
//!
//! The application's history directory has one subdirectory, named for the epoch that owns it. In it
//! are numbered segments, each with what the local files have gained since the last. A new master
//! renames the subdirectory, so that its predecessor can record nothing more, and so decide nothing.
//! All calls block.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use millrun::model::Location;
use millrun::store::{Creating, FileSystem};
use millrun_storage::{files, stores};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::home;

/// The part of a JobTracker's directory that its successor needs.
const JOBS: &str = "jobs";

/// The end of a file, from `offset`.
#[derive(Serialize, Deserialize)]
struct Piece {
    path: PathBuf,
    offset: u64,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
}

pub struct Mirror {
    system: Arc<dyn FileSystem>,
    remote: Location,
    local: PathBuf,
    /// In order.
    segments: Vec<u64>,
    /// Each file's inode, and how much of it is on HDFS.
    sent: BTreeMap<PathBuf, (u64, u64)>,
}

impl Mirror {
    /// The client's step, so that no two masters can each make a directory.
    pub fn create(history: &Location) -> Result<()> {
        (stores::open(history)?.mkdir(history.join("0").path(), true))
            .with_context(|| format!("cannot create {history}"))
    }

    /// Shuts lower epochs out, and restores what they have recorded in the JobTracker's `dir`.
    pub fn take_over(history: &Location, epoch: u64, dir: &Path) -> Result<Self> {
        let (system, remote) = (stores::open(history)?, history.join(epoch.to_string()));
        let owner = numbers_in(history)?.pop().with_context(|| format!("{history} is empty"))?;
        ensure!(owner <= epoch, "a newer ApplicationMaster has taken over");
        if owner < epoch {
            let renamed =
                system.rename(history.join(owner.to_string()).path(), remote.path(), false);
            // Two clients of an application that has ended have the same epoch.
            if renamed.is_err() && numbers_in(history)?.pop() != Some(epoch) {
                renamed.with_context(|| format!("cannot take {history} over"))?;
            }
        }
        files::create_private_dir(dir)?;
        let segments = numbers_in(&remote)?;
        let mut mirror =
            Self { system, remote, local: dir.join(JOBS), segments, sent: BTreeMap::new() };
        for segment in mirror.segments.clone() {
            let segment = mirror.segment(segment);
            mirror.restore(&segment).with_context(|| format!("cannot restore {segment}"))?;
        }
        Ok(mirror)
    }

    /// How long news that may be lost waits. It grows, so that a long job makes few files.
    pub fn pause(&self) -> Duration {
        Duration::from_millis(500 + 20 * self.segments.len() as u64)
    }

    /// Once this returns, any later master has all that was written before the call.
    pub fn update(&mut self) -> Result<()> {
        let (mut pieces, mut sent) = (Vec::new(), BTreeMap::new());
        // The JobTracker removes files meanwhile, when a job ends.
        let entries = WalkDir::new(&self.local).into_iter().flatten();
        for entry in entries.filter(|it| it.file_type().is_file()) {
            let mut file = match File::open(entry.path()) {
                Err(cause) if cause.kind() == ErrorKind::NotFound => continue,
                file => file?,
            };
            let (path, inode) = (entry.path().strip_prefix(&self.local)?, file.metadata()?.ino());
            let known = self.sent.get(path).filter(|(known, _)| *known == inode);
            let (offset, mut bytes) = (known.map_or(0, |(_, len)| *len), Vec::new());
            file.seek(SeekFrom::Start(offset))?;
            sent.insert(path.to_owned(), (inode, offset + file.read_to_end(&mut bytes)? as u64));
            if known.is_none() || !bytes.is_empty() {
                pieces.push(Piece { path: path.into(), offset, bytes });
            }
        }
        if !pieces.is_empty() {
            let number = self.segments.last().map_or(0, |last| last + 1);
            // Overwrites what a try that seemed to fail has written.
            let creating = Creating { overwrite: true, parents: false };
            let (to, bytes) = (self.segment(number), bincode::serialize(&pieces)?);
            stores::put(&*self.system, to.path(), creating, &*bytes)
                .with_context(|| format!("cannot write the journal {to}"))?;
            self.segments.push(number);
        }
        self.sent.extend(sent);
        Ok(())
    }

    /// Replaces all segments with one, which lacks the files that the JobTracker has removed.
    pub fn compact(&mut self) -> Result<()> {
        self.sent.clear();
        self.update()?;
        // The last first, so that those that remain after a crash still fit together.
        while let [.., obsolete, _] = self.segments[..] {
            self.system.remove(self.segment(obsolete).path(), false)?;
            self.segments.swap_remove(self.segments.len() - 2);
        }
        Ok(())
    }

    fn restore(&mut self, segment: &Location) -> Result<()> {
        let pieces: Vec<Piece> = bincode::deserialize_from(home::open(segment)?)?;
        for Piece { path, offset, bytes } in pieces {
            let to = self.local.join(&path);
            to.parent().map(fs::create_dir_all).transpose()?;
            let file = File::options().create(true).write(true).truncate(offset == 0).open(to)?;
            file.write_all_at(&bytes, offset)?;
            self.sent.insert(path, (file.metadata()?.ino(), offset + bytes.len() as u64));
        }
        Ok(())
    }

    fn segment(&self, number: u64) -> Location {
        self.remote.join(number.to_string())
    }
}

/// In order. Files that are still being written have other names.
fn numbers_in(dir: &Location) -> Result<Vec<u64>> {
    let entries =
        stores::open(dir)?.list(dir.path()).with_context(|| format!("cannot list {dir}"))?;
    let mut numbers: Vec<u64> =
        entries.iter().filter_map(|(name, _)| name.to_str()?.parse().ok()).collect();
    numbers.sort_unstable();
    Ok(numbers)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    struct Nodes(tempfile::TempDir);

    impl Nodes {
        fn new() -> Self {
            let nodes = Self(tempfile::tempdir().unwrap());
            Mirror::create(&nodes.history()).unwrap();
            nodes
        }

        fn history(&self) -> Location {
            Location::parse(self.0.path().join("history")).unwrap()
        }

        fn start(&self, epoch: u64) -> Result<Mirror> {
            Mirror::take_over(&self.history(), epoch, &self.0.path().join(epoch.to_string()))
        }
    }

    fn append(mirror: &Mirror, name: &str, text: &str) {
        fs::create_dir_all(&mirror.local).unwrap();
        let file = File::options().create(true).append(true).open(mirror.local.join(name));
        file.unwrap().write_all(text.as_bytes()).unwrap();
    }

    #[test]
    fn a_successor_has_what_was_recorded_and_its_predecessor_records_no_more() {
        let nodes = Nodes::new();
        let mut first = nodes.start(1).unwrap();
        for entry in 0..12 {
            append(&first, "journal", &entry.to_string());
            first.update().unwrap();
        }
        let mut second = nodes.start(2).unwrap();
        append(&first, "journal", " commit");
        assert!(first.update().is_err());
        assert!(nodes.start(1).is_err());

        append(&second, "journal", " kill");
        second.update().unwrap();
        let journal = fs::read_to_string(nodes.start(3).unwrap().local.join("journal"));
        assert_eq!(journal.unwrap(), "01234567891011 kill");
    }

    #[test]
    fn compaction_leaves_one_segment_with_the_files_that_remain() {
        let nodes = Nodes::new();
        let mut first = nodes.start(1).unwrap();
        for name in ["journal", "report", "report"] {
            append(&first, name, "x");
            first.update().unwrap();
        }
        fs::remove_file(first.local.join("journal")).unwrap();
        first.compact().unwrap();

        let second = nodes.start(2).unwrap();
        assert_eq!(second.segments.len(), 1);
        assert_eq!(fs::read_to_string(second.local.join("report")).unwrap(), "xx");
        assert!(!second.local.join("journal").exists());
    }
}
