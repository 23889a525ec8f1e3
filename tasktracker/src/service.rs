//! Serves this tracker's map output to other trackers, and live logs to the JobTracker.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::Result;
use millrun::model::AttemptId;
use millrun_protocol::data::{DataConnection, SegmentHeader, TrackerRequest};
use millrun_protocol::net::Listener;
use tokio::task::{JoinSet, block_in_place};
use tokio_util::task::AbortOnDropHandle;

use crate::shuffle;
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
        let serving = AbortOnDropHandle::new(tokio::spawn(serve(listener, site.clone())));
        Ok(Self { address, _serving: Some(serving) })
    }
}

async fn serve(mut listener: Listener, site: Arc<Site>) {
    let mut connections = JoinSet::new();
    loop {
        let incoming = listener.accept().await;
        while connections.try_join_next().is_some() {}
        let site = site.clone();
        connections.spawn(async move {
            if let Err(error) = answer(DataConnection::new(incoming.stream), &site).await {
                log::info!("a transfer ended early: {error:#}");
            }
        });
    }
}

async fn answer(mut connection: DataConnection, site: &Site) -> Result<()> {
    match connection.receive().await? {
        TrackerRequest::Fetch { partition, maps } => {
            send_segments(&mut connection, site, partition, maps).await?;
        }
        TrackerRequest::Logs(request) => connection.send(&site.live_logs.read(&request)).await?,
    }
    Ok(connection.flush().await?)
}

async fn send_segments(
    connection: &mut DataConnection,
    site: &Site,
    partition: u32,
    maps: Vec<AttemptId>,
) -> Result<()> {
    for map in maps {
        match block_in_place(|| shuffle::find(&site.disks, map, partition)) {
            Ok((_, file, extent)) => {
                connection.send(&SegmentHeader::Ok((extent.len, extent.digest))).await?;
                connection.send_file(&file, extent.offset, extent.len).await?;
                site.shuffle_bytes.fetch_add(extent.len, Ordering::Relaxed);
            }
            Err(cause) => connection.send(&SegmentHeader::Err(cause)).await?,
        }
    }
    Ok(())
}
