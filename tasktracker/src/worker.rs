//! Carries out the JobTracker's orders, each in a task of its own.

use std::collections::HashMap;
use std::sync::Arc;

use millrun::model::{AttemptId, JobId};
use millrun_protocol::blocking;
use millrun_protocol::heartbeat::{AttemptEnd, Log, Outcome, Work};
use millrun_protocol::locations::MapOutputs;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::access::ClientFiles;
use crate::attempt::Attempt;
use crate::chore::Errand;
use crate::ledger::Order;
use crate::localize::LocalJob;
use crate::shuffle;
use crate::site::Site;

pub struct Worker {
    site: Arc<Site>,
    jobs: HashMap<JobId, Joined>,
    kill_switches: HashMap<AttemptId, CancellationToken>,
    /// Each gives the attempt that it ran, if any.
    tasks: JoinSet<Option<AttemptId>>,
}

struct Joined {
    job: Arc<LocalJob>,
    kill_switch: CancellationToken,
    attempts: TaskTracker,
}

impl Worker {
    pub fn new(site: Arc<Site>) -> Self {
        Self { site, jobs: HashMap::new(), kill_switches: HashMap::new(), tasks: JoinSet::new() }
    }

    pub fn carry_out(&mut self, order: Order) {
        while let Some(finished) = self.tasks.try_join_next() {
            // A tracker that lost an attempt to a bug would keep its job waiting for ever.
            let attempt = finished.expect("a tracker's task panicked");
            attempt.map(|attempt| self.kill_switches.remove(&attempt));
        }
        match order {
            Order::Join(brief) => {
                let job = Arc::new(LocalJob::new(brief, &self.site.config.jobtracker));
                let (kill_switch, attempts) = Default::default();
                self.jobs.insert(job.brief.id, Joined { job, kill_switch, attempts });
            }
            Order::Launch(id, Work::Chore { destination, staging_dir, epoch, step }, _) => {
                let client = ClientFiles::new(id.task.job, &self.site.config.jobtracker);
                let site = self.site.clone();
                let errand = Errand { destination, staging_dir, epoch, client };
                self.spawn_attempt(
                    id,
                    blocking(move || (errand.run(&step, &site), Log::default())),
                );
            }
            Order::Launch(id, work, locations) => self.launch(id, work, locations),
            Order::Prefetch(job, news) => {
                self.jobs
                    .get(&job)
                    .inspect(|it| shuffle::prefetch(&self.site, &it.job.brief, &news));
            }
            Order::Kill(id) => self.kill_switches.get(&id).into_iter().for_each(|it| it.cancel()),
            Order::Purge(job) => self.purge(job),
        }
    }

    fn launch(&mut self, id: AttemptId, work: Work, locations: Arc<MapOutputs>) {
        let Some(joined) = self.jobs.get(&id.task.job) else {
            return self.spawn_attempt(id, async { (Outcome::Killed, Log::default()) });
        };
        let kill_switch = joined.kill_switch.child_token();
        self.kill_switches.insert(id, kill_switch.clone());
        let attempt = Attempt { site: self.site.clone(), job: joined.job.clone(), id, kill_switch };
        let split = if let Work::Map(split) = work { Some(split) } else { None };
        let running = joined.attempts.track_future(attempt.run(split, locations));
        self.spawn_attempt(id, running);
    }

    fn spawn_attempt(
        &mut self,
        attempt: AttemptId,
        run: impl Future<Output = (Outcome, Log)> + Send + 'static,
    ) {
        let site = self.site.clone();
        self.tasks.spawn(async move {
            let (outcome, log) = run.await;
            site.container.iter().for_each(|container| container.keep_log(attempt, &log));
            site.ledger().on_ended(AttemptEnd { attempt, outcome, log });
            site.news.notify_one();
            Some(attempt)
        });
    }

    fn purge(&mut self, job: JobId) {
        let (site, joined) = (self.site.clone(), self.jobs.remove(&job));
        self.tasks.spawn(async move {
            if let Some(Joined { kill_switch, attempts, .. }) = joined {
                kill_switch.cancel();
                attempts.close();
                attempts.wait().await;
            }
            site.shuffle.retire(job).await;
            let disks = site.clone();
            tokio::join!(site.runners.retire(job), blocking(move || disks.disks.remove_job(job)));
            None
        });
    }

    /// Kills the maps and reduces, and waits for all else.
    pub async fn shut_down(mut self) {
        self.jobs.values().for_each(|joined| joined.kill_switch.cancel());
        while self.tasks.join_next().await.is_some() {}
        for &job in self.jobs.keys() {
            tokio::join!(self.site.runners.retire(job), self.site.shuffle.retire(job));
        }
    }
}
