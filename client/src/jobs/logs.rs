//! `millrun job logs`.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Error, Result};
use clap::Args;
use millrun::model::{AttemptId, JobId};
use millrun_protocol::report::{AttemptLog, AttemptState};
use millrun_protocol::rpc::{Disconnected, Link};

use crate::render;
use crate::reporting::Options;

const FOLLOW_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Args, Clone)]
pub struct Arguments {
    /// A job, or one of its attempts
    #[arg(value_parser = job_or_attempt)]
    pub id: (JobId, Option<AttemptId>),
    /// Go on printing until it ends
    #[arg(short, long)]
    follow: bool,
}

fn job_or_attempt(text: &str) -> Result<(JobId, Option<AttemptId>), String> {
    match text.starts_with("attempt") {
        true => text.parse().map(|attempt: AttemptId| (attempt.task.job, Some(attempt))),
        false => text.parse().map(|job| (job, None)),
    }
}

struct Reader<'a> {
    job: JobId,
    only: Option<AttemptId>,
    options: &'a Options,
    offset: u64,
    /// Of the attempts that were running when they were last heard of.
    lines_seen: BTreeMap<AttemptId, u64>,
    /// Whose lines were printed last, and so need no heading.
    speaker: Option<AttemptId>,
}

pub async fn print(
    Arguments { id: (job, only), follow }: Arguments,
    options: &Options,
) -> Result<()> {
    let mut master = options.connect().await?;
    let mut reader =
        Reader { job, only, options, offset: 0, lines_seen: BTreeMap::new(), speaker: None };
    let mut wait = Duration::ZERO;
    loop {
        match reader.print_news(&master.link, wait).await {
            Ok(has_ended) if has_ended || !follow => return Ok(()),
            Ok(_) => wait = FOLLOW_INTERVAL,
            Err(error) if follow => master.reconnect(&error.downcast::<Disconnected>()?).await,
            Err(error) => return Err(error),
        }
    }
}

impl Reader<'_> {
    /// Returns whether there will be no more.
    async fn print_news(&mut self, link: &Link, wait: Duration) -> Result<bool> {
        let job = self.job;
        let report = link.call(|client, context| client.job_report(context, job, wait)).await?;
        let mut has_ended = super::known(job, report)?.job.state.has_ended();
        if let Some(only) = self.only {
            let running = link.call(|client, context| client.running_attempts(context, job));
            has_ended = !running.await?.iter().any(|record| record.attempt == only);
        }
        loop {
            let page = link.call(|client, context| client.job_logs(context, job, self.offset));
            let page = page.await?.map_err(Error::msg)?;
            self.offset = page.next_offset;
            if page.logs.is_empty() {
                break;
            }
            page.logs.into_iter().try_for_each(|log| self.print(log))?;
        }
        if !has_ended {
            let seen = self.lines_seen.clone();
            let logs = link.call(|client, context| client.running_logs(context, job, seen)).await?;
            logs.into_iter().try_for_each(|log| self.print(log))?;
        }
        Ok(has_ended)
    }

    fn print(&mut self, mut log: AttemptLog) -> Result<()> {
        let seen = match log.outcome {
            AttemptState::Running => self.lines_seen.insert(log.attempt, log.log.lines()),
            _ => self.lines_seen.remove(&log.attempt),
        };
        if self.only.is_some_and(|only| only != log.attempt) {
            return Ok(());
        }
        log.log = log.log.after(seen.unwrap_or(0));
        let goes_on = self.speaker.replace(log.attempt) == Some(log.attempt)
            && log.outcome == AttemptState::Running
            && log.log.dropped_bytes == 0;
        self.options.print(&log, || {
            let text = render::log(&log).to_string();
            text.split_once('\n').filter(|_| goes_on).map_or(&*text, |(_, lines)| lines).into()
        })
    }
}
