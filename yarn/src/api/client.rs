//! What a client asks of the ResourceManager.

use std::time::Duration;

use anyhow::{Context, Result};
use millrun::Settings;

use super::messages::{
    KillRequest, ListRequest, NewApplication, Priority, PriorityRequest, Report, ReportRequest,
    Reports, State, Submission, SubmitRequest, Verdict,
};
use super::rpc::{PRINCIPAL, Peer, Service, outage, resource_managers};
use super::{ApplicationId, CallError};

const POLL_PAUSE: Duration = Duration::from_millis(20);
const NOT_FOUND: &str = "ApplicationNotFoundException";

pub struct ResourceManager {
    peer: Peer,
    outage: Duration,
    /// Of the first ResourceManager.
    host: String,
}

impl ResourceManager {
    /// Nothing is sent yet. A wrong address shows within seconds, or the time of a failover.
    pub fn new(site: &Settings) -> Result<Self> {
        let addresses = resource_managers(site, "address", 8032)?;
        let host = addresses[0].rsplit_once(':').unwrap_or_default().0.to_owned();
        let patience = Duration::from_secs(if addresses.len() > 1 { 30 } else { 3 });
        let service = Service {
            role: "ResourceManager",
            protocol: "ApplicationClientProtocolPB",
            token: None,
        };
        let mut peer = Peer::new(service, addresses, site)?;
        peer.patience = peer.patience.min(patience);
        Ok(Self { peer, outage: outage(site)?, host })
    }

    /// Its name in Kerberos.
    pub fn principal(&self, site: &Settings) -> Result<String> {
        let pattern = site.get(PRINCIPAL).with_context(|| format!("{PRINCIPAL} is not set"))?;
        Ok(pattern.trim().replace("_HOST", &self.host.to_lowercase()))
    }

    /// From now on, calls wait for a ResourceManager that is restarting.
    pub fn ride_out_restarts(&mut self) {
        self.peer.patience = self.outage;
    }

    pub async fn new_application(&mut self) -> Result<NewApplication, CallError> {
        self.peer.call("getNewApplication", &()).await
    }

    /// Returns once the scheduler has accepted or rejected the application.
    pub async fn submit(&mut self, submission: Submission) -> Result<Report, CallError> {
        let (id, request) = (submission.id, SubmitRequest { submission });
        loop {
            self.peer.call::<()>("submitApplication", &request).await?;
            // A ResourceManager that fails before it has stored the application forgets it.
            while let Some(report) = self.report(id).await? {
                if report.state() >= State::Accepted {
                    return Ok(report);
                }
                tokio::time::sleep(POLL_PAUSE).await;
            }
        }
    }

    pub async fn report(&mut self, id: ApplicationId) -> Result<Option<Report>, CallError> {
        match self.peer.call("getApplicationReport", &ReportRequest { id }).await {
            Ok(Reports { mut reports }) => Ok(reports.pop()),
            Err(error) if error.is(NOT_FOUND) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub async fn has_ended(&mut self, id: ApplicationId) -> Result<bool, CallError> {
        Ok(self.report(id).await?.is_none_or(|report| report.has_ended()))
    }

    pub async fn await_end(&mut self, id: ApplicationId) -> Result<(), CallError> {
        while !self.has_ended(id).await? {
            tokio::time::sleep(POLL_PAUSE).await;
        }
        Ok(())
    }

    pub async fn list(&mut self, kind: &str, user: &str) -> Result<Vec<Report>, CallError> {
        let request = ListRequest { kinds: vec![kind.into()], users: vec![user.into()] };
        self.peer.call("getApplications", &request).await.map(|Reports { reports }| reports)
    }

    pub async fn set_priority(&mut self, id: ApplicationId, to: Priority) -> Result<(), CallError> {
        self.peer.call("updateApplicationPriority", &PriorityRequest { id, priority: to }).await
    }

    /// Returns once the application has ended, in whichever way.
    pub async fn kill(&mut self, id: ApplicationId, reason: &str) -> Result<(), CallError> {
        let request = KillRequest { id, reason: reason.into() };
        loop {
            match self.peer.call("forceKillApplication", &request).await {
                Ok(Verdict { is_done: false }) => tokio::time::sleep(POLL_PAUSE).await,
                Err(error) if !error.is(NOT_FOUND) => return Err(error),
                _ => return Ok(()),
            }
        }
    }
}
