//! A bucket as a file system. A directory exists while a key starts with its name and a slash; an
//! empty one is kept by an object of just that name, its marker.

use std::ffi::OsString;
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::time::UNIX_EPOCH;

use futures::future::try_join_all;
use millrun::store::{Change, Creating, FileSystem, Reading, Status, Upload};

use super::reader::Reader;
use super::writer::Writer;
use super::{Bucket, Condition, Object, if_found, in_parallel};
use crate::runtime::wait;

const MAX_KEY_BYTES: usize = 1_024;

/// Empty for the root.
pub fn key_of(path: &Path) -> io::Result<&str> {
    let key = path.to_str().map(|path| path.trim_matches('/'));
    key.filter(|key| key.len() <= MAX_KEY_BYTES).ok_or_else(|| {
        io::Error::new(ErrorKind::InvalidFilename, "a name on S3 is UTF-8, of at most 1,024 bytes")
    })
}

/// What the keys in a directory start with.
pub fn prefix_of(dir: &Path) -> io::Result<String> {
    key_of(dir).map(|key| if key.is_empty() { String::new() } else { format!("{key}/") })
}

enum Entry {
    File(Object),
    Dir,
}

impl From<Entry> for Status {
    fn from(entry: Entry) -> Self {
        let (is_dir, len, tag, modified) = match entry {
            Entry::File(Object { len, tag, modified, .. }) => (false, len, tag, modified),
            Entry::Dir => (true, 0, String::new(), UNIX_EPOCH),
        };
        Self {
            is_dir,
            is_link: false,
            is_special: false,
            len,
            tag,
            mode: if is_dir { 0o777 } else { 0o666 },
            owner: String::new(),
            group: String::new(),
            modified,
            accessed: modified,
            replication: 1,
            block_bytes: 0,
        }
    }
}

impl FileSystem for Bucket {
    fn stat(&self, path: &Path) -> io::Result<Status> {
        wait(self.existing(path)).map(Status::from)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<(OsString, Status)>> {
        let prefix = prefix_of(dir)?;
        let listing = wait(self.listing(&prefix, true, usize::MAX))?;
        if listing.objects.is_empty() && listing.folders.is_empty() {
            wait(self.expect_dir(dir))?;
        }
        let files = listing.objects.into_iter().map(|it| (it.key.clone(), Entry::File(it)));
        let folders = listing.folders.into_iter().map(|key| (key, Entry::Dir));
        let entries = files.chain(folders).filter(|(key, _)| *key != prefix);
        let named = entries.filter_map(|(key, entry)| {
            let name = key.strip_prefix(&prefix)?.trim_end_matches('/');
            if ["", ".", ".."].contains(&name) {
                log::warn!("leaving out {key:?} on S3, since no path can name it");
                return None;
            }
            Some((name.into(), entry.into()))
        });
        Ok(named.collect())
    }

    fn open(&self, path: &Path, reading: &Reading) -> io::Result<Box<dyn Read + Send>> {
        let opened = match key_of(path)? {
            "" => Err(ErrorKind::NotFound.into()),
            key => Reader::open(self, key, reading),
        };
        match opened {
            Ok(reader) => Ok(Box::new(reader)),
            Err(cause) if cause.kind() == ErrorKind::NotFound && wait(self.is_dir(path))? => {
                Err(ErrorKind::IsADirectory.into())
            }
            Err(cause) => Err(cause),
        }
    }

    fn create(&self, path: &Path, creating: Creating) -> io::Result<Box<dyn Upload>> {
        let (found, ()) = wait(futures::future::try_join(
            self.find(path),
            self.check_parents(path, creating.parents),
        ))?;
        let condition = match found {
            Some(_) if !creating.overwrite => return Err(ErrorKind::AlreadyExists.into()),
            Some(Entry::Dir) => return Err(ErrorKind::IsADirectory.into()),
            _ if creating.overwrite => Condition::Anything,
            _ => Condition::Nothing,
        };
        Ok(Box::new(Writer::new(self, key_of(path)?, condition)))
    }

    fn mkdir(&self, dir: &Path, parents: bool) -> io::Result<()> {
        wait(async {
            match self.find(dir).await? {
                Some(Entry::Dir) => Ok(()),
                Some(Entry::File(_)) => Err(ErrorKind::AlreadyExists.into()),
                None => {
                    self.check_parents(dir, parents).await?;
                    self.put_marker(&prefix_of(dir)?).await
                }
            }
        })
    }

    /// Not atomic. Nothing is deleted until all has been copied.
    fn rename(&self, from: &Path, to: &Path, replace: bool) -> io::Result<()> {
        wait(async {
            let source = self.existing(from).await?;
            match (&source, self.find(to).await?) {
                (_, None) => self.check_parents(to, false).await?,
                (Entry::File(_), Some(Entry::File(_))) if replace && from == to => return Ok(()),
                (Entry::File(_), Some(Entry::File(_))) if replace => {}
                _ => return Err(ErrorKind::AlreadyExists.into()),
            }
            match source {
                Entry::File(object) => {
                    self.copy(&object, key_of(to)?).await?;
                    self.delete(&object.key).await?;
                }
                Entry::Dir if to.starts_with(from) => {
                    let cause = "a directory cannot move into itself";
                    return Err(io::Error::new(ErrorKind::InvalidInput, cause));
                }
                Entry::Dir => self.move_tree(&prefix_of(from)?, &prefix_of(to)?).await?,
            }
            self.keep_parent(from).await
        })
    }

    fn remove(&self, path: &Path, recursive: bool) -> io::Result<()> {
        wait(async {
            if path.parent().is_none() {
                return Err(io::Error::other("a bucket's root cannot be removed"));
            } else if let Entry::File(object) = self.existing(path).await? {
                self.delete(&object.key).await?;
            } else {
                let prefix = prefix_of(path)?;
                let inside = self.objects(&prefix, if recursive { usize::MAX } else { 2 }).await?;
                let keys: Vec<_> = inside.into_iter().map(|object| object.key).collect();
                if !recursive && keys.iter().any(|key| *key != prefix) {
                    return Err(ErrorKind::DirectoryNotEmpty.into());
                }
                self.delete_tree(&prefix, &keys).await?;
            }
            self.keep_parent(path).await
        })
    }

    /// Times are ignored, as they are by Hadoop's connector, so that `touch` can create a file.
    fn change(&self, path: &Path, change: Change) -> io::Result<()> {
        match change {
            Change::Times { .. } => self.stat(path).map(drop),
            _ => Err(io::Error::new(ErrorKind::Unsupported, "an object on S3 cannot be changed")),
        }
    }
}

impl Bucket {
    async fn find(&self, path: &Path) -> io::Result<Option<Entry>> {
        // An answer to HEAD has no body, so it takes the listing to show that a bucket is missing.
        match self.file(path).await? {
            Some(object) => Ok(Some(Entry::File(object))),
            None => Ok(self.is_dir(path).await?.then_some(Entry::Dir)),
        }
    }

    async fn existing(&self, path: &Path) -> io::Result<Entry> {
        let missing = || io::Error::new(ErrorKind::NotFound, "no such file or directory");
        self.find(path).await?.ok_or_else(missing)
    }

    async fn file(&self, path: &Path) -> io::Result<Option<Object>> {
        match key_of(path)? {
            "" => Ok(None),
            key => if_found(self.head(key).await),
        }
    }

    async fn is_dir(&self, path: &Path) -> io::Result<bool> {
        let prefix = prefix_of(path)?;
        Ok(!self.objects(&prefix, 1).await?.is_empty() || prefix.is_empty())
    }

    async fn expect_dir(&self, path: &Path) -> io::Result<()> {
        match self.existing(path).await? {
            Entry::File(_) => Err(ErrorKind::NotADirectory.into()),
            Entry::Dir => Ok(()),
        }
    }

    /// Fails if one of the directories above `path` is a file.
    pub async fn check_parents(&self, path: &Path, may_be_missing: bool) -> io::Result<()> {
        if let (Some(parent), false) = (path.parent(), may_be_missing) {
            return self.expect_dir(parent).await;
        }
        let is_file = async |dir| match self.file(dir).await {
            // A policy may allow one prefix only.
            Err(cause) if cause.kind() == ErrorKind::PermissionDenied => Ok(false),
            found => found.map(|object| object.is_some()),
        };
        let files = try_join_all(path.ancestors().skip(1).map(is_file)).await?;
        if files.contains(&true) { Err(ErrorKind::NotADirectory.into()) } else { Ok(()) }
    }

    async fn move_tree(&self, from: &str, to: &str) -> io::Result<()> {
        let objects = self.objects(from, usize::MAX).await?;
        let copy = async |object: &Object| {
            let key = object.key.replacen(from, to, 1);
            if key.ends_with('/') {
                self.put_marker(&key).await
            } else {
                self.copy(object, &key).await
            }
        };
        in_parallel(objects.iter().map(copy)).await?;
        self.delete_tree(from, &Vec::from_iter(objects.into_iter().map(|it| it.key))).await
    }

    /// A directory outlives its last entry, as it does elsewhere.
    async fn keep_parent(&self, path: &Path) -> io::Result<()> {
        match path.parent() {
            Some(dir) if !self.is_dir(dir).await? => self.put_marker(&prefix_of(dir)?).await,
            _ => Ok(()),
        }
    }

    async fn put_marker(&self, prefix: &str) -> io::Result<()> {
        self.put(prefix, Vec::new(), Condition::Anything).await
    }
}
