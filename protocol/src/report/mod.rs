//! What the JobTracker tells clients. `--json` prints these, and history stores some of them, so
//! new fields need defaults.

mod attempts;
mod cluster;
mod job;
mod masking;
mod vitals;

pub use self::attempts::{AttemptLog, AttemptPage, AttemptRecord, AttemptState, LogPage};
pub use self::cluster::{
    ClusterStatus, QueueOrder, QueueRules, QueueStatus, Totals, TrackerState, TrackerStatus,
};
pub use self::job::{AttemptFailure, JobReport, JobState, JobSummary, TaskCounts};
pub use self::masking::{mask_quoted_command, masked};
pub use self::vitals::Vitals;

/// Enums print as their JSON does.
macro_rules! display_in_lower_case {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&format!("{self:?}").to_lowercase())
            }
        }
    )*};
}

display_in_lower_case!(AttemptState, JobState, QueueOrder, TrackerState);
