//! What follows when an attempt ends, or when its tracker or its output is lost.

use millrun::model::{AttemptId, TaskId, TaskKind};
use millrun::runner::protocol::Progress;
use millrun_protocol::heartbeat::{AttemptEnd, Outcome, Success, TrackerId};
use millrun_protocol::report::{AttemptFailure, mask_quoted_command};

use super::assign::ATTEMPTS_PER_GENERATION;
use super::tasks::{ABORT, Status, Winner};
use super::{Job, uses_slot};
use crate::core::cluster::Cluster;
use crate::core::{Effect, Ending, Entry};

const FAILURES_KEPT: usize = 8;
const TAIL_LINES: usize = 20;
const TAIL_BYTES: usize = 4 << 10;

/// How often a map is run again because its output cannot be fetched.
const MAX_TIMES_UNFETCHABLE: u32 = 10;

impl Job {
    pub fn on_progress(&mut self, id: AttemptId, mut progress: Progress) {
        mask_quoted_command(&mut progress.status);
        if let Some(attempt) = self.running.get_mut(&id) {
            let fractions = (attempt.progress.fraction, progress.fraction);
            attempt.progress = progress;
            self.note_progress(id, fractions.0, fractions.1);
        }
    }

    pub fn on_attempt_end(&mut self, end: AttemptEnd, cluster: &mut Cluster) {
        let AttemptEnd { attempt: id, mut outcome, log } = end;
        if let Outcome::Failed { message, status } = &mut outcome {
            // From here they reach logs, history and viewers.
            [message, status].into_iter().for_each(mask_quoted_command);
        }
        // Reports come late and come twice; only a running attempt counts.
        let Some(attempt) = self.release(id, cluster) else { return };
        cluster.effects.push(Effect::Record(attempt.record_of(id, &outcome, cluster)));
        let (task, tracker) = (id.task, attempt.tracker);
        match outcome {
            Outcome::Succeeded(success) => {
                if self.accept_winner(id, &success, Some(tracker), cluster) {
                    self.note_duration(task, &attempt, cluster.now);
                    // Each master sets up and cleans up for itself.
                    if uses_slot(task) {
                        self.journal(Entry::Succeeded(id, success), cluster);
                    }
                }
            }
            Outcome::Failed { message, status } => {
                let failure = AttemptFailure {
                    attempt: id,
                    tracker: cluster.trackers[tracker].info.name.clone(),
                    input: (task.kind == TaskKind::Map)
                        .then(|| self.spec.splits.get(task.index).to_string()),
                    message,
                    status,
                    log_tail: tail(&log.text).to_owned(),
                };
                log::warn!("{id} failed on {}: {:?}", failure.tracker, failure.message);
                cluster.totals.attempts_failed += 1;
                self.journal(Entry::Failed(failure.clone()), cluster);
                self.tasks[task].troubles_mut().failed_on.push(tracker);
                self.strike(tracker, cluster);
                self.accept_failure(failure, cluster);
            }
            Outcome::InputLost { maps, cause } => {
                log::warn!("{id} cannot get the output of {} maps: {cause:?}", maps.len());
                self.on_input_lost(&maps, &cause, tracker, cluster);
            }
            Outcome::Killed => {}
        }
        self.refresh(task, cluster);
        self.check_launch_limit(task, cluster);
    }

    /// Returns false for a reduce that read map output which has since been replaced.
    pub(super) fn accept_winner(
        &mut self,
        id: AttemptId,
        success: &Success,
        holder: Option<TrackerId>,
        cluster: &mut Cluster,
    ) -> bool {
        if id.task.kind == TaskKind::Reduce && success.digest != self.digest {
            return false;
        }
        let winner = Winner {
            number: id.number,
            holder: None,
            is_unfetchable: false,
            digest: success.digest,
            files: success.files.clone(),
            counters: self.tally.add_share(&success.counters),
        };
        self.tasks[id.task.kind].has_files |= !winner.files.is_empty();
        self.replace_winner(id.task, Some(winner), cluster);
        if id.task.kind == TaskKind::Map {
            self.set_holder(id.task, holder, cluster);
        }
        self.kill_attempts_of(id.task, cluster);
        true
    }

    fn replace_winner(&mut self, task: TaskId, new: Option<Winner>, cluster: &mut Cluster) {
        self.set_holder(task, None, cluster);
        let before = self.digest_part(task);
        let old = std::mem::replace(&mut self.tasks[task].winner, new.map(Box::new));
        old.iter().for_each(|old| self.tally.take_back(&old.counters));
        self.update_digest(task, before, cluster);
    }

    /// A map's share of the job's digest. One that has yet to run has a share too, so that no reduce
    /// counts if it ran without the map and the record of why has been lost.
    fn digest_part(&self, id: TaskId) -> u64 {
        let task = &self.tasks[id];
        let output = task.winner.as_ref().map(|winner| winner.digest.to_le_bytes());
        let no_output = [u8::from(task.is_given_up)];
        let state = output.as_ref().map_or(&no_output[..], |digest| digest);
        // The index is mixed in, so that two maps cannot cancel out by swapping their output.
        xxhash_rust::xxh3::xxh3_64_with_seed(state, id.index.into())
    }

    fn update_digest(&mut self, task: TaskId, part_before: u64, cluster: &mut Cluster) {
        let change = part_before ^ self.digest_part(task);
        if task.kind == TaskKind::Map && change != 0 {
            self.digest ^= change;
            self.restart_reduces(task, cluster);
        }
    }

    /// All reduces must see one version of each map's output.
    fn restart_reduces(&mut self, changed_map: TaskId, cluster: &mut Cluster) {
        if self.tasks[TaskKind::Reduce].is_untouched() {
            return;
        }
        log::warn!("{changed_map} gave other output when it ran again, so the reduces start over");
        for index in 0..self.reduces() {
            let reduce = self.id().task(TaskKind::Reduce, index);
            self.replace_winner(reduce, None, cluster);
            self.set_given_up(reduce, false, cluster);
            self.kill_attempts_of(reduce, cluster);
        }
    }

    /// Records where a map's winning output is. The caller refreshes the task.
    pub(super) fn set_holder(
        &mut self,
        map: TaskId,
        holder: Option<TrackerId>,
        cluster: &mut Cluster,
    ) {
        let Some(winner) = &mut self.tasks[map].winner else { return };
        let old = std::mem::replace(&mut winner.holder, holder);
        if let Some(member) = old.and_then(|old| self.members.get_mut(&old)) {
            member.held.remove(&map.index);
        }
        holder.map(|holder| self.enlist(holder, cluster).held.insert(map.index));
        if old != holder {
            self.log_move(map, cluster);
        }
    }

    fn set_given_up(&mut self, task: TaskId, is_given_up: bool, cluster: &mut Cluster) {
        let before = self.digest_part(task);
        let was = std::mem::replace(&mut self.tasks[task].is_given_up, is_given_up);
        let count = &mut self.tasks[task.kind].given_up;
        *count = *count + u32::from(is_given_up) - u32::from(was);
        self.update_digest(task, before, cluster);
    }

    pub(super) fn accept_failure(&mut self, failure: AttemptFailure, cluster: &mut Cluster) {
        let AttemptId { task, number } = failure.attempt;
        self.tasks[task].troubles_mut().failures.push(number);
        self.tally.count_failure(task.kind);
        self.failure_count += 1;
        if self.failures.len() == FAILURES_KEPT {
            self.failures.pop_front();
        }
        self.failures.push_back(failure);

        let (failures, policy) =
            (self.tasks[task].troubles().failures.len(), self.policy().of(task.kind));
        if failures < policy.max_attempts as usize {
            return;
        }
        let stage = &self.tasks[task.kind];
        let is_tolerated = u64::from(stage.given_up + 1) * 100
            <= u64::from(policy.failures_percent) * u64::from(stage.total());
        if is_tolerated || (task.kind, task.index) == (TaskKind::Cleanup, ABORT) {
            self.set_given_up(task, true, cluster);
            self.replace_winner(task, None, cluster);
            self.kill_attempts_of(task, cluster);
        } else {
            let times = if failures == 1 { "once".into() } else { format!("{failures} times") };
            let what = match task.kind {
                TaskKind::Setup => "preparing its output".into(),
                TaskKind::Cleanup => "committing its output".into(),
                _ => task.to_string(),
            };
            self.end(Ending::Fail(format!("{what} failed {times}")), cluster);
        }
    }

    fn on_input_lost(
        &mut self,
        maps: &[AttemptId],
        cause: &str,
        reader: TrackerId,
        cluster: &mut Cluster,
    ) {
        let mut suspects = Vec::new();
        for &AttemptId { task, number } in maps {
            if task.kind != TaskKind::Map || !self.tasks.has(task) {
                continue;
            }
            let map = &mut self.tasks[task];
            // The map may have run again since the reduce was told where it is.
            let Some(winner) = map.winner.as_mut().filter(|it| it.number == number) else {
                continue;
            };
            let Some(holder) = winner.holder else { continue };
            // A tracker that is on its way out says nothing about the map or the reader.
            if cluster.trackers[holder].is_connected() {
                winner.is_unfetchable = true;
                map.troubles_mut().times_unfetchable += 1;
                map.troubles_mut().failed_on.push(holder);
                suspects.push(holder);
                suspects.extend((map.troubles().times_unfetchable > 1).then_some(reader));
            }
            if map.troubles().times_unfetchable > MAX_TIMES_UNFETCHABLE {
                let reason = format!(
                    "the output of {task} was made again {MAX_TIMES_UNFETCHABLE} times, and still \
                     cannot be fetched: {cause}\n\
                     help: check the trackers' disks, and that they reach each other's --listen port"
                );
                return self.end(Ending::Fail(reason), cluster);
            }
            self.set_holder(task, None, cluster);
            self.refresh(task, cluster);
        }
        suspects.sort_unstable();
        suspects.dedup();
        suspects.into_iter().for_each(|tracker| self.strike(tracker, cluster));
    }

    fn strike(&mut self, tracker: TrackerId, cluster: &mut Cluster) {
        let limit = self.policy().failures_per_tracker;
        let member = self.enlist(tracker, cluster);
        member.strikes += 1;
        if member.strikes >= limit && self.shunned.insert(tracker) {
            log::warn!("{} avoids tracker {}", self.id(), cluster.trackers[tracker].info.name);
            cluster.has_new_work = true;
        }
    }

    /// Its attempts and map output are made again, at no charge to their tasks.
    pub fn on_tracker_lost(&mut self, tracker: TrackerId, cluster: &mut Cluster) {
        self.keep_only(tracker, &Default::default(), cluster);
        self.members.remove(&tracker);
        self.stop_telling(tracker);
        self.shunned.remove(&tracker);
        self.placement.waiting.remove(&tracker);
        self.journal(Entry::Left(tracker), cluster);
    }

    /// Reruns are free of charge, but a task that takes its tracker down must not go on for ever.
    pub(super) fn check_launch_limit(&mut self, task: TaskId, cluster: &mut Cluster) {
        if self.tasks[task].launches + 10 < ATTEMPTS_PER_GENERATION
            || self.tasks.status(task) == Status::Done
        {
            return;
        }
        if (task.kind, task.index) == (TaskKind::Cleanup, ABORT) {
            self.set_given_up(task, true, cluster);
            self.kill_attempts_of(task, cluster);
        } else {
            let launches = self.tasks[task].launches;
            self.end(Ending::Fail(format!("{task} was started {launches} times")), cluster);
        }
    }
}

/// The last lines of `text`.
fn tail(text: &str) -> &str {
    let text = text.trim_end();
    let text = &text[text.ceil_char_boundary(text.len().saturating_sub(TAIL_BYTES))..];
    text.rmatch_indices('\n').nth(TAIL_LINES - 1).map_or(text, |(at, _)| &text[at + 1..])
}
