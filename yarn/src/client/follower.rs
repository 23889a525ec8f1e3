//! Keeps an endpoint pointing at an application's JobTracker: in whichever ApplicationMaster runs
//! and, once none will, in this process.

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use millrun_jobtracker::core::{Core, Event};
use millrun_protocol::blocking;
use millrun_protocol::net::{Credentials, Endpoint, Guide, Listener, Purpose};
use millrun_remote::hadoop;
use tempfile::TempDir;
use tokio::sync::watch;

use super::Listeners;
use crate::api::messages::{Report, State};
use crate::api::{ApplicationId, ResourceManager};
use crate::container::Tracker;
use crate::home::{Home, SECRET};
use crate::office::{LAST_EPOCH, Office};

/// After this long, a client says why its application has no master.
const QUIET_WAIT: Duration = Duration::from_secs(5);

pub struct Follower {
    pub id: ApplicationId,
    pub home: Home,
    pub resource_manager: ResourceManager,
    /// Read from HDFS when they are first needed.
    pub credentials: Option<Credentials>,
    pub guide: Guide,
    pub listeners: Listeners,
    /// Set when all jobs have ended, and this process answers for them.
    pub is_settled: watch::Sender<bool>,
    /// For the JobTracker in this process.
    pub scratch: Arc<OnceLock<TempDir>>,
}

#[derive(Default)]
struct Silence {
    since: Option<Instant>,
    is_explained: bool,
}

impl Follower {
    pub async fn run(mut self) {
        let Err(error) = match self.follow_masters().await {
            Ok(ending) => self.stand_in(ending).await,
            Err(error) => Err(error),
        };
        // Nobody listens once the client is done.
        let _ = self.listeners.breakdowns.send(error);
    }

    /// Returns the last report, unless the ResourceManager has forgotten the application.
    async fn follow_masters(&mut self) -> Result<Option<Report>> {
        let (mut since, mut has_explained, mut attempt) = (Instant::now(), false, None);
        let mut silence = Silence::default();
        loop {
            let report = match self.resource_manager.report(self.id).await? {
                Some(report) if !report.has_ended() => report,
                ending => return Ok(ending),
            };
            if let Some(endpoint) = self.master_of(&report).await? {
                if attempt.replace(report.attempt).is_some_and(|last| last != report.attempt) {
                    let line =
                        format!("YARN has restarted the ApplicationMaster, on {}", report.host);
                    (self.listeners.say)(&line);
                }
                self.guide.point_to(Some(endpoint.clone()));
                self.guide.missed().await;
                self.probe(&endpoint, &mut silence).await;
                (since, has_explained) = (Instant::now(), false);
                continue;
            }
            self.guide.point_to(None);
            if since.elapsed() > QUIET_WAIT && !std::mem::replace(&mut has_explained, true) {
                (self.listeners.say)(&format!("warning: {}", report.obstacle()));
            }
            let pause =
                (since.elapsed() / 30).clamp(Duration::from_millis(20), Duration::from_secs(2));
            tokio::time::sleep(pause).await;
        }
    }

    /// Explains a master that YARN calls alive and that stays out of reach, and slows the retries.
    async fn probe(&self, master: &Endpoint, silence: &mut Silence) {
        let Err(error) = master.open(Purpose::Control).await else {
            return *silence = Silence::default();
        };
        if silence.since.get_or_insert_with(Instant::now).elapsed() > QUIET_WAIT {
            if !std::mem::replace(&mut silence.is_explained, true) {
                (self.listeners.say)(&format!(
                    "warning: the ApplicationMaster does not answer: {error}\n\
                     help: a client must reach any port of the cluster's nodes"
                ));
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    async fn master_of(&mut self, report: &Report) -> Result<Option<Endpoint>> {
        let Some(port) = report.master_port() else { return Ok(None) };
        if self.credentials.is_none() {
            let (home, id) = (self.home.clone(), self.id);
            let secret: Option<String> = blocking(move || home.read(id, SECRET)).await?;
            // It also goes when the application ends, which the next report would show.
            if secret.is_none() && self.resource_manager.has_ended(id).await? {
                return Ok(None);
            }
            let secret = secret.with_context(|| self.is_elsewhere())?;
            self.credentials = Some(Credentials::derive(secret.as_bytes())?);
        }
        let address = hadoop::with_port(&report.host, port);
        Ok(self.credentials.clone().map(|credentials| Endpoint::Remote { address, credentials }))
    }

    /// Finishes what the last master has left: a commit that it had decided on, or else the
    /// removal of its jobs' files. So the outcome is the true one, however the application ended.
    async fn stand_in(&mut self, ending: Option<Report>) -> Result<Infallible> {
        self.guide.point_to(None);
        let id = self.id;
        let (home, history) = (self.home.clone(), self.home.history(id));
        let is_known = blocking(move || home.has(&history)).await?;
        anyhow::ensure!(is_known, self.is_elsewhere());

        let dir = TempDir::with_prefix("millrun-").context("cannot make a temporary directory")?;
        let dir = self.scratch.get_or_init(|| dir);
        let (listener, endpoint) = Listener::embedded();
        let tracker = Tracker::for_chores(endpoint.clone(), vec![dir.path().into()]);
        let mut office = Office::open(&self.home, id, LAST_EPOCH, listener, tracker).await?;
        let jobs = office.jobs.clone();
        let mut unfinished = jobs.query(Core::list).await;
        unfinished.retain(|job| !job.state.has_ended());
        for job in &unfinished {
            jobs.tell(match &ending {
                Some(report) if report.state() == State::Killed => Event::Kill(job.id),
                _ => Event::Fail(job.id, failure(id, ending.as_ref())),
            });
        }
        let all_ended = async {
            for job in &unfinished {
                jobs.await_end(job.id).await;
            }
            Ok(())
        };
        office.unless_broken(all_ended).await?;
        if !unfinished.is_empty() {
            office.compact().await;
        }
        let home = self.home.clone();
        blocking(move || home.remove(&home.staging(id))).await?;
        // Not sooner, since a client that has its answer exits.
        self.guide.point_to(Some(endpoint));
        self.is_settled.send_replace(true);
        office.unless_broken(std::future::pending()).await
    }

    fn is_elsewhere(&self) -> String {
        format!(
            "there is no record of {} in {}\n\
             help: only the user who submitted it has one; `millrun job list` shows yours",
            self.id,
            self.home.root()
        )
    }
}

fn failure(id: ApplicationId, ending: Option<&Report>) -> String {
    match ending {
        Some(report) => format!(
            "YARN has given up on its ApplicationMaster: {}\n\
             help: see `yarn logs -applicationId {id}`",
            report.diagnostics.trim()
        ),
        None => format!(
            "the ResourceManager no longer knows {id}\n\
             help: submit the job again; applications outlive a restart only with \
             yarn.resourcemanager.recovery.enabled"
        ),
    }
}
