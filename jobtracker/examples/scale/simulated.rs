//! Runs one job on the core, loses a tracker halfway, and times every step.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use millrun::model::{AttemptId, JobId, counters};
use millrun_jobtracker::core::{Core, Effect, Entry, Event, Time};
use millrun_protocol::heartbeat::{Action, BeatReply, Heartbeat, TrackerId};
use millrun_protocol::report::{JobReport, JobState};
use millrun_protocol::rpc::MAX_HOLD;
use millrun_tasktracker::ledger::Ledger;
use rand::SeedableRng;
use rand_pcg::Pcg64;
use serde_json::{Value, json};

use crate::fixture::{self, Size, milliseconds};

const TRACKER_EXPIRY_MS: Time = 20_000;
const POLL_MS: Time = 1_000;
const JOB: JobId = JobId { epoch: 1, number: 1 };

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Happening {
    /// Unless the tracker has sent a later beat than this one.
    IdleBeat(u32, u64),
    End(u32, AttemptId),
    Poll,
}

struct Simulation {
    size: Size,
    core: Core,
    now: Time,
    agenda: BinaryHeap<Reverse<(Time, Happening)>>,
    /// Each tracker's last beat, without its news. `None` once it is lost.
    beats: Vec<Option<Heartbeat>>,
    digest: u64,
    random: Pcg64,
    launches: u64,
    events: u64,
    busy: Duration,
    worst: BTreeMap<&'static str, Duration>,
    end: Option<JobReport>,
}

pub fn run(size: Size) -> Result<Value> {
    let mut simulation = Simulation {
        size,
        core: Core::new(0, JOB.epoch, TRACKER_EXPIRY_MS),
        now: 0,
        agenda: [Reverse((POLL_MS, Happening::Poll))].into(),
        beats: Vec::new(),
        digest: 0,
        random: Pcg64::seed_from_u64(1),
        launches: 0,
        events: 0,
        busy: Duration::ZERO,
        worst: BTreeMap::new(),
        end: None,
    };
    (0..size.trackers).for_each(|tracker| simulation.join(tracker));
    simulation.step("submission", Event::Submit(size.job(JOB)?));
    let report = simulation.run_to_end();
    ensure!(report.job.state == JobState::Succeeded, "the job {}", report.job.state);

    let Simulation { launches, events, busy, worst, .. } = simulation;
    let worst: BTreeMap<_, _> = worst.into_iter().map(|(k, it)| (k, milliseconds(it))).collect();
    let [local, all] = [counters::NODE_LOCAL_MAPS, counters::LAUNCHED_MAPS]
        .map(|name| report.counters.get(name) as f64);
    Ok(json!({
        "assignments": launches,
        "events": events,
        "core_seconds": busy.as_secs_f64(),
        "node_local_share": local / all,
        "worst_ms": worst,
        "peak_mb": peak_megabytes()?,
    }))
}

impl Simulation {
    fn join(&mut self, tracker: u32) {
        let mut ledger = Ledger::new(TrackerId(tracker.into()), Vec::new());
        let hello = ledger.next_beat(&fixture::tracker(tracker));
        self.beats.push(Some(Heartbeat { hello: None, ..hello.clone() }));
        self.step("heartbeat", Event::Heartbeat(hello));
    }

    fn run_to_end(&mut self) -> JobReport {
        loop {
            if let Some(report) = self.end.take() {
                return report;
            }
            if self.launches > u64::from(self.size.maps / 2)
                && let Some(Heartbeat { tracker, number: beat, .. }) = self.beats[0].take()
            {
                self.step("lost tracker", Event::Disconnected { tracker, beat });
            }
            let Reverse((next, _)) = *self.agenda.peek().expect("the client always polls again");
            if let Some(deadline) = self.core.next_deadline().filter(|&it| it <= next) {
                self.now = self.now.max(deadline);
                self.step("tick", Event::Tick);
            } else if let Some(Reverse((_, happening))) = self.agenda.pop() {
                self.now = next;
                self.on(happening);
            }
        }
    }

    fn on(&mut self, happening: Happening) {
        match happening {
            Happening::IdleBeat(tracker, last) => {
                if self.beats[tracker as usize].as_ref().is_some_and(|it| it.number == last) {
                    self.beat(tracker, None);
                }
            }
            Happening::End(tracker, attempt) => self.beat(tracker, Some(attempt)),
            Happening::Poll => {
                let started = Instant::now();
                std::hint::black_box(self.core.report(JOB));
                self.charge("report", started.elapsed());
                self.after(POLL_MS, Happening::Poll);
            }
        }
    }

    fn beat(&mut self, tracker: u32, ended: Option<AttemptId>) {
        let Some(last) = &mut self.beats[tracker as usize] else { return };
        last.number += 1;
        let ended = ended.map(|it| self.size.success_of(it, self.digest)).into_iter().collect();
        let beat = Heartbeat { ended, ..last.clone() };
        if beat.may_be_held() {
            self.after(MAX_HOLD.as_millis() as Time, Happening::IdleBeat(tracker, beat.number));
        }
        self.step("heartbeat", Event::Heartbeat(beat));
    }

    fn step(&mut self, mut kind: &'static str, event: Event) {
        let started = Instant::now();
        let effects = self.core.step(self.now, event);
        let elapsed = started.elapsed();
        for effect in effects {
            match effect {
                Effect::Journal(_, Entry::Left(_)) => kind = "lost tracker",
                Effect::Journal(_, Entry::Ending(_)) => kind = "end",
                Effect::Retire(report) => (kind, self.end) = ("end", Some(report)),
                Effect::Reply { tracker, reply: BeatReply::Actions(actions), .. } => {
                    self.on_actions(tracker.0 as u32, actions);
                }
                _ => {}
            }
        }
        self.charge(kind, elapsed);
    }

    fn on_actions(&mut self, tracker: u32, actions: Vec<Action>) {
        let Some(last) = &mut self.beats[tracker as usize] else { return };
        last.actions_received += actions.len() as u64;
        let next = Happening::IdleBeat(tracker, last.number);
        self.after(1, next);
        for action in actions {
            match action {
                Action::Launch(attempt, _) => {
                    self.launches += 1;
                    let duration = self.size.duration_of(attempt, &mut self.random);
                    self.after(duration.as_millis() as Time, Happening::End(tracker, attempt));
                }
                Action::Locate(_, outputs) => self.digest = outputs.digest,
                _ => {}
            }
        }
    }

    fn after(&mut self, delay_ms: Time, happening: Happening) {
        self.agenda.push(Reverse((self.now + delay_ms, happening)));
    }

    fn charge(&mut self, kind: &'static str, elapsed: Duration) {
        self.events += 1;
        self.busy += elapsed;
        let worst = self.worst.entry(kind).or_default();
        *worst = elapsed.max(*worst);
    }
}

/// Of this whole process, so with the simulated trackers.
fn peak_megabytes() -> Result<u64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(peak.context("the kernel gives no peak")?.trim().parse::<u64>()? * 1024 / 1_000_000)
}
