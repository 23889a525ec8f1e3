//! What running attempts have printed so far.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use millrun::model::AttemptId;
use millrun_protocol::data::LogRequest;
use millrun_protocol::heartbeat::Log;

use crate::runner::Tail;
use crate::site::lock;

#[derive(Default)]
pub struct LiveLogs(Mutex<BTreeMap<AttemptId, Arc<Mutex<Tail>>>>);

impl LiveLogs {
    pub fn open(&self, attempt: AttemptId, tail: Arc<Mutex<Tail>>) {
        lock(&self.0).insert(attempt, tail);
    }

    pub fn close(&self, attempt: AttemptId) {
        lock(&self.0).remove(&attempt);
    }

    pub fn read(&self, LogRequest { job, only, lines_seen }: &LogRequest) -> Vec<(AttemptId, Log)> {
        let tails = lock(&self.0).clone();
        let wanted = (tails.into_iter())
            .filter(|(id, _)| id.task.job == *job && only.is_none_or(|only| only == *id));
        let logs = wanted.map(|(id, tail)| {
            let mut log = lock(&tail).log().after(lines_seen.get(&id).copied().unwrap_or(0));
            log.text.truncate(log.text.rfind('\n').map_or(0, |end| end + 1));
            (id, log)
        });
        logs.filter(|(_, log)| !log.text.is_empty()).collect()
    }
}
