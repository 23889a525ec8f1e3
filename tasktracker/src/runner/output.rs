//! Keeps the end of what a runner and its children print.

use std::collections::VecDeque;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};

use millrun_protocol::heartbeat::Log;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use crate::site::lock;

const KEPT_BYTES: usize = 256 << 10;
const READ_BYTES: usize = 64 << 10;

pub struct Printed {
    pipe: pipe::Receiver,
    chunk: Box<[u8]>,
    /// The current task's. Whoever follows its log reads it meanwhile.
    pub tail: Arc<Mutex<Tail>>,
}

#[derive(Default)]
pub struct Tail {
    bytes: VecDeque<u8>,
    dropped_bytes: u64,
    dropped_lines: u64,
}

impl Printed {
    /// Also returns the end to print to.
    pub fn new() -> io::Result<(Self, OwnedFd)> {
        let (sender, pipe) = pipe::pipe()?;
        let chunk = vec![0; READ_BYTES].into();
        Ok((Self { pipe, chunk, tail: Arc::default() }, sender.into_blocking_fd()?))
    }

    /// Must be polled while a task runs, or printing would block it.
    pub async fn collect<Never>(&mut self) -> Never {
        while let Ok(len @ 1..) = self.pipe.read(&mut self.chunk).await {
            lock(&self.tail).push(&self.chunk[..len]);
        }
        std::future::pending().await
    }

    /// All that has been printed since the last call.
    pub fn take(&mut self) -> Log {
        let tail = std::mem::take(&mut self.tail);
        let mut tail = lock(&tail);
        // Bounded, since a stray grandchild may print for ever.
        for _ in 0..16 {
            match rustix::io::read(&self.pipe, &mut self.chunk[..]) {
                Ok(len @ 1..) => tail.push(&self.chunk[..len]),
                _ => break,
            }
        }
        tail.log()
    }
}

impl Tail {
    pub fn log(&mut self) -> Log {
        let text = String::from_utf8_lossy(self.bytes.make_contiguous()).into_owned();
        Log { text, dropped_bytes: self.dropped_bytes, dropped_lines: self.dropped_lines }
    }

    fn push(&mut self, more: &[u8]) {
        let surplus = (self.bytes.len() + more.len()).saturating_sub(KEPT_BYTES);
        self.dropped_lines += self.bytes.drain(..surplus).filter(|&it| it == b'\n').count() as u64;
        self.dropped_bytes += surplus as u64;
        self.bytes.extend(more);
    }
}
