//! A client's side: it submits an application, follows it wherever its JobTracker is, and ends it.

mod application;
mod follower;
mod submission;

use anyhow::Result;
use millrun::Settings;
use millrun::model::settings;
use millrun_protocol::blocking;
use millrun_protocol::report::{JobState, JobSummary};
use millrun_remote::{hadoop, hdfs};
use tokio::sync::mpsc;

pub use self::application::{Application, Links};
use crate::api::ResourceManager;
use crate::api::messages::{FinalStatus, Report, State};
use crate::home::Home;

/// The application type that YARN shows.
const KIND: &str = "MILLRUN";

/// Who hears what happens while an application is followed.
#[derive(Clone)]
pub struct Listeners {
    pub say: fn(&str),
    /// Told if it can be followed no further.
    pub breakdowns: mpsc::UnboundedSender<anyhow::Error>,
}

/// The cluster of this machine's Hadoop configuration.
#[derive(Clone)]
pub struct Cluster {
    /// That configuration, under the job's settings.
    settings: Settings,
    home: Home,
}

impl Cluster {
    pub fn find(given: &Settings) -> Result<Self> {
        let mut settings = hadoop::load(&["core", "hdfs", "yarn", "mapred"])?;
        settings.overlay(given);
        // A job's plain paths may be elsewhere.
        hdfs::configured_default()?.iter().for_each(|uri| settings.set(settings::DEFAULT_FS, uri));
        // Without any configuration, this is what to complain of.
        ResourceManager::new(&settings)?;
        Ok(Self { home: Home::locate(&settings)?, settings })
    }

    /// This user's applications, each under the id of its first job.
    pub async fn list(&self) -> Result<Vec<JobSummary>> {
        let user = hadoop::user_name(&self.settings);
        let mut reports = self.resource_manager()?.list(KIND, &user).await?;
        reports.sort_by_key(|report| report.id);
        Ok(reports.iter().map(summary).collect())
    }

    /// Removes what is old, including what applications that were killed have left staged.
    async fn tidy(self) -> Result<()> {
        let home = self.home.clone();
        for id in blocking(move || home.stale()).await? {
            if self.resource_manager()?.has_ended(id).await? {
                let home = self.home.clone();
                blocking(move || home.remove(&home.staging(id))).await?;
            }
        }
        blocking(move || self.home.prune()).await
    }

    fn resource_manager(&self) -> Result<ResourceManager> {
        ResourceManager::new(&self.settings)
    }

    /// What containers need of the configuration.
    fn site(&self) -> Settings {
        const PREFIXES: [&str; 8] = [
            settings::DEFAULT_FS,
            "dfs.",
            "fs.permissions.",
            "hadoop.rpc.",
            "hadoop.security.",
            "ipc.",
            "net.topology.",
            "yarn.resourcemanager.",
        ];
        let mut site = Settings::default();
        let is_needed = |name: &str| PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        let needed = self.settings.iter().filter(|(name, _)| is_needed(name));
        needed.for_each(|(name, value)| site.set(name, value));
        site
    }
}

/// The ResourceManager knows nothing of tasks.
fn summary(report: &Report) -> JobSummary {
    let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
    let end = if report.finished_millis > 0 { report.finished_millis } else { now };
    JobSummary {
        id: report.id.first_job(),
        name: report.name.clone(),
        user: report.user.clone(),
        queue: report.queue.clone(),
        state: match (report.status(), report.state()) {
            (FinalStatus::Succeeded, _) => JobState::Succeeded,
            (FinalStatus::Failed, _) => JobState::Failed,
            (FinalStatus::Killed, _) => JobState::Killed,
            (FinalStatus::Undefined, State::Running) => JobState::Running,
            (FinalStatus::Undefined, _) => JobState::Queued,
        },
        submitted_ms: report.started_millis,
        elapsed_ms: end.saturating_sub(report.started_millis),
        ..JobSummary::default()
    }
}
