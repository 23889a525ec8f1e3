//! Gives one job to a JobTracker, through any restart of it.

use anyhow::{Error, Result};
use millrun::model::JobId;
use millrun_protocol::job::{JobBrief, JobSpec};
use millrun_protocol::rpc::Disconnected;
use millrun_storage::commit::check_absent;
use tokio::task::block_in_place;

use super::journal::Entry;
use super::package::Parcel;
use super::session::{self, Session};
use super::staging;
use crate::master::Master;

pub struct Handover<'a> {
    pub session: &'a Session,
    pub master: &'a mut Master,
    pub stage: u32,
    pub is_last: bool,
}

impl Handover<'_> {
    /// Starts over under a new id whenever the JobTracker goes away before it has the job.
    /// `template` lacks what follows from the id.
    pub async fn submit(
        mut self,
        spec: &JobSpec,
        parcels: &[&Parcel],
        template: Entry,
    ) -> Result<Entry> {
        let Session { interruptions, journal, yarn, running, .. } = self.session;
        if !template.is_interim {
            block_in_place(|| check_absent(&template.output))?;
        }
        let launch = match yarn {
            Some(yarn) => yarn.turn_to_launch().await.map(|turn| (yarn, turn)),
            None => None,
        };
        loop {
            let job = match &launch {
                Some((yarn, _)) => yarn.application.id.first_job(),
                None => self.new_job_id().await?,
            };
            let mut entry = Entry { job, ..template.clone() };
            if entry.is_interim {
                entry.output = entry.output.hidden_sibling(format_args!("{job}-output"));
            }
            let brief = JobBrief { id: job, output: entry.output.clone(), ..(*spec.brief).clone() };
            entry.staging_dir = brief.staging_dir();
            // Recorded first, so that a later run can find whatever this one creates.
            journal.borrow_mut().record(self.stage, entry.clone())?;
            block_in_place(|| brief.destination().committer()?.claim())?;

            let spec = JobSpec { brief: brief.into(), ..spec.clone() };
            if let Some((yarn, _)) = &launch {
                interruptions.guard(yarn.launch(spec, parcels, self.is_last)).await??;
                running.borrow_mut().insert(job, None);
                return Ok(entry);
            } else if let Some(yarn) = yarn.as_ref().filter(|_| self.is_last) {
                yarn.application.end_after(job).await?;
            }
            let staged = staging::stage(&self.master.endpoint, spec, parcels);
            let cause = match interruptions.guard(staged).await? {
                Ok(staged) => match staged.map(|()| self.hand_over(job))?.await? {
                    Ok(()) => return Ok(entry),
                    Err(cause) => cause,
                },
                Err(cause) => Disconnected::from(cause),
            };
            interruptions.guard(self.master.reconnect(&cause)).await?;
            let may_have_it = self.session.running.borrow().contains_key(&job);
            if may_have_it && self.hand_over_again(&entry).await? {
                return Ok(entry);
            }
            entry.remove_leftovers();
        }
    }

    async fn new_job_id(&mut self) -> Result<JobId> {
        let new_id = self
            .master
            .insist(async |link| link.call(|client, context| client.get_new_job_id(context)).await);
        self.session.interruptions.guard(new_id).await?.map_err(Error::msg)
    }

    /// Not to be interrupted, or the job could arrive after the order to kill it.
    async fn hand_over(&mut self, job: JobId) -> Result<Result<(), Disconnected>> {
        let verdict =
            self.master.link.call(|client, context| client.submit_job(context, job)).await;
        if let Ok(Err(refusal)) = verdict {
            return Err(Error::msg(refusal));
        }
        self.session.running.borrow_mut().insert(job, None);
        Ok(verdict.map(drop))
    }

    /// Returns whether the JobTracker has a job whose submission went unanswered.
    async fn hand_over_again(&mut self, entry: &Entry) -> Result<bool> {
        let Session { interruptions, running, .. } = self.session;
        let verdict = self.master.insist(async |link| {
            link.call(|client, context| client.submit_job(context, entry.job)).await
        });
        let has_it = interruptions.guard(verdict).await?.is_ok()
            || interruptions.guard(session::report(self.master, entry)).await?.is_some();
        if !has_it {
            running.borrow_mut().remove(&entry.job);
        }
        Ok(has_it)
    }
}
