//! Keeps the end of what a runner and its children print.

use std::collections::VecDeque;
use std::io;
use std::os::fd::OwnedFd;

use millrun_protocol::heartbeat::Log;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

const KEPT_BYTES: usize = 256 << 10;
const READ_BYTES: usize = 64 << 10;

pub struct Printed {
    pipe: pipe::Receiver,
    chunk: Box<[u8]>,
    tail: VecDeque<u8>,
    dropped_bytes: u64,
}

impl Printed {
    /// Also returns the end to print to.
    pub fn new() -> io::Result<(Self, OwnedFd)> {
        let (sender, pipe) = pipe::pipe()?;
        let chunk = vec![0; READ_BYTES].into();
        Ok((
            Self { pipe, chunk, tail: VecDeque::new(), dropped_bytes: 0 },
            sender.into_blocking_fd()?,
        ))
    }

    /// Must be polled while a task runs, or printing would block it.
    pub async fn collect<Never>(&mut self) -> Never {
        while let Ok(len @ 1..) = self.pipe.read(&mut self.chunk).await {
            self.keep(len);
        }
        std::future::pending().await
    }

    /// All that has been printed since the last call.
    pub fn take(&mut self) -> Log {
        // Bounded, since a stray grandchild may print for ever.
        for _ in 0..16 {
            match rustix::io::read(&self.pipe, &mut self.chunk[..]) {
                Ok(len @ 1..) => self.keep(len),
                _ => break,
            }
        }
        let tail = Vec::from(std::mem::take(&mut self.tail));
        let dropped_bytes = std::mem::take(&mut self.dropped_bytes);
        Log { text: String::from_utf8_lossy(&tail).into_owned(), dropped_bytes }
    }

    fn keep(&mut self, len: usize) {
        let surplus = (self.tail.len() + len).saturating_sub(KEPT_BYTES);
        self.tail.drain(..surplus);
        self.dropped_bytes += surplus as u64;
        self.tail.extend(&self.chunk[..len]);
    }
}
