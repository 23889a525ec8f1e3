//! Asks trackers what running attempts have printed. Heartbeats carry a log only at its end.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use futures::{StreamExt, stream};
use millrun::model::{AttemptId, JobId};
use millrun_protocol::data::{DataConnection, LogRequest, TrackerRequest};
use millrun_protocol::heartbeat::{Log, TrackerInfo};
use millrun_protocol::net::Endpoint;
use millrun_protocol::report::{AttemptLog, AttemptState};

use super::Shared;

const TRACKERS_AT_ONCE: usize = 32;

/// What is not here by then, or does not fit, is left for the next call.
const PATIENCE: Duration = Duration::from_secs(3);
const MAX_BYTES: usize = 16 << 20;

pub async fn gather(
    shared: &Shared,
    job: JobId,
    only: Option<AttemptId>,
    lines_seen: BTreeMap<AttemptId, u64>,
) -> Vec<AttemptLog> {
    let Some(credentials) = &shared.credentials else { return Vec::new() };
    let trackers = shared.inbox.query(move |core| core.trackers_running(job, only)).await;
    let request = &TrackerRequest::Logs(LogRequest { job, only, lines_seen });
    let answers = stream::iter(trackers).map(|TrackerInfo { name, shuffle_address, .. }| async {
        let endpoint =
            Endpoint::Remote { address: shuffle_address, credentials: credentials.clone() };
        (ask(endpoint, request).await, name)
    });
    let answers = answers.buffer_unordered(TRACKERS_AT_ONCE);
    let mut answers = std::pin::pin!(answers.take_until(tokio::time::sleep(PATIENCE)));
    let (mut all, mut bytes) = (Vec::new(), 0);
    while bytes < MAX_BYTES
        && let Some((answer, tracker)) = answers.next().await
    {
        let logs = answer.inspect_err(|error| log::debug!("no logs from {tracker}: {error:#}"));
        for (attempt, log) in logs.into_iter().flatten() {
            bytes += log.text.len();
            let (tracker, outcome) = (tracker.clone(), AttemptState::Running);
            all.push(AttemptLog { attempt, tracker, outcome, log });
        }
    }
    all.sort_unstable_by_key(|log| log.attempt);
    all
}

async fn ask(tracker: Endpoint, request: &TrackerRequest) -> Result<Vec<(AttemptId, Log)>> {
    let mut connection = DataConnection::open(&tracker).await?;
    connection.send(request).await?;
    Ok(connection.receive().await?)
}
