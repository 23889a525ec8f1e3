//! Writes a file through to its DataNodes' disks.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use hdfs_native::file::FileWriter;
use hdfs_native::{Result, WriteOptions};
use millrun::store::{Creating, Upload};
use rustix::io::Errno;

use super::messages::{CompleteRequest, FileStatus, Verdict};
use super::{Link, placement, text};
use crate::runtime::wait;

pub struct Writer {
    link: Arc<Link>,
    file: FileWriter,
    /// `None` when appending, and once the file has its name.
    draft: Option<Draft>,
    /// An erasure-coded file cannot be synced, and its blocks are placed otherwise.
    is_striped: bool,
    block_bytes: u64,
    written: u64,
    is_closed: bool,
}

/// A new file under a hidden name, so that no job takes an interrupted copy for input.
struct Draft {
    path: String,
    target: String,
    overwrite: bool,
}

impl Writer {
    pub async fn create(link: Arc<Link>, target: &Path, creating: Creating) -> io::Result<Self> {
        static DRAFTS: AtomicU64 = AtomicU64::new(0);
        let number = DRAFTS.fetch_add(1, Ordering::Relaxed);
        let name = format!(".millrun-copy-{}-{number}", link.writer_name);
        let path = text(&target.parent().ok_or(Errno::ISDIR)?.join(name))?.to_owned();
        let target = text(target)?.into();
        let options = WriteOptions::default().create_parent(creating.parents);
        let file = link.client.create(&path, options).await.map_err(|it| link.explain(it))?;
        let status = link.namenode.status(&path).await.map_err(|it| link.explain(it))?;
        let draft = Draft { path, target, overwrite: creating.overwrite };
        Ok(Self::new(link, file, &status, Some(draft)))
    }

    pub async fn append(link: Arc<Link>, path: &str) -> io::Result<Self> {
        let status = link.namenode.status(path).await.map_err(|it| link.explain(it))?;
        if status.kind == FileStatus::DIRECTORY {
            return Err(Errno::ISDIR.into());
        }
        let file = link.client.append(path).await.map_err(|it| link.explain(it))?;
        Ok(Self::new(link, file, &status, None))
    }

    fn new(link: Arc<Link>, file: FileWriter, status: &FileStatus, draft: Option<Draft>) -> Self {
        let (is_striped, block_bytes) = (status.erasure_coding.is_some(), status.block_bytes);
        Self { link, file, draft, is_striped, block_bytes, written: 0, is_closed: false }
    }

    /// Stops at the end of a block.
    async fn send(&mut self, mut bytes: &[u8]) -> Result<usize> {
        if let Some(draft) = self.draft.as_ref().filter(|_| !self.is_striped) {
            let in_block = self.written % self.block_bytes;
            if in_block == 0 {
                // Once it has a successor, a block can no longer move to other nodes.
                if self.written > 0 {
                    self.file.hsync().await?;
                }
                placement::add_block(&self.link, &draft.path, self.block_bytes).await?;
            }
            bytes = &bytes[..bytes.len().min((self.block_bytes - in_block) as usize)];
        }
        self.file.write_bytes(Bytes::copy_from_slice(bytes)).await?;
        self.written += bytes.len() as u64;
        Ok(bytes.len())
    }

    async fn close(&mut self) -> Result<()> {
        self.is_closed = true;
        if self.written > 0 && !self.is_striped {
            self.file.hsync().await?;
        }
        match self.draft.as_ref().filter(|_| self.written > 0) {
            Some(draft) => tokio::select! {
                outcome = self.file.close() => outcome,
                () = complete(&self.link, &draft.path) => Ok(()),
            },
            None => self.file.close().await,
        }
    }
}

/// Returns if it gets the NameNode to close the file. The library often asks a moment before the
/// DataNodes have reported the last block, and then sleeps for half a second. This request names
/// no block, so it can succeed only after the library's has been heard.
async fn complete(link: &Link, path: &str) {
    let request = CompleteRequest { path: path.into(), writer: link.writer_name.clone() };
    let mut pause = Duration::from_millis(4);
    loop {
        tokio::time::sleep(pause).await;
        if let Ok(Verdict { is_so: true }) = link.namenode.call("complete", &request).await {
            return;
        }
        pause *= 2;
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.is_empty() {
            return Ok(0);
        }
        wait(self.send(bytes)).map_err(|error| self.link.explain_transfer(error))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Upload for Writer {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        wait(self.close()).map_err(|error| self.link.explain_transfer(error))?;
        if let Some(Draft { path, target, overwrite }) = &self.draft {
            wait(self.link.rename(path, target, *overwrite))?;
        }
        self.draft = None;
        Ok(())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if let Some(draft) = &self.draft {
            let _ = wait(self.link.client.delete(&draft.path, false));
        } else if !self.is_closed {
            // Or the lease would keep other writers out.
            let _ = wait(self.file.close());
        }
    }
}
