//! Data connections: a request, then messages and runs of raw bytes in an order that it fixes.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::time::Duration;

use millrun::model::{AttemptId, JobId};
use millrun_storage::BlobId;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufWriter};
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use crate::job::JobSpec;
use crate::limits::MAX_MESSAGE_BYTES;
use crate::locations::MapAttempt;
use crate::net::{ConnectError, Endpoint, Purpose, Stream};

const CHUNK_BYTES: usize = 256 << 10;
/// Decoding more, such as a large job's splits, would hold up other connections.
const LONG_MESSAGE_BYTES: usize = 1 << 20;
pub const PATIENCE: Duration = Duration::from_secs(60);

/// What is asked of the JobTracker.
#[derive(Debug, Serialize, Deserialize)]
pub enum StagingRequest {
    /// Answered by whether the bytes are wanted; after the bytes, if they are, by a [`Receipt`].
    PutBlob { job: JobId, blob: BlobId, len: u64 },
    /// Answered by a [`Receipt`].
    PutSpec(JobSpec),
    /// Answered by `Result<u64, String>`, and that many bytes.
    GetBlob { job: JobId, blob: BlobId },
    /// From a client. Answered by `()` when a tracker calls, whose requests for files then follow.
    OfferFiles(JobId),
    /// From a tracker. Answered by whether the connection now leads to the job's client.
    CallClient(JobId),
    /// For a replay. Answered by `Result<JobSpec, String>`, with no setting masked.
    GetSpec(JobId),
}

pub type Receipt = Result<(), String>;

/// What is asked of a tracker.
#[derive(Debug, Serialize, Deserialize)]
pub enum TrackerRequest {
    /// Answered as the tracker's `shuffle::frames` describes. Another request may follow.
    Fetch(FetchRequest),
    /// Answered by `Vec<(AttemptId, Log)>`.
    Logs(LogRequest),
}

/// For the whole lines that a job's running attempts have printed.
#[derive(Debug, Serialize, Deserialize)]
pub struct LogRequest {
    pub job: JobId,
    pub only: Option<AttemptId>,
    pub lines_seen: BTreeMap<AttemptId, u64>,
}

/// For some partitions of some of the map output that a tracker holds.
#[derive(Debug, Serialize, Deserialize)]
pub struct FetchRequest {
    pub job: JobId,
    pub maps: Vec<MapAttempt>,
    /// In rising order.
    pub partitions: Vec<u32>,
    pub compresses: bool,
    /// After so long a silence the caller gives up.
    pub patience: Duration,
}

/// Tells the two ends of a copy apart, since they are blamed on different machines.
#[derive(Debug, thiserror::Error)]
pub enum TransferError {
    #[error("the connection failed")]
    Network(#[from] io::Error),
    #[error("a file cannot be copied")]
    File(#[source] io::Error),
}

pub struct DataConnection {
    stream: BufWriter<Stream>,
    /// The longest that any one read or write may take.
    pub patience: Duration,
    chunk: Vec<u8>,
}

impl DataConnection {
    pub fn new(stream: Stream) -> Self {
        Self {
            stream: BufWriter::with_capacity(64 << 10, stream),
            patience: PATIENCE,
            chunk: Vec::new(),
        }
    }

    pub async fn open(endpoint: &Endpoint) -> Result<Self, ConnectError> {
        Ok(Self::new(endpoint.open(Purpose::Data).await?.0))
    }

    /// Queues a message. [`Self::flush`] and [`Self::receive`] send what is queued.
    pub async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let bytes = bincode::serialize(message).map_err(io::Error::other)?;
        within(self.patience, self.stream.write_u32(bytes.len() as u32)).await?;
        self.send_bytes(&bytes).await
    }

    async fn send_bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        for chunk in bytes.chunks(CHUNK_BYTES) {
            within(self.patience, self.stream.write_all(chunk)).await?;
        }
        Ok(())
    }

    pub async fn flush(&mut self) -> io::Result<()> {
        within(self.patience, self.stream.flush()).await
    }

    pub async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        self.flush().await?;
        let len = within(self.patience, self.stream.read_u32()).await?;
        if len as usize > MAX_MESSAGE_BYTES {
            return Err(io::Error::new(ErrorKind::InvalidData, "a message is too long"));
        }
        let mut bytes = vec![0; len as usize];
        self.receive_bytes(&mut bytes).await?;
        let is_long = bytes.len() > LONG_MESSAGE_BYTES;
        let decode = move || bincode::deserialize(&bytes).map_err(io::Error::other);
        if is_long { block_in_place(decode) } else { decode() }
    }

    /// Sends raw bytes at once, without copying them into the queue.
    pub async fn send_now(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.flush().await?;
        within(self.patience, self.stream.get_mut().write_all(bytes)).await?;
        self.flush().await
    }

    pub async fn receive_bytes(&mut self, bytes: &mut [u8]) -> io::Result<()> {
        within(self.patience, self.stream.read_exact(bytes)).await.map(drop)
    }

    /// Sends `len` bytes of `file`, from `offset`.
    pub async fn send_file(
        &mut self,
        file: &File,
        offset: u64,
        len: u64,
    ) -> Result<(), TransferError> {
        for (at, len) in chunks(offset, len) {
            let chunk = sized(&mut self.chunk, len);
            block_in_place(|| file.read_exact_at(chunk, at)).map_err(TransferError::File)?;
            within(self.patience, self.stream.write_all(chunk)).await?;
        }
        Ok(())
    }

    /// Receives `len` bytes into `file`, from `offset`.
    pub async fn receive_file(
        &mut self,
        file: &File,
        offset: u64,
        len: u64,
    ) -> Result<(), TransferError> {
        self.flush().await?;
        for (at, len) in chunks(offset, len) {
            let chunk = sized(&mut self.chunk, len);
            within(self.patience, self.stream.read_exact(chunk)).await?;
            block_in_place(|| file.write_all_at(chunk, at)).map_err(TransferError::File)?;
        }
        Ok(())
    }
}

/// Handing the connection on.
impl DataConnection {
    /// Passes bytes both ways until both ends have closed.
    pub async fn splice(mut self, mut other: Self) -> io::Result<()> {
        self.flush().await.and(other.flush().await)?;
        let (near, far) = (self.stream.get_mut(), other.stream.get_mut());
        tokio::io::copy_bidirectional_with_sizes(near, far, CHUNK_BYTES, CHUNK_BYTES)
            .await
            .map(drop)
    }

    /// For use on a thread that may block.
    pub fn into_blocking(self) -> impl io::Read + io::Write + Send + use<> {
        Blocking(self, Handle::current())
    }
}

struct Blocking(DataConnection, Handle);

impl io::Read for Blocking {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.block_on(within(self.0.patience, self.0.stream.read(buffer)))
    }
}

impl io::Write for Blocking {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.block_on(within(self.0.patience, self.0.stream.write(bytes)))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.1.block_on(self.0.flush())
    }
}

fn chunks(offset: u64, len: u64) -> impl Iterator<Item = (u64, usize)> {
    let end = offset + len;
    (offset..end)
        .step_by(CHUNK_BYTES)
        .map(move |at| (at, (end - at).min(CHUNK_BYTES as u64) as usize))
}

/// The start of a buffer that only ever grows, so that it is zeroed once.
pub fn sized(buffer: &mut Vec<u8>, len: usize) -> &mut [u8] {
    buffer.resize(buffer.len().max(len), 0);
    &mut buffer[..len]
}

async fn within<T>(patience: Duration, step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    tokio::time::timeout(patience, step).await.unwrap_or_else(|_| {
        Err(io::Error::new(ErrorKind::TimedOut, format!("nothing moved for {patience:?}")))
    })
}
