//! One application, from before its submission until a client has no more to ask of it.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Result, anyhow};
use millrun::model::{JobId, Location, settings};
use millrun_protocol::blocking;
use millrun_protocol::job::{JobBrief, JobSpec, Priority};
use millrun_protocol::net::{Credentials, Endpoint, Guide};
use millrun_protocol::report::{JobReport, JobState, JobSummary};
use millrun_protocol::rpc::Link;
use millrun_web::Tokens;
use tempfile::TempDir;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::follower::Follower;
use super::{Cluster, Listeners, summary};
use crate::api::messages::{NewApplication, Resource, State};
use crate::api::{ApplicationId, CallError, ResourceManager};
use crate::home::{FINALE, Finale};

/// How long an ApplicationMaster has to end its application by itself.
const GRACE: Duration = Duration::from_secs(5);

/// Both lead through the ResourceManager, to whichever ApplicationMaster runs.
pub struct Links {
    /// What YARN shows to all.
    pub tracking_url: String,
    /// The first job's, with the token that opens it.
    pub page: String,
}

pub struct Application {
    pub id: ApplicationId,
    /// Leads to its JobTracker, and waits while there is none.
    pub endpoint: Endpoint,
    cluster: Cluster,
    /// Zero unless this client submits the application.
    largest: Resource,
    guide: Guide,
    listeners: Listeners,
    is_settled: watch::Sender<bool>,
    follower: Mutex<Option<AbortOnDropHandle<()>>>,
    scratch: Arc<OnceLock<TempDir>>,
}

/// The process may end before the follower's task has been dropped.
impl Drop for Application {
    fn drop(&mut self) {
        let _ = self.scratch.get().map(std::fs::remove_dir_all);
    }
}

impl Application {
    /// Gets an id and a staging directory. The application is to be [closed](Self::close).
    pub async fn create(cluster: Cluster, listeners: Listeners) -> Result<Self> {
        let NewApplication { id, largest } = cluster.resource_manager()?.new_application().await?;
        let names = [settings::YARN_MASTER_MB, settings::YARN_MASTER_CORES];
        Resource::of_master(&cluster.settings)?.check_within(
            largest,
            "the ApplicationMaster",
            names,
        )?;
        let home = cluster.home.clone();
        blocking(move || home.create_staging(id)).await?;
        let mut application = Self::new(cluster, id, listeners);
        application.largest = largest;
        Ok(application)
    }

    /// The one that runs `job`, or ran it.
    pub fn of_job(cluster: Cluster, job: JobId, listeners: Listeners) -> Result<Self> {
        let application = Self::new(cluster, ApplicationId::of_job(job), listeners);
        application.follow(application.cluster.resource_manager()?, None);
        Ok(application)
    }

    fn new(cluster: Cluster, id: ApplicationId, listeners: Listeners) -> Self {
        let (guide, endpoint) = Guide::new();
        let (largest, is_settled, follower, scratch) = Default::default();
        Self { id, endpoint, cluster, largest, guide, listeners, is_settled, follower, scratch }
    }

    /// Where its jobs' files go.
    pub fn staging_root(&self) -> Location {
        self.cluster.home.staging(self.id)
    }

    pub fn check_fits(&self, brief: &JobBrief) -> Result<()> {
        let names = [
            &*format!("{} and {}", settings::MAP_MEMORY_MB, settings::REDUCE_MEMORY_MB),
            &*format!("{} and {}", settings::MAP_CORES, settings::REDUCE_CORES),
        ];
        Resource::of_job(brief)?.check_within(self.largest, "each task", names)
    }

    /// `spec` is its first job, whose files are staged. Later ones go to [`Self::endpoint`].
    pub async fn submit(&self, spec: JobSpec, is_last: bool) -> Result<Links> {
        let (cluster, id) = (self.cluster.clone(), self.id);
        let (submission, credentials) =
            blocking(move || cluster.prepare(id, &spec, is_last)).await?;
        let mut resource_manager = self.cluster.resource_manager()?;
        resource_manager.ride_out_restarts();
        let refusal = match resource_manager.submit(submission).await {
            Ok(report) if report.state() == State::Failed => report.diagnostics,
            Ok(report) => {
                let page = format!("{}job?id={}", report.tracking_url, id.first_job());
                let page = millrun_web::link(&page, &Tokens::of(&credentials).view);
                self.follow(resource_manager, Some(credentials));
                // While the application starts. The next client does what this one leaves.
                tokio::spawn(self.cluster.clone().tidy());
                return Ok(Links { tracking_url: report.tracking_url, page });
            }
            Err(CallError::Refused { message, .. }) => message,
            Err(error) => return Err(error.into()),
        };
        let help = match refusal.to_lowercase().contains("queue") {
            true => {
                format!("\nhelp: set {} to one that `mapred queue -list` shows", settings::QUEUE)
            }
            false => String::new(),
        };
        Err(anyhow!("YARN refuses the job: {}{help}", refusal.trim()))
    }

    /// Lets the application end with this job, even if its client has gone by then.
    pub async fn end_after(&self, job: JobId) -> Result<()> {
        self.announce(Finale::After(job)).await
    }

    /// Lets it end as failed, once no job runs.
    pub async fn give_up(&self, reason: String) -> Result<()> {
        self.announce(Finale::Failed(reason)).await
    }

    /// What the ResourceManager says, while there is no JobTracker to ask.
    pub async fn report_if_waiting(&self) -> Result<Option<JobReport>> {
        let report = self.cluster.resource_manager()?.report(self.id).await?;
        let waiting = report.filter(|it| !it.has_ended() && it.master_port().is_none());
        Ok(waiting.map(|report| JobReport {
            job: summary(&report),
            reason: Some(report.obstacle()),
            ..JobReport::default()
        }))
    }

    /// Returns false if it has ended.
    pub async fn set_priority(&self, priority: Priority) -> Result<bool> {
        let mut resource_manager = self.cluster.resource_manager()?;
        let is_alive = !resource_manager.has_ended(self.id).await?;
        if is_alive {
            resource_manager.set_priority(self.id, priority.into()).await?;
        }
        Ok(is_alive)
    }

    /// Returns once the application [is settled](Self::is_settled), or cannot be. `None` if it
    /// had ended, or has ended otherwise.
    pub async fn kill(&self) -> Result<Option<JobSummary>> {
        let mut resource_manager = self.cluster.resource_manager()?;
        // By its own hand if possible, since a job that has begun to commit must succeed.
        let gently = async {
            // If its last job commits after all, the application has succeeded.
            let (home, id) = (self.cluster.home.clone(), self.id);
            if blocking(move || home.read::<Finale>(id, FINALE)).await?.is_none() {
                self.announce(Finale::Killed).await?;
            }
            let link = Link::open(&self.endpoint).await?;
            for job in link.call(|client, context| client.list_jobs(context)).await? {
                link.call(|client, context| client.kill_job(context, job.id)).await?;
            }
            anyhow::Ok(self.cluster.resource_manager()?.await_end(self.id).await?)
        };
        let alive = resource_manager.report(self.id).await?.filter(|report| !report.has_ended());
        if alive.as_ref().is_some_and(|report| report.master_port().is_some()) {
            let _ = timeout(GRACE, gently).await;
        }
        resource_manager.kill(self.id, "killed by millrun").await?;
        self.settle().await;
        if self.is_settled() {
            // YARN does not know of a commit that was completed after it had killed the master.
            let link = Link::open(&self.endpoint).await?;
            let jobs = link.call(|client, context| client.list_jobs(context)).await?;
            if jobs.iter().map(|job| job.state == JobState::Succeeded).min() == Some(true) {
                return Ok(None);
            }
        }
        let ended = alive.and(resource_manager.report(self.id).await?);
        Ok(ended.as_ref().map(summary).filter(|job| job.state == JobState::Killed))
    }

    /// For the client that has created the application, once its last job has ended, or if it
    /// was never submitted. Waits a little for YARN to know the outcome too.
    pub async fn close(&self) -> Result<()> {
        let (home, id) = (self.cluster.home.clone(), self.id);
        let mut resource_manager = self.cluster.resource_manager()?;
        if !self.is_followed() {
            // An interruption may have come in the middle of the submission.
            resource_manager.kill(id, "its submission was interrupted").await?;
            blocking(move || home.remove(&home.history(id)).and(home.remove(&home.staging(id))))
                .await
        } else if let Ok(Ok(())) = timeout(GRACE, resource_manager.await_end(id)).await {
            blocking(move || home.remove(&home.staging(id))).await
        } else {
            Ok(())
        }
    }

    /// Whether YARN has the application.
    pub fn is_followed(&self) -> bool {
        self.follower.lock().is_ok_and(|follower| follower.is_some())
    }

    /// Whether it has ended, and the endpoint leads to a JobTracker that knows how each job did.
    pub fn is_settled(&self) -> bool {
        *self.is_settled.borrow()
    }

    /// Waits until it is, or until the follower has broken down, which it tells.
    pub async fn settle(&self) {
        let is_alive =
            || self.follower.lock().is_ok_and(|it| it.iter().any(|it| !it.is_finished()));
        while !self.is_settled() && is_alive() {
            self.guide.miss();
            sleep(Duration::from_millis(20)).await;
        }
    }

    async fn announce(&self, finale: Finale) -> Result<()> {
        let (home, id) = (self.cluster.home.clone(), self.id);
        blocking(move || home.write(id, FINALE, &finale)).await
    }

    fn follow(&self, resource_manager: ResourceManager, credentials: Option<Credentials>) {
        let follower = Follower {
            id: self.id,
            home: self.cluster.home.clone(),
            resource_manager,
            credentials,
            guide: self.guide.clone(),
            listeners: self.listeners.clone(),
            scratch: self.scratch.clone(),
            is_settled: self.is_settled.clone(),
        };
        let task = AbortOnDropHandle::new(tokio::spawn(follower.run()));
        *self.follower.lock().expect("nothing panics under this lock") = Some(task);
    }
}
