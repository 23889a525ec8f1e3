//! One job: its tasks, their attempts, and the trackers that take part.
//!
//! ```text
//! setup ─► maps ─► reduces ─► Ending::Commit ─► cleanup task 0 ─► succeeded
//!   └────────┴────────┴─────────────┴─► Ending::Fail or Kill ─► cleanup task 1 ─► failed, killed
//! ```
//!
//! Reduces start only while every map's output is at hand, and end at once if they cannot get some
//! of it. So they never hold slots that maps need. Their `homes` copy it ahead meanwhile.

mod assign;
mod backlog;
mod homes;
mod lifecycle;
mod locating;
mod outcomes;
mod placement;
mod records;
mod recovery;
mod report;
mod speculation;
mod steering;
mod tally;
mod tasks;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use fnv::{FnvHashMap, FnvHashSet};
use millrun::model::{AttemptId, JobId, TaskId, TaskKind};
use millrun::runner::protocol::Progress;
use millrun_protocol::heartbeat::{Action, TrackerId};
use millrun_protocol::job::{JobBrief, JobSpec, Policy, Priority};
use millrun_protocol::report::{AttemptFailure, AttemptState, JobSummary};

pub use self::assign::Answer;
use self::homes::Homes;
use self::locating::Locating;
use self::placement::Placement;
pub use self::recovery::Holdings;
use self::tally::Tally;
use self::tasks::{Status, Tasks};
use super::cluster::Cluster;
use super::queues::Need;
use super::trackers::Trackers;
use super::{Effect, Ending, Entry, Time};

const NOT_NEEDED: &str = "its result was no longer needed";

const LARGE_JOB_TASKS: usize = 10_000;

pub struct Job {
    spec: JobSpec,
    queue: String,
    priority: Priority,
    submitted: Time,
    /// How many masters have recovered the job.
    generation: u32,
    /// Trackers that worked for the last master. Nothing starts until they are back or overdue.
    awaited: BTreeSet<TrackerId>,
    ending: Option<Ending>,
    tasks: Tasks,
    running: BTreeMap<AttemptId, Attempt>,
    /// How many of those hold a slot, and the memory that is set aside for them.
    slots: u32,
    reserved_mb: u64,
    /// Trackers that are kept from later jobs until a task of this one fits.
    saved: BTreeSet<TrackerId>,
    members: FnvHashMap<TrackerId, Member>,
    /// Members on which too many attempts have failed.
    shunned: BTreeSet<TrackerId>,
    placement: Placement,
    /// Stands for the current output of all maps. A reduce counts only if it read exactly that.
    digest: u64,
    locating: Locating,
    homes: Homes,
    /// What [`Self::demand`] was when trackers were last offered to the job.
    last_demand: Option<TaskKind>,
    tally: Tally,
    failure_count: u32,
    failures: VecDeque<AttemptFailure>,
}

struct Attempt {
    tracker: TrackerId,
    started: Time,
    /// Of its task, compared with others of its kind.
    size: u64,
    progress: Progress,
}

#[derive(Default)]
struct Member {
    has_brief: bool,
    attempts: BTreeSet<AttemptId>,
    /// The maps whose winning output it holds.
    held: FnvHashSet<u32>,
    strikes: u32,
}

impl Job {
    pub fn accept(spec: JobSpec, queue: String, cluster: &mut Cluster) -> Self {
        let job = Self::new(spec, queue, cluster);
        let JobSummary { id, name, user, queue, maps, reduces, .. } = job.summary(cluster.now);
        log::info!(
            "{id} is queued in {queue}: {name:?} of user {user:?}, {} maps, {} reduces",
            maps.total,
            reduces.total
        );
        cluster.totals.jobs_submitted += 1;
        job.journal(Entry::Accepted { at: cluster.now }, cluster);
        job
    }

    fn new(spec: JobSpec, queue: String, cluster: &Cluster) -> Self {
        Self {
            queue,
            priority: spec.brief.policy.priority,
            submitted: cluster.now,
            generation: 0,
            awaited: BTreeSet::new(),
            ending: None,
            tasks: Tasks::new(spec.splits.len(), spec.brief.context.reduces as usize),
            running: BTreeMap::new(),
            slots: 0,
            reserved_mb: 0,
            saved: BTreeSet::new(),
            members: FnvHashMap::default(),
            shunned: BTreeSet::new(),
            placement: Placement::default(),
            digest: 0,
            locating: Locating::default(),
            homes: Homes::default(),
            last_demand: None,
            tally: Tally::default(),
            failure_count: 0,
            failures: VecDeque::new(),
            spec,
        }
    }

    pub fn id(&self) -> JobId {
        self.spec.brief.id
    }

    pub fn brief(&self) -> &JobBrief {
        &self.spec.brief
    }

    pub fn queue(&self) -> &str {
        &self.queue
    }

    pub fn user(&self) -> &str {
        &self.spec.user
    }

    pub fn need(&self, trackers: &Trackers) -> Need {
        let (priority, wants_slot) = (self.priority, self.demand().is_some());
        let slots = self.slots.max(trackers.slots_worth(self.reserved_mb));
        Need { priority, slots, has_started: self.has_started(), wants_slot }
    }

    /// Whether freeing its memory takes a noticeable time.
    pub fn is_large(&self) -> bool {
        self.spec.splits.len() + self.reduces() as usize >= LARGE_JOB_TASKS
    }

    fn has_started(&self) -> bool {
        [TaskKind::Map, TaskKind::Reduce].into_iter().any(|kind| !self.tasks[kind].is_untouched())
    }

    fn task_mb(&self, kind: TaskKind) -> u64 {
        self.policy().of(kind).reserved_mb
    }

    fn policy(&self) -> &Policy {
        &self.spec.brief.policy
    }

    fn reduces(&self) -> u32 {
        self.spec.brief.context.reduces
    }

    fn journal(&self, entry: Entry, cluster: &mut Cluster) {
        cluster.effects.push(Effect::Journal(self.id(), entry));
    }

    /// Works out a task's status after any change to it.
    fn refresh(&mut self, id: TaskId, cluster: &mut Cluster) {
        let task = &self.tasks[id];
        let needs_holder = id.kind == TaskKind::Map && self.reduces() > 0;
        let has_result =
            task.winner.as_ref().is_some_and(|it| it.holder.is_some() || !needs_holder);
        let status = if has_result || task.is_given_up {
            Status::Done
        } else if task.running > 0 {
            Status::Running
        } else {
            Status::Pending
        };
        if self.tasks.set_status(id, status) && status == Status::Pending {
            if id.kind == TaskKind::Map {
                self.placement.add(id.index, &self.spec.splits, &cluster.trackers);
            }
            cluster.has_new_work = true;
        }
    }

    fn enlist(&mut self, tracker: TrackerId, cluster: &mut Cluster) -> &mut Member {
        if !self.members.contains_key(&tracker)
            && cluster.trackers.get_mut(tracker).is_some_and(|it| it.jobs.insert(self.id()))
        {
            self.journal(Entry::Joined(tracker), cluster);
        }
        self.members.entry(tracker).or_default()
    }

    fn note_running(&mut self, id: AttemptId, tracker: TrackerId, cluster: &mut Cluster) {
        self.enlist(tracker, cluster).attempts.insert(id);
        let (started, size) = (cluster.now, self.size_of(id.task));
        let attempt = Attempt { tracker, started, size, progress: Progress::default() };
        self.running.insert(id, attempt);
        self.tasks[id.task].running += 1;
        self.tasks[id.task.kind].under_way += u32::from(self.tasks[id.task].running == 1);
        if uses_slot(id.task) {
            self.slots += 1;
            self.reserved_mb += self.task_mb(id.task.kind);
            cluster.trackers.occupy_slot(tracker, self.task_mb(id.task.kind));
        }
        self.tally.count_launch(id.task.kind);
        self.refresh(id.task, cluster);
    }

    /// Ends an attempt that has not reported an end. The caller refreshes its task.
    fn forget(
        &mut self,
        id: AttemptId,
        state: AttemptState,
        why: &str,
        cluster: &mut Cluster,
    ) -> Option<Attempt> {
        let attempt = self.release(id, cluster)?;
        cluster.effects.push(Effect::Record(attempt.record(id, state, why, cluster)));
        Some(attempt)
    }

    /// Whatever is heard of the attempt after this is ignored.
    fn release(&mut self, id: AttemptId, cluster: &mut Cluster) -> Option<Attempt> {
        let attempt = self.running.remove(&id)?;
        self.note_progress(id, attempt.progress.fraction, 0.0);
        self.tasks[id.task].running -= 1;
        self.tasks[id.task.kind].under_way -= u32::from(self.tasks[id.task].running == 0);
        if let Some(member) = self.members.get_mut(&attempt.tracker) {
            member.attempts.remove(&id);
        }
        if uses_slot(id.task) {
            self.slots -= 1;
            self.reserved_mb -= self.task_mb(id.task.kind);
            cluster.trackers.release_slot(attempt.tracker, self.task_mb(id.task.kind));
        }
        Some(attempt)
    }

    fn kill_attempts_of(&mut self, task: TaskId, cluster: &mut Cluster) {
        while self.tasks[task].running > 0
            && let Some((&id, _)) = self.running.range(task.attempt(0)..).next()
        {
            if let Some(attempt) = self.forget(id, AttemptState::Killed, NOT_NEEDED, cluster) {
                cluster.trackers.send(attempt.tracker, Action::Kill(id));
            }
        }
        self.refresh(task, cluster);
    }
}

fn uses_slot(task: TaskId) -> bool {
    matches!(task.kind, TaskKind::Map | TaskKind::Reduce)
}
