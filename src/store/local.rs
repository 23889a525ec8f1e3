//! Reads local and mounted file systems.

use std::ffi::OsString;
use std::fs::{self, DirEntry, File, Metadata};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::{FileSystem, Reading, Status, ask_all, changed};

const ENTRIES_FOR_A_THREAD: usize = 1_000;

/// Changes nothing, and names owners by number.
pub struct Local;

impl FileSystem for Local {
    fn stat(&self, path: &Path) -> io::Result<Status> {
        status(path.symlink_metadata()?, || path.metadata())
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<(OsString, Status)>> {
        check_for_loop(dir)?;
        let entries = fs::read_dir(dir)?.collect::<io::Result<Vec<_>>>()?;
        let look = |entry: &DirEntry| match entry.metadata() {
            // It has just been removed.
            Err(cause) if cause.kind() == ErrorKind::NotFound => None,
            own => {
                let status = own.and_then(|own| status(own, || entry.path().metadata()));
                Some(status.map(|status| (entry.file_name(), status)))
            }
        };
        let shares = Vec::from_iter(entries.chunks(ENTRIES_FOR_A_THREAD));
        let found =
            ask_all(&shares, |it| it.iter().filter_map(look).collect::<io::Result<Vec<_>>>())?;
        Ok(found.into_iter().flatten().collect())
    }

    fn open(&self, path: &Path, reading: &Reading) -> io::Result<Box<dyn Read + Send>> {
        let mut file = File::open(path)?;
        // A pipe cannot seek, even to its start.
        if reading.offset > 0 {
            file.seek(SeekFrom::Start(reading.offset))?;
        }
        let Some(tag) = reading.tag.clone() else { return Ok(Box::new(file)) };
        let reader = Unchanged { file, tag, expected_len: reading.expected_len };
        reader.check()?;
        Ok(Box::new(reader))
    }
}

fn status(own: Metadata, follow: impl FnOnce() -> io::Result<Metadata>) -> io::Result<Status> {
    let is_link = own.is_symlink();
    let metadata = if is_link { follow().unwrap_or(own) } else { own };
    Ok(Status {
        is_dir: metadata.is_dir(),
        is_link,
        is_special: !metadata.is_dir() && !metadata.is_file(),
        len: metadata.len(),
        tag: tag(&metadata),
        mode: metadata.mode() & 0o1777,
        owner: metadata.uid().to_string(),
        group: metadata.gid().to_string(),
        modified: metadata.modified()?,
        accessed: metadata.accessed()?,
        replication: 1,
        block_bytes: 0,
    })
}

/// The same on every machine that mounts the file, and not on one that has a copy of it.
fn tag(file: &Metadata) -> String {
    format!("{:x}-{:x}-{:x}.{:x}", file.ino(), file.len(), file.mtime(), file.mtime_nsec())
}

/// Ends a walk that has come through the same link twice.
fn check_for_loop(dir: &Path) -> io::Result<()> {
    if !dir.is_symlink() {
        return Ok(());
    }
    let target = dir.canonicalize()?;
    let mut links = dir.ancestors().skip(1).filter(|it| it.is_symlink());
    if links.any(|link| link.canonicalize().is_ok_and(|it| it == target)) {
        return Err(io::Error::other("it links back to its parent"));
    }
    Ok(())
}

struct Unchanged {
    file: File,
    tag: String,
    expected_len: u64,
}

impl Unchanged {
    fn check(&self) -> io::Result<()> {
        if tag(&self.file.metadata()?) == self.tag { Ok(()) } else { Err(changed()) }
    }
}

impl Read for Unchanged {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.file.read(buffer)?;
        self.expected_len = self.expected_len.saturating_sub(len as u64);
        if self.expected_len == 0 || len == 0 {
            self.check()?;
        }
        Ok(len)
    }
}
