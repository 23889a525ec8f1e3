//! How this tracker reaches a job's files: itself if it can, and otherwise through the job's client.

use std::io;
use std::sync::Arc;

use anyhow::Result;
use millrun::model::{JobId, Location};
use millrun::store::wire::Channel;
use millrun::store::{FileSystem, Proxy};
use millrun_protocol::data::{DataConnection, StagingRequest};
use millrun_protocol::file_socket::FileSocket;
use millrun_protocol::net::Endpoint;
use millrun_protocol::rpc::RETRY_PAUSE;
use millrun_storage::commit::ByRename;
use millrun_storage::{Committer, Destination, stores};
use tokio::runtime::Handle;

/// How often a JobTracker that is away is tried before a call fails: for a minute.
const DIAL_TRIES: u32 = 300;

const NO_CLIENT: &str = "the client's file has changed or is not on this worker, and the client has gone\n\
    help: keep the client running, or use storage that all machines share";

/// The local file system of a job's client.
#[derive(Clone)]
pub struct ClientFiles(Arc<Proxy>);

impl ClientFiles {
    /// Connects when it is first used, from a thread that may block.
    pub fn new(job: JobId, jobtracker: &Endpoint) -> Self {
        let (jobtracker, runtime) = (jobtracker.clone(), Handle::current());
        let dial = move || runtime.block_on(dial(job, &jobtracker));
        Self(Proxy::new(Location::local_root(), dial).into())
    }

    /// Waits for the client, if it is away.
    pub fn is_there(&self, destination: &Destination) -> bool {
        let outcome = self.0.stat(destination.hidden_dir().path());
        outcome.err().is_none_or(|cause| cause.to_string() != NO_CLIENT)
    }

    pub fn committer(&self, destination: &Destination) -> Result<Box<dyn Committer>> {
        if destination.output.is_local() && !destination.is_mounted() {
            return Ok(Box::new(ByRename::new(destination, self.0.clone())));
        }
        destination.committer()
    }

    /// A task asks for a local file only when this machine does not have it.
    pub fn serve_to_tasks(self) -> io::Result<FileSocket> {
        FileSocket::listen(Arc::new(move |request| match request.location.is_local() {
            true => Ok(self.0.clone() as Arc<dyn FileSystem>),
            false => stores::open(&request.location),
        }))
    }
}

async fn dial(job: JobId, jobtracker: &Endpoint) -> io::Result<Box<dyn Channel>> {
    let call = async || {
        let mut connection = DataConnection::open(jobtracker).await.map_err(io::Error::other)?;
        connection.send(&StagingRequest::CallClient(job)).await?;
        let is_joined: bool = connection.receive().await?;
        io::Result::Ok(is_joined.then_some(connection))
    };
    let mut outcome = call().await;
    for _ in 1..DIAL_TRIES {
        if outcome.is_ok() || matches!(jobtracker, Endpoint::Embedded(_)) {
            break;
        }
        tokio::time::sleep(RETRY_PAUSE).await;
        outcome = call().await;
    }
    Ok(Box::new(outcome?.ok_or_else(|| io::Error::other(NO_CLIENT))?.into_blocking()))
}
