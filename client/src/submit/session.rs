//! A client's time with one master: it opens before the first stage, and leaves nothing behind
//! however the stages end, unless that is kept for `--resume`.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Error, Result};
use millrun::model::{JobId, Location};
use millrun::runner::protocol::{Outline, Plan};
use millrun_protocol::job::Policy;
use millrun_protocol::net::Endpoint;
use millrun_protocol::report::{JobReport, JobState};
use millrun_protocol::rpc::Link;
use tokio_util::task::AbortOnDropHandle;

use super::fingerprint::Changed;
use super::interruption::{Interruption, Interruptions};
use super::journal::{Entry, Journal};
use super::on_yarn::OnYarn;
use super::{outcome, set_aside};
use crate::embedded::Embedded;
use crate::master::Master;
use crate::web::ReportFile;
use crate::{jobs, shims};

/// How long Ctrl-C waits for a cluster to clean up.
const KILL_PATIENCE: Duration = Duration::from_secs(10);

/// Shared by the stages that run together, on one thread. No cell is borrowed across a wait.
pub struct Session {
    endpoint: Endpoint,
    /// Connections that no stage is using.
    idle: RefCell<Vec<Master>>,
    embedded: Option<Embedded>,
    pub yarn: Option<OnYarn>,
    pub interruptions: Interruptions,
    /// Where the last stage writes.
    pub output: Location,
    pub is_pipeline: bool,
    pub journal: RefCell<Journal>,
    /// The jobs that the JobTracker may have, until they are known to have ended. Each has its loan
    /// of files, which outlasts an interruption, since a job that is killed has files to remove.
    pub running: RefCell<BTreeMap<JobId, Option<AbortOnDropHandle<()>>>>,
    /// Kept until the end, because whoever kills a job through one waits for that.
    pub shim_notes: RefCell<Vec<shims::Running>>,
}

impl Session {
    /// With no `cluster`, starts one in this process.
    pub async fn open(
        mut cluster: Option<Master>,
        yarn: Option<OnYarn>,
        first: &Plan,
        outline: &Outline,
        resume: bool,
        interruptions: Interruptions,
    ) -> Result<Self> {
        let (settings, is_pipeline) = (&first.context.settings, outline.is_pipeline());
        let mut journal = Journal::default();
        if is_pipeline || cluster.is_none() {
            journal = Journal::open(&first.output, settings)?;
        }
        // A run that is refused must not cost the earlier one its work.
        if !resume && is_pipeline && !journal.entries.is_empty() {
            Policy::new(settings)?;
            journal.check_replaceable(outline, &first.output)?;
        }
        if let Some(yarn) = &yarn {
            interruptions.guard(yarn.drop_unfinished(&mut journal)).await??;
        }
        if resume && journal.entries.is_empty() {
            say!("There is no earlier run to resume, so the job starts afresh");
        }
        let mut running = BTreeMap::new();
        if let Some(master) = &mut cluster {
            // The jobs of a client that was killed have gone on without it.
            for entry in journal.entries.values().filter(|entry| entry.counters.is_none()) {
                if !resume {
                    interruptions.guard(stop(master, entry)).await??;
                } else if interruptions.guard(report(master, entry)).await?.is_some() {
                    running.insert(entry.job, None);
                }
            }
        }
        if !resume || journal.entries.is_empty() {
            journal.clear()?;
        }
        let (master, embedded) = match (cluster, &journal.scratch) {
            (Some(master), _) => (master, None),
            (None, scratch) => {
                let scratch = scratch.as_ref().expect("an embedded run has a journal");
                let breakdowns = interruptions.report_breakdown.clone();
                let (embedded, endpoint) = Embedded::start(scratch, settings, breakdowns)?;
                (Master::connect(endpoint).await?, Some(embedded))
            }
        };
        Ok(Self {
            endpoint: master.endpoint.clone(),
            idle: vec![master].into(),
            embedded,
            yarn,
            interruptions,
            output: first.output.clone(),
            is_pipeline,
            journal: journal.into(),
            running: running.into(),
            shim_notes: RefCell::default(),
        })
    }

    pub fn is_embedded(&self) -> bool {
        self.embedded.is_some()
    }

    /// Lends `work` a connection that no other stage uses meanwhile.
    pub async fn with_master<T>(
        &self,
        work: impl AsyncFnOnce(&mut Master) -> Result<T>,
    ) -> Result<T> {
        let idle = self.idle.borrow_mut().pop();
        let mut master = match idle {
            Some(master) => master,
            None => self.interruptions.guard(Master::connect(self.endpoint.clone())).await??,
        };
        let outcome = work(&mut master).await;
        self.idle.borrow_mut().push(master);
        outcome
    }

    /// Cleans up after `outcome`, which may change: a job can succeed while it is being killed.
    pub async fn close(self, mut outcome: Result<()>, report: Option<ReportFile>) -> Result<()> {
        let interruption = outcome.as_ref().err().and_then(Error::downcast_ref).cloned();
        let is_left =
            matches!(interruption, Some(Interruption::Leave | Interruption::Breakdown(_)));
        let is_refused = outcome.as_ref().is_err_and(Error::is::<Changed>);
        // A cluster's job goes on without its client, but a pipeline cannot.
        let may_go_on = is_left && (self.is_embedded() || !self.is_pipeline);
        if let (false, Err(error)) = (may_go_on, &outcome) {
            self.stop_application(error).await.unwrap_or_else(|error| say!("warning: {error:#}"));
        }
        if !may_go_on && self.kill_running().await? && interruption.is_some() {
            outcome = Ok(());
        }
        outcome = outcome.and_then(|()| set_aside::gather(&self.journal.borrow(), &self.output));
        // After an interruption, only this process's own master is sure to answer.
        let is_reachable = interruption.is_none() || self.is_embedded() && !is_left;
        let jobs = Vec::from_iter(self.journal.borrow().entries.values().map(|entry| entry.job));
        if let Some(report) = report.filter(|_| is_reachable) {
            if let Some(yarn) = &self.yarn {
                self.interruptions.guard(yarn.await_history()).await.unwrap_or_default();
            }
            // An application that YARN has refused has no JobTracker to ask.
            if self.yarn.as_ref().is_none_or(|yarn| yarn.application.is_settled()) {
                report.write(self.endpoint.clone(), &jobs).await;
            }
        }

        if let Some(yarn) = self.yarn.as_ref().filter(|_| self.running.borrow().is_empty()) {
            yarn.close().await;
        }

        let Self { embedded, journal, running, .. } = self;
        let mut journal = journal.into_inner();
        let is_cancelled = matches!(interruption, Some(Interruption::Cancel));
        let has_work =
            journal.finished_stages() > 0 || embedded.is_some() && (is_left || is_refused);
        let mut keeps = outcome.is_err() && !is_cancelled && has_work;
        if let Some(embedded) = embedded {
            embedded.stop().await;
        } else {
            for job in running.into_inner().into_keys() {
                say!("{job} may still be running; `millrun job kill {job}` ends it");
                keeps = true;
            }
        }
        if !keeps || journal.entries.is_empty() {
            std::mem::take(&mut journal.entries).values().for_each(Entry::remove_leftovers);
            journal.scratch.into_iter().for_each(|scratch| scratch.remove());
        } else if let Some(scratch) = &journal.scratch {
            let kept = match journal.finished_stages() {
                0 => format!("Finished tasks are kept in {}", scratch.main().display()),
                1 => "The finished stage is kept".to_owned(),
                count => format!("The {count} finished stages are kept"),
            };
            say!(
                "{kept}. The same command with --resume carries on; without it, it starts afresh."
            );
        }
        outcome
    }

    /// Leaves a connection on which to learn how the running jobs have ended.
    async fn stop_application(&self, error: &Error) -> Result<()> {
        let Some(yarn) = &self.yarn else { return Ok(()) };
        let (endpoint, stopped) = (self.endpoint.clone(), yarn.stop(error, self.is_pipeline));
        self.idle.borrow_mut().clear();
        stopped.await?;
        if yarn.application.is_settled() {
            let master = Master { link: Link::open(&endpoint).await?, endpoint };
            self.idle.borrow_mut().push(master);
        }
        Ok(())
    }

    /// Returns whether the last stage has succeeded all the same.
    async fn kill_running(&self) -> Result<bool> {
        let running: Vec<JobId> = self.running.borrow().keys().copied().collect();
        let Some(master) = self.idle.borrow_mut().pop().filter(|_| !running.is_empty()) else {
            return Ok(false);
        };
        let kill = |&job| tokio::time::timeout(KILL_PATIENCE, jobs::kill(&master.link, job));
        let killed = futures::future::join_all(running.iter().map(kill));
        // A second Ctrl-C gives up on a cluster. This process's own daemons answer at once.
        let killed = match self.embedded {
            Some(_) => killed.await,
            None => Interruptions::listen()?.guard(killed).await.unwrap_or_default(),
        };
        let mut is_whole = false;
        for report in killed.into_iter().flatten().flatten() {
            self.running.borrow_mut().remove(&report.job.id);
            if report.job.state == JobState::Succeeded && report.output == self.output.to_string() {
                is_whole = outcome::conclude(self, &master, &report, true).await.is_ok();
            } else {
                say!("Killed {}", report.job.id);
            }
        }
        Ok(is_whole)
    }
}

/// None if the master does not know the job. Another master may have given out the same id.
pub async fn report(master: &mut Master, entry: &Entry) -> Option<JobReport> {
    let report = master.insist(async |link| {
        link.call(|client, context| client.job_report(context, entry.job, Duration::ZERO)).await
    });
    report.await.filter(|report| report.output == entry.output.to_string())
}

/// Returns once the job of an earlier run has ended.
pub async fn stop(master: &mut Master, entry: &Entry) -> Result<()> {
    if report(master, entry).await.is_some_and(|report| !report.job.state.has_ended()) {
        jobs::kill(&master.link, entry.job).await?;
    }
    Ok(())
}
