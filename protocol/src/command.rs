//! What users and operators tell a JobTracker to do.

use millrun::model::{AttemptId, JobId};
use serde::{Deserialize, Serialize};

use crate::job::Priority;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    SetPriority(JobId, Priority),
    /// Its task runs again, at no charge.
    KillAttempt(AttemptId),
    /// As if it had failed by itself.
    FailAttempt(AttemptId),
    /// For every tracker of this name, now and later.
    SetDuty(String, Duty),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Duty {
    #[default]
    Working,
    /// It finishes its tasks and serves their output, and gets no more.
    Draining,
    /// Its tasks, and those whose output it has, run again elsewhere.
    Excluded,
}
