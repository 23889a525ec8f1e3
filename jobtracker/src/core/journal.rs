//! What is recorded about a running job. These are stored, so they may only gain defaulted fields.

use std::sync::Arc;

use millrun::model::AttemptId;
use millrun_protocol::heartbeat::{Success, TrackerId};
use millrun_protocol::job::Priority;
use millrun_protocol::report::AttemptFailure;
use millrun_storage::Manifest;
use serde::{Deserialize, Serialize};

use super::Time;

/// Decoded as it is read, since a large job's entries would take gigabytes.
pub type Journal = Box<dyn Iterator<Item = Entry> + Send>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Entry {
    Accepted {
        at: Time,
    },
    /// A new master has the job. It numbers attempts from `generation` thousand.
    Recovered {
        generation: u32,
    },
    /// The tracker has tasks or files of the job, so the next master waits for it.
    Joined(TrackerId),
    Left(TrackerId),
    Succeeded(AttemptId, Success),
    Failed(AttemptFailure),
    Prioritised(Priority),
    /// From here on, recovery only rolls forward.
    Ending(Ending),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Ending {
    Commit(Arc<Manifest>),
    Fail(String),
    Kill,
}

impl Entry {
    /// Losing any other entry costs only the work that it records.
    pub fn must_be_synced(&self) -> bool {
        !matches!(self, Self::Joined(_) | Self::Left(_) | Self::Succeeded(..) | Self::Failed(_))
    }
}
