//! A job's attempts, reduced to pictures whose size does not grow with the job.

mod partitions;
mod timeline;

pub use self::partitions::Partitions;
pub use self::timeline::Timeline;

#[cfg(test)]
mod testing {
    use millrun::model::{JobId, TaskKind};
    use millrun_protocol::report::{AttemptRecord, AttemptState};

    /// One that succeeded on `tracker`.
    pub fn attempt(kind: TaskKind, index: u32, tracker: &str, ms: [u64; 2]) -> AttemptRecord {
        AttemptRecord {
            attempt: JobId::default().task(kind, index).attempt(0),
            tracker: tracker.into(),
            state: AttemptState::Succeeded,
            started_ms: ms[0],
            elapsed_ms: ms[1] - ms[0],
            progress: 1.0,
            input_bytes: 0,
            input_records: 0,
            hot_keys: Vec::new(),
            note: String::new(),
        }
    }
}
