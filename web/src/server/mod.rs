//! The HTTP port: `connections` rations it, `tls` encrypts it, and `guard` checks each request.

mod connections;
mod guard;
mod tls;

use std::net::SocketAddr;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use axum::Router;
use axum::http::StatusCode;
use axum::middleware::{from_fn, from_fn_with_state, map_response};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

pub use self::guard::{Access, Tokens, link};
pub use self::tls::Certificate;
use crate::{Site, pages};

pub struct Server {
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
    url: String,
}

impl Server {
    /// Serves plain HTTP only on loopback, and with no `certificate`. Beyond loopback and with none,
    /// it signs one of its own and keeps it in `dir`.
    pub async fn bind(address: &str, certificate: Option<Certificate>, dir: &Path) -> Result<Self> {
        let socket = millrun_protocol::net::listen(address).await.map_err(|cause| {
            anyhow!(
                "cannot serve HTTP on {address}: {cause}\n\
                 help: give --http an address of this machine and a free port, as HOST:PORT"
            )
        })?;
        let bound = socket.local_addr().context("cannot tell which port was bound")?;
        let host = host_for_links(address, bound);
        let certificate = match certificate {
            None if !bound.ip().to_canonical().is_loopback() => {
                Some(Certificate::self_signed(&host, dir)?)
            }
            given => given,
        };
        let tls = certificate.map(|certificate| certificate.acceptor()).transpose()?;
        let scheme = if tls.is_some() { "https" } else { "http" };
        Ok(Self { socket, tls, url: format!("{scheme}://{host}:{}/", bound.port()) })
    }

    /// For a proxy that trusts no certificate of ours, as YARN's.
    pub async fn bind_plain(address: &str) -> Result<Self> {
        let socket = millrun_protocol::net::listen(address).await.context("cannot serve HTTP")?;
        let bound = socket.local_addr()?;
        let url = format!("http://{}:{}/", host_for_links(address, bound), bound.port());
        Ok(Self { socket, tls: None, url })
    }

    /// With a final slash, and with no token.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Never returns. Dropping it closes every connection.
    pub async fn serve<Never>(self, site: Site, tokens: Tokens) -> Never {
        let mut guarded = (site.guarded)
            .fallback(async || (StatusCode::NOT_FOUND, "there is nothing at this address"))
            .layer(from_fn_with_state(tokens, guard::check));
        if let Some(source) = site.glimpsed {
            guarded = guarded.layer(from_fn_with_state(source, pages::glimpse));
        }
        let guarded = guarded.layer(from_fn(pages::frame));
        let routes = (Router::new().route("/health", site.health).fallback_service(guarded))
            .layer(map_response(guard::confine));
        connections::accept_all(self.socket, self.tls, routes).await
    }
}

/// The host as it was given, which is what a certificate names, unless it stands for any.
fn host_for_links(address: &str, bound: SocketAddr) -> String {
    match address.rsplit_once(':') {
        Some((host, _)) if !bound.ip().is_unspecified() => host.into(),
        _ => rustix::system::uname().nodename().to_string_lossy().into_owned(),
    }
}
