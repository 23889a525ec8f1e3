//! What a tracker's concurrent parts share.

use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::{Mutex, MutexGuard};

use millrun::model::AttemptId;
use millrun::runner::protocol::Failure;
use millrun_protocol::heartbeat::{Outcome, TrackerId};
use tokio::sync::{Notify, SetOnce};

use crate::disks::Disks;
use crate::ledger::Ledger;
use crate::live_logs::LiveLogs;
use crate::runner::Pool;
use crate::shuffle::Shuffle;
use crate::{Config, Container, OutOfSpace};

pub struct Site {
    pub config: Config,
    pub id: TrackerId,
    pub container: Option<Container>,
    pub disks: Disks,
    pub runners: Pool,
    pub shuffle: Shuffle,
    pub live_logs: LiveLogs,
    /// This binary, which runs the built-in jobs.
    pub millrun: PathBuf,
    /// Signalled when the ledger has something that should not wait for the next beat.
    pub news: Notify,
    /// Of map output, sent to other trackers.
    pub shuffle_bytes: AtomicU64,
    ledger: Mutex<Ledger>,
    out_of_space: SetOnce<String>,
}

impl Site {
    pub fn new(
        config: Config,
        id: TrackerId,
        container: Option<Container>,
        disks: Disks,
        millrun: PathBuf,
        map_outputs: Vec<AttemptId>,
    ) -> Self {
        Self {
            runners: Pool::new(config.slots as usize),
            ledger: Mutex::new(Ledger::new(id, map_outputs)),
            shuffle: Shuffle::default(),
            live_logs: LiveLogs::default(),
            news: Notify::new(),
            shuffle_bytes: AtomicU64::new(0),
            out_of_space: SetOnce::new(),
            config,
            id,
            container,
            disks,
            millrun,
        }
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        lock(&self.ledger)
    }

    /// A full disk stops an embedded tracker, and is not held against the task.
    pub fn outcome_of(&self, failure: Failure, status: String) -> Outcome {
        if !(failure.out_of_space && self.config.is_embedded()) {
            return Outcome::Failed { message: failure.message, status };
        }
        // The first cause is as good as any.
        let _ = self.out_of_space.set(failure.message);
        Outcome::Killed
    }

    pub async fn out_of_space(&self) -> OutOfSpace {
        OutOfSpace(self.out_of_space.wait().await.clone())
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("nothing panics under a tracker's locks")
}
