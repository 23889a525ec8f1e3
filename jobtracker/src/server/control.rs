//! The calls on a control connection.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use millrun::model::{AttemptId, JobId, Settings};
use millrun_protocol::blocking;
use millrun_protocol::command::Command;
use millrun_protocol::heartbeat::{BeatReply, Heartbeat, TrackerId};
use millrun_protocol::net::Stream;
use millrun_protocol::report::{
    AttemptLog, AttemptPage, AttemptRecord, ClusterStatus, JobReport, JobSummary, LogPage,
};
use millrun_protocol::rpc::{self, Context, JobTracker, MAX_HOLD};
use millrun_storage::files;
use tokio::time::timeout;

use super::{Shared, live_logs};
use crate::core::{Core, Event};
use crate::store::Layout;

pub async fn serve(stream: Stream, shared: Arc<Shared>) {
    rpc::serve(stream, Handler(Arc::new(Session { shared, caller: Mutex::default() }))).await;
}

struct Session {
    shared: Arc<Shared>,
    caller: Mutex<Caller>,
}

/// What the closing of the connection will mean.
#[derive(Default)]
struct Caller {
    last_beat: Option<(TrackerId, u64)>,
    staging: Vec<JobId>,
}

impl Session {
    fn caller(&self) -> std::sync::MutexGuard<'_, Caller> {
        self.caller.lock().expect("nothing panics under this lock")
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let caller = std::mem::take(&mut *self.caller());
        if let Some((tracker, beat)) = caller.last_beat {
            self.shared.inbox.tell(Event::Disconnected { tracker, beat });
        }
        caller.staging.into_iter().for_each(|job| self.shared.inbox.abandon(job));
    }
}

#[derive(Clone)]
struct Handler(Arc<Session>);

impl Handler {
    async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Layout) -> anyhow::Result<T> + Send + 'static,
    ) -> Result<T, String> {
        let shared = self.0.shared.clone();
        on_disk(move || read(&shared.layout)).await
    }
}

impl JobTracker for Handler {
    async fn heartbeat(self, _: Context, beat: Heartbeat) -> BeatReply {
        {
            let last_beat = &mut self.0.caller().last_beat;
            *last_beat = Some((beat.tracker, beat.number)).max(*last_beat);
        }
        // A reply confirms the beat's news, so only one without any may be answered from here.
        let hold = if beat.may_be_held() { MAX_HOLD } else { Duration::MAX };
        timeout(hold, self.0.shared.inbox.heartbeat(beat))
            .await
            .unwrap_or(BeatReply::Actions(Vec::new()))
    }

    async fn get_new_job_id(self, _: Context) -> Result<JobId, String> {
        let job = self.0.shared.inbox.new_job_id().await?;
        self.0.caller().staging.push(job);
        let dir = self.0.shared.layout.staging_dir(job);
        on_disk(move || files::create_private_dir(&dir)).await.map(|()| job)
    }

    async fn submit_job(self, _: Context, job: JobId) -> Result<(), String> {
        if self.0.shared.inbox.query(move |core| core.knows(job)).await {
            return Ok(());
        }
        self.0.shared.inbox.submit(self.read(move |layout| layout.seal_staged(job)).await?).await?;
        self.0.caller().staging.retain(|&staged| staged != job);
        Ok(())
    }

    async fn job_report(self, _: Context, job: JobId, wait: Duration) -> Option<JobReport> {
        let _ = timeout(wait.min(MAX_HOLD), self.0.shared.inbox.await_end(job)).await;
        self.0.shared.inbox.glance(move |core| core.report(job)).await
    }

    async fn list_jobs(self, _: Context) -> Vec<JobSummary> {
        self.0.shared.inbox.glance(Core::list).await
    }

    async fn job_settings(self, _: Context, job: JobId) -> Result<Settings, String> {
        self.read(move |layout| layout.read_settings(job)).await
    }

    async fn ended_attempts(
        self,
        _: Context,
        job: JobId,
        offset: u64,
    ) -> Result<AttemptPage, String> {
        self.read(move |layout| layout.read_attempts(job, offset)).await
    }

    async fn running_attempts(self, _: Context, job: JobId) -> Vec<AttemptRecord> {
        self.0.shared.inbox.glance(move |core| core.running_attempts(job)).await
    }

    async fn job_logs(self, _: Context, job: JobId, offset: u64) -> Result<LogPage, String> {
        self.read(move |layout| layout.read_logs(job, offset)).await
    }

    async fn running_logs(
        self,
        _: Context,
        job: JobId,
        lines_seen: BTreeMap<AttemptId, u64>,
    ) -> Vec<AttemptLog> {
        live_logs::gather(&self.0.shared, job, None, lines_seen).await
    }

    async fn attempt_log(self, _: Context, id: AttemptId) -> Result<Option<AttemptLog>, String> {
        let live = live_logs::gather(&self.0.shared, id.task.job, Some(id), BTreeMap::new());
        match live.await.pop() {
            None => self.read(move |layout| layout.find_log(id)).await,
            log => Ok(log),
        }
    }

    async fn cluster_status(self, _: Context) -> ClusterStatus {
        let status = self.0.shared.inbox.glance(Core::status).await;
        ClusterStatus { pages_url: self.0.shared.pages_url.clone(), ..status }
    }

    async fn command(self, _: Context, command: Command) -> Result<(), String> {
        self.0.shared.inbox.command(command).await
    }

    async fn reload(self, _: Context) -> Result<(), String> {
        let tuner = self.0.shared.tuner.clone();
        let tuning = on_disk(move || tuner()).await;
        let tuning = tuning.inspect_err(|error| log::warn!("nothing is reloaded: {error}"))?;
        self.0.shared.inbox.tune(tuning).await;
        log::info!("reloaded the queues and limits");
        Ok(())
    }

    async fn kill_job(self, _: Context, job: JobId) {
        self.0.shared.inbox.tell(Event::Kill(job));
        // Returns once the decision is on disk.
        self.0.shared.inbox.query(|_| ()).await;
    }
}

/// Does file work for a caller, who is told why if it fails.
pub async fn on_disk<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> Result<T, String> {
    blocking(work).await.map_err(|error| format!("on the JobTracker: {error:#}"))
}
