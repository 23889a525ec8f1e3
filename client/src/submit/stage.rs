//! Takes one stage from its plan to its end, or from where an earlier run left it.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use millrun::model::{Counters, JobId, Location, Settings, settings};
use millrun::runner::protocol::{Plan, PlanRequest, StageOutline};
use millrun::sys;
use millrun_protocol::blocking;
use millrun_protocol::job::{JobBrief, JobSpec, Policy};
use millrun_protocol::report::JobState;
use millrun_storage::stores;
use tokio::task::block_in_place;

use super::copies::Copies;
use super::fingerprint::{Changed, Fingerprint};
use super::handover::Handover;
use super::journal::Entry;
use super::lending::Loan;
use super::package::{Package, Parcel, cache_parcels};
use super::planner::Planner;
use super::session::{self, Session};
use super::{outcome, progress};
use crate::master::Master;
use crate::render::printable;
use crate::{debug, shims};

/// What all the stages of a run share.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub session: &'a Session,
    pub planner: &'a Planner,
    pub package: &'a Package,
    pub copies: &'a Arc<Copies>,
}

pub struct Stage<'a> {
    pub run: Run<'a>,
    pub outline: StageOutline,
    /// Has the stage's number, and no outputs yet.
    pub request: PlanRequest,
    pub is_last: bool,
}

/// A stage as the JobTracker takes it, but for its id and an interim output's name.
struct Prepared {
    spec: JobSpec,
    cached: Vec<Parcel>,
    fingerprint: Option<Fingerprint>,
}

impl Stage<'_> {
    /// Returns its counters. The stages that it reads have finished. `plan` may have been made already.
    pub async fn run(mut self, plan: Option<Plan>) -> Result<Counters> {
        let Run { session, planner, .. } = self.run;
        let earlier = session.journal.borrow().entries.get(&self.request.stage).cloned();
        let counters = earlier.as_ref().and_then(|entry| entry.counters.clone());
        let mut interim = Vec::new();
        for &stage in &self.outline.reads {
            let Entry { output, is_interim, .. } = session.journal.borrow().entries[&stage].clone();
            interim.extend(is_interim.then(|| output.clone()));
            // A finished stage is planned only to be compared, and what it read may have gone.
            if !is_interim || counters.is_none() {
                self.request.outputs.insert(stage, output);
            }
        }
        let plan = match plan {
            Some(plan) => plan,
            None => session.interruptions.guard(planner.plan(self.request.clone())).await??,
        };
        if self.is_last {
            planner.end().await;
        }
        let prepared = self.prepare(plan, &interim).await?;
        match (earlier, counters) {
            (Some(entry), Some(counters)) => {
                self.check_finished(&entry, &prepared).map(|()| counters)
            }
            (earlier, _) => {
                session
                    .with_master(async |master| self.carry_out(master, prepared, earlier).await)
                    .await
            }
        }
    }

    /// As in "stage 2 (count)".
    pub fn title(&self) -> String {
        format!("stage {} ({})", self.request.stage + 1, printable(&self.outline.name))
    }

    async fn prepare(&self, plan: Plan, interim: &[Location]) -> Result<Prepared> {
        let Run { session, package, copies, .. } = self.run;
        let settings = &plan.context.settings;
        check_s3_settings(settings)?;
        let (cache, copies) = (plan.context.cache.clone(), copies.clone());
        let cached = blocking(move || cache_parcels(&cache, &copies));
        let cached = session.interruptions.guard(cached).await??;
        let staging_root = settings.get(settings::STAGING_DIR);
        let staging_root = staging_root.map(|dir| Location::resolve(dir, settings)).transpose()?;
        let parcels = package.parcel.iter().chain(&cached);
        let on_yarn = session.yarn.as_ref().map(|yarn| &yarn.application);
        let brief = JobBrief {
            id: JobId::default(),
            policy: Policy::new(settings)?,
            context: plan.context,
            output: self.outline.output.clone().unwrap_or_else(|| session.output.clone()),
            program: package.program.clone(),
            shipments: parcels.map(|parcel| parcel.shipment.clone()).collect(),
            // A worker may not have the client's disk, and the JobTracker serves as well as one.
            staging_root: staging_root
                .filter(|root| !root.is_local())
                .or(on_yarn.map(|it| it.staging_root())),
        };
        on_yarn.iter().try_for_each(|application| application.check_fits(&brief))?;
        let splits = plan.splits.into_iter().collect();
        let spec = JobSpec { brief: brief.into(), user: sys::user_name(), splits };
        let fingerprint = (session.journal.borrow().scratch.is_some()).then(|| {
            Fingerprint::of(&spec, package, &self.outline, &self.request.settings, interim)
        });
        Ok(Prepared { spec, cached, fingerprint })
    }

    fn check_finished(&self, entry: &Entry, prepared: &Prepared) -> Result<()> {
        let trusts = self.request.settings.flag(settings::RESUME_DESPITE_CHANGES)? == Some(true);
        if let Some((then, now)) = entry.fingerprint.as_ref().zip(prepared.fingerprint.as_ref()) {
            then.check_finished(now, trusts)?;
        }
        let mark = entry.output.join("_SUCCESS");
        ensure!(
            entry.is_interim || block_in_place(|| stores::open(&mark)?.stat(mark.path())).is_ok(),
            "cannot resume: its output has gone from {}\nhelp: leave out --resume to start afresh",
            entry.output
        );
        say!("Keeping {}, which an earlier run finished", self.title());
        Ok(())
    }

    async fn carry_out(
        &self,
        master: &mut Master,
        Prepared { spec, cached, fingerprint }: Prepared,
        earlier: Option<Entry>,
    ) -> Result<Counters> {
        let (Run { session, package, .. }, stage) = (self.run, self.request.stage);
        if session.is_pipeline {
            progress::beside_bars(|| say!("Starting {}", self.title()));
        }
        let is_interim = !self.is_last && self.outline.output.is_none();
        let mut entry = match self.resumable(master, earlier, &fingerprint).await? {
            Some(entry) => {
                say!("Resuming job: {}", entry.job);
                entry
            }
            None => {
                let parcels: Vec<&Parcel> = package.parcel.iter().chain(&cached).collect();
                let (job, output) = (JobId::default(), spec.brief.output.clone());
                let template = Entry {
                    job,
                    output,
                    is_interim,
                    is_sample: self.outline.is_sample,
                    staging_dir: None,
                    fingerprint,
                    counters: None,
                };
                let handover = Handover { session, master, stage, is_last: self.is_last };
                let entry = handover.submit(&spec, &parcels, template).await?;
                session.shim_notes.borrow_mut().extend(shims::Running::announce(entry.job));
                progress::beside_bars(|| say!("Running job: {}", entry.job));
                entry
            }
        };
        let loan = Loan::new(&spec, entry.destination());
        if self.goes_on_alone(&spec.brief.context.settings)? {
            say!("The job goes on; `millrun job status {}` shows how far it is", entry.job);
            // For scripts. The job is submitted, whether or not anybody reads this.
            let _ = writeln!(std::io::stdout(), "{}", entry.job);
            if loan.is_needed() {
                say!(
                    "warning: without this client, the job fails unless all workers see its local files"
                );
            }
            // Whatever the job leaves is now the JobTracker's to remove.
            session.running.borrow_mut().clear();
            session.journal.borrow_mut().entries.clear();
            return Ok(Counters::default());
        }
        session.running.borrow_mut().insert(entry.job, loan.offer(master.endpoint.clone()));
        let label = session.is_pipeline.then(|| self.title());
        let report =
            session.interruptions.guard(progress::follow(master, entry.job, label)).await?;
        session.running.borrow_mut().remove(&entry.job);
        let report = report?;
        let outcome = outcome::conclude(session, master, &report, !is_interim).await;
        let shipped: Vec<_> = package.parcel.iter().chain(&cached).map(|it| &it.file).collect();
        debug::follow_up(outcome, &master.link, &report, &spec, &shipped).await?;
        if !self.is_last {
            entry.counters = Some(report.counters.clone());
            session.journal.borrow_mut().record(stage, entry)?;
        }
        Ok(report.counters)
    }

    /// Whether the client is to leave once the JobTracker has the job.
    fn goes_on_alone(&self, settings: &Settings) -> Result<bool> {
        let session = self.run.session;
        let is_wanted =
            settings.flag(settings::BACKGROUND)? == Some(true) && !session.is_embedded();
        if is_wanted && session.is_pipeline && self.request.stage == 0 {
            say!("warning: a pipeline's client starts its stages, so this command waits for them");
        }
        Ok(is_wanted && !session.is_pipeline)
    }

    /// The unfinished job of an earlier run, if this one can carry on with it. Otherwise it is ended.
    async fn resumable(
        &self,
        master: &mut Master,
        earlier: Option<Entry>,
        fingerprint: &Option<Fingerprint>,
    ) -> Result<Option<Entry>> {
        let (session, Some(entry)) = (self.run.session, earlier) else { return Ok(None) };
        let pair = entry.fingerprint.as_ref().zip(fingerprint.as_ref());
        let changed: Option<Changed> = pair.and_then(|(then, now)| then.difference(now));
        let report = session.interruptions.guard(session::report(master, &entry)).await?;
        let is_alive = |state| !matches!(state, JobState::Failed | JobState::Killed);
        match changed {
            None if report.is_some_and(|report| is_alive(report.job.state)) => {
                return Ok(Some(entry));
            }
            // Nothing would be left to resume.
            Some(changed) if !session.is_pipeline => bail!(changed),
            _ => session.interruptions.guard(session::stop(master, &entry)).await??,
        }
        session.running.borrow_mut().remove(&entry.job);
        entry.remove_leftovers();
        Ok(None)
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
