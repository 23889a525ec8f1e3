//! Moves map output to the reduces. The bytes carry their own checksums, which the reader checks.
//!
//! A reduce `gather`s its input: `local` segments in place, and the rest as `copies`. While maps
//! run, `prefetch` makes those ahead for the reduces that are at home here. It is only a cache.
//! Each `transfer` takes a connection from the `pool`, and the holder's `server` answers in
//! `frames`, which are compressed if the `gauge` finds the network slow.

mod copies;
mod frames;
mod gather;
mod gauge;
mod local;
mod pool;
mod prefetch;
mod server;
mod transfer;

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, OnceLock};

use millrun::model::JobId;
use millrun_protocol::blocking;
use millrun_protocol::job::JobBrief;
use millrun_protocol::locations::News;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

pub use self::gather::{Gathered, Lost};
use self::gauge::Gauge;
use self::local::Indexes;
use self::pool::Pool;
use self::prefetch::Prefetch;
pub use self::server::Server;
use crate::site::{Site, lock};

#[derive(Default)]
pub struct Shuffle {
    jobs: Mutex<HashMap<JobId, Arc<Job>>>,
    /// Where this tracker serves map output.
    pub address: OnceLock<String>,
    pool: Pool,
    fetching: gather::Turns,
    gauge: Gauge,
    prefetching: prefetch::Turns,
    /// On disk now, of all jobs.
    prefetched_bytes: Arc<AtomicU64>,
    times_room_made: Mutex<u64>,
}

struct Job {
    brief: Arc<JobBrief>,
    indexes: Indexes,
    prefetch: Prefetch,
}

impl Shuffle {
    fn job(&self, brief: &Arc<JobBrief>) -> Arc<Job> {
        let new = || {
            let (indexes, prefetch) = Default::default();
            Arc::new(Job { brief: brief.clone(), indexes, prefetch })
        };
        lock(&self.jobs).entry(brief.id).or_insert_with(new).clone()
    }

    /// Once this returns, nothing more is written for the job. Its attempts must have ended.
    pub async fn retire(&self, job: JobId) {
        let job = lock(&self.jobs).remove(&job);
        if let Some(job) = job {
            job.prefetch.stop().await;
        }
    }

    /// Gives up copying ahead for the jobs at hand. Returns [`Self::times_room_made`].
    pub fn make_room(&self) -> u64 {
        let mut times = lock(&self.times_room_made);
        let jobs: Vec<_> = lock(&self.jobs).values().cloned().collect();
        *times += jobs.iter().filter(|job| job.prefetch.give_up()).count() as u64;
        *times
    }

    /// How often that has freed disk space.
    pub fn times_room_made(&self) -> u64 {
        *lock(&self.times_room_made)
    }

    fn is_on_host_of(&self, address: &str) -> bool {
        let host = |address| str::rsplit_once(address, ':').map(|(host, _port)| host);
        self.address.get().is_some_and(|own| host(own) == host(address))
    }
}

/// Copies in the background what the JobTracker has told of.
pub fn prefetch(site: &Arc<Site>, brief: &Arc<JobBrief>, news: &News) {
    prefetch::on_news(site, &site.shuffle.job(brief), news);
}

/// Runs `work` where it may block on files, at the cost of one hand-off rather than one for each
/// read or write. Dropping the future ends the work at its next wait.
async fn on_own_thread<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    let (runtime, abandoned) = (Handle::current(), CancellationToken::new());
    let _guard = abandoned.clone().drop_guard();
    let outcome = blocking(move || runtime.block_on(abandoned.run_until_cancelled(work))).await;
    outcome.expect("nobody waits for work that is abandoned")
}
