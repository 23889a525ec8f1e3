//! What attempts do on a simulated tracker.

use std::sync::Arc;

use millrun::model::{AttemptId, Counters, TaskId, TaskKind};
use millrun::runner::protocol::{OutputFile, Progress};
use millrun_protocol::heartbeat::{AttemptEnd, Outcome, Success, Work};
use millrun_protocol::locations::{Holder, MapOutputs, Peer};
use millrun_tasktracker::ledger::Order;
use rand::Rng;

use crate::sim::output::Contents;
use crate::sim::promises::TASKS_COUNTED;
use crate::sim::{Happening, Sim};

pub struct Running {
    work: Work,
    locations: Arc<MapOutputs>,
    is_killed: bool,
    pub is_syncing: bool,
}

impl Running {
    pub fn uses_slot(&self) -> bool {
        !self.is_killed && !matches!(self.work, Work::Chore { .. })
    }
}

impl Sim {
    pub fn start_syncing(&mut self, name: &str, id: AttemptId) {
        let node = self.node(name);
        let process = self.nodes[node].process.as_mut().unwrap();
        process.running.get_mut(&id).unwrap().is_syncing = true;
        process.ledger.on_syncing(id);
        self.send_news(node);
    }

    pub fn set_progress(&mut self, name: &str, id: AttemptId, fraction: f32) {
        let node = self.node(name);
        let progress = Progress { fraction, ..Progress::default() };
        self.nodes[node].process.as_mut().unwrap().ledger.on_progress(id, progress);
        self.send_news(node);
        self.advance(100);
    }

    pub(super) fn obey(&mut self, node: usize, order: Order) {
        let Some(process) = &mut self.nodes[node].process else { return };
        let doomed: Vec<AttemptId> = match order {
            Order::Join(brief) => return process.jobs.extend([brief.id]),
            Order::Launch(id, work, locations) => {
                let running = Running { work, locations, is_killed: false, is_syncing: false };
                assert!(!running.uses_slot() || process.jobs.contains(&id.task.job), "no brief");
                process.running.insert(id, running);
                assert!(self.launches().all(|earlier| earlier != id), "{id} is launched twice");
                self.launches.push((id, node));
                let slowness = if self.chance(self.accidents.attempt_straggles) { 30 } else { 1 };
                let duration = self.random.random_range(500..1_000) * slowness;
                return self.after(duration, Happening::AttemptEnds(node, id));
            }
            Order::Prefetch(job, news) => return self.prefetch(node, job, &news),
            Order::Kill(id) => vec![id],
            Order::Purge(job) => {
                process.jobs.remove(&job);
                process.map_outputs.retain(|map, _| map.task.job != job);
                process.copies.remove(&job);
                process.running.keys().copied().filter(|id| id.task.job == job).collect()
            }
        };
        for id in doomed {
            let running = self.nodes[node].process.as_mut().and_then(|it| it.running.get_mut(&id));
            // Nothing stops a setup or cleanup task.
            if let Some(running) = running.filter(|running| running.uses_slot()) {
                running.is_killed = true;
                self.after(5, Happening::AttemptEnds(node, id));
            }
        }
    }

    pub(in crate::sim) fn end_attempt(&mut self, node: usize, id: AttemptId) {
        let is_held = [None, Some(node)].iter().any(|&at| self.holds.contains(&(id.task, at)));
        let Some(process) = &mut self.nodes[node].process else { return };
        if is_held && process.running.get(&id).is_some_and(|running| !running.is_killed) {
            return self.after(100 - self.now % 100, Happening::AttemptEnds(node, id));
        }
        let Some(running) = process.running.remove(&id) else { return };
        let outcome = self.perform(node, id, running).unwrap_or_else(|message| {
            *self.job(id.task.job).failures.entry(id.task).or_default() += 1;
            Outcome::Failed { message: message.into(), status: String::new() }
        });
        let end = AttemptEnd { attempt: id, outcome, log: Default::default() };
        self.nodes[node].process.iter_mut().for_each(|it| it.ledger.on_ended(end.clone()));
        self.send_news(node);
    }

    fn perform(
        &mut self,
        node: usize,
        id: AttemptId,
        it: Running,
    ) -> Result<Outcome, &'static str> {
        if it.is_killed {
            return Ok(Outcome::Killed);
        }
        let (is_unlucky, fresh_version) =
            (self.chance(self.accidents.attempt_fails), self.next_serial());
        let job = &self.jobs[&id.task.job];
        let is_doomed = job.shape.poisoned.contains(&(id.task.kind, id.task.index))
            || it.uses_slot()
                && job.shape.bad_tracker.as_ref() == Some(&self.nodes[node].info.name);
        // Once the output is there, a commit has nothing left to fail at.
        if (is_doomed || is_unlucky) && job.output.committed.is_none() {
            return Err("it failed");
        }
        let version = if job.shape.is_random { fresh_version } else { 0 };
        let has_reduces = job.spec.brief.context.reduces > 0;
        let mut success = Success::default();
        let contents = match it.work {
            Work::Chore { epoch, step, .. } => {
                self.job(id.task.job).output.perform(epoch, &step)?;
                return Ok(Outcome::Succeeded(success));
            }
            Work::Map(_) if has_reduces => {
                success.digest = version;
                self.nodes[node].process.as_mut().map(|it| it.map_outputs.insert(id, version));
                None
            }
            Work::Map(_) => Some(Contents::new()),
            Work::Reduce => match self.fetch(node, id.task, &it.locations) {
                Ok(contents) => {
                    success.digest = it.locations.digest;
                    Some(contents)
                }
                Err(maps) => {
                    self.job(id.task.job).failed_fetches += 1;
                    return Ok(Outcome::InputLost { maps, cause: "no answer".into() });
                }
            },
        };
        if let Some(contents) = contents {
            self.job(id.task.job).output.attempts.insert(id, contents);
            success.files.push(OutputFile { name: id.task.index.to_string(), len: 0 });
        }
        success.counters = counted_once(id.task.kind);
        Ok(Outcome::Succeeded(success))
    }

    /// The error lists the maps whose output cannot be had.
    fn fetch(
        &mut self,
        reader: usize,
        reduce: TaskId,
        from: &MapOutputs,
    ) -> Result<Contents, Vec<AttemptId>> {
        let (mut contents, mut lost) = (Contents::new(), Vec::new());
        let copies = self.claim_copies(reader, reduce);
        for Holder { peer, maps } in from.holders() {
            for map in maps.iter().map(|(_, map)| map.of(reduce.job)) {
                self.job(reduce.job).prefetched += usize::from(copies.contains_key(&map));
                match copies.get(&map).copied().or_else(|| self.read(reader, peer, map)) {
                    Some(version) => drop(contents.insert(map.task.index, version)),
                    None => lost.push(map),
                }
            }
        }
        if lost.is_empty() { Ok(contents) } else { Err(lost) }
    }

    /// The version of a map's output, if `reader` can get it.
    pub(super) fn read(&self, reader: usize, from: &Peer, map: AttemptId) -> Option<u64> {
        let (place, holder) = (self.node(&from.name), &self.nodes[self.node(&from.name)]);
        let is_cut_off =
            holder.is_unplugged || holder.is_shuffle_hung || self.nodes[reader].is_unplugged;
        let process = holder.process.as_ref();
        let process =
            process.filter(|it| it.id == from.tracker && (place == reader || !is_cut_off));
        process?.map_outputs.get(&map).copied()
    }
}

fn counted_once(kind: TaskKind) -> Counters {
    let mut counters = Counters::default();
    counters.add(TASKS_COUNTED[usize::from(kind == TaskKind::Reduce)], 1);
    counters
}
