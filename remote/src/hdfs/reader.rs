//! Streams a file from its DataNodes.

use std::io::{self, ErrorKind, Read};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use futures::stream::{self, BoxStream, StreamExt};
use hdfs_native::file::FileReader;
use millrun::store::{Reading, changed};

use super::{Link, tag};
use crate::runtime::wait;

/// Asked for beyond the expected bytes. Each further window is four times the last.
const FIRST_WINDOW_BYTES: u64 = 64 << 10;

/// How often in a row the blocks are looked up again when none of their copies can be read.
const RETRIES: u32 = 4;

pub struct Reader {
    link: Arc<Link>,
    path: String,
    tag: String,
    /// The file's blocks as they were when it had that tag.
    file: FileReader,
    /// Where `packets` goes on, and where it ends.
    offset: u64,
    window_end: u64,
    next_window_bytes: u64,
    /// The library reads a few megabytes ahead of this.
    packets: BoxStream<'static, hdfs_native::Result<Bytes>>,
    packet: Bytes,
}

impl Reader {
    pub async fn open(link: Arc<Link>, path: &str, reading: &Reading) -> io::Result<Self> {
        let (file, tag) = look_up(&link, path, reading.tag.as_deref()).await?;
        let mut reader = Self {
            link,
            path: path.into(),
            tag,
            file,
            offset: reading.offset,
            window_end: 0,
            next_window_bytes: FIRST_WINDOW_BYTES,
            packets: stream::empty().boxed(),
            packet: Bytes::new(),
        };
        reader.ask_up_to(reading.offset.saturating_add(reading.expected_len));
        Ok(reader)
    }

    fn len(&self) -> u64 {
        self.file.file_length() as u64
    }

    fn ask_up_to(&mut self, end: u64) {
        // The library panics beyond the end of the file.
        self.window_end = end.min(self.len());
        if self.offset < self.window_end {
            let len = self.window_end - self.offset;
            self.packets = self.file.read_range_stream(self.offset as usize, len as usize).boxed();
        }
    }

    async fn next_packet(&mut self) -> io::Result<Bytes> {
        if self.offset == self.window_end {
            self.ask_up_to(self.offset.saturating_add(self.next_window_bytes));
            self.next_window_bytes = self.next_window_bytes.saturating_mul(4);
        }
        let mut failures = 0;
        loop {
            let ended = || Err(io::Error::from(ErrorKind::UnexpectedEof).into());
            let error = match self.packets.next().await.unwrap_or_else(ended) {
                Ok(packet) => {
                    self.offset += packet.len() as u64;
                    return Ok(packet);
                }
                Err(error) => self.link.explain_transfer(error),
            };
            // A stream that has failed would go on with the next block.
            self.ask_up_to(self.window_end);
            if failures == RETRIES {
                return Err(error);
            }
            failures += 1;
            tokio::time::sleep(self.link.namenode.service.pause(failures)).await;
            (self.file, _) = look_up(&self.link, &self.path, Some(&self.tag)).await?;
            self.ask_up_to(self.window_end);
        }
    }
}

/// The tag is taken after the blocks, so that one which is still as `wanted` vouches for them.
async fn look_up(
    link: &Link,
    path: &str,
    wanted: Option<&str>,
) -> io::Result<(FileReader, String)> {
    let file = link.client.read(path).await.map_err(|error| link.explain(error))?;
    let tag = tag(&link.namenode.status(path).await.map_err(|error| link.explain(error))?);
    if wanted.is_some_and(|wanted| wanted != tag) { Err(changed()) } else { Ok((file, tag)) }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.packet.is_empty() && self.offset < self.len() {
            self.packet = wait(self.next_packet())?;
        }
        let len = self.packet.len().min(buffer.len());
        self.packet.copy_to_slice(&mut buffer[..len]);
        Ok(len)
    }
}
