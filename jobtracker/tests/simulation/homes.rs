//! Reduces get homes while maps run, and homes hear where map output is.

use millrun::model::{JobId, TaskId, TaskKind, settings};
use millrun_protocol::command::{Command, Duty};
use millrun_protocol::report::JobState;

use crate::sim::{Shape, Sim, maps};

fn reduce(job: JobId, index: u32) -> TaskId {
    job.task(TaskKind::Reduce, index)
}

/// Runs all maps but the last, which is returned held.
fn almost_mapped(sim: &mut Sim, count: u32, shape: impl Fn(Shape) -> Shape) -> (JobId, TaskId) {
    let job = sim.submit(shape(maps(count).set(settings::MAP_SPECULATIVE, false)));
    let last = job.task(TaskKind::Map, count - 1);
    sim.hold(last);
    sim.run_until("the maps' end", |sim| sim.report(job).job.maps.done == count - 1);
    sim.advance(3_000);
    (job, last)
}

fn finish(sim: &mut Sim, held: TaskId) {
    sim.release(held);
    assert_eq!(sim.run_to_end(held.job), JobState::Succeeded);
    sim.run_until_clean();
}

#[test]
fn homes_go_by_slots_and_take_none() {
    let names = ["ash", "birch", "cedar"];
    let mut sim = Sim::with_trackers(&["ash//1", "birch//2", "cedar//3"]);
    let (job, last) = almost_mapped(&mut sim, 20, |job| job.reduces(6));
    let homes = names.map(|name| sim.home_of(name, job));
    assert_eq!(homes.clone().map(|home| home.len()), [1, 2, 3]);
    assert!(sim.launches().all(|attempt| attempt.task.kind != TaskKind::Reduce));

    finish(&mut sim, last);
    for (name, home) in names.into_iter().zip(homes) {
        home.for_each(|index| assert_eq!(sim.trackers_that_ran(reduce(job, index)), [name]));
    }
    assert_eq!(sim.segments_prefetched(job), 20 * 6);
}

#[test]
fn a_lone_reduce_runs_at_home_whoever_is_first_in_line() {
    for seed in 0..20 {
        let names = ["ash", "birch", "cedar"];
        let mut sim = Sim::new(seed, &names);
        let (job, last) = almost_mapped(&mut sim, 7, |job| job.reduces(1));
        let homes: Vec<_> =
            names.into_iter().filter(|it| !sim.home_of(it, job).is_empty()).collect();
        finish(&mut sim, last);
        assert_eq!(sim.trackers_that_ran(reduce(job, 0)), homes);
    }
}

#[test]
fn each_of_many_trackers_hears_of_each_map_once_however_many_reduces_there_are() {
    let names: Vec<_> = (0..70).map(|number| format!("t{number}")).collect();
    let mut sim = Sim::with_trackers(&names.iter().map(String::as_str).collect::<Vec<_>>());
    let (job, last) = almost_mapped(&mut sim, 100, |job| job.reduces(175));
    assert_eq!(sim.moves_told(job), 99 * 70);
    let mut sizes = names.iter().map(|name| sim.home_of(name, job).len());
    assert!(sizes.clone().sum::<usize>() == 175 && sizes.all(|size| (2..=3).contains(&size)));
    finish(&mut sim, last);
    assert_eq!(sim.moves_told(job), 100 * 70);
}

#[test]
fn an_idle_tracker_takes_a_busy_homes_last_reduces() {
    let mut sim = Sim::with_trackers(&["ash", "birch"]);
    let (job, last) =
        almost_mapped(&mut sim, 4, |job| job.reduces(8).set(settings::REDUCE_SPECULATIVE, false));
    let first = sim.home_of("ash", job).start;
    sim.hold(reduce(job, first));
    sim.release(last);
    sim.run_until("the others' end", |sim| sim.report(job).job.reduces.done == 7);
    assert_eq!(sim.home_of("ash", job), first..first + 1, "it is told to drop their copies");
    finish(&mut sim, reduce(job, first));
}

#[test]
fn nothing_is_copied_before_the_slow_start() {
    for (share, is_copied) in [(0.7, true), (0.8, false), (1.0, false)] {
        let mut sim = Sim::with_trackers(&["ash", "birch"]);
        let (job, last) =
            almost_mapped(&mut sim, 4, |job| job.reduces(2).set(settings::SLOW_START, share));
        assert_eq!(sim.moves_told(job) > 0, is_copied, "{share}");
        finish(&mut sim, last);
        assert_eq!(sim.segments_prefetched(job) > 0, is_copied, "{share}");
    }
}

#[test]
fn trackers_that_come_late_get_their_share() {
    let names = ["ash", "birch", "cedar", "elm"];
    let mut sim = Sim::with_trackers(&names);
    names[2..].iter().for_each(|name| sim.kill_tracker(name));
    sim.advance(1_000);
    let job = sim.submit(maps(60).reduces(8));
    sim.run_until("a home", |sim| sim.home_of("ash", job).len() == 4);
    names[2..].iter().for_each(|name| sim.start_tracker(name));
    sim.run_until("even homes", |sim| names.iter().all(|it| sim.home_of(it, job).len() == 2));
    assert_eq!(sim.run_to_end(job), JobState::Succeeded);
}

#[test]
fn a_home_that_is_lost_or_drained_or_forgotten_costs_only_time() {
    let faults: [fn(&mut Sim); 4] = [
        |sim| sim.kill_tracker("ash"),
        |sim| sim.command(Command::SetDuty("ash".into(), Duty::Draining)),
        |sim| sim.break_connection("ash"),
        |sim| {
            sim.cut_masters_power();
            sim.start_master();
        },
    ];
    for fault in faults {
        let mut sim = Sim::with_trackers(&["ash", "birch", "cedar"]);
        let (job, last) = almost_mapped(&mut sim, 9, |job| job.reduces(6).with_random_maps());
        assert_eq!(sim.home_of("ash", job).len(), 2);
        fault(&mut sim);
        finish(&mut sim, last);
        assert_eq!(sim.report(job).failure_count, 0);
        assert!((0..6).all(|index| sim.trackers_that_ran(reduce(job, index)).len() == 1));
    }
}
