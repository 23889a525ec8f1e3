//! What can cut a client's wait short.

use anyhow::{Error, Result};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Interruption {
    /// Ctrl-C: the job is to be killed.
    #[error("interrupted")]
    Cancel,
    /// SIGTERM: the job is left to go on, or to be resumed.
    #[error("stopped by SIGTERM")]
    Leave,
    /// An embedded daemon cannot go on. The job may be resumed.
    #[error("{0}")]
    Breakdown(String),
}

/// The first interruption ends every wait that is guarded by this, then and later.
pub struct Interruptions {
    first: Shared<BoxFuture<'static, Interruption>>,
    pub report_breakdown: mpsc::UnboundedSender<Error>,
}

impl Interruptions {
    pub fn listen() -> Result<Self> {
        let (report_breakdown, mut breakdowns) = mpsc::unbounded_channel::<Error>();
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        let first = async move {
            tokio::select! {
                biased;
                _ = interrupt.recv() => Interruption::Cancel,
                _ = terminate.recv() => Interruption::Leave,
                Some(error) = breakdowns.recv() => Interruption::Breakdown(format!("{error:#}")),
            }
        };
        Ok(Self { first: first.boxed().shared(), report_breakdown })
    }

    /// Waits for `work`, unless an interruption comes first.
    pub async fn guard<T>(&self, work: impl Future<Output = T>) -> Result<T, Interruption> {
        tokio::select! {
            biased;
            interruption = self.first.clone() => Err(interruption),
            done = work => Ok(done),
        }
    }
}
