//! Gathers a reduce's partition of every map's output.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Error, Result, anyhow};
use futures::{StreamExt, TryStreamExt, stream};
use millrun::engine::index;
use millrun::model::{AttemptId, Counters, counters};
use millrun::runner::protocol::{Extent, Segment};
use millrun_protocol::data::TransferError;
use millrun_protocol::job::JobBrief;
use millrun_protocol::locations::{Holder, MapAttempt, MapOutputs, Peer};
use tokio::sync::Semaphore;
use tokio::task::block_in_place;

use super::copies::{Copied, CopyFile, Shelf, cannot_write};
use super::transfer::Transfer;
use super::{Job, on_own_thread};
use crate::site::Site;

const HOLDERS_AT_ONCE: usize = 5;

/// Bounds the fetches of all reduces. Each holds a thread while it waits, and trackers that had none
/// left to answer with would wait for each other.
pub struct Turns(Semaphore);

impl Default for Turns {
    fn default() -> Self {
        Self(Semaphore::new(64))
    }
}

/// Input that could not be had, through no fault of the reduce's.
#[derive(Debug, Default, thiserror::Error)]
#[error("{cause}")]
pub struct Lost {
    /// To be made again.
    pub maps: Vec<AttemptId>,
    pub cause: String,
}

/// A reduce's input. Its prefetched copies last as long as this does.
pub struct Gathered {
    site: Arc<Site>,
    job: Arc<Job>,
    partition: u32,
    from: Arc<MapOutputs>,
    /// The attempt's.
    dir: PathBuf,
    prefetched: Option<Arc<Shelf>>,
    /// `None` if all map output is on this tracker.
    fetched: Option<Arc<Shelf>>,
}

impl Gathered {
    /// The error is a [`Lost`] unless this tracker is to blame.
    pub async fn new(
        site: &Arc<Site>,
        brief: &Arc<JobBrief>,
        partition: u32,
        from: &Arc<MapOutputs>,
        dir: &Path,
    ) -> Result<Self> {
        if !from.is_whole() {
            let cause = "some map output is on no tracker".into();
            return Err(Lost { maps: Vec::new(), cause }.into());
        }
        let job = site.shuffle.job(brief);
        let prefetched = job.prefetch.claim(partition);
        let (site, from, dir) = (site.clone(), from.clone(), dir.into());
        let mut input = Self { site, job, partition, from, dir, prefetched, fetched: None };
        let (from, own) = (input.from.clone(), input.site.id);
        let mut others: Vec<_> =
            from.holders().iter().filter(|it| it.peer.tracker != own).collect();
        if others.is_empty() {
            return Ok(input);
        }
        let shelf = input.new_shelf("fetched")?;
        // Reduces start with different holders, so that none serves them all at once.
        let turn = partition as usize % others.len();
        others.rotate_left(turn);
        let fetches =
            stream::iter(0..others.len()).map(|turn| input.complete(others[turn], &shelf));
        let losses: Vec<_> = fetches.buffer_unordered(HOLDERS_AT_ONCE).try_collect().await?;
        let mut lost = Lost::default();
        losses.into_iter().flatten().for_each(|(map, cause)| lost.add(map.of(brief.id), cause));
        input.fetched = Some(shelf);
        lost.or(input)
    }

    /// In input order. The error is a [`Lost`].
    pub fn segments(&self, totals: &mut Counters) -> Result<Vec<Segment>> {
        let (mut segments, mut lost) = (Vec::new(), Lost::default());
        let [mut remote, mut prefetched, mut wire] = [0; 3];
        let Job { brief, indexes, .. } = &*self.job;
        for Holder { peer, maps } in self.from.holders() {
            if peer.tracker == self.site.id {
                block_in_place(|| {
                    for &(place, map) in maps {
                        match indexes.find(
                            &self.site.disks,
                            brief,
                            (map, maps.len()),
                            self.partition,
                        ) {
                            Ok(segment) => segments.push((place, segment)),
                            Err(cause) => lost.add(map.of(brief.id), from(peer, &cause)),
                        }
                    }
                });
                continue;
            }
            for &(place, map) in maps {
                let (shelf, Copied { extent, wire_bytes }) =
                    self.copy_of(map).expect("none was lost");
                remote += extent.len;
                prefetched += if self.is_prefetched(shelf) { extent.len } else { 0 };
                wire += wire_bytes;
                let (path, producer) = (shelf.file.path.clone(), Some(map.of(brief.id)));
                segments.push((place, Segment { path, extent, producer }));
            }
        }
        let bytes = segments.iter().map(|(_, segment)| segment.extent.len as i64).sum();
        totals.add(counters::SHUFFLE_BYTES, bytes);
        if self.fetched.is_some() {
            totals.add(counters::REMOTE_SHUFFLE_BYTES, remote as i64);
            totals.add(counters::PREFETCHED_SHUFFLE_BYTES, prefetched as i64);
            totals.add(counters::WIRE_SHUFFLE_BYTES, wire as i64);
        }
        segments.sort_unstable_by_key(|(place, _)| *place);
        lost.or(segments.into_iter().map(|(_, segment)| segment).collect())
    }

    /// Finds out who damaged a segment, by comparing the copy with a second one.
    pub async fn blame(&self, damaged: AttemptId, cause: String) -> Error {
        let map = MapAttempt::from(damaged);
        let holds = |holder: &&Holder| holder.maps.iter().any(|&(_, held)| held == map);
        let verdict = async {
            let (Some(holder), Some((shelf, copy))) =
                (self.from.holders().iter().find(holds), self.copy_of(map))
            else {
                return Ok(None);
            };
            let again = self.new_shelf("fetched-again")?;
            self.fetch(&holder.peer, vec![map], &again).await?;
            let differs = |second: Copied| {
                let pair = [(&*shelf.file.path, copy.extent), (&again.file.path, second.extent)];
                !block_in_place(|| are_equal(pair)).unwrap_or(false)
            };
            Ok(again.get(map).is_some_and(differs).then_some(shelf))
        };
        match verdict.await {
            Ok(None) => {
                let mut maps = self.missing_in_place();
                maps.retain(|&map| map != damaged);
                maps.push(damaged);
                Lost { maps, cause }.into()
            }
            // The next attempt fetches for itself.
            Ok(Some(shelf)) if self.is_prefetched(shelf) => Lost { maps: Vec::new(), cause }.into(),
            Ok(Some(_)) => {
                anyhow!("{cause}\nhelp: the original is sound, so check this tracker's disk")
            }
            Err(error) => error,
        }
    }

    /// A runner stops at the first file that has gone, and a lost disk takes many with it.
    fn missing_in_place(&self) -> Vec<AttemptId> {
        let own = self.from.holders().iter().filter(|it| it.peer.tracker == self.site.id);
        let maps = own.flat_map(|it| &it.maps).map(|(_, map)| map.of(self.job.brief.id));
        let is_missing = |&map: &AttemptId| {
            let opened = self.site.disks.open_map_output(map);
            opened.and_then(|(_, file)| index::read(&file, self.partition)).is_err()
        };
        block_in_place(|| maps.filter(is_missing).collect())
    }

    fn new_shelf(&self, name: &str) -> Result<Arc<Shelf>> {
        Ok(Shelf::new(self.partition, CopyFile::create(self.dir.join(name), None)?))
    }

    fn copy_of(&self, map: MapAttempt) -> Option<(&Arc<Shelf>, Copied)> {
        let mut shelves = self.fetched.iter().chain(&self.prefetched);
        shelves.find_map(|shelf| Some((shelf, shelf.get(map)?)))
    }

    fn is_prefetched(&self, shelf: &Arc<Shelf>) -> bool {
        self.prefetched.as_ref().is_some_and(|prefetched| Arc::ptr_eq(prefetched, shelf))
    }

    /// Fetches those of a holder's maps that have not been prefetched.
    async fn complete(&self, holder: &Holder, to: &Arc<Shelf>) -> Result<Losses> {
        let mut maps: Vec<_> = holder.maps.iter().map(|&(_, map)| map).collect();
        maps.retain(|&map| self.copy_of(map).is_none());
        if maps.is_empty() {
            return Ok(Losses::new());
        }
        // Only with a shelf may some of them be on their way.
        let gate = self.prefetched.as_ref().map(|_| self.job.prefetch.gate(holder.peer.tracker));
        let _turn = gate.unwrap_or_default().read_owned().await;
        maps.retain(|&map| self.copy_of(map).is_none());
        self.fetch(&holder.peer, maps, to).await
    }

    async fn fetch(&self, peer: &Peer, maps: Vec<MapAttempt>, to: &Arc<Shelf>) -> Result<Losses> {
        let (site, job, peer) = (self.site.clone(), self.job.brief.clone(), peer.clone());
        let shelves = [to.clone()];
        let _turn = self.site.shuffle.fetching.0.acquire().await?;
        on_own_thread(async move {
            let (site, job, from, shelves) = (&*site, &*job, &peer, &shelves);
            let transfer = Transfer { site, job, from, shelves, room: u64::MAX, is_urgent: true };
            fetch_all(transfer, &maps).await
        })
        .await
    }
}

/// Maps that cannot be had, and why.
type Losses = Vec<(MapAttempt, String)>;

async fn fetch_all(transfer: Transfer<'_>, mut maps: &[MapAttempt]) -> Result<Losses> {
    let (mut losses, mut has_just_failed) = (Losses::new(), false);
    while !maps.is_empty() {
        let delivery = transfer.fetch(maps).await;
        let answered =
            maps.split_off(..delivery.maps.len()).expect("only maps that were asked for");
        let refusals =
            answered.iter().zip(delivery.maps).filter_map(|(&map, it)| Some((map, it.err()?)));
        losses.extend(refusals.map(|(map, cause)| (map, from(transfer.from, &cause))));
        match delivery.outcome {
            Ok(()) => has_just_failed = false,
            Err(TransferError::File(cause)) => {
                return Err(
                    Error::from(cause).context(cannot_write(&transfer.shelves[0].file.path))
                );
            }
            Err(TransferError::Network(cause))
                if has_just_failed && answered.is_empty()
                    || cause.kind() == ErrorKind::TimedOut =>
            {
                losses.extend(maps.iter().map(|&map| (map, from(transfer.from, &cause))));
                break;
            }
            // One broken connection is not worth running maps again for.
            Err(TransferError::Network(_)) => has_just_failed = true,
        }
    }
    Ok(losses)
}

fn from(holder: &Peer, cause: &impl std::fmt::Display) -> String {
    format!("from {}: {cause}", holder.name)
}

fn are_equal([(path, extent), (other_path, other)]: [(&Path, Extent); 2]) -> io::Result<bool> {
    const STEP: u64 = 256 << 10;
    let (file, other_file) = (File::open(path)?, File::open(other_path)?);
    let mut is_equal = (extent.len, extent.digest) == (other.len, other.digest);
    for at in (0..extent.len.min(other.len)).step_by(STEP as usize) {
        let [mut bytes, mut others] = [(); 2].map(|()| vec![0; STEP.min(extent.len - at) as usize]);
        file.read_exact_at(&mut bytes, extent.offset + at)?;
        other_file.read_exact_at(&mut others, other.offset + at)?;
        is_equal &= bytes == others;
    }
    Ok(is_equal)
}

impl Lost {
    fn add(&mut self, map: AttemptId, cause: String) {
        self.maps.push(map);
        self.cause = cause;
    }

    fn or<T>(self, whole: T) -> Result<T> {
        if self.maps.is_empty() { Ok(whole) } else { Err(self.into()) }
    }
}
