//! Local and mounted file systems, for reading and writing.

use std::ffi::OsString;
use std::fs::{self, File, FileTimes, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use millrun::store::{Change, Creating, FileSystem, Local, Reading, Space, Status, Upload};
use rustix::fs::{Access, CWD, RenameFlags, renameat_with};
use rustix::io::Errno;
use tempfile::NamedTempFile;
use uzers::{Groups, Users, UsersCache};

thread_local! {
    static ACCOUNTS: UsersCache = UsersCache::new();
}

pub struct Posix;

impl FileSystem for Posix {
    fn stat(&self, path: &Path) -> io::Result<Status> {
        Local.stat(path).map(with_names)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<(OsString, Status)>> {
        Ok(Local.list(dir)?.into_iter().map(|(name, status)| (name, with_names(status))).collect())
    }

    fn open(&self, path: &Path, reading: &Reading) -> io::Result<Box<dyn Read + Send>> {
        Local.open(path, reading)
    }

    fn create(&self, path: &Path, creating: Creating) -> io::Result<Box<dyn Upload>> {
        let Creating { overwrite, parents } = creating;
        // A name such as /dev/stdout is to be written to, and must not be replaced.
        if overwrite && path.symlink_metadata().is_ok_and(|it| !it.is_file()) {
            return Ok(Box::new(Target::InPlace(File::create(path)?)));
        }
        let dir = path.parent().ok_or(ErrorKind::IsADirectory)?;
        if parents {
            fs::create_dir_all(dir)?;
        }
        // Hidden, so that no job takes an interrupted copy for input.
        let file = tempfile::Builder::new()
            .prefix(".millrun-copy-")
            .make_in(dir, |path| File::create_new(path))?;
        Ok(Box::new(Target::Draft { file, path: path.into(), overwrite }))
    }

    fn append(&self, path: &Path) -> io::Result<Box<dyn Upload>> {
        Ok(Box::new(Target::InPlace(File::options().append(true).open(path)?)))
    }

    fn mkdir(&self, dir: &Path, parents: bool) -> io::Result<()> {
        match fs::DirBuilder::new().recursive(parents).create(dir) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists && dir.is_dir() => Ok(()),
            outcome => outcome,
        }
    }

    fn rename(&self, from: &Path, to: &Path, replace: bool) -> io::Result<()> {
        let flags = if replace { RenameFlags::empty() } else { RenameFlags::NOREPLACE };
        match renameat_with(CWD, from, CWD, to, flags) {
            // NFS has no such flag. A plain rename still never replaces a directory that holds files.
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => fs::rename(from, to),
            outcome => Ok(outcome?),
        }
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
                let uid =
                    |name: String| id(&name, uzers::get_user_by_name(&name).map(|it| it.uid()));
                let gid =
                    |name: String| id(&name, uzers::get_group_by_name(&name).map(|it| it.gid()));
                std::os::unix::fs::chown(
                    path,
                    user.map(uid).transpose()?,
                    group.map(gid).transpose()?,
                )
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

    fn sync(&self, path: &Path) -> io::Result<()> {
        File::open(path)?.sync_all()
    }

    fn allows(&self, path: &Path, to_write: bool) -> io::Result<bool> {
        let access = if to_write { Access::WRITE_OK } else { Access::READ_OK };
        Ok(rustix::fs::access(path, access).is_ok())
    }

    fn space(&self, path: &Path) -> io::Result<Space> {
        let disk = rustix::fs::statvfs(path)?;
        let [total, available] = [disk.f_blocks, disk.f_bavail].map(|it| it * disk.f_frsize);
        Ok(Space { uri: "file:///".into(), total, available })
    }
}

fn with_names(mut status: Status) -> Status {
    ACCOUNTS.with(|accounts| {
        if let Some(user) = status.owner.parse().ok().and_then(|id| accounts.get_user_by_uid(id)) {
            status.owner = user.name().display().to_string();
        }
        if let Some(group) = status.group.parse().ok().and_then(|id| accounts.get_group_by_gid(id))
        {
            status.group = group.name().display().to_string();
        }
    });
    status
}

/// The id of a user or a group, which `name` may also spell out.
fn id(name: &str, found: Option<u32>) -> io::Result<u32> {
    let unknown = || io::Error::other(format!("This machine has no user or group named {name}"));
    found.or_else(|| name.parse().ok()).ok_or_else(unknown)
}

enum Target {
    InPlace(File),
    /// A new file under a temporary name, which is removed unless it is finished.
    Draft {
        file: NamedTempFile,
        path: PathBuf,
        overwrite: bool,
    },
}

impl Write for Target {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::InPlace(file) => file.write(bytes),
            Self::Draft { file, .. } => file.as_file().write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Upload for Target {
    fn finish(self: Box<Self>) -> io::Result<()> {
        if let Self::Draft { file, path, overwrite } = *self {
            if overwrite { file.persist(path) } else { file.persist_noclobber(path) }?;
        }
        Ok(())
    }
}
