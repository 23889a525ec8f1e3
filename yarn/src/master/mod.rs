//! The ApplicationMaster: the application's [`Office`], and what drives YARN on its behalf.

mod containers;
mod fleet;

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use millrun_jobtracker::Handle;
use millrun_jobtracker::core::Core;
use millrun_protocol::blocking;
use millrun_protocol::net::{Endpoint, Listener};
use millrun_protocol::report::JobState;
use millrun_remote::hadoop;
use millrun_web::{Server, Site, Tokens};

use self::containers::Containers;
use crate::api::messages::{FinalStatus, Registration};
use crate::api::{SCHEDULER_TOKEN, Scheduler};
use crate::container::Here;
use crate::home::{ADDRESS, FINALE, Finale};
use crate::office::Office;

/// How long a pipeline's client may take to plan its next job.
const CLIENT_PATIENCE: Duration = Duration::from_secs(600);

/// An error makes YARN start another attempt.
pub async fn run() -> Result<()> {
    let here = Here::enter()?;
    let (attempt, home) = (here.id.attempt, here.kit.home.clone());
    let (application, credentials) = (attempt.application, here.credentials.clone());
    let any_port = hadoop::with_port(&here.host, 0);
    let (listener, bound) = Listener::bind(&any_port, credentials.clone()).await?;
    let address = bound.to_string();
    let endpoint = Endpoint::Remote { address: address.clone(), credentials };
    let task_mb = if here.kit.is_small { here.kit.master_size.memory_mb } else { 0 };
    let pages = Server::bind_plain(&any_port).await?;
    let (tracking_url, site) = (pages.url().into(), Site::of_application_master(endpoint.clone()));
    tokio::spawn(pages.serve::<()>(site, Tokens::of(&here.credentials)));
    let tracker = here.tracker(endpoint, task_mb);
    let mut office =
        Office::open(&home, application, attempt.number.into(), listener, tracker).await?;
    office.keep_mirroring();
    if attempt.number > 1 {
        let (home, address) = (home.clone(), address.clone());
        blocking(move || home.write(application, ADDRESS, &address)).await?;
    }

    let token = here.wallet.tokens().iter().find(|token| token.kind() == SCHEDULER_TOKEN);
    let token = token.context("the container has no token for the ResourceManager")?;
    let registration =
        Registration { host: here.host.clone(), port: bound.port().into(), tracking_url };
    let mut scheduler = Scheduler::new(&here.kit.site, token.clone(), registration)?;
    let jobs = office.jobs.clone();
    let work = async {
        let welcome = scheduler.register().await?;
        log::info!("attempt {} of {application} listens on {address}", attempt.number);
        let containers = Containers::new(&here, jobs.clone(), address).await?;
        tokio::select! {
            outcome = containers.keep(&mut scheduler, welcome) => match outcome? {},
            verdict = await_verdict(&here, &jobs) => verdict,
        }
    };
    let (status, diagnostics) = office.unless_broken(work).await?;

    office.compact().await;
    scheduler.finish(status, diagnostics).await?;
    // Only now, when there can be no other attempt that needs it.
    blocking(move || home.remove(&home.staging(application))).await
}

/// Waits until no job runs, and no more will come.
async fn await_verdict(here: &Here, jobs: &Handle) -> Result<(FinalStatus, String)> {
    let mut idle_since = Instant::now();
    loop {
        let all = jobs.query(Core::list).await;
        if let Some(job) = all.iter().find(|job| !job.state.has_ended()) {
            jobs.await_end(job.id).await;
            idle_since = Instant::now();
            continue;
        }
        let with_state = |state| all.iter().find(|job| job.state == state).map(|job| job.id);
        if let Some(job) = with_state(JobState::Failed) {
            let reason = jobs.query(move |core| core.report(job)?.reason).await;
            return Ok((
                FinalStatus::Failed,
                format!("{job} failed: {}", reason.unwrap_or_default()),
            ));
        }
        let (home, application) = (here.kit.home.clone(), here.id.attempt.application);
        match (
            blocking(move || home.read(application, FINALE)).await?,
            with_state(JobState::Killed),
        ) {
            (_, Some(job)) => return Ok((FinalStatus::Killed, format!("{job} was killed"))),
            (Some(Finale::Failed(reason)), _) => return Ok((FinalStatus::Failed, reason)),
            (Some(Finale::Killed), _) => return Ok((FinalStatus::Killed, "interrupted".into())),
            (Some(Finale::After(last)), _) if all.iter().any(|job| job.id == last) => {
                return Ok((FinalStatus::Succeeded, String::new()));
            }
            _ if idle_since.elapsed() > CLIENT_PATIENCE => {
                return Ok((FinalStatus::Failed, "the pipeline's client has gone".into()));
            }
            _ => {}
        }
        let pause = idle_since.elapsed().clamp(Duration::from_millis(50), Duration::from_secs(1));
        tokio::time::sleep(pause).await;
    }
}
