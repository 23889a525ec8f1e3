//! Embedded mode: a JobTracker and a TaskTracker in this process, for one command.

mod scratch;

use std::time::Duration;

use anyhow::{Error, Result};
use millrun::model::{JobId, Settings, settings};
use millrun_jobtracker::JobTracker;
use millrun_protocol::net::{Endpoint, Listener};
use millrun_protocol::report::AttemptState;
use millrun_protocol::rpc::Link;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

pub use self::scratch::{Scratch, scratch_dirs};
use crate::{daemons, render};

/// How much of what tasks printed is shown.
const MAX_LOG_BYTES: usize = 64 << 10;

pub struct Embedded {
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
        scratch: &Scratch,
        settings: &Settings,
        breakdowns: mpsc::UnboundedSender<Error>,
    ) -> Result<(Self, Endpoint)> {
        let slots = settings.number(settings::LOCAL_SLOTS, 1..=4_096)?;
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
            memory_mb: None,
            listen: None,
            advertise: None,
            health_script: None,
            health_interval: Duration::MAX,
        };
        let daemons = [
            Daemon::spawn(&breakdowns, |stop| millrun_tasktracker::run(tracker, stopped(stop))),
            Daemon::spawn(&breakdowns, |stop| jobtracker.serve(listener, stopped(stop))),
        ];
        Ok((Self { daemons }, endpoint))
    }

    /// Ends all tasks, and leaves their files.
    pub async fn stop(self) {
        for Daemon { stop, task } in self.daemons {
            drop(stop);
            // A panic has been printed already.
            let _ = task.await;
        }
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
    for mut log in page.logs.into_iter().filter(|log| log.outcome == AttemptState::Succeeded) {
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
