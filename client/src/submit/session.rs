//! Takes a job's stages through a JobTracker, and leaves nothing behind however they end.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Error, Result, anyhow, bail};
use millrun::model::{JobId, Location, Settings, settings};
use millrun::runner::ExitStatus;
use millrun::runner::protocol::Plan;
use millrun::sys;
use millrun_protocol::blocking;
use millrun_protocol::job::{JobBrief, JobSpec, Policy};
use millrun_protocol::report::{JobReport, JobState};
use millrun_protocol::rpc::Disconnected;
use millrun_storage::commit::check_absent;
use tokio::task::block_in_place;
use tokio_util::task::AbortOnDropHandle;

use super::copies::Copies;
use super::interruption::{Interruption, Interruptions};
use super::lending::Loan;
use super::package::{Package, Parcel, cache_parcels};
use super::{progress, staging};
use crate::embedded::{Embedded, Fingerprint, Stage};
use crate::master::Master;
use crate::render::{self, printable};
use crate::{embedded, jobs, shims};

/// How long Ctrl-C waits for a cluster to clean up.
const KILL_PATIENCE: Duration = Duration::from_secs(10);

pub struct Session {
    master: Master,
    embedded: Option<Embedded>,
    pub interruptions: Interruptions,
    /// Those that have been given a job id.
    stages: Vec<Stage>,
    /// The job that the JobTracker may have, until it is known to have ended.
    running: Option<JobId>,
    /// Kept until the end, because whoever kills the job through it waits for that.
    _shim_note: Option<shims::Running>,
    /// Outlasts an interruption, since a job that is killed has files to remove.
    loan: Option<AbortOnDropHandle<()>>,
}

impl Session {
    /// With no `cluster`, starts one in this process.
    pub async fn open(
        cluster: Option<Master>,
        first: &Plan,
        resume: bool,
        interruptions: Interruptions,
    ) -> Result<Self> {
        let (master, embedded) = match cluster {
            Some(master) => (master, None),
            None => {
                let breakdowns = interruptions.report_breakdown.clone();
                let (embedded, endpoint) = Embedded::start(first, resume, breakdowns)?;
                (Master::connect(endpoint).await?, Some(embedded))
            }
        };
        Ok(Self {
            master,
            embedded,
            interruptions,
            stages: Vec::new(),
            running: None,
            loan: None,
            _shim_note: None,
        })
    }

    /// Returns where the stage has written.
    pub async fn run_stage(
        &mut self,
        plan: Plan,
        package: &Package,
        copies: &Arc<Copies>,
    ) -> Result<Location> {
        check_s3_settings(&plan.context.settings)?;
        let (cache, copies) = (plan.context.cache.clone(), copies.clone());
        let cached =
            self.interruptions.guard(blocking(move || cache_parcels(&cache, &copies))).await??;
        let staging_root = plan.context.settings.get(settings::STAGING_DIR);
        let staging_root = staging_root.map(|dir| Location::resolve(dir, &plan.context.settings));
        let parcels: Vec<&Parcel> = package.parcel.iter().chain(&cached).collect();
        let in_background = plan.is_last_stage
            && self.embedded.is_none()
            && self.stages.is_empty()
            && plan.context.settings.flag(settings::BACKGROUND)? == Some(true);
        let brief = JobBrief {
            id: JobId::default(),
            policy: Policy::new(&plan.context.settings)?,
            context: plan.context,
            output: plan.output,
            program: package.program.clone(),
            shipments: parcels.iter().map(|parcel| parcel.shipment.clone()).collect(),
            // A worker may not have the client's disk, and the JobTracker serves as well as one.
            staging_root: staging_root.transpose()?.filter(|root| !root.is_local()),
        };
        let spec = JobSpec { brief: brief.into(), user: sys::user_name(), splits: plan.splits };
        let fingerprint = self.embedded.as_ref().map(|_| Fingerprint::of(&spec));

        let stage = match self.resumable(&fingerprint).await? {
            Some(stage) => {
                say!("Resuming job: {}", stage.job);
                self.stages.push(stage.clone());
                stage
            }
            None => {
                let template =
                    Stage::new(spec.brief.output.clone(), plan.is_last_stage, fingerprint);
                let stage = self.submit(&spec, &parcels, template).await?;
                self._shim_note = shims::Running::announce(stage.job);
                say!("Running job: {}", stage.job);
                stage
            }
        };
        if in_background {
            say!("The job goes on; `millrun job status {}` shows how far it is", stage.job);
            if Loan::new(&spec, stage.destination()).is_needed() {
                say!(
                    "warning: without this client, the job fails unless all workers see its local files"
                );
            }
            // Whatever the job leaves is now the JobTracker's to remove.
            (self.running, self.stages) = (None, Vec::new());
            return Ok(stage.output());
        }
        self.running = Some(stage.job);
        self.loan = Loan::new(&spec, stage.destination()).offer(self.master.endpoint.clone());
        let report =
            self.interruptions.guard(progress::follow(&mut self.master, stage.job)).await?;
        self.running = None;
        self.conclude(&report?).await?;
        Ok(stage.output())
    }

    /// The stage of an earlier run that this one can carry on with.
    async fn resumable(&mut self, fingerprint: &Option<Fingerprint>) -> Result<Option<Stage>> {
        let Some(embedded) = &mut self.embedded else { return Ok(None) };
        let Some(stage) = embedded.earlier_stage(self.stages.len(), fingerprint)? else {
            return Ok(None);
        };
        let report = self.report(stage.job).await?;
        let is_alive = |state| !matches!(state, JobState::Failed | JobState::Killed);
        Ok(report.is_some_and(|report| is_alive(report.job.state)).then_some(stage))
    }

    async fn report(&mut self, job: JobId) -> Result<Option<JobReport>> {
        let report = self.master.insist(async |link| {
            link.call(|client, context| client.job_report(context, job, Duration::ZERO)).await
        });
        Ok(self.interruptions.guard(report).await?)
    }

    /// Starts over under a new id whenever the JobTracker goes away before it has the job.
    async fn submit(&mut self, spec: &JobSpec, parcels: &[&Parcel], stage: Stage) -> Result<Stage> {
        block_in_place(|| check_absent(&spec.brief.output))?;
        loop {
            let new_id = self.master.insist(async |link| {
                link.call(|client, context| client.get_new_job_id(context)).await
            });
            let job = self.interruptions.guard(new_id).await?.map_err(Error::msg)?;
            let mut stage = Stage { job, ..stage.clone() };
            let brief = JobBrief { id: job, output: stage.output(), ..(*spec.brief).clone() };
            stage.staging_dir = brief.staging_dir();
            self.stages.push(stage.clone());
            // Recorded first, so that a later run can find whatever this one creates.
            self.embedded.iter_mut().try_for_each(|embedded| embedded.record(&self.stages))?;
            block_in_place(|| brief.destination().committer()?.claim())?;

            let spec = JobSpec { brief: brief.into(), ..spec.clone() };
            let staged = staging::stage(&self.master.endpoint, spec, parcels);
            let cause = match self.interruptions.guard(staged).await? {
                Ok(staged) => match staged.map(|()| self.hand_over(job))?.await? {
                    Ok(()) => return Ok(stage),
                    Err(cause) => cause,
                },
                Err(cause) => Disconnected::from(cause),
            };
            self.interruptions.guard(self.master.reconnect(&cause)).await?;
            if self.running.is_some() && self.hand_over_again(job).await? {
                return Ok(stage);
            }
            self.stages.pop().iter().for_each(Stage::remove_leftovers);
        }
    }

    /// Not to be interrupted, or the job could arrive after the order to kill it.
    async fn hand_over(&mut self, job: JobId) -> Result<Result<(), Disconnected>> {
        let verdict =
            self.master.link.call(|client, context| client.submit_job(context, job)).await;
        if let Ok(Err(refusal)) = verdict {
            return Err(Error::msg(refusal));
        }
        self.running = Some(job);
        Ok(verdict.map(drop))
    }

    /// Returns whether the JobTracker has a job whose submission went unanswered.
    async fn hand_over_again(&mut self, job: JobId) -> Result<bool> {
        let verdict = self.master.insist(async |link| {
            link.call(|client, context| client.submit_job(context, job)).await
        });
        let has_it =
            self.interruptions.guard(verdict).await?.is_ok() || self.report(job).await?.is_some();
        self.running = has_it.then_some(job);
        Ok(has_it)
    }

    async fn conclude(&self, report: &JobReport) -> Result<()> {
        let JobReport { job, output, reason, counters, failures, .. } = report;
        if self.embedded.is_some() {
            embedded::print_logs(&self.master.link, job.id).await;
        }
        if job.state == JobState::Succeeded {
            say!("{}", render::counters(counters));
            let given_up = job.maps.given_up + job.reduces.given_up;
            if given_up > 0 {
                failures.last().iter().for_each(|last| say!("{}", render::failure(last)));
                say!("warning: the output lacks {given_up} tasks, whose failure was tolerated");
            }
            say!("Job {} completed successfully in {}", job.id, render::seconds(job.elapsed_ms));
            if self.stages.last().is_some_and(|stage| stage.is_last) {
                say!("Output directory: {}", printable(&shims::log::path(output)));
            }
            return Ok(());
        }
        let error = match (reason, failures.last()) {
            (None, _) => anyhow!("{} was killed", job.id),
            (Some(reason), None) => anyhow!("{} failed: {}", job.id, printable(reason)),
            (Some(reason), Some(last)) if shims::log::is_on() => {
                shims::log::blame(last);
                anyhow!("{} failed: {}", job.id, printable(reason))
            }
            (Some(reason), Some(last)) => {
                anyhow!("{} failed: {}\n{}", job.id, printable(reason), render::failure(last))
            }
        };
        Err(ExitStatus { code: 1, error }.into())
    }

    /// Cleans up after `outcome`, which may change: a job can succeed while it is being killed.
    pub async fn close(mut self, mut outcome: Result<()>) -> Result<()> {
        let interruption = outcome.as_ref().err().and_then(Error::downcast_ref);
        let is_left =
            matches!(interruption, Some(Interruption::Leave | Interruption::Breakdown(_)));
        // A cluster's job goes on without its client, but a chain of them cannot.
        let is_chain = self.stages.first().is_some_and(|stage| !stage.is_last);
        let must_die = matches!(interruption, Some(Interruption::Cancel))
            || is_left && is_chain && self.embedded.is_none();
        if let Some(job) = self.running.filter(|_| must_die) {
            let killed = tokio::time::timeout(KILL_PATIENCE, jobs::kill(&self.master.link, job));
            // A second Ctrl-C gives up on a cluster. This process's own daemons answer at once.
            let killed = match self.embedded {
                Some(_) => Ok(killed.await),
                None => self.interruptions.guard(killed).await,
            };
            if let Ok(Ok(Ok(report))) = killed {
                self.running = None;
                let is_last = self.stages.last().is_some_and(|stage| stage.is_last);
                if is_last && report.job.state == JobState::Succeeded {
                    outcome = self.conclude(&report).await;
                } else {
                    say!("Killed {job}");
                }
            }
        }
        match (self.embedded, self.running) {
            (Some(embedded), _) => embedded.stop(is_left).await,
            (None, Some(job)) => {
                say!("{job} may still be running; `millrun job kill {job}` ends it")
            }
            (None, None) => self.stages.iter().for_each(Stage::remove_leftovers),
        }
        outcome
    }
}

/// Settings are stored by the JobTracker and are in every task's environment, so they must hold no
/// secret. And Millrun reads none for S3, which for some would put data in the wrong place or form.
fn check_s3_settings(settings: &Settings) -> Result<()> {
    let names = settings.iter().map(|(name, _)| name).filter(|name| name.starts_with("fs.s3"));
    for name in names {
        let has = |parts: &[&str]| parts.iter().any(|part| name.to_lowercase().contains(part));
        let help = if has(&["encryption"]) {
            "have the bucket encrypt by default"
        } else if has(&["endpoint"]) {
            "set AWS_ENDPOINT_URL or AWS_REGION for the client and the trackers"
        } else if has(&[".key", "accesskey", "token", "password"]) {
            "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY for the client and the trackers"
        } else {
            continue;
        };
        bail!(
            "Millrun does not use setting {name}, and would store it and pass it to tasks\nhelp: {help}"
        );
    }
    Ok(())
}
