//! What an ApplicationMaster asks of the ResourceManager.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;
use hadoop_native::security::user::Token;
use millrun::Settings;

use super::messages::{
    AllocateRequest, Allocation, Ask, Blacklist, FinalStatus, FinishRequest, Priority,
    Registration, Resource, Verdict, Welcome,
};
use super::rpc::{Peer, Service, resource_managers};
use super::{CallError, ContainerId};

pub const SCHEDULER_TOKEN: &str = "YARN_AM_RM_TOKEN";

/// What a ResourceManager says after its restart.
const NOT_REGISTERED: &str = "ApplicationMasterNotRegisteredException";

/// How many more containers of a size are wanted on each host, on each rack, and in all (`*`).
pub type Asks = BTreeMap<(Resource, String), u32>;

pub struct Scheduler {
    peer: Peer,
    registration: Registration,
    /// Each size has a priority of its own, which is how YARN tells asks apart.
    sizes: Vec<Resource>,
    response_id: i32,
    /// What the ResourceManager was last told.
    asked: Asks,
    /// Whether it has lowered some of those counts since, by granting containers.
    has_granted: bool,
    /// Until their end is reported, since a restart of the ResourceManager may lose the release.
    released: BTreeSet<ContainerId>,
}

impl Scheduler {
    pub fn new(site: &Settings, token: Token, registration: Registration) -> Result<Self> {
        let service = Service {
            role: "ResourceManager",
            protocol: "ApplicationMasterProtocolPB",
            token: Some(token),
        };
        Ok(Self {
            peer: Peer::new(service, resource_managers(site, "scheduler.address", 8030)?, site)?,
            registration,
            sizes: Vec::new(),
            response_id: 0,
            asked: Asks::new(),
            has_granted: false,
            released: BTreeSet::new(),
        })
    }

    /// Returns what earlier ApplicationMasters have left running.
    pub async fn register(&mut self) -> Result<Allocation, CallError> {
        let Welcome { inherited, node_tokens } =
            self.peer.call("registerApplicationMaster", &self.registration).await?;
        (self.response_id, self.asked) = (0, Asks::new());
        Ok(Allocation { inherited, node_tokens, ..Allocation::default() })
    }

    /// The heartbeat.
    pub async fn allocate(
        &mut self,
        asks: &Asks,
        releases: &[ContainerId],
        shunned_hosts: Vec<String>,
        progress: f32,
    ) -> Result<Allocation, CallError> {
        let is_resent = self.response_id == 0;
        self.released.extend(releases);
        let request = AllocateRequest {
            asks: self.changes(asks),
            releases: if is_resent {
                self.released.iter().copied().collect()
            } else {
                releases.into()
            },
            blacklist: Blacklist { additions: shunned_hosts },
            response_id: self.response_id,
            progress,
        };
        let mut allocation: Allocation = match self.peer.call("allocate", &request).await {
            Err(error) if error.is(NOT_REGISTERED) => {
                log::warn!("the ResourceManager has restarted, so this master registers again");
                return self.register().await;
            }
            reply => reply?,
        };
        self.response_id = allocation.response_id;
        self.asked.clone_from(asks);
        self.has_granted = !allocation.granted.is_empty();
        allocation.ended.iter().for_each(|end| _ = self.released.remove(&end.id));
        if let Some(token) = allocation.scheduler_token.take() {
            self.peer.service.token = Some(token.into());
        }
        Ok(allocation)
    }

    /// Returns once the ResourceManager has stored the outcome.
    pub async fn finish(
        &mut self,
        status: FinalStatus,
        diagnostics: String,
    ) -> Result<(), CallError> {
        let request = FinishRequest { diagnostics, status: status.into() };
        loop {
            match self.peer.call("finishApplicationMaster", &request).await {
                Ok(Verdict { is_done: true }) => return Ok(()),
                Ok(_) => tokio::time::sleep(Duration::from_millis(20)).await,
                Err(error) if error.is(NOT_REGISTERED) => _ = self.register().await?,
                Err(error) => return Err(error),
            }
        }
    }

    fn changes(&mut self, asks: &Asks) -> Vec<Ask> {
        let keys: BTreeSet<_> = asks.keys().chain(self.asked.keys()).collect();
        let changed =
            keys.into_iter().filter(|&it| self.has_granted || asks.get(it) != self.asked.get(it));
        let ask = |key @ (size, place): &(Resource, String)| {
            let rank = self.sizes.iter().position(|it| it == size).unwrap_or_else(|| {
                self.sizes.push(*size);
                self.sizes.len() - 1
            });
            let (priority, count) = (Priority { value: 1 + rank as i32 }, asks.get(key).copied());
            Ask { priority, place: place.clone(), size: *size, count: count.unwrap_or(0) }
        };
        changed.map(ask).collect()
    }
}
