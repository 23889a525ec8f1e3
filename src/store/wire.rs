//! How a [`FileSystem`](super::FileSystem) is used from another process. It is part of the runner
//! protocol, and grows by the same rules.
//!
//! A frame is a 32-bit length and that many bytes, and a message is a frame of JSON. Each request is
//! answered by a [`Reply`]. After `Open`, the caller sends a number of bytes that it wants, and gets
//! frames of them; an empty frame and a reply mark the end of the file, or an error.
//! After `Create` or `Append`, the caller sends frames, then an empty one, and gets
//! a reply.

use std::io::{self, ErrorKind, Read, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Change, Creating, Reading};
use crate::model::Location;

/// The most that a frame of a file's bytes holds.
pub const FRAME_BYTES: usize = 256 << 10;

/// The kinds of error that callers tell apart.
const KINDS: [ErrorKind; 9] = [
    ErrorKind::AlreadyExists,
    ErrorKind::DirectoryNotEmpty,
    ErrorKind::IsADirectory,
    ErrorKind::NotADirectory,
    ErrorKind::NotFound,
    ErrorKind::PermissionDenied,
    ErrorKind::QuotaExceeded,
    ErrorKind::StorageFull,
    ErrorKind::Unsupported,
];

#[derive(Debug, Serialize, Deserialize)]
pub struct Request {
    pub location: Location,
    pub verb: Verb,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Verb {
    Stat,
    List,
    Open(Reading),
    Blocks,
    Create(Creating),
    Append,
    Mkdir { parents: bool },
    Rename { to: Location, replace: bool },
    Remove { recursive: bool },
    Change(Change),
    Sync,
    Allows { to_write: bool },
    Space,
}

pub type Reply<T> = Result<T, Refusal>;

#[derive(Debug, Serialize, Deserialize)]
pub struct Refusal {
    /// A place in [`KINDS`].
    kind: Option<usize>,
    message: String,
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        let kind = KINDS.iter().position(|&kind| kind == error.kind());
        Self { kind, message: error.to_string() }
    }
}

impl From<Refusal> for io::Error {
    fn from(Refusal { kind, message }: Refusal) -> Self {
        Self::new(*kind.and_then(|kind| KINDS.get(kind)).unwrap_or(&ErrorKind::Other), message)
    }
}

/// A connection. Its errors are its own, never a file's.
pub trait Channel: Read + Write + Send {
    fn send_frame(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.write_all(&u32::try_from(bytes.len()).map_err(io::Error::other)?.to_be_bytes())?;
        self.write_all(bytes)?;
        self.flush()
    }

    fn receive_frame_len(&mut self) -> io::Result<usize> {
        let mut len = [0; 4];
        self.read_exact(&mut len)?;
        Ok(u32::from_be_bytes(len) as usize)
    }

    fn receive_frame(&mut self, into: &mut Vec<u8>) -> io::Result<()> {
        into.resize(self.receive_frame_len()?, 0);
        self.read_exact(into)
    }
}

impl<T: Read + Write + Send> Channel for T {}

pub fn send(channel: &mut dyn Channel, message: &impl Serialize) -> io::Result<()> {
    channel.send_frame(&serde_json::to_vec(message)?)
}

pub fn receive<T: DeserializeOwned>(channel: &mut dyn Channel) -> io::Result<T> {
    let mut json = Vec::new();
    channel.receive_frame(&mut json)?;
    Ok(serde_json::from_slice(&json)?)
}
