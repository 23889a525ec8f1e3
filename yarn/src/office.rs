//! An application's JobTracker, wherever it runs: in an ApplicationMaster or, once the application
//! has ended, in a client that wants to know how.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Error, Result, ensure};
use millrun::model::JobId;
use millrun_jobtracker::{Handle, Host, JobTracker};
use millrun_protocol::blocking;
use millrun_protocol::data::{DataConnection, Receipt, StagingRequest};
use millrun_protocol::job::JobSpec;
use millrun_protocol::net::{Endpoint, Listener};
use millrun_protocol::rpc::Link;
use tokio::task::JoinSet;

use crate::api::ApplicationId;
use crate::container::Tracker;
use crate::home::{FIRST_JOB, Home};
use crate::mirror::Mirror;

/// Above that of any ApplicationMaster, which is the number of its attempt.
pub const LAST_EPOCH: u64 = u32::MAX as u64;

const JOBS_PER_EPOCH: u64 = 10_000;

/// A container that dies closes its connection, so this is only for a node that does.
const TRACKER_EXPIRY: Duration = Duration::from_secs(30);

pub struct Office {
    pub jobs: Handle,
    desk: Arc<Desk>,
    /// Each ends only by failing.
    daemons: JoinSet<Result<()>>,
}

struct Desk {
    application: ApplicationId,
    epoch: u64,
    mirror: Mutex<Mirror>,
    /// Set while the job that the client has staged is handed in.
    is_first: AtomicBool,
    later_jobs: AtomicU64,
}

impl Office {
    /// Takes the application's jobs over. `tracker` does their setup and cleanup, and its endpoint
    /// leads to `listener`.
    pub async fn open(
        home: &Home,
        application: ApplicationId,
        epoch: u64,
        listener: Listener,
        tracker: Tracker,
    ) -> Result<Self> {
        let (dir, history): (PathBuf, _) =
            (tracker.config.dirs[0].join("master"), home.history(application));
        let (jobtracker, desk) = blocking(move || {
            let desk = Arc::new(Desk {
                application,
                epoch,
                mirror: Mirror::take_over(&history, epoch, &dir)?.into(),
                is_first: false.into(),
                later_jobs: 0.into(),
            });
            let config = millrun_jobtracker::Config {
                dir,
                is_one_of_many: true,
                durable: false,
                tracker_expiry: TRACKER_EXPIRY,
            };
            anyhow::Ok((JobTracker::hosted(config, Some(desk.clone()))?, desk))
        })
        .await?;
        let mut office = Self { jobs: jobtracker.handle(), desk, daemons: JoinSet::new() };
        let endpoint = tracker.config.jobtracker.clone();
        office.daemons.spawn(jobtracker.serve(listener, std::future::pending()));
        office.daemons.spawn(tracker.run());
        let (jobs, desk) = (office.jobs.clone(), office.desk.clone());
        office.unless_broken(desk.hand_in_first_job(home, &jobs, &endpoint)).await?;
        Ok(office)
    }

    /// Copies to HDFS what the JobTracker need not wait for, such as which tasks have finished.
    pub fn keep_mirroring(&mut self) {
        let desk = self.desk.clone();
        self.daemons.spawn(async move {
            loop {
                let desk = desk.clone();
                let update = move || {
                    let mut mirror = desk.mirror();
                    mirror.update().unwrap_or_else(|error| log::warn!("{error:#}"));
                    mirror.pause()
                };
                tokio::time::sleep(blocking(update).await).await;
            }
        });
    }

    /// Waits for `work`, unless a daemon fails first.
    pub async fn unless_broken<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            outcome = work => outcome,
            Some(ended) = self.daemons.join_next() => Err(ended?.err().context("a daemon stopped")?),
        }
    }

    /// For when all jobs have ended.
    pub async fn compact(&self) {
        let desk = self.desk.clone();
        let compacted = blocking(move || desk.mirror().compact()).await;
        compacted.unwrap_or_else(|error| log::warn!("{error:#}"));
    }
}

impl Desk {
    async fn hand_in_first_job(
        &self,
        home: &Home,
        jobs: &Handle,
        endpoint: &Endpoint,
    ) -> Result<()> {
        let (home, application) = (home.clone(), self.application);
        let job = application.first_job();
        if jobs.query(|core| !core.list().is_empty()).await {
            return Ok(());
        }
        let spec: Option<JobSpec> = blocking(move || home.read(application, FIRST_JOB)).await?;
        let spec = spec.with_context(|| format!("{job} never started, and its files are gone"))?;
        let link = Link::open(endpoint).await?;
        self.is_first.store(true, Ordering::Relaxed);
        link.call(|client, context| client.get_new_job_id(context)).await?.map_err(Error::msg)?;
        let mut connection = DataConnection::open(endpoint).await?;
        connection.send(&StagingRequest::PutSpec(spec)).await?;
        connection.receive::<Receipt>().await?.map_err(Error::msg)?;
        link.call(|client, context| client.submit_job(context, job)).await?.map_err(Error::msg)
    }

    fn mirror(&self) -> MutexGuard<'_, Mirror> {
        self.mirror.lock().expect("nothing panics under this lock")
    }
}

impl Host for Desk {
    fn epoch(&self) -> u64 {
        self.epoch
    }

    fn new_job_id(&self) -> Result<JobId> {
        if self.is_first.swap(false, Ordering::Relaxed) {
            return Ok(self.application.first_job());
        }
        ensure!(self.epoch < LAST_EPOCH, "{} has ended", self.application);
        let serial = self.later_jobs.fetch_add(1, Ordering::Relaxed) + 1;
        let job = self.application.later_job((self.epoch - 1) * JOBS_PER_EPOCH + serial);
        job.filter(|_| serial < JOBS_PER_EPOCH)
            .with_context(|| format!("an application runs at most {JOBS_PER_EPOCH} jobs"))
    }

    fn keep_jobs(&self) -> Result<()> {
        // A client decides nothing that the next would decide otherwise.
        if self.epoch == LAST_EPOCH { Ok(()) } else { self.mirror().update() }
    }
}
