//! Decides which containers to ask for, start and give back. It touches nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use millrun::model::settings;
use millrun_jobtracker::core::Load;
use millrun_protocol::heartbeat::TrackerId;

use crate::api::messages::{ContainerEnd, Resource};
use crate::api::{Asks, ContainerId};

/// Bridges the gap between a pipeline's jobs.
const IDLE_PATIENCE: Duration = Duration::from_secs(2);

/// For a tracker to join, which includes the copying of its files.
const START_PATIENCE: Duration = Duration::from_secs(600);

/// For a tracker that is lost, sick or inherited to come back.
const RETURN_PATIENCE: Duration = Duration::from_secs(30);

const MAX_FAILED_STARTS: u32 = 10;
const MAX_MEMORY_KILLS: u32 = 4;
const FAILED_STARTS_PER_HOST: u32 = 3;

/// Exit statuses by which YARN takes the blame: a lost node, a failed disk, pre-emption, and an
/// order of its ResourceManager.
const NOT_OURS: [i32; 4] = [-100, -101, -102, -106];

/// For virtual and physical memory.
const OVER_MEMORY: [i32; 2] = [-103, -104];

/// One job's tasks that could start.
pub struct Need {
    pub size: Resource,
    pub tasks: u32,
    /// How many of them have input on each host, and on each rack.
    pub places: BTreeMap<String, u32>,
}

#[derive(Default)]
pub struct Plan {
    pub asks: Asks,
    pub starts: Vec<ContainerId>,
    pub releases: Vec<ContainerId>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Joined,
    Starting,
    Granted,
}

struct Member {
    host: String,
    size: Resource,
    phase: Phase,
    last_seen: Instant,
    last_used: Instant,
}

#[derive(Default)]
pub struct Fleet {
    members: BTreeMap<ContainerId, Member>,
    /// On each host, since any container last started well.
    failed_starts: BTreeMap<String, u32>,
    shunned: BTreeSet<String>,
    memory_kills: u32,
    /// Why more containers would not help.
    pub fault: Option<String>,
}

impl Fleet {
    pub fn add(
        &mut self,
        now: Instant,
        id: ContainerId,
        host: String,
        size: Resource,
        phase: Phase,
    ) {
        let member = Member { host, size, phase, last_seen: now, last_used: now };
        self.members.entry(id).or_insert(member);
    }

    pub fn plan(
        &mut self,
        now: Instant,
        needs: &[Need],
        loads: &BTreeMap<TrackerId, Load>,
    ) -> Plan {
        let (mut plan, mut free) = (Plan::default(), Vec::new());
        for (&id, member) in &mut self.members {
            let load = loads.get(&id.tracker());
            if let Some(load) = load {
                member.last_seen = now;
                if std::mem::replace(&mut member.phase, Phase::Joined) == Phase::Starting {
                    self.failed_starts.clear();
                }
                if load.is_needed {
                    member.last_used = now;
                }
            }
            if load.map_or(member.phase != Phase::Joined, |load| !load.is_busy) {
                // Work is counted against those first that cannot go anyway.
                free.push((!load.is_some_and(|it| it.is_needed), member.phase, id, member.size));
            }
        }
        free.sort_unstable();
        for need in needs {
            let mut left = need.tasks;
            let mut fits = |size: Resource| {
                // A scheduler that counts only memory says that each container has one core.
                let fits = left > 0 && size.memory_mb >= need.size.memory_mb;
                left -= u32::from(fits);
                fits
            };
            for (_, _, id, _) in free.extract_if(.., |(.., size)| fits(*size)) {
                self.members.entry(id).and_modify(|member| member.last_used = now);
                plan.starts.extend((self.members[&id].phase == Phase::Granted).then_some(id));
            }
            let places = need.places.iter().map(|(place, &tasks)| (&**place, tasks.min(left)));
            for (place, count) in places.chain([("*", left)]).filter(|_| left > 0) {
                *plan.asks.entry((need.size, place.into())).or_default() += count;
            }
        }
        for id in &plan.starts {
            self.members.entry(*id).and_modify(|member| member.phase = Phase::Starting);
        }
        plan.releases = self.release(now, loads);
        plan
    }

    fn release(&mut self, now: Instant, loads: &BTreeMap<TrackerId, Load>) -> Vec<ContainerId> {
        let is_surplus = |id: &ContainerId, member: &mut Member| match member.phase {
            Phase::Granted => true,
            Phase::Joined if !loads.contains_key(&id.tracker()) => {
                now - member.last_seen > RETURN_PATIENCE
            }
            _ => now - member.last_used > IDLE_PATIENCE || now - member.last_seen > START_PATIENCE,
        };
        let surplus: Vec<_> = self.members.extract_if(.., is_surplus).collect();
        for (id, member) in &surplus {
            if now - member.last_seen > START_PATIENCE {
                self.note_failed_start(*id, &member.host, "it never reached the ApplicationMaster");
            }
        }
        surplus.into_iter().map(|(id, _)| id).collect()
    }

    /// The JobTracker has noticed by itself, and reruns the container's work at no charge.
    pub fn on_ended(&mut self, ContainerEnd { id, diagnostics, exit_status }: &ContainerEnd) {
        let Some(member) = self.members.remove(id) else { return };
        log::warn!("{id} on {} ended with status {exit_status}: {diagnostics}", member.host);
        if OVER_MEMORY.contains(exit_status) {
            self.memory_kills += 1;
            if self.memory_kills >= MAX_MEMORY_KILLS {
                self.fault = Some(format!(
                    "YARN has killed {MAX_MEMORY_KILLS} containers for the memory they used: {}\n\
                     help: raise {} or {}",
                    diagnostics.lines().next().unwrap_or_default().trim(),
                    settings::MAP_MEMORY_MB,
                    settings::REDUCE_MEMORY_MB
                ));
            }
        } else if member.phase == Phase::Starting && !NOT_OURS.contains(exit_status) {
            self.note_failed_start(*id, &member.host, diagnostics.trim());
        }
    }

    fn note_failed_start(&mut self, id: ContainerId, host: &str, cause: &str) {
        *self.failed_starts.entry(host.into()).or_default() += 1;
        let has_hope = self.members.values().any(|member| {
            member.phase == Phase::Joined || !self.failed_starts.contains_key(&member.host)
        });
        if !has_hope && self.failed_starts.values().sum::<u32>() >= MAX_FAILED_STARTS {
            self.fault = Some(format!(
                "no container starts; the last was {id} on {host}: {cause}\n\
                 help: see `yarn logs -applicationId {}`",
                id.attempt.application
            ));
        }
    }

    /// The hosts that YARN is to leave out. They are never more than half of its `nodes`.
    pub fn shunned_hosts(&mut self, nodes: u32) -> Vec<String> {
        let failing = self.failed_starts.iter().filter(|(_, it)| **it >= FAILED_STARTS_PER_HOST);
        for (host, _) in failing {
            if self.shunned.len() < nodes as usize / 2 {
                self.shunned.insert(host.clone());
            }
        }
        self.shunned.iter().cloned().collect()
    }
}

#[cfg(test)]
#[path = "fleet_tests.rs"]
mod tests;
