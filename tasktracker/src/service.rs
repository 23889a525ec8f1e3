//! Serves this tracker's map output to other trackers, and live logs to the JobTracker.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use anyhow::Result;
use millrun_protocol::data::{DataConnection, TrackerRequest};
use millrun_protocol::net::Listener;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use crate::shuffle::Server;
use crate::site::Site;

/// Stops when dropped.
pub struct Service {
    /// For other trackers. Empty if there can be none.
    pub address: String,
    _serving: Option<AbortOnDropHandle<()>>,
}

impl Service {
    /// `local_ip` is the address by which this host reaches the JobTracker.
    pub async fn start(site: &Arc<Site>, local_ip: Option<IpAddr>) -> Result<Self> {
        let config = &site.config;
        let (Some(credentials), Some(local_ip)) = (config.jobtracker.credentials(), local_ip)
        else {
            return Ok(Self { address: String::new(), _serving: None });
        };
        let any_port = SocketAddr::new(local_ip, 0).to_string();
        let listen = config.listen.as_ref().unwrap_or(&any_port);
        let (listener, bound) = Listener::bind(listen, credentials).await?;
        let at = |ip| SocketAddr::new(ip, bound.port()).to_string();
        let address = match &config.advertise {
            Some(host) => host.parse().map_or_else(|_| format!("{host}:{}", bound.port()), at),
            None if bound.ip().is_unspecified() => at(local_ip),
            None => bound.to_string(),
        };
        site.shuffle.address.get_or_init(|| address.clone());
        let serving = AbortOnDropHandle::new(tokio::spawn(serve(listener, site.clone())));
        Ok(Self { address, _serving: Some(serving) })
    }
}

async fn serve(mut listener: Listener, site: Arc<Site>) {
    let (mut connections, server) = (JoinSet::new(), Server::new(site.clone()));
    loop {
        let incoming = listener.accept().await;
        while connections.try_join_next().is_some() {}
        let (site, server) = (site.clone(), server.clone());
        connections.spawn(async move {
            if let Err(error) = answer(DataConnection::new(incoming.stream), &site, &server).await {
                log::info!("a transfer ended early: {error:#}");
            }
        });
    }
}

/// Until the caller closes the connection, or leaves it idle.
async fn answer(mut connection: DataConnection, site: &Site, server: &Arc<Server>) -> Result<()> {
    while let Ok(request) = connection.receive().await {
        match request {
            TrackerRequest::Fetch(request) => {
                connection = server.answer(connection, request).await?
            }
            TrackerRequest::Logs(request) => {
                connection.send(&site.live_logs.read(&request)).await?
            }
        }
    }
    Ok(())
}
