//! Tells trackers where map output is: before a reduce starts and, at its home, while maps run.
//!
//! A finished map only adds to a log. A timer then goes round the job's trackers, a few at a time,
//! so no event has to reach them all.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use fnv::FnvHashMap;
use millrun::model::{TaskId, TaskKind};
use millrun_protocol::heartbeat::{Action, TrackerId};
use millrun_protocol::locations::{MapAttempt, Move, News, Page, Peer};

use super::Job;
use crate::core::cluster::{Cluster, Timer};

const MOVES_ON_A_PAGE: usize = 4_096;

/// Between two steps of a round. A job whose maps are over by then copies nothing ahead.
const STEP_MS: u64 = 10;
const TRACKERS_IN_A_STEP: usize = 32;

/// Rounds come less often as a job gets older, so that each request brings more.
const AGE_PER_PAUSE: u64 = 200;
const MAX_PAUSE_MS: u64 = 2_000;

#[derive(Default)]
pub struct Locating {
    pages: Vec<Arc<Page>>,
    open_page: Page,
    /// Each with its number in the log.
    peers: FnvHashMap<TrackerId, u32>,
    /// The trackers that have been given a map or a reduce.
    readers: BTreeMap<TrackerId, Told>,
    has_timer: bool,
    /// The last tracker that the current round has reached.
    reached: Option<TrackerId>,
    /// How many pages there were when it began.
    pages_of_round: usize,
}

/// `None` for a tracker that is to be told everything again.
type Told = Option<Heard>;

#[derive(Clone, PartialEq)]
struct Heard {
    pages: usize,
    digest: u64,
    home_of: std::ops::Range<u32>,
}

impl Locating {
    pub fn start_over(&mut self, tracker: TrackerId) {
        self.readers.entry(tracker).and_modify(|told| *told = None);
    }

    fn turn_page(&mut self) {
        if !self.open_page.moves.is_empty() {
            self.pages.push(std::mem::take(&mut self.open_page).into());
        }
    }
}

impl Job {
    /// After any change in who holds a map's output.
    pub(super) fn log_move(&mut self, map: TaskId, cluster: &mut Cluster) {
        let Some(winner) = self.tasks[map].winner.as_ref().filter(|_| self.reduces() > 0) else {
            return;
        };
        let (tracker, number) = (winner.holder, winner.number);
        let log = &mut self.locating;
        let holder = tracker.map(|tracker| {
            let count = log.peers.len() as u32;
            *log.peers.entry(tracker).or_insert_with(|| {
                let info = &cluster.trackers[tracker].info;
                let (name, shuffle_address) = (info.name.clone(), info.shuffle_address.clone());
                log.open_page.peers.push(Peer { tracker, name, shuffle_address });
                count
            })
        });
        let place = self.spec.splits.place(map.index);
        log.open_page.moves.push(Move {
            map: MapAttempt { index: map.index, number },
            place,
            holder,
        });
        if log.open_page.moves.len() == MOVES_ON_A_PAGE {
            log.turn_page();
        }
        let has_company = |it| cluster.trackers.slots() > cluster.trackers[it].info.slots;
        if tracker.is_some_and(has_company) && self.policy().slow_start < 1.0 {
            self.plan_step(cluster);
        }
    }

    /// Before a map or a reduce is launched.
    pub(super) fn prepare_for(&mut self, task: TaskId, tracker: TrackerId, cluster: &mut Cluster) {
        if self.reduces() > 0 && !self.enlist(tracker, cluster).has_brief {
            self.locating.readers.entry(tracker).or_default();
        }
        self.introduce_to(tracker, cluster);
        if task.kind == TaskKind::Reduce {
            self.locating.turn_page();
            self.tell(tracker, cluster);
            if let Some(robbed) = self.homes.note_launch(task.index, tracker) {
                self.tell(robbed, cluster);
            }
        }
    }

    pub(super) fn stop_telling(&mut self, tracker: TrackerId) {
        self.locating.readers.remove(&tracker);
        self.homes.shrink(tracker, 0);
    }

    fn plan_step(&mut self, cluster: &mut Cluster) {
        if !std::mem::replace(&mut self.locating.has_timer, true) {
            let age = cluster.now.saturating_sub(self.homes.since.unwrap_or(cluster.now));
            let pause = if self.locating.reached.is_some() { 0 } else { age / AGE_PER_PAUSE };
            cluster.set_timer(pause.clamp(STEP_MS, MAX_PAUSE_MS), Timer::Locate(self.id()));
        }
    }

    /// Takes the round a step further.
    pub fn tell_homes(&mut self, cluster: &mut Cluster) {
        let maps = &self.tasks[TaskKind::Map];
        let is_early = (maps.done as f32) < self.policy().slow_start * maps.total() as f32;
        self.locating.has_timer = false;
        if self.ending.is_some() || is_early {
            return;
        }
        let log = &mut self.locating;
        if log.reached.is_none() {
            log.turn_page();
            log.pages_of_round = log.pages.len();
        }
        let rest = (log.reached.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
        let next: Vec<_> =
            log.readers.range(rest).map(|(&id, _)| id).take(TRACKERS_IN_A_STEP).collect();
        log.reached = next.get(TRACKERS_IN_A_STEP - 1).copied();
        for tracker in next {
            if self.review_home(tracker, cluster) {
                self.tell(tracker, cluster);
            }
        }
        let log = &self.locating;
        let has_news = log.pages.len() > log.pages_of_round || !log.open_page.moves.is_empty();
        if log.reached.is_some() || has_news {
            self.plan_step(cluster);
        }
    }

    /// Sends whatever the tracker has not heard, but for the open page.
    fn tell(&mut self, tracker: TrackerId, cluster: &mut Cluster) {
        self.introduce_to(tracker, cluster);
        let (log, home_of) = (&mut self.locating, self.homes.of(tracker));
        let heard = Heard { pages: log.pages.len(), digest: self.digest, home_of: home_of.clone() };
        let before = log.readers.insert(tracker, Some(heard.clone())).flatten();
        if before != Some(heard) {
            let pages = log.pages[before.as_ref().map_or(0, |it| it.pages)..].to_vec();
            let news = News { starts_over: before.is_none(), pages, digest: self.digest, home_of };
            cluster.trackers.send(tracker, Action::Locate(self.id(), news));
        }
    }

    fn introduce_to(&mut self, tracker: TrackerId, cluster: &mut Cluster) {
        if !std::mem::replace(&mut self.enlist(tracker, cluster).has_brief, true) {
            cluster.trackers.send(tracker, Action::Join(self.spec.brief.clone()));
        }
    }
}
