//! Opens file systems with this process's own configuration and credentials, and copies out of them.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use millrun::model::{Location, Store};
use millrun::store::{self, Creating, FileSystem, Reading};
use millrun_remote::{hdfs, s3};

use crate::Posix;

const COPY_BYTES: usize = 1 << 20;

/// The file system of `location`. Its calls block.
pub fn open(location: &Location) -> io::Result<Arc<dyn FileSystem>> {
    static OPEN: Mutex<BTreeMap<Store, Arc<dyn FileSystem>>> = Mutex::new(BTreeMap::new());
    let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(system) = open.get(location.store()) {
        return Ok(system.clone());
    }
    let system = match location.store() {
        Store::Local => Arc::new(Posix),
        // Within a task, which has no credentials, its tracker does the work.
        _ if std::env::var_os(store::ENV_FILES).is_some() => store::through_socket(location),
        Store::Hdfs(name) => hdfs::open(name)?,
        Store::S3(bucket) => s3::open(bucket)?,
    };
    open.insert(location.store().clone(), system.clone());
    Ok(system)
}

/// Copies in large pieces.
pub fn copy(from: impl Read, to: &mut (impl Write + ?Sized)) -> io::Result<u64> {
    io::copy(&mut BufReader::with_capacity(COPY_BYTES, from), to)
}

/// Writes all of `contents` to a file that appears whole.
pub fn put(
    to: &dyn FileSystem,
    path: &Path,
    creating: Creating,
    contents: impl Read,
) -> io::Result<()> {
    let mut upload = to.create(path, creating)?;
    copy(contents, &mut *upload)?;
    upload.finish()
}

/// Copies a file or a tree to a new local path, in a directory that exists.
pub fn download(from: &Location, to: &Path) -> Result<()> {
    let cannot_read = || format!("cannot read {from}");
    let system = open(from).with_context(cannot_read)?;
    let status = system.stat(from.path()).with_context(cannot_read)?;
    if status.is_dir {
        std::fs::create_dir(to).with_context(|| format!("cannot create {}", to.display()))?;
        for (name, _) in system.list(from.path()).with_context(cannot_read)? {
            // An object's name may be anything.
            crate::archive::check_stays_inside(Path::new(&name)).with_context(cannot_read)?;
            download(&from.join(&name), &to.join(name))?;
        }
        return Ok(());
    }
    let reading = Reading { offset: 0, expected_len: status.len, tag: Some(status.tag) };
    let contents = system.open(from.path(), &reading).with_context(cannot_read)?;
    put(&Posix, to, Creating { overwrite: false, parents: false }, contents)
        .with_context(|| format!("cannot copy {from} to {}", to.display()))
}
