//! Chooses the task for a free slot, and launches it.

use std::collections::BTreeSet;

use millrun::model::{TaskId, TaskKind, counters, settings};
use millrun_protocol::heartbeat::{Action, TrackerId, Work};

use super::Job;
use super::placement::{Locality, locality};
use crate::core::cluster::{Cluster, Timer};
use crate::core::trackers::Trackers;

/// Each master numbers a task's attempts within a range of its own.
pub const ATTEMPTS_PER_GENERATION: u32 = 1_000;

/// What a job does with a free slot that it wants.
#[derive(Clone, Copy)]
pub enum Answer {
    Taken,
    /// Its task needs more memory than is free. Jobs that come later must leave the slot alone, or
    /// their smaller tasks could keep it out for ever.
    Saved,
}

impl Job {
    /// The kind of task that the job would start in a free slot.
    pub fn demand(&self) -> Option<TaskKind> {
        let (maps, reduces) = (&self.tasks[TaskKind::Map], &self.tasks[TaskKind::Reduce]);
        if !self.is_under_way() || (self.reduces() > 0 && reduces.pending.is_empty()) {
            // Lost map output is made again only for a reduce that has yet to start.
            None
        } else if maps.is_done() {
            (self.reduces() > 0).then_some(TaskKind::Reduce)
        } else {
            (self.placement.is_filled && !maps.pending.is_empty()).then_some(TaskKind::Map)
        }
    }

    pub(super) fn is_under_way(&self) -> bool {
        self.tasks[TaskKind::Setup].is_done() && self.awaited.is_empty() && self.ending.is_none()
    }

    pub fn offer_slot(&mut self, tracker: TrackerId, cluster: &mut Cluster) -> Option<Answer> {
        let kind = self.demand()?;
        let (offering, task_mb) = (&cluster.trackers[tracker], self.task_mb(kind));
        // With no other tracker, a draining one could never get rid of the output that it holds.
        if !(offering.is_usable() || self.has_output_on(tracker))
            || !offering.can_ever_fit(task_mb)
            || avoids(&self.shunned, &[], task_mb, tracker, &cluster.trackers)
        {
            return None;
        }
        if !offering.can_fit(task_mb) {
            return self.save(kind, tracker, &cluster.trackers).then_some(Answer::Saved);
        }
        let index = match kind {
            TaskKind::Map => self.pick_map(tracker, cluster),
            _ => self.pick_reduce(tracker, cluster),
        };
        index.inspect(|&index| self.launch(self.id().task(kind, index), tracker, cluster));
        self.last_demand = self.demand();
        index.map(|_| {
            self.saved.remove(&tracker);
            Answer::Taken
        })
    }

    /// Returns whether `tracker` is to be kept until one of the job's tasks fits on it.
    fn save(&mut self, kind: TaskKind, tracker: TrackerId, trackers: &Trackers) -> bool {
        let own = self.members.get(&tracker).map_or(0, |member| member.attempts.len()) as u64;
        if own > 0 && (own + 1) * self.task_mb(kind) > trackers[tracker].info.memory_mb {
            self.saved.remove(&tracker);
            return false;
        }
        self.saved.retain(|&saved| trackers.is_usable(saved));
        let waiting = self.tasks[kind].pending.len();
        while self.saved.len() > waiting {
            self.saved.pop_last();
        }
        if self.saved.len() < waiting {
            self.saved.insert(tracker);
        }
        self.saved.contains(&tracker)
    }

    /// Whether the job's next task has the memory to start on `tracker`.
    pub fn fits_now(&self, tracker: TrackerId, trackers: &Trackers) -> bool {
        self.demand().is_some_and(|kind| trackers[tracker].can_fit(self.task_mb(kind)))
    }

    /// Says so if the job's next task is too large for every tracker.
    pub fn lack_of_memory(&self, trackers: &Trackers) -> Option<String> {
        let (kind, largest) = (self.demand()?, trackers.largest_task_mb()?);
        let (tasks, setting) = match kind {
            TaskKind::Map => ("maps", settings::MAP_MEMORY_MB),
            _ => ("reduces", settings::REDUCE_MEMORY_MB),
        };
        let is_set = self.policy().of(kind).memory_mb.is_some();
        let (setting, needed) =
            (if is_set { setting } else { settings::SORT_MB }, self.task_mb(kind));
        (needed > largest).then(|| {
            format!(
                "its {tasks} need {needed} MB of memory, and the largest tracker has {largest} MB\n\
                 help: lower {setting}, or add a larger tracker"
            )
        })
    }

    /// Delay scheduling: a tracker with nothing near it takes a map from its rack after one wait,
    /// and any map after two.
    fn pick_map(&mut self, tracker: TrackerId, cluster: &mut Cluster) -> Option<u32> {
        let wait_ms = self.policy().locality_wait_ms;
        let since = self.placement.waiting.get(&tracker).copied();
        let reach = match (cluster.now - since.unwrap_or(cluster.now)).checked_div(wait_ms) {
            Some(0) => Locality::Node,
            Some(1) => Locality::Rack,
            _ => Locality::Anywhere,
        };
        let (maps, trackers) = (&self.tasks[TaskKind::Map], &cluster.trackers);
        let task_mb = self.task_mb(TaskKind::Map);
        let map = self.placement.pick(&trackers[tracker].info, reach, maps, |map| {
            !avoids(
                &self.shunned,
                &maps.tasks[map as usize].troubles().failed_on,
                task_mb,
                tracker,
                trackers,
            )
        });
        if map.is_none() && since.is_none() {
            self.placement.waiting.insert(tracker, cluster.now);
            for waits in [1, 2] {
                cluster.set_timer(waits * wait_ms, Timer::Offer(tracker));
            }
        }
        map
    }

    pub(super) fn avoids(&self, task: TaskId, tracker: TrackerId, cluster: &Cluster) -> bool {
        let (failed_on, task_mb) =
            (&self.tasks[task].troubles().failed_on, self.task_mb(task.kind));
        avoids(&self.shunned, failed_on, task_mb, tracker, &cluster.trackers)
    }

    /// Launches a map or a reduce.
    pub(super) fn launch(&mut self, task: TaskId, tracker: TrackerId, cluster: &mut Cluster) {
        self.prepare_for(task, tracker, cluster);
        let work = if task.kind == TaskKind::Map {
            let (whereabouts, split) = self.spec.splits.apart(task.index);
            let locality =
                locality(&whereabouts, &cluster.trackers[tracker].info, &cluster.trackers);
            let counter = locality.map(|locality| match locality {
                Locality::Node => counters::NODE_LOCAL_MAPS,
                Locality::Rack => counters::RACK_LOCAL_MAPS,
                Locality::Anywhere => counters::REMOTE_MAPS,
            });
            counter.into_iter().for_each(|counter| self.tally.add(counter, 1));
            Work::Map(split)
        } else {
            Work::Reduce
        };
        self.start_attempt(task, tracker, work, cluster);
    }

    pub(super) fn start_attempt(
        &mut self,
        task: TaskId,
        tracker: TrackerId,
        work: Work,
        cluster: &mut Cluster,
    ) {
        let launches = &mut self.tasks[task].launches;
        let attempt = task.attempt(self.generation * ATTEMPTS_PER_GENERATION + *launches);
        *launches += 1;
        cluster.totals.attempts_launched += 1;
        log::debug!("{attempt} goes to {}", cluster.trackers[tracker].info.name);
        cluster.trackers.send(tracker, Action::Launch(attempt, work));
        self.note_running(attempt, tracker, cluster);
    }
}

/// A task keeps off trackers that its job or the cluster distrusts, and off those it has failed on.
/// Each reason holds only while it leaves the task somewhere to run.
fn avoids(
    shunned: &BTreeSet<TrackerId>,
    failed_on: &[TrackerId],
    task_mb: u64,
    tracker: TrackerId,
    trackers: &Trackers,
) -> bool {
    let distrusted = || shunned.iter().chain(trackers.blacklisted());
    let is_distrusted = shunned.contains(&tracker) || trackers.blacklisted().contains(&tracker);
    if !is_distrusted && !failed_on.contains(&tracker) {
        false
    } else if trackers.has_others(distrusted(), task_mb) {
        is_distrusted || trackers.has_others(distrusted().chain(failed_on), task_mb)
    } else {
        failed_on.contains(&tracker) && trackers.has_others(failed_on.iter(), task_mb)
    }
}
