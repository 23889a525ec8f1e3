//! Keeps as many containers as the JobTracker's work can use, and reports progress in passing.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::{Duration, Instant};

use anyhow::Result;
use millrun_jobtracker::Handle;
use millrun_jobtracker::core::{Core, Event, Workload};
use millrun_protocol::blocking;
use millrun_protocol::job::JobBrief;
use millrun_protocol::report::JobSummary;
use tokio::task::JoinSet;

use super::fleet::{Fleet, Need, Phase, Plan};
use crate::api::messages::{Allocation, Container, ContainerEnd, Launch, LocalResource, Resource};
use crate::api::{Asks, ContainerId, NodeManagers, SCHEDULER_TOKEN, Scheduler};
use crate::container::Here;

/// How often the work is looked at, and how soon an ask is followed up.
const TICK: Duration = Duration::from_millis(50);
const LONGEST_SILENCE: Duration = Duration::from_secs(1);

/// How long a small job has the ApplicationMaster to itself. Little input may still be much work.
const HEAD_START: Duration = Duration::from_secs(2);

/// Each job's first maps stand for all, as to where its input is.
const SAMPLED_MAPS: usize = 2_000;

pub struct Containers<'a> {
    here: &'a Here,
    jobs: Handle,
    /// This master's.
    address: String,
    started: Instant,
    launch: Launch,
    nodes: NodeManagers,
    node_count: u32,
    fleet: Fleet,
    granted: BTreeMap<ContainerId, Container>,
    starting: JoinSet<(ContainerId, Result<()>)>,
    releases: Vec<ContainerId>,
}

impl<'a> Containers<'a> {
    pub async fn new(here: &'a Here, jobs: Handle, address: String) -> Result<Self> {
        let (kit, mut wallet) = (here.kit.clone(), here.wallet.clone());
        // Or a task could speak for the ApplicationMaster.
        for token in here.wallet.tokens().iter().filter(|it| it.kind() == SCHEDULER_TOKEN) {
            wallet.remove_token(token.alias());
        }
        Ok(Self {
            here,
            jobs,
            address,
            started: Instant::now(),
            launch: blocking(move || kit.launch(&wallet)).await?,
            nodes: NodeManagers::new(&here.kit.site),
            node_count: 0,
            fleet: Fleet::default(),
            granted: BTreeMap::new(),
            starting: JoinSet::new(),
            releases: Vec::new(),
        })
    }

    /// Returns only if the ResourceManager will have no more of this master.
    pub async fn keep(
        mut self,
        scheduler: &mut Scheduler,
        welcome: Allocation,
    ) -> Result<Infallible> {
        self.take(welcome);
        let (mut asked, mut last_beat, mut pause) = (Asks::new(), Instant::now(), TICK);
        loop {
            let workload = self.jobs.query(|core| core.workload(SAMPLED_MAPS)).await;
            let Plan { asks, starts, releases } = self.plan(&workload)?;
            self.start(&starts, &workload).await;
            self.releases.extend(releases);
            self.fail_jobs_if_hopeless(&workload);
            let has_news = asks != asked || !self.releases.is_empty();
            if has_news || last_beat.elapsed() >= pause {
                let shunned = self.fleet.shunned_hosts(self.node_count);
                let progress = self.jobs.query(progress).await;
                let releases = std::mem::take(&mut self.releases);
                let allocation = scheduler.allocate(&asks, &releases, shunned, progress).await?;
                pause = match (asks.is_empty(), has_news) {
                    (true, _) => LONGEST_SILENCE,
                    (false, true) => TICK,
                    (false, false) => LONGEST_SILENCE.min(pause.mul_f32(1.1)),
                };
                (asked, last_beat) = (asks, Instant::now());
                self.take(allocation);
            }
            if self.granted.is_empty() {
                tokio::time::sleep(TICK).await;
            }
        }
    }

    fn plan(&mut self, workload: &Workload) -> Result<Plan> {
        while let Some(started) = self.starting.try_join_next() {
            if let (id, Err(error)) = started? {
                let diagnostics = format!("{error:#}");
                self.fleet.on_ended(&ContainerEnd { id, diagnostics, exit_status: 1 });
                self.releases.push(id);
            }
        }
        let is_alone = self.here.kit.is_small && self.started.elapsed() < HEAD_START;
        let mut needs = Vec::new();
        for job in workload.jobs.iter().filter(|_| !is_alone) {
            let (size, places) = (Resource::of_job(&job.brief)?, job.places.clone());
            needs.push(Need { size, tasks: job.pending, places });
        }
        // Or a small task could be counted against the only container that fits a large one.
        needs.sort_by_key(|need| std::cmp::Reverse(need.size));
        Ok(self.fleet.plan(Instant::now(), &needs, &workload.trackers))
    }

    fn take(&mut self, allocation: Allocation) {
        let Allocation { granted, inherited, ended, nodes, node_tokens, .. } = allocation;
        self.nodes.add_tokens(node_tokens);
        self.node_count = nodes;
        for (containers, phase) in [(&inherited, Phase::Joined), (&granted, Phase::Granted)] {
            for Container { id, node, size, .. } in containers {
                self.fleet.add(Instant::now(), *id, node.host.clone(), *size, phase);
            }
        }
        self.granted.extend(granted.into_iter().map(|it| (it.id, it)));
        ended.iter().for_each(|end| self.fleet.on_ended(end));
    }

    async fn start(&mut self, chosen: &[ContainerId], workload: &Workload) {
        let mut granted = std::mem::take(&mut self.granted);
        if chosen.is_empty() {
            return;
        }
        let briefs: Vec<_> = workload.jobs.iter().map(|job| job.brief.clone()).collect();
        let files: Vec<_> =
            blocking(move || briefs.iter().flat_map(|it| files_of(it)).collect()).await;
        for container in chosen.iter().filter_map(|id| granted.remove(id)) {
            let (id, memory_mb) = (container.id, container.size.memory_mb);
            log::info!("starting {id} on {}, with {memory_mb} MB", container.node.host);
            let mut launch = self.launch.clone().running(&format!("{} {memory_mb}", self.address));
            launch.files.extend(files.iter().cloned());
            let start = self.nodes.start(container, launch);
            self.starting.spawn(async move { (id, start.await) });
        }
    }

    fn fail_jobs_if_hopeless(&self, workload: &Workload) {
        if let Some(fault) = &self.fleet.fault {
            workload
                .jobs
                .iter()
                .for_each(|it| self.jobs.tell(Event::Fail(it.brief.id, fault.clone())));
        }
    }
}

/// For NodeManagers to copy, once for all their containers. A tracker fetches any others itself.
fn files_of(brief: &JobBrief) -> Vec<(String, LocalResource)> {
    let names = brief.shipments.iter().map(|shipment| shipment.blob.to_string());
    let resource = |name: String| {
        let place = brief.staging_dir()?.join(&name);
        Some((name, LocalResource::at(&place, LocalResource::APPLICATION).ok()?))
    };
    names.filter_map(resource).collect()
}

/// The mean of the jobs so far.
fn progress(core: &Core) -> f32 {
    let shares: Vec<f32> = core.list().iter().map(JobSummary::progress).collect();
    shares.iter().sum::<f32>() / shares.len().max(1) as f32
}
