//! Random jobs under random faults. `MILLRUN_SEEDS=FIRST..END` chooses other seeds.

use millrun::model::{TaskKind, settings};
use millrun_protocol::command::{Command, Duty};
use millrun_protocol::report::ClusterStatus;
use rand::Rng;
use rand::seq::IndexedRandom;

use crate::sim::{Accidents, Shape, Sim, maps};

const TRACKERS: [&str; 5] =
    ["ash/north/2", "birch/north", "cedar/south", "elm/south/3", "fir/west"];

#[test]
fn promises_hold_and_jobs_end_under_any_faults() {
    let seeds = std::env::var("MILLRUN_SEEDS").unwrap_or_else(|_| "0..1000".into());
    let (first, end) = seeds.split_once("..").expect("MILLRUN_SEEDS is FIRST..END");
    let fails = |&seed: &u64| std::panic::catch_unwind(|| simulate(seed)).is_err();
    let failed: Vec<u64> =
        (first.parse().unwrap()..end.parse().unwrap()).filter(fails).take(10).collect();
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
}

#[test]
fn a_repeated_hello_does_not_bring_back_a_tracker_as_it_once_was() {
    simulate(1_216);
}

#[test]
fn a_reduce_that_ran_without_a_tolerated_map_does_not_outlive_the_record_of_that() {
    [5_094, 7_546].into_iter().for_each(simulate);
}

fn simulate(seed: u64) {
    let trackers = &TRACKERS[..1 + seed as usize % TRACKERS.len()];
    let mut sim = Sim::new(seed, trackers);
    // Each seed leaves some kinds of fault out, so that the others get far.
    let mut rate =
        |most: f64| if sim.random.random() { sim.random.random_range(0.0..most) } else { 0.0 };
    sim.accidents = Accidents {
        message_lost: rate(0.05),
        message_late: rate(0.1),
        message_repeated: rate(0.3),
        attempt_fails: rate(0.4),
        attempt_straggles: rate(0.3),
        master_crashes: rate(0.03),
    };
    let kinds: Vec<u32> =
        (0..12).filter(|&kind| kind == 0 || sim.random.random_bool(0.7)).collect();
    let longest_calm = *[500, 2_000, 8_000].choose(&mut sim.random).unwrap();
    let has_operator = seed % 2 == 1;
    for turn in 0..40 {
        let kind = if turn == 0 { 0 } else { *kinds.choose(&mut sim.random).unwrap() };
        strike(&mut sim, kind, trackers);
        if has_operator {
            operate(&mut sim, trackers);
        }
        let calm = sim.random.random_range(0..longest_calm);
        sim.advance(calm);
    }

    sim.accidents = Accidents::default();
    sim.start_master();
    trackers.iter().for_each(|tracker| heal(&mut sim, tracker));
    trackers.iter().filter(|_| has_operator).for_each(|it| set_duty(&mut sim, it, Duty::Working));
    for job in sim.jobs() {
        sim.run_to_end(job);
    }
    let ClusterStatus { trackers, queues, .. } = sim.status();
    assert!(trackers.iter().all(|it| (it.busy_slots, it.reserved_mb) == (0, 0)));
    assert!(queues.iter().all(|it| (it.busy_slots, it.running_jobs, it.waiting_jobs) == (0, 0, 0)));
    sim.run_until_clean();
}

fn strike(sim: &mut Sim, kind: u32, trackers: &[&str]) {
    let tracker = trackers.choose(&mut sim.random).unwrap();
    match kind {
        0 => {
            let shape = random_shape(sim);
            sim.try_submit(shape);
        }
        1 => sim.kill_tracker(tracker),
        2 => sim.unplug(tracker),
        3 => sim.break_connection(tracker),
        4 => sim.wipe_disk(tracker),
        5 => sim.hang_shuffle(tracker, true),
        6 => sim.set_sickness(tracker, Some("ERROR")),
        7 => sim.cut_masters_power(),
        8 => sim.jobs().choose(&mut sim.random).into_iter().for_each(|&job| sim.kill(job)),
        _ => heal(sim, tracker),
    }
}

fn operate(sim: &mut Sim, trackers: &[&str]) {
    const QUEUES: [&str; 4] = [
        "{}",
        r#"{"default": {"maximum_share": 30, "order": "fair"}, "other": {"weight": 2}}"#,
        r#"{"default": {"max_running_jobs": 1}, "other": {"guaranteed_share": 50}}"#,
        r#"{"other": {"user_max_running_jobs": 1, "user_maximum_share": 50}}"#,
    ];
    let tracker = trackers.choose(&mut sim.random).unwrap();
    match sim.random.random_range(0..12) {
        choice @ 0..4 => sim.configure(QUEUES[choice]),
        4 => set_duty(sim, tracker, Duty::Draining),
        5 => set_duty(sim, tracker, Duty::Excluded),
        6 => {
            let shape = random_shape(sim).set(settings::QUEUE, "other");
            sim.try_submit(shape.set(settings::MAP_MEMORY_MB, 5_000));
        }
        7 => {
            let latest = sim.launches().filter(|it| it.task.kind == TaskKind::Map).last();
            latest.into_iter().for_each(|attempt| sim.command(Command::KillAttempt(attempt)));
        }
        _ => set_duty(sim, tracker, Duty::Working),
    }
}

fn set_duty(sim: &mut Sim, tracker: &str, duty: Duty) {
    sim.command(Command::SetDuty(tracker.split('/').next().unwrap().into(), duty));
}

fn heal(sim: &mut Sim, tracker: &str) {
    sim.plug_in(tracker);
    sim.hang_shuffle(tracker, false);
    sim.start_tracker(tracker);
    sim.set_sickness(tracker, None);
}

fn random_shape(sim: &mut Sim) -> Shape {
    let random = &mut sim.random;
    let hosts = ["ash", "cedar", "fir", "gone"];
    let hosts: Vec<_> =
        (0..random.random_range(0..8)).map(|_| *hosts.choose(random).unwrap()).collect();
    let mut shape = (maps(random.random_range(0..8)).reduces(random.random_range(0..6)))
        .stored_on(&hosts)
        .set(settings::JOB_PRIORITY, ["HIGH", "NORMAL", "LOW"].choose(random).unwrap())
        .set(settings::MAP_ATTEMPTS, random.random_range(1..5))
        .set(settings::MAP_FAILURES_PERCENT, [0, 0, 50].choose(random).unwrap())
        .set(settings::REDUCE_FAILURES_PERCENT, [0, 0, 50].choose(random).unwrap());
    if random.random() {
        shape = shape.with_random_maps();
    }
    match random.random_range(0..16) {
        0 => shape.poison(TaskKind::Map, 1),
        1 => shape.poison(TaskKind::Reduce, 0),
        2 => shape.poison(TaskKind::Cleanup, 0),
        3 => shape.failing_on("ash"),
        _ => shape,
    }
}
