//! The answering side of a connection.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

use super::read_ahead::ReadAhead;
use super::{Credentials, Endpoint, Purpose, Stream, TLS_BUFFER_BYTES, exchange_versions, gate};

/// A connection whose caller has proved that it has the secret.
pub struct Incoming {
    pub purpose: Purpose,
    pub stream: Stream,
}

pub struct Listener {
    incoming: mpsc::UnboundedReceiver<Incoming>,
    door: mpsc::UnboundedSender<Incoming>,
    /// `None` if nothing listens.
    network: Option<(Credentials, AbortOnDropHandle<()>)>,
}

#[derive(Clone)]
pub struct Acceptor {
    pub credentials: Credentials,
    /// The version to claim, which is [`VERSION`](crate::VERSION) except in tests.
    pub version: u32,
}

impl Listener {
    pub fn embedded() -> (Self, Endpoint) {
        let (door, incoming) = mpsc::unbounded_channel();
        (Self { incoming, door: door.clone(), network: None }, Endpoint::Embedded(door))
    }

    pub async fn bind(address: &str, credentials: Credentials) -> Result<(Self, SocketAddr)> {
        Acceptor { credentials, version: crate::VERSION }.bind(address).await
    }

    /// For callers in this process.
    pub fn local_endpoint(&self) -> Endpoint {
        Endpoint::Embedded(self.door.clone())
    }

    /// With which to call the cluster's other daemons.
    pub fn credentials(&self) -> Option<&Credentials> {
        self.network.as_ref().map(|(credentials, _)| credentials)
    }

    pub async fn accept(&mut self) -> Incoming {
        self.incoming.recv().await.expect("the listener keeps a sender")
    }
}

impl Acceptor {
    pub async fn bind(self, address: &str) -> Result<(Listener, SocketAddr)> {
        let socket = gate::listen(address).await.map_err(|cause| {
            anyhow::anyhow!(
                "cannot listen on {address}: {cause}\n\
                 help: give --listen an address of this machine and a free port, as HOST:PORT"
            )
        })?;
        let bound = socket.local_addr().context("cannot tell which port was bound")?;
        let (mut listener, _) = Listener::embedded();
        let (credentials, door) = (self.credentials.clone(), listener.door.clone());
        let accepting = gate::keep(
            socket,
            move |stream| self.clone().greet(stream),
            move |incoming| drop(door.send(incoming)),
        );
        listener.network = Some((credentials, AbortOnDropHandle::new(tokio::spawn(accepting))));
        Ok((listener, bound))
    }

    async fn greet(self, socket: TcpStream) -> Result<Incoming> {
        let tls = TlsAcceptor::from(self.credentials.server).accept(ReadAhead::new(socket)).await;
        let mut tls = tls.context("it did not prove that it has the secret")?;
        tls.get_mut().1.set_buffer_limit(Some(TLS_BUFFER_BYTES));
        let mut stream: Stream = Box::new(tls);
        let theirs = exchange_versions(&mut stream, self.version).await?;
        ensure!(theirs == self.version, "it speaks protocol {theirs}, not {}", self.version);
        let is_control = stream.read_u8().await? == Purpose::Control as u8;
        let purpose = if is_control { Purpose::Control } else { Purpose::Data };
        Ok(Incoming { purpose, stream })
    }
}
