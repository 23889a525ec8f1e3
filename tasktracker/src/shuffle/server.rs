//! Answers other trackers' fetches.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use millrun::engine::MAX_PARTITIONS;
use millrun::engine::index::Window;
use millrun::model::AttemptId;
use millrun::runner::protocol::Extent;
use millrun_protocol::data::{DataConnection, FetchRequest, PATIENCE};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use super::frames::{ANSWER_BYTES, FrameWriter};
use super::local::unreadable;
use super::on_own_thread;
use crate::site::Site;

/// Each takes a thread, a descriptor and about a megabyte.
const ANSWERS_AT_ONCE: usize = 32;

pub struct Server {
    site: Arc<Site>,
    turns: Semaphore,
    /// Grows with each read of map output.
    pulse: AtomicU64,
}

impl Server {
    pub fn new(site: Arc<Site>) -> Arc<Self> {
        Arc::new(Self { site, turns: Semaphore::new(ANSWERS_AT_ONCE), pulse: AtomicU64::new(0) })
    }

    /// Gives the connection back for the next request.
    pub async fn answer(
        self: &Arc<Self>,
        mut connection: DataConnection,
        request: FetchRequest,
    ) -> io::Result<DataConnection> {
        // Callers that have stalled must lose their turns before those in line give up.
        connection.patience = request.patience / 2;
        let mut line = FrameWriter::new(&mut connection, false, Instant::now());
        let _turn = self.await_turn(&mut line, &request).await?;
        let (server, since) = (self.clone(), line.last_sent);
        on_own_thread(async move {
            let frames = FrameWriter::new(&mut connection, request.compresses, since);
            server.send_maps(frames, &request).await?;
            connection.patience = PATIENCE;
            Ok(connection)
        })
        .await
    }

    /// A holder that is busy must not be taken for dead, and one whose disk hangs must.
    async fn await_turn(
        &self,
        frames: &mut FrameWriter<'_>,
        request: &FetchRequest,
    ) -> io::Result<SemaphorePermit<'_>> {
        let mut turn = std::pin::pin!(self.turns.acquire());
        loop {
            let pulse = self.pulse.load(Ordering::Relaxed);
            match timeout(request.patience / 4, &mut turn).await {
                Ok(turn) => return turn.map_err(io::Error::other),
                Err(_) if self.pulse.load(Ordering::Relaxed) != pulse => frames.send().await?,
                Err(_) => {}
            }
        }
    }

    async fn send_maps(
        &self,
        mut frames: FrameWriter<'_>,
        request: &FetchRequest,
    ) -> io::Result<()> {
        let mut sent = 0;
        for map in request.maps.iter().map(|map| map.of(request.job)) {
            let (file, extents) = match self.find(map, &request.partitions) {
                Ok(found) => found,
                Err(cause) => {
                    frames.put_header(&Err(unreadable(map, &cause))).await?;
                    continue;
                }
            };
            frames.put_header(&Ok(extents.iter().map(|it| (it.len, it.digest)).collect())).await?;
            for run in extents.chunk_by(|one, next| one.offset + one.len == next.offset) {
                let len = run.iter().map(|extent| extent.len).sum();
                frames.put(len, |at, to| self.read(map, &file, run[0].offset + at, to)).await?;
                self.site.shuffle_bytes.fetch_add(len, Ordering::Relaxed);
                sent += len;
            }
            if sent >= ANSWER_BYTES {
                break;
            }
        }
        frames.send().await
    }

    fn find(&self, map: AttemptId, partitions: &[u32]) -> io::Result<(File, Vec<Extent>)> {
        self.pulse.fetch_add(1, Ordering::Relaxed);
        let span = (partitions.first().zip(partitions.last()))
            .filter(|&(_, &last)| partitions.is_sorted() && last < MAX_PARTITIONS);
        let (&first, &last) = span.ok_or(io::ErrorKind::InvalidInput)?;
        let (_, file) = self.site.disks.open_map_output(map)?;
        let window = Window::read(&file, first..last + 1)?;
        let extents = partitions.iter().map(|&partition| window.extent(partition));
        Ok((file, extents.collect::<io::Result<_>>()?))
    }

    fn read(&self, map: AttemptId, file: &File, offset: u64, to: &mut [u8]) {
        if let Err(cause) = file.read_exact_at(to, offset) {
            log::warn!("{}", unreadable(map, &cause));
            // The reader's checksums then blame this map. Closing would blame those after it too.
            to.fill(0);
        }
        self.pulse.fetch_add(1, Ordering::Relaxed);
    }
}
