//! The answering side of a connection.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

use super::{Credentials, Endpoint, HANDSHAKE_PATIENCE, Purpose, Stream, exchange_versions};

/// A connection whose caller has proved that it has the secret.
pub struct Incoming {
    pub purpose: Purpose,
    pub stream: Stream,
}

pub struct Listener {
    incoming: mpsc::Receiver<Incoming>,
    _accepting: Option<AbortOnDropHandle<()>>,
}

#[derive(Clone)]
pub struct Acceptor {
    pub credentials: Credentials,
    /// The version to claim, which is [`VERSION`](crate::VERSION) except in tests.
    pub version: u32,
}

impl Listener {
    pub fn embedded() -> (Self, Endpoint) {
        let (sender, incoming) = mpsc::channel(16);
        (Self { incoming, _accepting: None }, Endpoint::Embedded(sender))
    }

    pub async fn bind(address: &str, credentials: Credentials) -> Result<(Self, SocketAddr)> {
        Acceptor { credentials, version: crate::VERSION }.bind(address).await
    }

    /// `None` once an embedded daemon has no endpoints left.
    pub async fn accept(&mut self) -> Option<Incoming> {
        self.incoming.recv().await
    }
}

impl Acceptor {
    pub async fn bind(self, address: &str) -> Result<(Listener, SocketAddr)> {
        let socket = TcpListener::bind(address).await.map_err(|cause| {
            anyhow::anyhow!(
                "cannot listen on {address}: {cause}\n\
                 help: give --listen an address of this machine and a free port, as HOST:PORT"
            )
        })?;
        let bound = socket.local_addr().context("cannot tell which port was bound")?;
        let (sender, incoming) = mpsc::channel(16);
        let accepting = AbortOnDropHandle::new(tokio::spawn(self.accept_all(socket, sender)));
        Ok((Listener { incoming, _accepting: Some(accepting) }, bound))
    }

    async fn accept_all(self, socket: TcpListener, sender: mpsc::Sender<Incoming>) {
        loop {
            let (stream, peer) = match socket.accept().await {
                Ok(accepted) => accepted,
                Err(cause) => {
                    // Most likely out of descriptors, which takes a moment to pass.
                    log::warn!("cannot accept a connection: {cause}");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
            let (acceptor, sender) = (self.clone(), sender.clone());
            tokio::spawn(async move {
                match tokio::time::timeout(HANDSHAKE_PATIENCE, acceptor.greet(stream)).await {
                    Ok(Ok(incoming)) => drop(sender.send(incoming).await),
                    Ok(Err(error)) => log::warn!("refused a connection from {peer}: {error:#}"),
                    Err(_) => log::warn!("refused a connection from {peer}: it stayed silent"),
                }
            });
        }
    }

    async fn greet(&self, socket: TcpStream) -> Result<Incoming> {
        socket.set_nodelay(true)?;
        let tls = TlsAcceptor::from(self.credentials.server.clone()).accept(socket).await;
        let mut stream: Stream = Box::new(tls.context("it did not prove that it has the secret")?);
        let theirs = exchange_versions(&mut stream, self.version).await?;
        ensure!(theirs == self.version, "it speaks protocol {theirs}, not {}", self.version);
        let is_control = stream.read_u8().await? == Purpose::Control as u8;
        let purpose = if is_control { Purpose::Control } else { Purpose::Data };
        Ok(Incoming { purpose, stream })
    }
}
