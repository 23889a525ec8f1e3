//! Keeps new blocks off DataNodes that are down.
//!
//! A NameNode goes on offering a dead node for ten minutes, and the library fails a write whose
//! block starts on one. So each block is allocated here first. The NameNode takes the library's own
//! request for a repetition, and answers it with the same block.

use std::io;

use futures::future::join_all;
use hdfs_native::Result;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use super::Link;
use super::errors::exception;
use super::messages::{AbandonBlockRequest, AddBlockRequest, Block, DataNode, LocatedBlock};

/// How often to wait for DataNodes to report an earlier block.
const RETRIES: u32 = 20;

/// Adds a block to a file that the library has open, and whose blocks so far are full.
pub async fn add_block(link: &Link, path: &str, block_bytes: u64) -> Result<()> {
    let last = link.namenode.blocks(path, 0).await?.last;
    let mut request = AddBlockRequest {
        path: path.into(),
        writer: link.writer_name.clone(),
        previous: last.map(|last| Block { len: block_bytes, ..last.block }),
        excluded: Vec::new(),
    };
    loop {
        let LocatedBlock { block, nodes, .. } = allocate(link, &request).await?;
        let probes = join_all(nodes.iter().map(|node| probe(link, node))).await;
        if probes.iter().all(io::Result::is_ok) {
            return Ok(());
        }
        for (node, probe) in nodes.into_iter().zip(probes) {
            let Err(cause) = probe else { continue };
            // A NameNode that ignored the exclusion would keep this loop going for ever.
            if request.excluded.iter().any(|it| it.id.uuid == node.id.uuid) {
                return Err(cause.into());
            }
            log::debug!("avoiding the DataNode {}: {cause}", node.id.host);
            request.excluded.push(node);
        }
        let writer = link.writer_name.clone();
        let abandon = AbandonBlockRequest { block, path: path.into(), writer };
        link.namenode.call::<()>("abandonBlock", &abandon).await?;
    }
}

async fn allocate(link: &Link, request: &AddBlockRequest) -> Result<LocatedBlock> {
    let mut failures = 0;
    loop {
        match link.namenode.find("addBlock", request).await {
            Err(error)
                if failures < RETRIES && exception(&error) == Some("NotReplicatedYetException") =>
            {
                sleep(link.namenode.service.pause(failures)).await;
            }
            outcome => return outcome,
        }
        failures += 1;
    }
}

async fn probe(link: &Link, DataNode { id, .. }: &DataNode) -> io::Result<()> {
    let service = &link.namenode.service;
    let by_name = service.settings.flag("dfs.client.use.datanode.hostname");
    let host = if matches!(by_name, Ok(Some(true))) { &id.host } else { &id.ip };
    let connect = TcpStream::connect((host.as_str(), id.data_port as u16));
    timeout(service.connect_timeout, connect).await?.map(drop)
}
