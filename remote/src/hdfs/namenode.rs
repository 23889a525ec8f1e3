//! The calls that the HDFS library keeps to itself, or whose answers it cuts short.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use hadoop_native::config::Configuration;
use hadoop_native::rpc::{RpcConnection, RpcConnectionSettings};
use hadoop_native::security::KerberosServerPrincipal;
use hdfs_native::{HdfsError, Result};
use prost::Message;
use tokio::runtime::Handle;
use tokio::sync::Mutex;

use super::conf::Service;
use super::errors::{STANDBY, exception};
use super::messages::{
    BlocksRequest, FileStatus, Listing, ListingRequest, LocatedBlocks, PathRequest, Reply,
};

type Connection = Arc<RpcConnection<()>>;

/// Whichever NameNode of a service is active.
pub struct NameNode {
    pub service: Service,
    configuration: Configuration,
    /// One for each of the service's addresses.
    connections: Vec<Mutex<Option<Connection>>>,
    active: AtomicUsize,
}

impl NameNode {
    pub fn new(service: Service, configuration: Configuration) -> Self {
        let connections = service.addresses.iter().map(|_| Mutex::default()).collect();
        Self { service, configuration, connections, active: AtomicUsize::new(0) }
    }

    pub async fn status(&self, path: &str) -> Result<FileStatus> {
        self.find("getFileInfo", &PathRequest { path: path.into() }).await
    }

    /// A file is listed as one entry without a name.
    pub async fn list(&self, path: &str) -> Result<Vec<FileStatus>> {
        let mut entries: Vec<FileStatus> = Vec::new();
        loop {
            let after = entries.last().map(|last| last.name.clone()).unwrap_or_default();
            let request = ListingRequest { path: path.into(), after, with_blocks: false };
            let Listing { page, remaining } = self.find("getListing", &request).await?;
            entries.extend(page);
            if remaining == 0 {
                return Ok(entries);
            }
        }
    }

    /// The blocks of the file's first `len` bytes, and its last one.
    pub async fn blocks(&self, path: &str, len: i64) -> Result<LocatedBlocks> {
        let request = BlocksRequest { path: path.into(), offset: 0, len: len as u64 };
        self.find("getBlockLocations", &request).await
    }

    /// For calls whose reply is empty if the path does not exist.
    pub async fn find<T: Message + Default>(
        &self,
        method: &str,
        request: &impl Message,
    ) -> Result<T> {
        let Reply { found } = self.call(method, request).await?;
        Ok(T::decode(found.ok_or_else(|| HdfsError::FileNotFound(String::new()))?)?)
    }

    /// The call must be one that may be repeated.
    pub async fn call<T: Message + Default>(
        &self,
        method: &str,
        request: &impl Message,
    ) -> Result<T> {
        let request = request.encode_length_delimited_to_vec();
        let (first, count) = (self.active.load(Ordering::Relaxed), self.connections.len());
        let mut failures = 0;
        loop {
            let index = (first + failures as usize) % count;
            match self.call_one(index, method, &request).await {
                Ok(reply) => {
                    self.active.store(index, Ordering::Relaxed);
                    return Ok(T::decode_length_delimited(reply)?);
                }
                Err(error) if failures < self.service.retries && is_unavailable(&error) => {}
                Err(error) => return Err(error),
            }
            failures += 1;
            if failures.is_multiple_of(count as u32) {
                tokio::time::sleep(self.service.pause(failures / count as u32)).await;
            }
        }
    }

    async fn call_one(&self, index: usize, method: &str, request: &[u8]) -> Result<Bytes> {
        // Not held while connecting, or callers would wait out each other's time-outs.
        let known = self.connections[index].lock().await.clone().filter(|it| it.is_alive());
        let connection = match known {
            Some(connection) => connection,
            None => self.connect(&self.service.addresses[index]).await?,
        };
        *self.connections[index].lock().await = Some(connection.clone());
        let reply = connection.call(method, request).await;
        let reply = reply.map_err(|error| HdfsError::from(error.into_error()));
        if matches!(reply, Err(HdfsError::IOError(_))) {
            *self.connections[index].lock().await = None;
        }
        reply
    }

    async fn connect(&self, address: &str) -> Result<Connection> {
        let own = self.configuration.token_service(address);
        let logical = format!("ha-hdfs:{}", self.service.name);
        let principal = match self.configuration.get("dfs.namenode.kerberos.principal") {
            Some(principal) => KerberosServerPrincipal::Configured(principal.trim().into()),
            None => {
                let pattern = self.configuration.get("dfs.namenode.kerberos.principal.pattern");
                KerberosServerPrincipal::Pattern(pattern.unwrap_or("*").into())
            }
        };
        let settings = RpcConnectionSettings {
            protocol: "org.apache.hadoop.hdfs.protocol.ClientProtocol",
            token_kind: "HDFS_DELEGATION_TOKEN",
            token_service: if self.service.is_replicated { &logical } else { &own },
            token_service_aliases: &[own.clone(), address.into()],
            effective_user: None,
            auth: None,
            token: None,
            server_principal: Some(principal),
        };
        let runtime = Handle::current();
        Ok(RpcConnection::connect(address, settings, None, &self.configuration, &runtime)
            .await?
            .into())
    }
}

fn is_unavailable(error: &HdfsError) -> bool {
    matches!(error, HdfsError::IOError(_)) || exception(error) == Some(STANDBY)
}
