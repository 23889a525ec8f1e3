//! What a tracker has, and what the JobTracker has yet to hear. No socket, file, lock or clock.
//!
//! The caller has one beat open at a time. It may give that up for the next, and then must not pass
//! on its reply.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use millrun::model::{AttemptId, JobId, TaskKind};
use millrun::runner::protocol::Progress;
use millrun_protocol::heartbeat::{
    Action, AttemptEnd, BeatReply, Condition, Heartbeat, Hello, Outcome, TrackerId, TrackerInfo,
    Work,
};
use millrun_protocol::job::JobBrief;
use millrun_protocol::locations::{MapOutputs, News};
use millrun_protocol::report::Vitals;

/// What the tracker is to do.
#[derive(Debug)]
pub enum Order {
    Join(Arc<JobBrief>),
    /// Ends in [`Ledger::on_ended`]. The locations are for a reduce.
    Launch(AttemptId, Work, Arc<MapOutputs>),
    /// Copy map output ahead, for the reduces that are at home here.
    Prefetch(JobId, News),
    Kill(AttemptId),
    Purge(JobId),
}

#[derive(Default)]
struct Job {
    has_brief: bool,
    has_reduces: bool,
    locations: Arc<MapOutputs>,
    map_outputs: BTreeSet<AttemptId>,
}

pub struct Ledger {
    id: TrackerId,
    beats: u64,
    actions_received: u64,
    owes_hello: bool,
    jobs: BTreeMap<JobId, Job>,
    /// Each with the progress that has not been sent.
    running: BTreeMap<AttemptId, Option<Progress>>,
    /// Those of them that have left their slots.
    syncing: BTreeSet<AttemptId>,
    ended: Vec<AttemptEnd>,
    /// How many of `ended` the open beat carries.
    ended_sent: usize,
    /// Only its counts of ended attempts are kept up.
    totals: Vitals,
    condition: Condition,
    /// The first beat that said that the tracker is leaving, and the last that was answered.
    notice_beat: u64,
    answered_beat: u64,
}

impl Ledger {
    pub fn new(id: TrackerId, map_outputs: Vec<AttemptId>) -> Self {
        let mut jobs: BTreeMap<JobId, Job> = BTreeMap::new();
        for map in map_outputs {
            jobs.entry(map.task.job).or_default().map_outputs.insert(map);
        }
        Self {
            id,
            beats: 0,
            actions_received: 0,
            owes_hello: true,
            jobs,
            running: BTreeMap::new(),
            syncing: BTreeSet::new(),
            ended: Vec::new(),
            ended_sent: 0,
            totals: Vitals::default(),
            condition: Condition::default(),
            notice_beat: u64::MAX,
            answered_beat: 0,
        }
    }

    pub fn next_beat(&mut self, info: &TrackerInfo) -> Heartbeat {
        let hello = self.owes_hello.then(|| {
            self.actions_received = 0;
            Hello {
                info: info.clone(),
                jobs: self.jobs.keys().copied().collect(),
                running: self.running.keys().copied().collect(),
                map_outputs: self.jobs.values().flat_map(|job| &job.map_outputs).copied().collect(),
            }
        });
        self.beats += 1;
        self.ended_sent = self.ended.len();
        let progress = self.running.iter_mut().filter_map(|(id, news)| Some((*id, news.take()?)));
        Heartbeat {
            tracker: self.id,
            number: self.beats,
            actions_received: self.actions_received,
            hello,
            progress: progress.collect(),
            ended: self.ended.clone(),
            condition: Condition { syncing: self.syncing.len() as u32, ..self.condition.clone() },
        }
    }

    /// Takes the reply to the latest beat.
    pub fn on_reply(&mut self, reply: BeatReply) -> Vec<Order> {
        self.owes_hello = matches!(reply, BeatReply::SayHello);
        let BeatReply::Actions(actions) = reply else { return Vec::new() };
        self.answered_beat = self.beats;
        self.ended.drain(..std::mem::take(&mut self.ended_sent));
        self.actions_received += actions.len() as u64;
        actions.into_iter().filter_map(|action| self.on_action(action)).collect()
    }

    /// The next JobTracker to answer may be another one.
    pub fn on_disconnected(&mut self) {
        self.owes_hello = true;
    }

    fn on_action(&mut self, action: Action) -> Option<Order> {
        match action {
            Action::Join(brief) => {
                let job = self.jobs.entry(brief.id).or_default();
                job.has_reduces = brief.context.reduces > 0;
                (!std::mem::replace(&mut job.has_brief, true)).then_some(Order::Join(brief))
            }
            Action::Locate(job, news) => {
                Arc::make_mut(&mut self.jobs.get_mut(&job)?.locations).learn(&news);
                Some(Order::Prefetch(job, news))
            }
            Action::Launch(attempt, work) => {
                self.running.insert(attempt, None);
                let job = self.jobs.get(&attempt.task.job).filter(|_| matches!(work, Work::Reduce));
                let locations = job.map(|job| job.locations.clone());
                Some(Order::Launch(attempt, work, locations.unwrap_or_default()))
            }
            // One that has ended may have won, so its output stays.
            Action::Kill(attempt) => {
                self.running.contains_key(&attempt).then_some(Order::Kill(attempt))
            }
            Action::Purge(job) => self.jobs.remove(&job).map(|_| Order::Purge(job)),
        }
    }

    pub fn on_progress(&mut self, attempt: AttemptId, progress: Progress) {
        self.running.entry(attempt).and_modify(|news| *news = Some(progress));
    }

    pub fn on_syncing(&mut self, attempt: AttemptId) {
        self.syncing.insert(attempt);
    }

    pub fn on_ended(&mut self, end: AttemptEnd) {
        self.syncing.remove(&end.attempt);
        self.running.remove(&end.attempt);
        if let (TaskKind::Map, Outcome::Succeeded(_)) = (end.attempt.task.kind, &end.outcome)
            && let Some(job) = self.jobs.get_mut(&end.attempt.task.job)
        {
            job.map_outputs.insert(end.attempt);
        }
        match end.outcome {
            Outcome::Succeeded(_) => self.totals.attempts_succeeded += 1,
            Outcome::Failed { .. } => self.totals.attempts_failed += 1,
            Outcome::Killed | Outcome::InputLost { .. } => self.totals.attempts_killed += 1,
        }
        self.ended.push(end);
    }

    /// As far as the ledger knows them.
    pub fn vitals(&self) -> Vitals {
        Vitals {
            is_connected: !self.owes_hello,
            is_healthy: self.condition.sickness.is_none(),
            running_attempts: self.running.len() as u32,
            map_outputs: self.jobs.values().map(|job| job.map_outputs.len() as u64).sum(),
            ..self.totals
        }
    }

    /// Returns whether that is news.
    pub fn set_sickness(&mut self, sickness: Option<String>) -> bool {
        std::mem::replace(&mut self.condition.sickness, sickness) != self.condition.sickness
    }

    pub fn give_notice(&mut self) {
        (self.condition.is_leaving, self.notice_beat) = (true, self.beats + 1);
    }

    /// Whether the tracker can stop without costing any job work.
    pub fn is_drained(&self) -> bool {
        let is_heard = self.answered_beat >= self.notice_beat && self.ended.is_empty();
        let serves_reduces = |job: &Job| job.has_reduces && !job.map_outputs.is_empty();
        (is_heard || self.owes_hello)
            && self.running.is_empty()
            && !self.jobs.values().any(serves_reduces)
    }

    /// Whether it has no room for a task, and no result to report.
    pub fn is_occupied(&self, slots: u32) -> bool {
        self.running.len() >= slots as usize && self.ended.is_empty()
    }

    pub fn is_running_any(&self) -> bool {
        !self.running.is_empty()
    }

    pub fn has_progress(&self) -> bool {
        self.running.values().any(Option::is_some)
    }
}
