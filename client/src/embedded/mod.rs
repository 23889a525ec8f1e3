//! Embedded mode: a JobTracker and a TaskTracker in this process, for one command.

mod scratch;
mod stages;

use std::time::Duration;

use anyhow::{Error, Result, anyhow};
use millrun::model::{JobId, settings};
use millrun::runner::protocol::Plan;
use millrun_jobtracker::JobTracker;
use millrun_protocol::net::{Endpoint, Listener};
use millrun_protocol::rpc::Link;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

use self::scratch::Scratch;
pub use self::scratch::scratch_dirs;
pub use self::stages::{Fingerprint, Stage};
use crate::{daemons, render};

/// How much of what tasks printed is shown.
const MAX_LOG_BYTES: usize = 64 << 10;

pub struct Embedded {
    scratch: Scratch,
    /// This run's stages so far, then the rest of the run that is being resumed.
    stages: Vec<Stage>,
    /// Set when a resumed run is refused, which must not cost its finished work.
    must_keep: bool,
    /// In the order in which they stop.
    daemons: [Daemon; 2],
}

struct Daemon {
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Embedded {
    /// A daemon that fails later says so on `breakdowns`.
    pub fn start(
        plan: &Plan,
        resume: bool,
        breakdowns: mpsc::UnboundedSender<Error>,
    ) -> Result<(Self, Endpoint)> {
        let settings = &plan.context.settings;
        let slots = settings.number(settings::LOCAL_SLOTS, 1..=4_096)?;
        let scratch = Scratch::lock(&plan.output, settings)?;
        let mut stages = stages::load(scratch.main());
        if resume && stages.is_empty() {
            say!("There is no earlier run to resume, so the job starts afresh");
        }
        if !resume || stages.is_empty() {
            stages.drain(..).for_each(|stage| stage.remove_leftovers());
            scratch.clear()?;
        }

        let jobtracker = JobTracker::open(millrun_jobtracker::Config {
            dir: scratch.main().into(),
            is_one_of_many: true,
            durable: false,
            // A suspended process has not lost its own tracker.
            tracker_expiry: Duration::from_secs(u32::MAX.into()),
        })?;
        let (listener, endpoint) = Listener::embedded();
        let tracker = millrun_tasktracker::Config {
            jobtracker: endpoint.clone(),
            dirs: scratch.dirs.clone(),
            name: daemons::host_name(),
            rack: daemons::DEFAULT_RACK.into(),
            slots: slots.map_or_else(daemons::cores, |slots| slots as u32),
            listen: None,
            advertise: None,
            health_script: None,
            health_interval: Duration::MAX,
        };
        let daemons = [
            Daemon::spawn(&breakdowns, |stop| millrun_tasktracker::run(tracker, stopped(stop))),
            Daemon::spawn(&breakdowns, |stop| jobtracker.serve(listener, stopped(stop))),
        ];
        Ok((Self { scratch, stages, must_keep: false, daemons }, endpoint))
    }

    /// The resumed run's stage at `place`, if it got that far. Refuses one that has changed since.
    pub fn earlier_stage(
        &mut self,
        place: usize,
        fingerprint: &Option<Fingerprint>,
    ) -> Result<Option<Stage>> {
        let Some(stage) = self.stages.get(place) else { return Ok(None) };
        let pair = stage.fingerprint.as_ref().zip(fingerprint.as_ref());
        if let Some(changed) = pair.and_then(|(then, now)| then.difference(now)) {
            self.must_keep = true;
            return Err(anyhow!(
                "cannot resume: {changed} changed since the run that was cut short\n\
                 help: leave out --resume to start afresh"
            ));
        }
        Ok(Some(stage.clone()))
    }

    /// Notes this run's `stages`, the last of which is new.
    pub fn record(&mut self, stages: &[Stage]) -> Result<()> {
        self.stages.iter().skip(stages.len() - 1).for_each(Stage::remove_leftovers);
        self.stages = stages.to_vec();
        stages::save(self.scratch.main(), stages)
    }

    /// Ends all tasks, and removes their files unless they are kept for `--resume`.
    pub async fn stop(self, keep: bool) {
        for Daemon { stop, task } in self.daemons {
            drop(stop);
            // A panic has been printed already.
            let _ = task.await;
        }
        if !self.stages.is_empty() && (keep || self.must_keep) {
            return say!(
                "Finished tasks are kept in {}. The same command with --resume carries on; \
                 without it, it starts afresh.",
                self.scratch.main().display()
            );
        }
        self.stages.iter().for_each(Stage::remove_leftovers);
        self.scratch.remove();
    }
}

impl Daemon {
    fn spawn<F: Future<Output = Result<()>> + Send + 'static>(
        breakdowns: &mpsc::UnboundedSender<Error>,
        run: impl FnOnce(oneshot::Receiver<()>) -> F,
    ) -> Self {
        let (stop, stopped) = oneshot::channel();
        let (running, breakdowns) = (tokio::spawn(run(stopped)), breakdowns.clone());
        let task = tokio::spawn(async move {
            if let Err(error) = running.await.unwrap_or_else(|panic| Err(panic.into())) {
                // Nobody listens once the run is over.
                let _ = breakdowns.send(error);
            }
        });
        Self { stop, task }
    }
}

async fn stopped(stop: oneshot::Receiver<()>) {
    let _ = stop.await;
}

/// Shows what the job's successful tasks printed, since its logs go when this process ends.
pub async fn print_logs(link: &Link, job: JobId) {
    let Ok(Ok(page)) = link.call(|client, context| client.job_logs(context, job, 0)).await else {
        return;
    };
    let mut room = MAX_LOG_BYTES;
    for mut log in page.logs.into_iter().filter(|log| log.outcome == "succeeded") {
        let text = &mut log.log.text;
        let is_cut = text.len() > room;
        text.truncate(text.floor_char_boundary(room));
        room -= text.len();
        say!("{}", render::log(&log));
        if is_cut {
            return say!("--- tasks printed more than the {} KiB shown", MAX_LOG_BYTES >> 10);
        }
    }
}
