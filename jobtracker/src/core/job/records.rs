//! What is told and kept of each attempt.

use millrun::model::{AttemptId, Counters, TaskKind, counters};
use millrun_protocol::heartbeat::Outcome;
use millrun_protocol::report::{AttemptRecord, AttemptState};

use super::{Attempt, Job};
use crate::core::cluster::Cluster;

const MAX_NOTE_BYTES: usize = 500;

impl Job {
    pub fn running_records(&self, cluster: &Cluster) -> Vec<AttemptRecord> {
        let record = |(&id, attempt): (_, &Attempt)| {
            attempt.record(id, AttemptState::Running, &attempt.progress.status, cluster)
        };
        self.running.iter().map(record).collect()
    }
}

impl Attempt {
    pub(super) fn record(
        &self,
        id: AttemptId,
        state: AttemptState,
        note: &str,
        cluster: &Cluster,
    ) -> AttemptRecord {
        let (input_bytes, input_records) = input(id, &self.progress.counters);
        AttemptRecord {
            attempt: id,
            tracker: cluster.trackers[self.tracker].info.name.clone(),
            state,
            started_ms: self.started,
            elapsed_ms: cluster.now - self.started,
            progress: self.progress.fraction,
            input_bytes,
            input_records,
            hot_keys: Vec::new(),
            note: note[..note.floor_char_boundary(MAX_NOTE_BYTES)].into(),
        }
    }

    pub(super) fn record_of(
        &self,
        id: AttemptId,
        outcome: &Outcome,
        cluster: &Cluster,
    ) -> AttemptRecord {
        let note = match outcome {
            Outcome::Failed { message: note, .. } | Outcome::InputLost { cause: note, .. } => note,
            Outcome::Succeeded(_) | Outcome::Killed => "",
        };
        let mut record = self.record(id, outcome.state(), note, cluster);
        if let Outcome::Succeeded(success) = outcome {
            (record.input_bytes, record.input_records) = input(id, &success.counters);
            record.hot_keys.clone_from(&success.hot_keys);
            record.progress = 1.0;
        }
        record
    }
}

/// In bytes and in records.
fn input(id: AttemptId, counted: &Counters) -> (u64, u64) {
    let names = match id.task.kind {
        TaskKind::Reduce => [counters::SHUFFLE_BYTES, counters::REDUCE_INPUT_RECORDS],
        _ => [counters::BYTES_READ, counters::MAP_INPUT_RECORDS],
    };
    names.map(|name| counted.get(name).max(0) as u64).into()
}
