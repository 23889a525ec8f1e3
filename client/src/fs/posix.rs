//! Local and mounted file systems.

use std::ffi::OsString;
use std::fs::{self, File, FileTimes, Permissions};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::Access;
use tempfile::NamedTempFile;
use uzers::{Groups, Users, UsersCache};

use super::system::{Change, FileSystem, Space, Status, Upload};

/// What Hadoop reports for a local file.
const BLOCK_BYTES: u64 = 32 << 20;

#[derive(Default)]
pub struct Posix {
    accounts: UsersCache,
}

impl FileSystem for Posix {
    fn stat(&self, path: &Path) -> io::Result<Status> {
        let own = path.symlink_metadata()?;
        let is_link = own.is_symlink();
        let metadata = if is_link { path.metadata().unwrap_or(own) } else { own };
        let (uid, gid) = (metadata.uid(), metadata.gid());
        let owner = self.accounts.get_user_by_uid(uid).map(|it| it.name().display().to_string());
        let group = self.accounts.get_group_by_gid(gid).map(|it| it.name().display().to_string());
        Ok(Status {
            is_dir: metadata.is_dir(),
            is_link,
            len: metadata.len(),
            mode: metadata.mode() & 0o1777,
            owner: owner.unwrap_or_else(|| uid.to_string()),
            group: group.unwrap_or_else(|| gid.to_string()),
            modified: metadata.modified()?,
            accessed: metadata.accessed()?,
            replication: 1,
            block_bytes: BLOCK_BYTES,
        })
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<(OsString, Status)>> {
        check_for_loop(dir)?;
        let mut entries = Vec::new();
        for entry in fs::read_dir(dir)? {
            let entry = entry?;
            match self.stat(&entry.path()) {
                Ok(status) => entries.push((entry.file_name(), status)),
                // It has just been removed.
                Err(cause) if cause.kind() == ErrorKind::NotFound => {}
                Err(cause) => return Err(cause),
            }
        }
        Ok(entries)
    }

    fn open(&self, path: &Path, offset: u64) -> io::Result<Box<dyn Read>> {
        let mut file = File::open(path)?;
        // A pipe cannot seek, even to its start.
        if offset > 0 {
            file.seek(SeekFrom::Start(offset))?;
        }
        Ok(Box::new(file))
    }

    fn create(&self, path: &Path, overwrite: bool) -> io::Result<Box<dyn Upload>> {
        // A name such as /dev/stdout is to be written to, and must not be replaced.
        if overwrite && path.symlink_metadata().is_ok_and(|it| !it.is_file()) {
            return Ok(Box::new(File::create(path)?));
        }
        let dir = path.parent().ok_or(ErrorKind::IsADirectory)?;
        self.mkdir(dir)?;
        // Hidden, so that no job takes an interrupted copy for input.
        let file = tempfile::Builder::new()
            .prefix(".millrun-copy-")
            .make_in(dir, |path| File::create_new(path))?;
        Ok(Box::new(Draft { file, path: path.into(), overwrite }))
    }

    fn append(&self, path: &Path) -> io::Result<Box<dyn Upload>> {
        Ok(Box::new(File::options().append(true).open(path)?))
    }

    fn mkdir(&self, dir: &Path) -> io::Result<()> {
        fs::create_dir_all(dir)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        millrun::store::FileSystem::rename(&millrun_storage::Posix, from, to, false)
    }

    fn remove(&self, path: &Path, recursive: bool) -> io::Result<()> {
        match (path.symlink_metadata()?.is_dir(), recursive) {
            (true, true) => fs::remove_dir_all(path),
            (true, false) => fs::remove_dir(path),
            (false, _) => fs::remove_file(path),
        }
    }

    fn change(&self, path: &Path, change: Change) -> io::Result<()> {
        match change {
            Change::Mode(mode) => fs::set_permissions(path, Permissions::from_mode(mode)),
            Change::Owner { user, group } => {
                let uid = |name| id(name, self.accounts.get_user_by_name(name).map(|it| it.uid()));
                let gid = |name| id(name, self.accounts.get_group_by_name(name).map(|it| it.gid()));
                let (uid, gid) = (user.map(uid).transpose()?, group.map(gid).transpose()?);
                std::os::unix::fs::chown(path, uid, gid)
            }
            Change::Times { modified, accessed } => {
                let times = modified.into_iter().fold(FileTimes::new(), FileTimes::set_modified);
                let times = accessed.into_iter().fold(times, FileTimes::set_accessed);
                File::open(path)?.set_times(times)
            }
            Change::Length(len) => File::options().write(true).open(path)?.set_len(len),
            Change::Replication(_) => Ok(()),
        }
    }

    fn allows(&self, path: &Path, to_write: bool) -> bool {
        rustix::fs::access(path, if to_write { Access::WRITE_OK } else { Access::READ_OK }).is_ok()
    }

    fn space(&self, path: &Path) -> io::Result<Space> {
        let disk = rustix::fs::statvfs(path)?;
        let [total, available] = [disk.f_blocks, disk.f_bavail].map(|it| it * disk.f_frsize);
        Ok(Space { uri: "file:///".into(), total, available })
    }

    fn identity(&self, path: &Path) -> PathBuf {
        match (path.canonicalize(), path.parent().zip(path.file_name())) {
            (Ok(real), _) => real,
            (Err(_), Some((parent, name))) => self.identity(parent).join(name),
            (Err(_), None) => path.into(),
        }
    }

    fn name_in_jobs(&self, path: &Path) -> OsString {
        path.into()
    }
}

/// Ends a walk that has come through the same link twice.
fn check_for_loop(dir: &Path) -> io::Result<()> {
    if !dir.is_symlink() {
        return Ok(());
    }
    let target = dir.canonicalize()?;
    let mut links = dir.ancestors().skip(1).filter(|it| it.is_symlink());
    if links.any(|link| link.canonicalize().is_ok_and(|it| it == target)) {
        return Err(io::Error::other("Links back to its parent"));
    }
    Ok(())
}

/// The id of a user or a group, which `name` may also spell out.
fn id(name: &str, found: Option<u32>) -> io::Result<u32> {
    let unknown = || io::Error::other(format!("This machine has no user or group named {name}"));
    found.or_else(|| name.parse().ok()).ok_or_else(unknown)
}

impl Upload for File {
    fn finish(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }
}

/// A new file under a temporary name, which is removed unless it is finished.
struct Draft {
    file: NamedTempFile,
    path: PathBuf,
    overwrite: bool,
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.as_file().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Upload for Draft {
    fn finish(self: Box<Self>) -> io::Result<()> {
        let Self { file, path, overwrite } = *self;
        if overwrite { file.persist(path) } else { file.persist_noclobber(path) }?;
        Ok(())
    }
}
