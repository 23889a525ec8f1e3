//! Connections: mutual TLS from the cluster secret, then an exchange of protocol versions.

mod connect;
pub mod gate;
mod guide;
mod listen;
mod read_ahead;
mod secret;

use std::io;
use std::time::Duration;

pub use connect::{ConnectError, Endpoint};
pub use gate::{accept, listen};
pub use guide::Guide;
pub use listen::{Acceptor, Incoming, Listener};
pub use secret::Credentials;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

const HANDSHAKE_PATIENCE: Duration = Duration::from_secs(5);

/// How much TLS may encrypt before it writes, and so the size of a write to the socket.
const TLS_BUFFER_BYTES: usize = 512 << 10;

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

pub type Stream = Box<dyn Duplex>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Control,
    Data,
}

/// Sends this side's version and returns the other's. Every release starts with these four bytes.
async fn exchange_versions(stream: &mut Stream, version: u32) -> io::Result<u32> {
    stream.write_u32(version).await?;
    stream.flush().await?;
    stream.read_u32().await
}
