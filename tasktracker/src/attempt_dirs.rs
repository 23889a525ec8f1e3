//! Gives each attempt a directory that holds only links to its job's files.
//!
//! Making and removing one costs more than all else in a short task. So one that an attempt has left
//! just as it got it is renamed for the next.

use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;
use millrun_storage::files;

use crate::localize::ShippedFiles;
use crate::site::lock;

pub const WORK_DIR: &str = "work";

pub struct AttemptDirs {
    pub shipped: ShippedFiles,
    /// At most one for each slot and disk.
    spare: Mutex<Vec<PathBuf>>,
}

impl AttemptDirs {
    pub fn new(shipped: ShippedFiles) -> Self {
        Self { shipped, spare: Mutex::default() }
    }

    pub fn create(&self, dir: &Path) -> Result<()> {
        let spare = lock(&self.spare).extract_if(.., |it| it.parent() == dir.parent()).next();
        if spare.is_some_and(|spare| fs::rename(spare, dir).is_ok()) {
            return Ok(());
        }
        files::create_private_dir(dir)?;
        self.shipped.link_into(&dir.join(WORK_DIR))
    }

    /// Returns false if the directory is not as it was, and is to be removed.
    pub fn take_back(&self, dir: &Path) -> bool {
        let is_as_new = || {
            let names: Vec<_> = fs::read_dir(dir)?.take(2).collect::<Result<_, _>>()?;
            let has_only_work = matches!(&names[..], [only] if only.file_name() == WORK_DIR);
            io::Result::Ok(has_only_work && self.has_only_links(&dir.join(WORK_DIR))?)
        };
        let is_kept = is_as_new().unwrap_or(false);
        lock(&self.spare).extend(is_kept.then(|| dir.into()));
        is_kept
    }

    fn has_only_links(&self, work_dir: &Path) -> io::Result<bool> {
        let status = work_dir.symlink_metadata()?;
        let mut count = 0;
        for entry in fs::read_dir(work_dir)? {
            let entry = entry?;
            if self.shipped.links.get(&entry.file_name()) != Some(&entry.path().read_link()?) {
                return Ok(false);
            }
            count += 1;
        }
        let is_usable = status.is_dir() && status.permissions().mode() & 0o700 == 0o700;
        Ok(is_usable && count == self.shipped.links.len())
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{MetadataExt, symlink};

    use super::*;

    /// Whether the directory is used again after a task has done `deed` in its `work`.
    fn is_reused_after(deed: impl Fn(&Path) -> io::Result<()>) -> bool {
        let home = tempfile::tempdir().unwrap();
        let dirs = AttemptDirs::new(ShippedFiles { links: [("data".into(), "/a".into())].into() });
        let [first, second] = ["first", "second"].map(|name| home.path().join(name));
        dirs.create(&first).unwrap();
        let inode = first.metadata().unwrap().ino();
        deed(&first.join(WORK_DIR)).unwrap();
        let is_kept = dirs.take_back(&first);
        dirs.create(&second).unwrap();
        assert_eq!(second.join("work/data").read_link().unwrap(), Path::new("/a"));
        assert_eq!(second.metadata().unwrap().ino() == inode, is_kept);
        is_kept
    }

    #[test]
    fn only_a_directory_that_is_as_new_is_used_again() {
        let unlink = |work: &Path| fs::remove_file(work.join("data"));
        assert!(is_reused_after(|_| Ok(())));
        assert!(!is_reused_after(|work| fs::write(work.join("note"), "")));
        assert!(!is_reused_after(|work| fs::write(work.join("../spill"), "")));
        assert!(!is_reused_after(unlink));
        assert!(!is_reused_after(|work| unlink(work).and(fs::write(work.join("data"), ""))));
        assert!(!is_reused_after(|work| unlink(work).and(symlink("/b", work.join("data")))));
        assert!(!is_reused_after(|work| fs::set_permissions(
            work,
            PermissionsExt::from_mode(0o500)
        )));
    }
}
