//! A file system that another process serves.

use std::ffi::OsString;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::de::DeserializeOwned;

use super::wire::{self, Channel, FRAME_BYTES, Reply, Request, Verb};
use super::{Block, Change, Creating, FileSystem, Reading, Space, Status, Upload};
use crate::model::Location;
use crate::task::lock;

/// Asked for beyond the expected bytes, since a range's last record mostly ends a little later.
const MARGIN_BYTES: u64 = 16 << 10;

/// How many connections may break in a row before a call fails.
const TRIES: u32 = 3;

type Dial = dyn Fn() -> io::Result<Box<dyn Channel>> + Send + Sync;

#[derive(Clone)]
pub struct Proxy {
    root: Location,
    dial: Arc<Dial>,
    idle: Arc<Mutex<Vec<Box<dyn Channel>>>>,
}

impl Proxy {
    /// `root` names the file system to the process that `dial` connects to.
    pub fn new(
        root: Location,
        dial: impl Fn() -> io::Result<Box<dyn Channel>> + Send + Sync + 'static,
    ) -> Self {
        Self { root, dial: Arc::new(dial), idle: Arc::default() }
    }

    /// Also returns the connection, for whatever follows the reply.
    fn start<T: DeserializeOwned>(
        &self,
        path: &Path,
        verb: Verb,
    ) -> io::Result<(T, Box<dyn Channel>)> {
        let request = Request { location: self.root.with_path(path), verb };
        let mut tries = 0;
        loop {
            let idle = lock(&self.idle).pop();
            let mut channel = idle.map_or_else(&*self.dial, Ok)?;
            tries += 1;
            match wire::send(&mut *channel, &request).and_then(|()| wire::receive(&mut *channel)) {
                Ok(Reply::Ok(answer)) => return Ok((answer, channel)),
                Ok(Err(refusal)) => {
                    self.keep(channel);
                    return Err(refusal.into());
                }
                Err(cause) if tries == TRIES => return Err(broken(&cause)),
                Err(_) => lock(&self.idle).clear(),
            }
        }
    }

    fn call<T: DeserializeOwned>(&self, path: &Path, verb: Verb) -> io::Result<T> {
        let (answer, channel) = self.start(path, verb)?;
        self.keep(channel);
        Ok(answer)
    }

    fn keep(&self, channel: Box<dyn Channel>) {
        lock(&self.idle).push(channel);
    }

    fn upload(&self, path: &Path, verb: Verb) -> io::Result<Box<dyn Upload>> {
        let ((), channel) = self.start(path, verb)?;
        Ok(Box::new(Writer { proxy: self.clone(), channel }))
    }
}

/// Its kind must not pass for the file's own.
fn broken(cause: &io::Error) -> io::Error {
    io::Error::new(ErrorKind::ConnectionAborted, format!("the connection to it broke: {cause}"))
}

impl FileSystem for Proxy {
    fn stat(&self, path: &Path) -> io::Result<Status> {
        self.call(path, Verb::Stat)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<(OsString, Status)>> {
        self.call(dir, Verb::List)
    }

    fn open(&self, path: &Path, reading: &Reading) -> io::Result<Box<dyn Read + Send>> {
        let mut reader = Reader {
            proxy: self.clone(),
            path: path.into(),
            rest: reading.clone(),
            channel: None,
            awaited: 0,
            in_frame: 0,
            margin: MARGIN_BYTES,
            has_ended: false,
        };
        reader.connect()?;
        Ok(Box::new(reader))
    }

    fn blocks(&self, path: &Path) -> io::Result<Vec<Block>> {
        self.call(path, Verb::Blocks)
    }

    fn create(&self, path: &Path, creating: Creating) -> io::Result<Box<dyn Upload>> {
        self.upload(path, Verb::Create(creating))
    }

    fn append(&self, path: &Path) -> io::Result<Box<dyn Upload>> {
        self.upload(path, Verb::Append)
    }

    fn mkdir(&self, dir: &Path, parents: bool) -> io::Result<()> {
        self.call(dir, Verb::Mkdir { parents })
    }

    fn rename(&self, from: &Path, to: &Path, replace: bool) -> io::Result<()> {
        self.call(from, Verb::Rename { to: self.root.with_path(to), replace })
    }

    fn remove(&self, path: &Path, recursive: bool) -> io::Result<()> {
        self.call(path, Verb::Remove { recursive })
    }

    fn change(&self, path: &Path, change: Change) -> io::Result<()> {
        self.call(path, Verb::Change(change))
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        self.call(path, Verb::Sync)
    }

    fn allows(&self, path: &Path, to_write: bool) -> io::Result<bool> {
        self.call(path, Verb::Allows { to_write })
    }

    fn space(&self, path: &Path) -> io::Result<Space> {
        self.call(path, Verb::Space)
    }
}

/// Carries on where it was when its connection breaks, if the file's version is pinned.
struct Reader {
    proxy: Proxy,
    path: PathBuf,
    rest: Reading,
    channel: Option<Box<dyn Channel>>,
    /// Bytes that have been asked for and not read, and how many of them are in the current frame.
    awaited: u64,
    in_frame: usize,
    margin: u64,
    has_ended: bool,
}

impl Reader {
    fn connect(&mut self) -> io::Result<()> {
        let ((), channel) = self.proxy.start(&self.path, Verb::Open(self.rest.clone()))?;
        (self.channel, self.awaited, self.in_frame) = (Some(channel), 0, 0);
        Ok(())
    }

    /// The outer error is the connection's.
    fn receive(&mut self, buffer: &mut [u8]) -> io::Result<Reply<usize>> {
        let channel = &mut **self.channel.as_mut().ok_or(ErrorKind::NotConnected)?;
        if self.awaited == 0 {
            self.awaited = self.rest.expected_len.saturating_add(self.margin);
            self.margin = self.margin.saturating_mul(4);
            wire::send(channel, &self.awaited)?;
        }
        if self.in_frame == 0 {
            self.in_frame = channel.receive_frame_len()?;
        }
        if self.in_frame == 0 {
            let end: Reply<()> = wire::receive(channel)?;
            self.has_ended = end.is_ok();
            self.channel.take().into_iter().for_each(|channel| self.proxy.keep(channel));
            return Ok(end.map(|()| 0));
        }
        let len = buffer.len().min(self.in_frame);
        channel.read_exact(&mut buffer[..len])?;
        self.in_frame -= len;
        self.awaited -= len as u64;
        self.rest.offset += len as u64;
        self.rest.expected_len = self.rest.expected_len.saturating_sub(len as u64);
        Ok(Ok(len))
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut tries = 1;
        while !self.has_ended && !buffer.is_empty() {
            match self.receive(buffer) {
                Ok(read) => return Ok(read?),
                Err(cause) if tries == TRIES || self.rest.tag.is_none() => {
                    return Err(broken(&cause));
                }
                Err(_) => self.connect()?,
            }
            tries += 1;
        }
        Ok(0)
    }
}

struct Writer {
    proxy: Proxy,
    channel: Box<dyn Channel>,
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let frame = &bytes[..bytes.len().min(FRAME_BYTES)];
        if !frame.is_empty() {
            self.channel.send_frame(frame).map_err(|cause| broken(&cause))?;
        }
        Ok(frame.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Upload for Writer {
    fn finish(self: Box<Self>) -> io::Result<()> {
        let Self { proxy, mut channel } = *self;
        let reply = channel.send_frame(&[]).and_then(|()| wire::receive(&mut *channel));
        let reply: Reply<()> = reply.map_err(|cause| broken(&cause))?;
        proxy.keep(channel);
        Ok(reply?)
    }
}
