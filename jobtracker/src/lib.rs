//! Millrun's master.
//!
//! [`core`] makes every decision and touches nothing. `driver` owns it and carries out its effects,
//! `store` keeps what must survive a restart, and `server` turns calls into messages for the driver.

pub mod core;
mod driver;
mod server;
mod store;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use millrun::model::JobId;
use millrun_protocol::net::Listener;

use self::core::Rules;
use self::driver::Driver;
pub use self::driver::Inbox as Handle;
pub use self::store::Retention;
use self::store::{Layout, Store};

pub struct Config {
    pub dir: PathBuf,
    /// Whether this is one of many short-lived masters, which may start in the same millisecond.
    pub is_one_of_many: bool,
    /// Whether what is acknowledged must survive a power cut, and not only a crash.
    pub durable: bool,
    /// How long a tracker may stay silent before its work is rerun.
    pub tracker_expiry: Duration,
}

/// What may change while a JobTracker runs.
#[derive(Clone, Debug, Default)]
pub struct Tuning {
    pub rules: Rules,
    pub retention: Retention,
}

/// Takes the place of what a JobTracker does by itself, when it runs within another system that
/// gives it its trackers.
pub trait Host: Send + Sync {
    /// Above that of every master that has had the jobs.
    fn epoch(&self) -> u64;

    fn new_job_id(&self) -> Result<JobId>;

    /// Makes `jobs/` in the directory, as it is now, outlive this machine. Fails once another master
    /// has taken over.
    fn keep_jobs(&self) -> Result<()>;
}

type Tuner = Arc<dyn Fn() -> Result<Tuning> + Send + Sync>;

pub struct JobTracker {
    driver: Driver,
    inbox: Handle,
    layout: Layout,
    tuner: Tuner,
    pages_url: Option<String>,
}

impl JobTracker {
    /// Takes the directory over from whichever JobTracker had it last.
    pub fn open(config: Config) -> Result<Self> {
        Self::hosted(config, None)
    }

    pub fn hosted(config: Config, host: Option<Arc<dyn Host>>) -> Result<Self> {
        let store = Store::open(&config, host)?;
        let layout = store.layout().clone();
        let (driver, inbox) = Driver::new(store, config.tracker_expiry);
        Ok(Self {
            driver,
            inbox,
            layout,
            tuner: Arc::new(|| Ok(Tuning::default())),
            pages_url: None,
        })
    }

    /// Is answered while this serves.
    pub fn handle(&self) -> Handle {
        self.inbox.clone()
    }

    /// `tuner` is asked at the start, and at each reload.
    pub fn tuned_by(self, tuner: impl Fn() -> Result<Tuning> + Send + Sync + 'static) -> Self {
        Self { tuner: Arc::new(tuner), ..self }
    }

    /// What to tell clients that ask where the pages are.
    pub fn with_pages_at(self, pages_url: Option<String>) -> Self {
        Self { pages_url, ..self }
    }

    /// Carries on with the stored jobs and serves `listener`, until `stop` or a failure of the disk.
    pub async fn serve(self, listener: Listener, stop: impl Future<Output = ()>) -> Result<()> {
        let Self { driver, inbox, layout, tuner, pages_url } = self;
        let tuning = tuner()?;
        let mut driving = std::pin::pin!(millrun_protocol::blocking(move || driver.run(tuning)));
        tokio::select! {
            outcome = &mut driving => return outcome,
            () = server::serve(listener, inbox.clone(), layout, tuner, pages_url) => {}
            () = stop => {}
        }
        inbox.stop();
        driving.await
    }
}
