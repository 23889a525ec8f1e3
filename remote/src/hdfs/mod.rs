//! HDFS, through the `hdfs-native` library.

mod conf;
mod errors;
mod messages;
mod namenode;
mod placement;
mod reader;
mod writer;

use std::ffi::OsString;
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Context;
use hadoop_native::security::user::Token;
use hdfs_native::acl::FsAction;
use hdfs_native::{Client, ClientBuilder, HdfsError};
use millrun::store::{Block, Change, Creating, FileSystem, Reading, Space, Status, Upload};
use rustix::io::Errno;

use self::conf::Service;
pub use self::conf::{configured_default, rack_of};
use self::messages::{Capacity, FileStatus, PathRequest, TruncateRequest, Verdict};
use self::namenode::NameNode;
use self::reader::Reader;
use self::writer::Writer;
use crate::hadoop;
use crate::runtime::wait;

/// `name` is a name service, or a NameNode's host and perhaps its port. Nothing is sent yet.
pub fn open(name: &str) -> io::Result<Arc<dyn FileSystem>> {
    let link = Link::new(name).map_err(|error| io::Error::other(format!("{error:#}")))?;
    Ok(Arc::new(Hdfs(link.into())))
}

/// What lets a process without a Kerberos ticket act as this user, for as long as `renewer` says.
pub fn delegation_tokens(name: &str, renewer: &str) -> anyhow::Result<Vec<Token>> {
    let link = Link::new(name)?;
    (wait(link.client.get_delegation_tokens(renewer)).map_err(|error| link.explain(error)))
        .with_context(|| format!("cannot get a delegation token for hdfs://{name}"))
}

struct Hdfs(Arc<Link>);

/// What a file system shares with its open files.
struct Link {
    client: Client,
    namenode: NameNode,
    /// The name under which `client` holds the files that it writes.
    writer_name: String,
}

impl Link {
    fn new(name: &str) -> anyhow::Result<Self> {
        let service = Service::find(name, &conf::load()?)?;
        let client = ClientBuilder::new()
            .with_url(format!("hdfs://{}", service.name))
            .with_config_dir(hadoop::NO_FILES)
            .with_config(hadoop::trimmed(&service.settings))
            .with_io_runtime(wait(async { tokio::runtime::Handle::current() }))
            .build()?;
        let writer_name =
            writer_name(&client).context("the HDFS library hides its client's name")?;
        let configuration = hadoop::for_library(&service.settings)?;
        Ok(Self { client, namenode: NameNode::new(service, configuration), writer_name })
    }

    fn explain(&self, error: HdfsError) -> io::Error {
        errors::explain(error, &self.namenode.service)
    }

    fn explain_transfer(&self, error: HdfsError) -> io::Error {
        errors::explain_transfer(error, &self.namenode.service)
    }

    async fn rename(&self, from: &str, to: &str, replace: bool) -> io::Result<()> {
        let error = match self.client.rename(from, to, replace).await.map_err(|it| self.explain(it))
        {
            Err(error) if error.kind() == ErrorKind::AlreadyExists && replace && from == to => {
                return Ok(());
            }
            Err(error) if error.kind() == ErrorKind::Other => error,
            outcome => return outcome,
        };
        // The NameNode has no class of exception for these.
        let is_dir =
            async |path| Ok(self.namenode.status(path).await?.kind == FileStatus::DIRECTORY);
        let kinds: [Result<bool, HdfsError>; 2] = [is_dir(from).await, is_dir(to).await];
        Err(match kinds {
            [_, Ok(_)] if !replace => Errno::EXIST.into(),
            [Ok(false), Ok(true)] => Errno::ISDIR.into(),
            [Ok(true), Ok(false)] => Errno::NOTDIR.into(),
            [Ok(true), Ok(true)] => Errno::NOTEMPTY.into(),
            _ => error,
        })
    }

    /// A cut within a block takes effect once its DataNodes have heard of it.
    async fn truncate(&self, path: &str, len: u64) -> Result<(), HdfsError> {
        const PAUSE: Duration = Duration::from_millis(100);
        const POLLS: u32 = 600;
        let request = TruncateRequest { path: path.into(), len, writer: self.writer_name.clone() };
        self.namenode.call::<Verdict>("truncate", &request).await?;
        let request = PathRequest { path: path.into() };
        for _ in 0..POLLS {
            if self.namenode.call::<Verdict>("isFileClosed", &request).await?.is_so {
                return Ok(());
            }
            tokio::time::sleep(PAUSE).await;
        }
        Err(HdfsError::OperationFailed("its DataNodes have not yet cut its last block".into()))
    }
}

/// The library has no accessor for it. Its version is pinned, and a test guards this.
fn writer_name(client: &Client) -> Option<String> {
    let shown = format!("{client:?}");
    Some(shown.split_once("client_name: \"")?.1.split_once('"')?.0.into())
}

impl Hdfs {
    fn run<T>(&self, call: impl Future<Output = Result<T, HdfsError>>) -> io::Result<T> {
        wait(call).map_err(|error| self.0.explain(error))
    }
}

impl FileSystem for Hdfs {
    fn stat(&self, path: &Path) -> io::Result<Status> {
        self.run(self.0.namenode.status(text(path)?)).map(|file| status(&file))
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<(OsString, Status)>> {
        let entries = self.run(self.0.namenode.list(text(dir)?))?;
        if entries.iter().any(|entry| entry.name.is_empty()) {
            return Err(Errno::NOTDIR.into());
        }
        Ok(entries.iter().map(|it| (OsString::from_vec(it.name.clone()), status(it))).collect())
    }

    fn open(&self, path: &Path, reading: &Reading) -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(wait(Reader::open(self.0.clone(), text(path)?, reading))?))
    }

    fn blocks(&self, path: &Path) -> io::Result<Vec<Block>> {
        let located = self.run(self.0.namenode.blocks(text(path)?, i64::MAX))?;
        let blocks = located.blocks.into_iter().map(|it| Block {
            offset: it.offset,
            len: it.block.len,
            replicas: it.nodes.into_iter().map(|node| (node.id.host, node.rack)).collect(),
        });
        Ok(blocks.collect())
    }

    fn create(&self, path: &Path, creating: Creating) -> io::Result<Box<dyn Upload>> {
        Ok(Box::new(wait(Writer::create(self.0.clone(), path, creating))?))
    }

    fn append(&self, path: &Path) -> io::Result<Box<dyn Upload>> {
        Ok(Box::new(wait(Writer::append(self.0.clone(), text(path)?))?))
    }

    fn mkdir(&self, dir: &Path, parents: bool) -> io::Result<()> {
        self.run(self.0.client.mkdirs(text(dir)?, 0o777, parents))
    }

    fn rename(&self, from: &Path, to: &Path, replace: bool) -> io::Result<()> {
        wait(self.0.rename(text(from)?, text(to)?, replace))
    }

    fn remove(&self, path: &Path, recursive: bool) -> io::Result<()> {
        match self.run(self.0.client.delete(text(path)?, recursive))? {
            true => Ok(()),
            false if path.parent().is_none() => Err(Errno::BUSY.into()),
            false => Err(Errno::NOENT.into()),
        }
    }

    fn change(&self, path: &Path, change: Change) -> io::Result<()> {
        let (client, path) = (&self.0.client, text(path)?);
        match change {
            Change::Mode(mode) => self.run(client.set_permission(path, mode & 0o1777)),
            Change::Owner { user, group } => {
                self.run(client.set_owner(path, user.as_deref(), group.as_deref()))
            }
            Change::Times { modified, accessed } => {
                self.run(client.set_times(path, millis(modified), millis(accessed)))
            }
            Change::Length(len) => self.run(self.0.truncate(path, len)),
            Change::Replication(copies) => self.run(client.set_replication(path, copies)).map(drop),
        }
    }

    fn allows(&self, path: &Path, to_write: bool) -> io::Result<bool> {
        let action = if to_write { FsAction::Write } else { FsAction::Read };
        match self.run(self.0.client.check_access(text(path)?, action)) {
            Err(error) if error.kind() == ErrorKind::ConnectionRefused => Err(error),
            outcome => Ok(outcome.is_ok()),
        }
    }

    fn space(&self, _path: &Path) -> io::Result<Space> {
        let Capacity { total, available } = self.run(self.0.namenode.call("getFsStats", &()))?;
        Ok(Space { uri: format!("hdfs://{}", self.0.namenode.service.name), total, available })
    }
}

fn text(path: &Path) -> io::Result<&str> {
    let refusal = || io::Error::new(ErrorKind::InvalidFilename, "a name in HDFS must be UTF-8");
    path.to_str().ok_or_else(refusal)
}

fn status(file: &FileStatus) -> Status {
    // Hadoop has links switched off, and its clients do not follow them.
    let is_link = file.kind == FileStatus::LINK;
    Status {
        is_dir: file.kind == FileStatus::DIRECTORY,
        is_link,
        is_special: is_link,
        len: file.len,
        tag: tag(file),
        mode: file.permission.bits & 0o1777,
        owner: file.owner.clone(),
        group: file.group.clone(),
        modified: UNIX_EPOCH + Duration::from_millis(file.modified_millis),
        accessed: UNIX_EPOCH + Duration::from_millis(file.accessed_millis),
        replication: file.replication,
        block_bytes: file.block_bytes,
    }
}

fn tag(file: &FileStatus) -> String {
    format!("{:x}-{:x}-{:x}", file.file_id, file.len, file.modified_millis)
}

/// Java's -1 leaves a time as it is.
fn millis(time: Option<SystemTime>) -> u64 {
    time.map_or(u64::MAX, |it| it.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_library_shows_the_name_under_which_it_writes() {
        let [one, other] = [(); 2].map(|()| Link::new("127.0.0.1:1").unwrap().writer_name);
        assert!(one.starts_with("hdfs_native_client-") && one != other, "{one}");
    }
}
