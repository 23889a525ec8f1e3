//! Where a job's map output is.
//!
//! The JobTracker logs each change, and cuts the log into pages. A tracker gets each page once, so
//! the number of reduces makes no difference to what is sent.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use millrun::model::{AttemptId, JobId, TaskKind};
use serde::{Deserialize, Serialize};

use crate::heartbeat::TrackerId;

/// An attempt at a map, of a job that goes without saying.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MapAttempt {
    pub index: u32,
    pub number: u32,
}

impl MapAttempt {
    pub fn of(self, job: JobId) -> AttemptId {
        job.task(TaskKind::Map, self.index).attempt(self.number)
    }
}

impl From<AttemptId> for MapAttempt {
    fn from(id: AttemptId) -> Self {
        Self { index: id.task.index, number: id.number }
    }
}

/// A tracker that serves map output.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Peer {
    pub tracker: TrackerId,
    pub name: String,
    pub shuffle_address: String,
}

/// Replaces what was known of a map's output.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Move {
    pub map: MapAttempt,
    /// Of its split, in the input.
    pub place: u32,
    /// Counts the peers of all pages. `None` if the output is lost.
    pub holder: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Page {
    /// Those that no earlier page has.
    pub peers: Vec<Peer>,
    pub moves: Vec<Move>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct News {
    /// Whether `pages` start the log, which after a break may be another master's.
    pub starts_over: bool,
    pub pages: Vec<Arc<Page>>,
    /// Stands for the contents of all map output. Only a reduce that is launched next may rely on it.
    pub digest: u64,
    /// The reduces that are likely to run on this tracker, and whose input is worth copying ahead.
    pub home_of: Range<u32>,
}

/// All that a tracker has been told.
#[derive(Clone, Debug, Default)]
pub struct MapOutputs {
    pages: Vec<Arc<Page>>,
    pub digest: u64,
    /// Also whether every map has one.
    holders: OnceLock<(Vec<Holder>, bool)>,
}

#[derive(Clone, Debug)]
pub struct Holder {
    pub peer: Peer,
    /// Each with its split's place in the input.
    pub maps: Vec<(u32, MapAttempt)>,
}

impl MapOutputs {
    pub fn learn(&mut self, news: &News) {
        if news.starts_over {
            self.pages.clear();
        }
        self.pages.extend_from_slice(&news.pages);
        self.digest = news.digest;
        self.holders.take();
    }

    pub fn holders(&self) -> &[Holder] {
        &self.worked_out().0
    }

    /// False while a lost output has not been made again. The digest does not show that.
    pub fn is_whole(&self) -> bool {
        self.worked_out().1
    }

    /// Once for all of the tracker's reduces.
    fn worked_out(&self) -> &(Vec<Holder>, bool) {
        self.holders.get_or_init(|| {
            let moves = self.pages.iter().flat_map(|page| &page.moves);
            let mut latest = BTreeMap::new();
            latest.extend(moves.map(|it| (it.map.index, it)));
            let peers = self.pages.iter().flat_map(|page| &page.peers).cloned();
            let mut holders: Vec<_> = peers.map(|peer| Holder { peer, maps: Vec::new() }).collect();
            let is_whole = latest.values().all(|it| it.holder.is_some());
            for &Move { map, place, holder } in latest.into_values() {
                holder.inspect(|&holder| holders[holder as usize].maps.push((place, map)));
            }
            holders.retain(|holder| !holder.maps.is_empty());
            (holders, is_whole)
        })
    }
}
