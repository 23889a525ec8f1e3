//! What the JobTracker knows, as pages and the API need it.

mod attempts;
mod selection;

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use millrun::model::{AttemptId, JobId};
use millrun_protocol::command::Command;
use millrun_protocol::net::Endpoint;
use millrun_protocol::report::{AttemptLog, AttemptRecord, ClusterStatus, JobReport, JobSummary};
use millrun_protocol::rpc::{Context, JobTrackerClient, Link, RpcError};
use tokio::sync::Mutex;

pub use self::attempts::{Attempts, Patience};
pub use self::selection::{AttemptOrder, AttemptQuery, JobQuery, Listing, TrackerQuery, kind_name};
use crate::Refusal;

pub struct Source {
    endpoint: Endpoint,
    link: Mutex<Option<Arc<Link>>>,
    recent: attempts::Cache,
}

impl Source {
    pub fn new(endpoint: Endpoint) -> Self {
        Self { endpoint, link: Mutex::default(), recent: Default::default() }
    }

    async fn link(&self) -> Result<Arc<Link>, Refusal> {
        let mut kept = self.link.lock().await;
        if let Some(link) = &*kept {
            return Ok(link.clone());
        }
        let link = Link::open(&self.endpoint).await.map_err(unavailable)?;
        Ok(kept.insert(Arc::new(link)).clone())
    }

    async fn call<T, F: Future<Output = Result<T, RpcError>>>(
        &self,
        call: impl FnOnce(JobTrackerClient, Context) -> F,
    ) -> Result<T, Refusal> {
        let link = self.link().await?;
        let answer = link.call(|client, context| call(client.clone(), context)).await;
        if answer.is_err() {
            *self.link.lock().await = None;
        }
        answer.map_err(unavailable)
    }

    /// The cheapest question that reaches the scheduler.
    pub async fn ping(&self) -> Result<(), Refusal> {
        self.running_attempts(JobId::default()).await.map(drop)
    }

    pub async fn cluster(&self) -> Result<ClusterStatus, Refusal> {
        self.call(async |client, context| client.cluster_status(context).await).await
    }

    /// The newest first.
    pub async fn jobs(&self) -> Result<Vec<JobSummary>, Refusal> {
        let mut jobs = self.call(async |client, context| client.list_jobs(context).await).await?;
        jobs.sort_unstable_by_key(|job| std::cmp::Reverse(job.id));
        Ok(jobs)
    }

    pub async fn job(&self, job: JobId) -> Result<JobReport, Refusal> {
        let report = self
            .call(async |client, context| client.job_report(context, job, Duration::ZERO).await);
        report.await?.ok_or_else(|| {
            not_found(format!("there is no {job}\nhelp: old jobs leave the history in time"))
        })
    }

    async fn running_attempts(&self, job: JobId) -> Result<Vec<AttemptRecord>, Refusal> {
        self.call(async |client, context| client.running_attempts(context, job).await).await
    }

    pub async fn log(&self, attempt: AttemptId) -> Result<Option<AttemptLog>, Refusal> {
        let log = self.call(async |client, context| client.attempt_log(context, attempt).await);
        log.await?.map_err(unavailable)
    }

    /// The logs of the attempts that ended first, and whether those are all.
    pub async fn logs(&self, job: JobId, bytes: usize) -> Result<(Vec<AttemptLog>, bool), Refusal> {
        let (mut logs, mut offset, mut room) = (Vec::new(), 0, bytes);
        loop {
            let page =
                self.call(async |client, context| client.job_logs(context, job, offset).await);
            let page = page.await?.map_err(unavailable)?;
            if page.logs.is_empty() {
                return Ok((logs, true));
            }
            offset = page.next_offset;
            for log in page.logs {
                // What stands around a log counts too, or a great many short ones would pass.
                let Some(left) = room.checked_sub(log.log.text.len() + 500) else {
                    return Ok((logs, false));
                };
                room = left;
                logs.push(log);
            }
        }
    }

    pub async fn kill(&self, job: JobId) -> Result<(), Refusal> {
        let state = self.job(job).await?.job.state;
        if state.has_ended() {
            return Err((StatusCode::CONFLICT, format!("{job} has already ended: {state}")));
        }
        self.call(async |client, context| client.kill_job(context, job).await).await
    }

    pub async fn command(&self, command: Command) -> Result<(), Refusal> {
        let verdict = self.call(async |client, context| client.command(context, command).await);
        verdict.await?.map_err(|reason| (StatusCode::CONFLICT, reason))
    }
}

fn unavailable(cause: impl ToString) -> Refusal {
    (StatusCode::SERVICE_UNAVAILABLE, cause.to_string())
}

fn not_found(reason: String) -> Refusal {
    (StatusCode::NOT_FOUND, reason)
}
