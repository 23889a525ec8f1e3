//! Keeps the attempts of the jobs that are being looked at, so that a refresh fetches only news.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use millrun::model::{AttemptId, JobId, Settings};
use millrun_protocol::blocking;
use millrun_protocol::report::AttemptRecord;
use tokio::sync::OnceCell;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{Source, not_found, unavailable};
use crate::Refusal;

/// A job that nobody has looked at for this long is forgotten.
const KEPT_FOR: Duration = Duration::from_secs(60);

/// Past this many attempts in all, a newly opened job takes the place of the others.
const MAX_KEPT_ATTEMPTS: usize = 500_000;

/// How long a page waits for a large job's attempts. It shows the rest when it refreshes.
const BRIEF_WAIT: Duration = Duration::from_millis(40);

#[derive(Clone, Copy)]
pub enum Patience {
    Brief,
    Endless,
}

#[derive(Default)]
pub struct Cache(Arc<Mutex<BTreeMap<JobId, Entry>>>);

struct Entry {
    job: Arc<KeptJob>,
    used: Instant,
    _expiry: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct KeptJob {
    settings: OnceCell<Arc<Settings>>,
    /// Held by whoever fetches.
    next_offset: tokio::sync::Mutex<u64>,
    /// In shared pieces, so that a reader takes no lock while it works.
    ended: Mutex<Vec<Arc<Vec<AttemptRecord>>>>,
}

/// A job's attempts at one moment.
pub struct Attempts {
    ended: Vec<Arc<Vec<AttemptRecord>>>,
    running: Vec<AttemptRecord>,
    pub is_whole: bool,
}

impl Attempts {
    /// In the order in which they ended, and then the running ones.
    pub fn iter(&self) -> impl Iterator<Item = &AttemptRecord> + Clone {
        self.ended.iter().flat_map(|piece| piece.iter()).chain(&self.running)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("nothing panics under the cache's locks")
}

impl Cache {
    fn get(&self, id: JobId) -> Arc<KeptJob> {
        let mut entries = lock(&self.0);
        let kept = || entries.values().map(|entry| entry.job.len()).sum::<usize>();
        if !entries.contains_key(&id) && kept() > MAX_KEPT_ATTEMPTS {
            entries.clear();
        }
        let entry = entries.entry(id).or_insert_with(|| {
            let entries = Arc::downgrade(&self.0);
            let expiry = tokio::spawn(async move {
                loop {
                    sleep(KEPT_FOR).await;
                    let Some(entries) = entries.upgrade() else { return };
                    lock(&entries).retain(|_, entry| entry.used.elapsed() < KEPT_FOR);
                }
            });
            let _expiry = AbortOnDropHandle::new(expiry);
            Entry { job: Arc::default(), used: Instant::now(), _expiry }
        });
        entry.used = Instant::now();
        entry.job.clone()
    }
}

impl KeptJob {
    fn len(&self) -> usize {
        lock(&self.ended).iter().map(|piece| piece.len()).sum()
    }

    fn append(&self, records: Vec<AttemptRecord>) {
        /// Copied when it grows under a reader.
        const SMALL_PIECE: usize = 1_000;
        let mut pieces = lock(&self.ended);
        match pieces.last_mut() {
            Some(last) if last.len() < SMALL_PIECE => Arc::make_mut(last).extend(records),
            _ => pieces.push(Arc::new(records)),
        }
    }
}

impl Source {
    pub async fn settings(&self, job: JobId) -> Result<Arc<Settings>, Refusal> {
        let fetch = async || {
            let settings =
                self.call(async |client, context| client.job_settings(context, job).await);
            settings.await?.map(Arc::new).map_err(not_found)
        };
        self.recent.get(job).settings.get_or_try_init(fetch).await.cloned()
    }

    /// Runs `study` on a job's attempts, off the threads that serve heartbeats.
    pub async fn study<T: Send + 'static>(
        self: &Arc<Self>,
        job: JobId,
        patience: Patience,
        study: impl FnOnce(&Attempts) -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        let kept = self.recent.get(job);
        let known = kept.len();
        // First, so that an attempt that ends meanwhile is seen twice and not never.
        let mut running = self.running_attempts(job).await?;
        let fetching = tokio::spawn(self.clone().catch_up(job, kept.clone()));
        let fetched = match patience {
            Patience::Brief => timeout(BRIEF_WAIT, fetching).await.ok(),
            Patience::Endless => Some(fetching.await),
        };
        let is_whole = fetched.transpose().map_err(unavailable)?.transpose()?.is_some();
        let ended = lock(&kept.ended).clone();
        Ok(blocking(move || {
            let mut by_id: BTreeMap<_, _> = running.drain(..).map(|it| (it.attempt, it)).collect();
            for record in ended.iter().flat_map(|piece| piece.iter()).skip(known) {
                by_id.remove(&record.attempt);
            }
            study(&Attempts { ended, running: by_id.into_values().collect(), is_whole })
        })
        .await)
    }

    async fn catch_up(self: Arc<Self>, job: JobId, kept: Arc<KeptJob>) -> Result<(), Refusal> {
        let mut next_offset = kept.next_offset.lock().await;
        loop {
            let offset = *next_offset;
            let page = self
                .call(async |client, context| client.ended_attempts(context, job, offset).await);
            let page = page.await?.map_err(not_found)?;
            if page.ended.is_empty() {
                return Ok(());
            }
            kept.append(page.ended);
            *next_offset = page.next_offset;
        }
    }

    pub async fn attempt(self: &Arc<Self>, id: AttemptId) -> Result<AttemptRecord, Refusal> {
        let find = move |all: &Attempts| all.iter().filter(|it| it.attempt == id).last().cloned();
        let found = self.study(id.task.job, Patience::Endless, find).await?;
        found.ok_or_else(|| not_found(format!("there is no {id}")))
    }
}
