//! A session on YARN, where the first job brings its JobTracker into being and the last ends it.

use std::cell::Cell;

use anyhow::{Context, Error, Result};
use millrun::model::{Settings, settings};
use millrun_protocol::job::JobSpec;
use millrun_yarn::{Application, Cluster, Links};
use tokio::sync::{Mutex, MutexGuard, mpsc};
use tokio::task::block_in_place;

use super::interruption::{Interruption, Interruptions};
use super::journal::Journal;
use super::package::Parcel;
use super::{progress, staging};
use crate::yarn;

pub struct OnYarn {
    pub application: Application,
    cluster: Cluster,
    launching: Mutex<()>,
    /// Whether the client leaves as soon as YARN has the job.
    is_detached: Cell<bool>,
}

impl OnYarn {
    pub async fn open(settings: &Settings, interruptions: &Interruptions) -> Result<Self> {
        let cluster = Cluster::find(settings)?;
        let listeners = yarn::listeners(interruptions.report_breakdown.clone());
        let application = interruptions.guard(Application::create(cluster.clone(), listeners));
        let application = application.await??;
        Ok(Self { application, cluster, launching: Mutex::new(()), is_detached: false.into() })
    }

    /// An earlier run's unfinished stages belong to another application, so they start afresh.
    pub async fn drop_unfinished(&self, journal: &mut Journal) -> Result<()> {
        for (_, entry) in journal.entries.extract_if(.., |_, entry| entry.counters.is_none()) {
            // It may have run elsewhere, or too long ago to be known.
            let deaf = yarn::listeners(mpsc::unbounded_channel().0);
            Application::of_job(self.cluster.clone(), entry.job, deaf)?.kill().await?;
            entry.remove_leftovers();
        }
        Ok(())
    }

    /// `None` once the application has been submitted. Other stages wait while one tries.
    pub async fn turn_to_launch(&self) -> Option<MutexGuard<'_, ()>> {
        Some(self.launching.lock().await).filter(|_| !self.application.is_followed())
    }

    pub async fn launch(&self, spec: JobSpec, parcels: &[&Parcel], is_last: bool) -> Result<()> {
        if let Some(dir) = spec.brief.staging_dir() {
            block_in_place(|| staging::put_in(&dir, parcels))
                .with_context(|| format!("cannot stage the job in {dir}"))?;
        }
        let is_wanted = spec.brief.context.settings.flag(settings::BACKGROUND)? == Some(true);
        let Links { tracking_url, page } = self.application.submit(spec, is_last).await?;
        self.is_detached.set(is_wanted && is_last);
        progress::beside_bars(|| {
            // A shim says so of every job.
            if !crate::shims::log::is_on() {
                say!("Submitted application {}", self.application.id);
            }
            say!("The url to track the job: {tracking_url}");
            say!("Its counters and logs, for whoever has this link: {page}");
        });
        Ok(())
    }

    /// Ends the application, unless it ends by itself.
    pub async fn stop(&self, error: &Error, is_pipeline: bool) -> Result<()> {
        if !self.application.is_followed() {
            Ok(())
        } else if error.is::<Interruption>() {
            // A second Ctrl-C gives up.
            Interruptions::listen()?.guard(self.application.kill()).await?.map(drop)
        } else {
            if is_pipeline {
                // If a job has failed, the application has ended, and there is nobody to tell.
                let _ = self.application.give_up(format!("{error:#}")).await;
            }
            Ok(())
        }
    }

    /// Once no job runs, the ApplicationMaster could exit in the middle of a question.
    pub async fn await_history(&self) {
        self.application.settle().await;
    }

    /// For when no job runs any more.
    pub async fn close(&self) {
        if !self.is_detached.get()
            && let Err(error) = self.application.close().await
        {
            say!("warning: {error:#}");
        }
    }
}
