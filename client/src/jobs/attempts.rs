//! `millrun job attempts`, and the records that `events` and `history` show too.

use anyhow::{Error, Result};
use clap::{Args, ValueEnum};
use millrun::model::{JobId, TaskKind};
use millrun_protocol::report::{AttemptRecord, AttemptState};
use millrun_protocol::rpc::Link;

use crate::render;
use crate::reporting::Options;

#[derive(Args, Clone)]
pub struct Arguments {
    pub id: JobId,
    #[arg(ignore_case = true)]
    kind: Option<Kind>,
    #[arg(ignore_case = true)]
    state: Option<State>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    Map,
    Reduce,
}

#[derive(Clone, Copy, ValueEnum)]
enum State {
    Running,
    #[value(alias = "completed")]
    Succeeded,
    Failed,
    Killed,
    Lost,
}

pub async fn list(link: &Link, arguments: Arguments, options: &Options) -> Result<()> {
    let Arguments { id, kind, state } = arguments;
    // In this order, one that ends meanwhile is listed twice, and not missed.
    let running = link.call(|client, context| client.running_attempts(context, id)).await?;
    let mut attempts = [ended(link, id).await?, running].concat();
    attempts.sort_by_key(|record| record.attempt);
    attempts.dedup_by_key(|record| record.attempt);
    let kind = kind.map(|kind| match kind {
        Kind::Map => TaskKind::Map,
        Kind::Reduce => TaskKind::Reduce,
    });
    let state = state.map(|state| match state {
        State::Running => AttemptState::Running,
        State::Succeeded => AttemptState::Succeeded,
        State::Failed => AttemptState::Failed,
        State::Killed => AttemptState::Killed,
        State::Lost => AttemptState::Lost,
    });
    attempts.retain(|record| {
        kind.is_none_or(|kind| kind == record.attempt.task.kind)
            && state.is_none_or(|state| state == record.state)
    });
    options.print(&attempts, || table(&attempts))
}

/// In the order in which they ended.
pub async fn ended(link: &Link, job: JobId) -> Result<Vec<AttemptRecord>> {
    super::report(link, job).await?;
    let (mut all, mut offset) = (Vec::new(), 0);
    loop {
        let page = link.call(|client, context| client.ended_attempts(context, job, offset));
        let page = page.await?.map_err(Error::msg)?;
        if page.ended.is_empty() {
            return Ok(all);
        }
        all.extend(page.ended);
        offset = page.next_offset;
    }
}

pub fn table(attempts: &[AttemptRecord]) -> String {
    let rows = attempts.iter().map(|record| {
        [
            record.attempt.to_string(),
            record.state.to_string(),
            record.tracker.clone(),
            render::moment(record.started_ms),
            render::seconds(record.elapsed_ms),
            record.input_records.to_string(),
            record.note.lines().next().unwrap_or_default().into(),
        ]
    });
    render::table(["ATTEMPT", "STATE", "TRACKER", "STARTED", ">TIME", ">RECORDS", "NOTE"], rows)
}
