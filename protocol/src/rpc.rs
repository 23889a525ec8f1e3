//! The JobTracker's control interface. Only this module knows tarpc's limits and deadlines.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use futures::StreamExt;
use millrun::model::{AttemptId, JobId, Settings};
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use tarpc::client::RpcError;
pub use tarpc::context::Context;
use tarpc::serde_transport::Transport;
use tarpc::server::{BaseChannel, Channel};
use tarpc::tokio_serde::formats::Bincode;
use tokio_util::codec::LengthDelimitedCodec;
use tokio_util::task::AbortOnDropHandle;

use crate::command::Command;
use crate::heartbeat::{BeatReply, Heartbeat};
use crate::limits::MAX_MESSAGE_BYTES;
use crate::net::{ConnectError, Endpoint, Purpose, Stream};
use crate::report::{
    AttemptLog, AttemptPage, AttemptRecord, ClusterStatus, JobReport, JobSummary, LogPage,
};

/// A caller that reads no answers can make the JobTracker hold no more than this many.
const MAX_CALLS_AT_ONCE: usize = 1_024;

/// The longest that the JobTracker holds a call open on purpose.
pub const MAX_HOLD: Duration = Duration::from_secs(3);

/// The wait between tries to reach a JobTracker that is away.
pub const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// A call that takes longer means a JobTracker or a network that has stopped.
const PATIENCE: Duration = Duration::from_secs(20);

/// A call that failed may have taken effect, so each can be repeated.
#[tarpc::service]
pub trait JobTracker {
    async fn heartbeat(beat: Heartbeat) -> BeatReply;

    /// Makes a staging directory too, which goes if the connection closes before `submit_job`.
    async fn get_new_job_id() -> Result<JobId, String>;

    /// Queues the job that has been staged. Once this returns, the job survives a restart.
    async fn submit_job(job: JobId) -> Result<(), String>;

    /// Answers after `wait`, or as soon as the job has ended.
    async fn job_report(job: JobId, wait: Duration) -> Option<JobReport>;

    async fn list_jobs() -> Vec<JobSummary>;

    /// With secrets masked.
    async fn job_settings(job: JobId) -> Result<Settings, String>;

    /// The first page has offset 0. Later calls with the last offset give what has ended since.
    async fn ended_attempts(job: JobId, offset: u64) -> Result<AttemptPage, String>;

    async fn running_attempts(job: JobId) -> Vec<AttemptRecord>;

    /// Of the attempts that have ended and printed something. Paged as `ended_attempts` is.
    async fn job_logs(job: JobId, offset: u64) -> Result<LogPage, String>;

    /// The whole lines that running attempts have printed beyond those that were seen.
    async fn running_logs(job: JobId, lines_seen: BTreeMap<AttemptId, u64>) -> Vec<AttemptLog>;

    /// Of an attempt that runs or has ended. `None` if nothing is kept of it.
    async fn attempt_log(attempt: AttemptId) -> Result<Option<AttemptLog>, String>;

    async fn cluster_status() -> ClusterStatus;

    async fn kill_job(job: JobId);

    /// Returns once the change would survive a restart.
    async fn command(command: Command) -> Result<(), String>;

    /// Reads the queues and limits from the JobTracker's file again.
    async fn reload() -> Result<(), String>;
}

#[derive(Debug, thiserror::Error)]
#[error("lost the connection to the JobTracker: {0}")]
pub struct Disconnected(String);

impl From<std::io::Error> for Disconnected {
    fn from(cause: std::io::Error) -> Self {
        Self(cause.to_string())
    }
}

/// One control connection. After an error it is to be dropped, which closes it.
pub struct Link {
    client: JobTrackerClient,
    _dispatch: AbortOnDropHandle<()>,
    /// The address by which this host reached the JobTracker.
    pub local_ip: Option<IpAddr>,
}

impl Link {
    pub async fn open(endpoint: &Endpoint) -> Result<Self, ConnectError> {
        let (stream, local_ip) = endpoint.open(Purpose::Control).await?;
        let new = JobTrackerClient::new(Default::default(), transport(stream));
        // Its failure shows in the calls.
        let dispatch = AbortOnDropHandle::new(tokio::spawn(async { drop(new.dispatch.await) }));
        Ok(Self { client: new.client, _dispatch: dispatch, local_ip })
    }

    pub async fn call<'a, T, F: Future<Output = Result<T, RpcError>>>(
        &'a self,
        call: impl FnOnce(&'a JobTrackerClient, Context) -> F,
    ) -> Result<T, Disconnected> {
        let mut context = Context::current();
        context.deadline = Instant::now() + PATIENCE;
        // tarpc's own deadline starts only once the request has been written.
        match tokio::time::timeout(PATIENCE, call(&self.client, context)).await {
            Ok(Ok(answer)) => Ok(answer),
            Err(_) | Ok(Err(RpcError::DeadlineExceeded)) => {
                Err(Disconnected(format!("no answer in {} s", PATIENCE.as_secs())))
            }
            Ok(Err(_)) => Err(Disconnected("it was closed".into())),
        }
    }
}

/// Answers calls on `stream` until it closes.
pub async fn serve(stream: Stream, service: impl JobTracker + Clone) {
    let channel = BaseChannel::with_defaults(transport(stream));
    let calls = channel.max_concurrent_requests(MAX_CALLS_AT_ONCE).execute(service.serve());
    // Concurrently, or one held call would block the rest.
    calls.for_each_concurrent(None, |call| call).await;
}

fn transport<In: DeserializeOwned, Out: Serialize>(
    stream: Stream,
) -> Transport<Stream, In, Out, Bincode<In, Out>> {
    let framed =
        LengthDelimitedCodec::builder().max_frame_length(MAX_MESSAGE_BYTES).new_framed(stream);
    tarpc::serde_transport::new(framed, Bincode::default())
}
