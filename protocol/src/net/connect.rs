//! The calling side of a connection.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio_rustls::TlsConnector;

use super::read_ahead::ReadAhead;
use super::secret::SERVER_NAME;
use super::{
    Credentials, Guide, HANDSHAKE_PATIENCE, Incoming, Purpose, Stream, TLS_BUFFER_BYTES,
    exchange_versions,
};
use crate::VERSION;

/// A daemon that can be connected to.
#[derive(Clone)]
pub enum Endpoint {
    Remote {
        address: String,
        credentials: Credentials,
    },
    /// In this process. Nothing listens, so there is nobody to keep out.
    Embedded(mpsc::UnboundedSender<Incoming>),
    /// Wherever the guide points, once it does.
    Guided(Arc<Guide>),
}

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("cannot reach {address}: {cause}")]
    Unreachable { address: String, cause: io::Error },
    #[error(
        "{address} does not share this cluster secret\n\
         help: copy the file `secret` from the JobTracker's --dir"
    )]
    WrongSecret { address: String },
    #[error(
        "{address} speaks version {theirs} of Millrun's protocol, and this millrun version \
         {VERSION}\nhelp: run the same release of millrun on every machine"
    )]
    WrongVersion { address: String, theirs: u32 },
}

impl Endpoint {
    /// `None` unless it is reached over a network.
    pub fn credentials(&self) -> Option<Credentials> {
        match self {
            Self::Remote { credentials, .. } => Some(credentials.clone()),
            Self::Embedded(_) => None,
            Self::Guided(guide) => guide.current()?.credentials(),
        }
    }

    /// Returns the stream and, over a network, the local address that it uses.
    pub async fn open(&self, purpose: Purpose) -> Result<(Stream, Option<IpAddr>), ConnectError> {
        match self {
            Self::Guided(guide) => {
                guide.find().await.dial(purpose).await.inspect_err(|_| guide.miss())
            }
            _ => self.dial(purpose).await,
        }
    }

    async fn dial(&self, purpose: Purpose) -> Result<(Stream, Option<IpAddr>), ConnectError> {
        let (address, credentials) = match self {
            Self::Remote { address, credentials } => (address.clone(), credentials),
            Self::Guided(_) => unreachable!("no guide points to a guide"),
            Self::Embedded(listener) => {
                let (near, far) = tokio::io::duplex(1 << 20);
                // If the daemon has stopped, `far` is dropped and the stream reads as closed.
                let _ = listener.send(Incoming { purpose, stream: Box::new(far) });
                return Ok((Box::new(near), None));
            }
        };
        let greeting = async {
            let socket = TcpStream::connect(&address).await?;
            socket.set_nodelay(true)?;
            let local_ip = socket.local_addr()?.ip();
            let name = SERVER_NAME.try_into().map_err(io::Error::other)?;
            let connector = TlsConnector::from(credentials.client.clone());
            let mut tls = connector.connect(name, ReadAhead::new(socket)).await?;
            tls.get_mut().1.set_buffer_limit(Some(TLS_BUFFER_BYTES));
            let mut stream: Stream = Box::new(tls);
            let version = exchange_versions(&mut stream, VERSION).await?;
            if version == VERSION {
                stream.write_u8(purpose as u8).await?;
                stream.flush().await?;
            }
            io::Result::Ok((stream, local_ip, version))
        };
        let outcome = tokio::time::timeout(HANDSHAKE_PATIENCE, greeting).await;
        let no_answer = |_| Err(io::Error::other(format!("no answer in {HANDSHAKE_PATIENCE:?}")));
        match outcome.unwrap_or_else(no_answer) {
            Ok((stream, local_ip, VERSION)) => Ok((stream, Some(local_ip))),
            Ok((_, _, theirs)) => Err(ConnectError::WrongVersion { address, theirs }),
            Err(cause) => Err(match cause.get_ref().and_then(|inner| inner.downcast_ref()) {
                Some(rustls::Error::InvalidCertificate(_)) => ConnectError::WrongSecret { address },
                Some(other) => {
                    let cause = io::Error::other(format!("it is not a Millrun daemon ({other})"));
                    ConnectError::Unreachable { address, cause }
                }
                None => ConnectError::Unreachable { address, cause },
            }),
        }
    }
}
