//! What can cut a client's wait short.

use anyhow::{Error, Result};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc;

#[derive(Debug, thiserror::Error)]
pub enum Interruption {
    /// Ctrl-C: the job is to be killed.
    #[error("interrupted")]
    Cancel,
    /// SIGTERM: the job is left to go on, or to be resumed.
    #[error("stopped by SIGTERM")]
    Leave,
    /// An embedded daemon cannot go on. The job may be resumed.
    #[error("{0:#}")]
    Breakdown(Error),
}

pub struct Interruptions {
    interrupt: Signal,
    terminate: Signal,
    breakdowns: mpsc::UnboundedReceiver<Error>,
    pub report_breakdown: mpsc::UnboundedSender<Error>,
}

impl Interruptions {
    pub fn listen() -> Result<Self> {
        let (report_breakdown, breakdowns) = mpsc::unbounded_channel();
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            breakdowns,
            report_breakdown,
        })
    }

    /// Waits for `work`, unless an interruption comes first.
    pub async fn guard<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Interruption> {
        tokio::select! {
            biased;
            _ = self.interrupt.recv() => Err(Interruption::Cancel),
            _ = self.terminate.recv() => Err(Interruption::Leave),
            Some(error) = self.breakdowns.recv() => Err(Interruption::Breakdown(error)),
            done = work => Ok(done),
        }
    }
}
