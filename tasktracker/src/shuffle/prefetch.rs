//! Copies map output for the reduces that are at home on this tracker, before they start.
//!
//! It takes no slot, and whatever goes wrong here only leaves more for a reduce to fetch.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use millrun_protocol::blocking;
use millrun_protocol::data::TransferError;
use millrun_protocol::heartbeat::TrackerId;
use millrun_protocol::locations::{MapAttempt, News, Peer};
use millrun_storage::files;
use tokio::runtime::Handle;
use tokio::sync::{RwLock, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Job;
use super::copies::{CopyFile, Shelf};
use super::transfer::{MAPS_IN_A_REQUEST, Transfer};
use crate::site::{Site, lock};

const HOLDERS_AT_ONCE: usize = 4;
const MAX_FILES: usize = 16;

/// Each takes about 60 bytes of memory.
const MAX_SEGMENTS: usize = 1 << 20;

/// Within a host there is no network to overlap with, and copies crowd the page cache. So only
/// segments up to this size are copied ahead there, for the requests that it saves.
const LARGEST_NEAR_SEGMENT: u64 = 1 << 20;

/// Bounds the requests of all jobs together.
pub struct Turns(Semaphore);

impl Default for Turns {
    fn default() -> Self {
        Self(Semaphore::new(2 * HOLDERS_AT_ONCE))
    }
}

#[derive(Default)]
pub struct Prefetch {
    state: Mutex<State>,
    stopped: CancellationToken,
    copiers: TaskTracker,
}

#[derive(Default)]
struct State {
    /// In the order in which the log names them.
    peers: Vec<TrackerId>,
    sources: HashMap<TrackerId, Source>,
    /// Sources with maps to copy, and no copier at work on them.
    line: VecDeque<TrackerId>,
    copiers: usize,
    home_of: Range<u32>,
    /// For those of `home_of` that have not started. Made when there is something to put on them.
    shelves: Option<BTreeMap<u32, Arc<Shelf>>>,
    /// Reduces that started before there were shelves.
    started: Vec<u32>,
    has_reduce_started: bool,
    files_made: u32,
    segments: usize,
}

struct Source {
    peer: Arc<Peer>,
    maps: VecDeque<MapAttempt>,
    /// In the line, or being copied from.
    is_active: bool,
    is_left_to_reduces: bool,
    gate: Gate,
}

/// A copier holds it alone for one request, and reduces share it. So a reduce waits for what is on
/// its way, and then has the holder to itself.
pub type Gate = Arc<RwLock<()>>;

pub fn on_news(site: &Arc<Site>, job: &Arc<Job>, news: &News) {
    let prefetch = &job.prefetch;
    if prefetch.stopped.is_cancelled() {
        return;
    }
    let mut state = lock(&prefetch.state);
    let unneeded = state.move_home(news.home_of.clone());
    if !unneeded.is_empty() {
        prefetch.copiers.spawn_blocking(move || drop(unneeded));
    }
    state.learn(news, site.id);
    for _ in 0..state.line.len().min(HOLDERS_AT_ONCE - state.copiers) {
        state.copiers += 1;
        prefetch.copiers.spawn(copy_all(site.clone(), job.clone()));
    }
}

async fn copy_all(site: Arc<Site>, job: Arc<Job>) {
    let Prefetch { state, stopped, .. } = &job.prefetch;
    let next = || lock(state).next_source();
    while let Some((peer, gate)) = next() {
        let turn = async { (site.shuffle.prefetching.0.acquire().await, gate.write().await) };
        let Some(_turn) = stopped.run_until_cancelled(turn).await else { return };
        let (site, job, runtime) = (site.clone(), job.clone(), Handle::current());
        blocking(move || {
            let copying = job.prefetch.stopped.run_until_cancelled(copy_some(&site, &job, &peer));
            if let Some(Err(error)) = runtime.block_on(copying) {
                log::info!("{} copies no more map output ahead: {error:#}", job.brief.id);
                job.prefetch.stopped.cancel();
            }
            lock(&job.prefetch.state).requeue(peer.tracker);
        })
        .await;
    }
}

/// Makes one request. The error is this tracker's own.
async fn copy_some(site: &Site, job: &Job, from: &Peer) -> Result<()> {
    let (shelves, maps) = lock(&job.prefetch.state).next_request(site, job, from.tracker)?;
    if maps.is_empty() {
        return Ok(());
    }
    let (shelves, is_urgent) = (&shelves, maps.len() > 1 || lock(&job.prefetch.state).is_behind());
    let room = room(site, shelves)?;
    let transfer = Transfer { site, job: &job.brief, from, shelves, room, is_urgent };
    let delivery = transfer.fetch(&maps).await;
    let (mut state, segments) = (lock(&job.prefetch.state), delivery.maps.len() * shelves.len());
    state.segments += segments;
    let source = state.source(from.tracker);
    source.is_left_to_reduces = site.shuffle.is_on_host_of(&from.shuffle_address)
        && delivery.wire_bytes > LARGEST_NEAR_SEGMENT * segments.max(1) as u64;
    let left = &mut source.maps;
    match delivery.outcome {
        Ok(()) if source.is_left_to_reduces => left.clear(),
        Ok(()) => maps[delivery.maps.len()..].iter().rev().for_each(|&map| left.push_front(map)),
        Err(TransferError::Network(cause)) => {
            log::info!("cannot copy map output ahead from {}: {cause}", from.name);
            left.clear();
        }
        Err(TransferError::File(cause)) => {
            return Err(cause).context("the disk has no room for it");
        }
    }
    Ok(())
}

/// Copies take at most a third of the space that would be free without them.
fn room(site: &Site, shelves: &[Arc<Shelf>]) -> Result<u64> {
    let mut free = BTreeMap::new();
    for shelves in shelves.chunk_by(|one, next| Arc::ptr_eq(&one.file, &next.file)) {
        let disk = rustix::fs::fstatvfs(&shelves[0].file.file)?;
        free.insert(disk.f_fsid, disk.f_bavail.saturating_mul(disk.f_frsize));
    }
    let free = free.values().min().map_or(0, |least| least.saturating_mul(free.len() as u64));
    let taken = site.shuffle.prefetched_bytes.load(Ordering::Relaxed);
    Ok((free.saturating_add(taken) / 3).saturating_sub(taken))
}

impl Prefetch {
    /// Hands a reduce what has been copied for it. No later attempt gets any.
    pub fn claim(&self, partition: u32) -> Option<Arc<Shelf>> {
        let State { shelves, started, home_of, has_reduce_started, .. } = &mut *lock(&self.state);
        *has_reduce_started = true;
        if shelves.is_none() && home_of.contains(&partition) {
            started.push(partition);
        }
        shelves.as_mut()?.remove(&partition)
    }

    pub fn gate(&self, holder: TrackerId) -> Gate {
        lock(&self.state).sources.get(&holder).map(|it| it.gate.clone()).unwrap_or_default()
    }

    /// Stops, and removes the copies. Returns whether there were any.
    pub fn give_up(&self) -> bool {
        self.stopped.cancel();
        let shelves = lock(&self.state).shelves.replace(BTreeMap::new());
        shelves.iter().flatten().any(|(_, shelf)| !shelf.file.is_empty())
    }

    pub async fn stop(&self) {
        self.stopped.cancel();
        self.copiers.close();
        self.copiers.wait().await;
    }
}

impl State {
    /// Returns the shelves that are no longer needed.
    fn move_home(&mut self, new: Range<u32>) -> BTreeMap<u32, Arc<Shelf>> {
        let old = std::mem::replace(&mut self.home_of, new.clone());
        if new.start == old.start && new.end <= old.end {
            return self.shelves.as_mut().map(|it| it.split_off(&new.end)).unwrap_or_default();
        }
        // Any other change comes with the whole log.
        self.segments = 0;
        self.started.clear();
        self.shelves.take().unwrap_or_default()
    }

    fn learn(&mut self, news: &News, own: TrackerId) {
        if news.starts_over {
            self.peers.clear();
            self.sources.values_mut().for_each(|source| source.maps.clear());
        }
        if self.home_of.is_empty() {
            return;
        }
        for peer in news.pages.iter().flat_map(|page| &page.peers) {
            self.peers.push(peer.tracker);
            self.sources.entry(peer.tracker).or_insert_with(|| {
                let (maps, gate) = Default::default();
                Source {
                    peer: peer.clone().into(),
                    maps,
                    is_active: false,
                    is_left_to_reduces: false,
                    gate,
                }
            });
        }
        let moves = news.pages.iter().flat_map(|page| &page.moves);
        let line_before = self.line.len();
        for (map, holder) in moves.filter_map(|it| Some((it.map, it.holder? as usize))) {
            let Some(&holder) = self.peers.get(holder).filter(|&&it| it != own) else { continue };
            let source = self.source(holder);
            if source.is_left_to_reduces {
                continue;
            }
            source.maps.push_back(map);
            if !std::mem::replace(&mut source.is_active, true) {
                self.line.push_back(holder);
            }
        }
        // Homes start with different holders, so that none serves them all at once.
        let newcomers = &mut self.line.make_contiguous()[line_before..];
        newcomers.rotate_left((own.0 % newcomers.len().max(1) as u64) as usize);
    }

    fn source(&mut self, holder: TrackerId) -> &mut Source {
        self.sources.get_mut(&holder).expect("sources are never removed")
    }

    fn is_behind(&self) -> bool {
        self.has_reduce_started || !self.line.is_empty()
    }

    /// With `None`, the copier that asks has ended.
    fn next_source(&mut self) -> Option<(Arc<Peer>, Gate)> {
        let Some(holder) = self.line.pop_front() else {
            self.copiers -= 1;
            return None;
        };
        let source = self.source(holder);
        Some((source.peer.clone(), source.gate.clone()))
    }

    fn requeue(&mut self, holder: TrackerId) {
        let source = self.source(holder);
        source.is_active = !source.maps.is_empty();
        if source.is_active {
            self.line.push_back(holder);
        }
    }

    fn next_request(
        &mut self,
        site: &Site,
        job: &Job,
        holder: TrackerId,
    ) -> Result<(Vec<Arc<Shelf>>, Vec<MapAttempt>)> {
        ensure!(self.segments < MAX_SEGMENTS, "it has {MAX_SEGMENTS} segments here");
        if self.shelves.is_none() {
            self.shelves = Some(self.new_shelves(site, job)?);
        }
        let shelves: Vec<_> = self.shelves.iter().flatten().map(|(_, it)| it.clone()).collect();
        let most = (MAX_SEGMENTS / 16 / shelves.len().max(1)).clamp(1, MAPS_IN_A_REQUEST);
        let waiting = &mut self.source(holder).maps;
        // A log that starts over names maps again.
        let is_missing =
            |map: &MapAttempt| shelves.first().is_some_and(|it| it.get(*map).is_none());
        let maps =
            std::iter::from_fn(|| waiting.pop_front()).filter(is_missing).take(most).collect();
        Ok((shelves, maps))
    }

    fn new_shelves(&mut self, site: &Site, job: &Job) -> Result<BTreeMap<u32, Arc<Shelf>>> {
        let partitions: Vec<_> =
            self.home_of.clone().filter(|it| !self.started.contains(it)).collect();
        let (mut shelves, disks) = (BTreeMap::new(), site.disks.in_turn());
        let neighbours = partitions.chunks(partitions.len().div_ceil(MAX_FILES).max(1));
        for (partitions, disk) in neighbours.zip(disks.iter().cycle()) {
            let dir = disk.job_dir(job.brief.id);
            files::create_private_dir(&dir)?;
            self.files_made += 1;
            let path = dir.join(format!("prefetched-{}", self.files_made));
            let file = CopyFile::create(path, Some(site.shuffle.prefetched_bytes.clone()))?;
            shelves.extend(partitions.iter().map(|&it| (it, Shelf::new(it, file.clone()))));
        }
        Ok(shelves)
    }
}
