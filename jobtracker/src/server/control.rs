//! The calls on a control connection.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use millrun::model::JobId;
use millrun_protocol::blocking;
use millrun_protocol::heartbeat::{BeatReply, Heartbeat, TrackerId};
use millrun_protocol::net::Stream;
use millrun_protocol::report::{JobReport, JobSummary, LogPage};
use millrun_protocol::rpc::{self, Context, JobTracker, MAX_HOLD};
use millrun_storage::files;
use tokio::time::timeout;

use crate::core::{Core, Event};
use crate::driver::Inbox;
use crate::store::Layout;

pub async fn serve(stream: Stream, inbox: Inbox, layout: Layout) {
    let session = Session { inbox, layout, caller: Mutex::default() };
    rpc::serve(stream, Handler(Arc::new(session))).await;
}

struct Session {
    inbox: Inbox,
    layout: Layout,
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
            self.inbox.tell(Event::Disconnected { tracker, beat });
        }
        caller.staging.into_iter().for_each(|job| self.inbox.abandon(job));
    }
}

#[derive(Clone)]
struct Handler(Arc<Session>);

impl JobTracker for Handler {
    async fn heartbeat(self, _: Context, beat: Heartbeat) -> BeatReply {
        {
            let last_beat = &mut self.0.caller().last_beat;
            *last_beat = Some((beat.tracker, beat.number)).max(*last_beat);
        }
        // A reply confirms the beat's news, so only one without any may be answered from here.
        let hold = if beat.may_be_held() { MAX_HOLD } else { Duration::MAX };
        timeout(hold, self.0.inbox.heartbeat(beat)).await.unwrap_or(BeatReply::Actions(Vec::new()))
    }

    async fn get_new_job_id(self, _: Context) -> Result<JobId, String> {
        let job = self.0.inbox.new_job_id().await;
        self.0.caller().staging.push(job);
        let dir = self.0.layout.staging_dir(job);
        on_disk(move || files::create_private_dir(&dir)).await.map(|()| job)
    }

    async fn submit_job(self, _: Context, job: JobId) -> Result<(), String> {
        if self.0.inbox.query(move |core| core.knows(job)).await {
            return Ok(());
        }
        let layout = self.0.layout.clone();
        self.0.inbox.submit(on_disk(move || layout.seal_staged(job)).await?).await?;
        self.0.caller().staging.retain(|&staged| staged != job);
        Ok(())
    }

    async fn job_report(self, _: Context, job: JobId, wait: Duration) -> Option<JobReport> {
        let _ = timeout(wait.min(MAX_HOLD), self.0.inbox.await_end(job)).await;
        self.0.inbox.query(move |core| core.report(job)).await
    }

    async fn list_jobs(self, _: Context) -> Vec<JobSummary> {
        self.0.inbox.query(Core::list).await
    }

    async fn job_logs(self, _: Context, job: JobId, offset: u64) -> Result<LogPage, String> {
        let layout = self.0.layout.clone();
        on_disk(move || layout.read_logs(job, offset)).await
    }

    async fn kill_job(self, _: Context, job: JobId) {
        self.0.inbox.tell(Event::Kill(job));
        // Returns once the decision is on disk.
        self.0.inbox.query(|_| ()).await;
    }
}

/// Does file work for a caller, who is told why if it fails.
pub async fn on_disk<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> Result<T, String> {
    blocking(work).await.map_err(|error| format!("on the JobTracker: {error:#}"))
}
