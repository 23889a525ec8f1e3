//! Which task goes where, and when.

use millrun::model::TaskKind::{Map, Reduce};
use millrun::model::{JobId, counters, settings};
use millrun_protocol::report::JobState::Succeeded;

use crate::sim::{Sim, maps};

const TWO_RACKS: [&str; 3] = ["cedar/south", "birch/north", "ash/north"];

/// Node-local, rack-local and other maps.
fn locality(sim: &Sim, job: JobId) -> [i64; 3] {
    [counters::NODE_LOCAL_MAPS, counters::RACK_LOCAL_MAPS, counters::REMOTE_MAPS]
        .map(|name| sim.report(job).counters.get(name))
}

#[test]
fn each_map_goes_to_the_node_that_has_its_split() {
    let mut sim = Sim::with_trackers(&TWO_RACKS);
    let hosts = ["ash", "ash", "birch", "cedar", "cedar", "birch"];
    let job = sim.submit(maps(6).stored_on(&hosts));
    sim.run_to_end(job);
    for (host, map) in hosts.into_iter().zip(0..) {
        assert_eq!(sim.trackers_that_ran(job.task(Map, map)), [host]);
    }
    assert_eq!(locality(&sim, job), [6, 0, 0]);
}

#[test]
fn a_busy_nodes_map_waits_then_goes_to_its_rack_then_anywhere() {
    let mut sim = Sim::with_trackers(&TWO_RACKS);
    let job = sim.submit(maps(3).stored_on(&["ash"; 3]).set(settings::LOCALITY_WAIT_MS, 3_000));
    (0..3).for_each(|map| sim.hold(job.task(Map, map)));
    assert_eq!(sim.run_until_launched(job.task(Map, 0), 1), "ash");
    for (expected, wait) in
        [([1, 0, 0], 2_900), ([1, 1, 0], 200), ([1, 1, 0], 2_800), ([1, 1, 1], 200)]
    {
        sim.advance(wait);
        assert_eq!(locality(&sim, job), expected);
    }
    assert_eq!(sim.trackers_that_ran(job.task(Map, 1)), ["birch"]);
}

#[test]
fn a_map_does_not_wait_for_a_node_that_runs_no_tracker() {
    let mut sim = Sim::with_trackers(&TWO_RACKS);
    let job = sim.submit(maps(1).stored_on(&["oak"]).set(settings::LOCALITY_WAIT_MS, 60_000));
    sim.run_to_end(job);
    assert!(sim.report(job).job.elapsed_ms < 5_000);
    assert_eq!(locality(&sim, job), [0, 0, 1]);
}

#[test]
fn a_small_job_spreads_over_the_trackers() {
    let mut sim = Sim::with_trackers(&["ash//4", "birch//4"]);
    let job = sim.submit(maps(2));
    let places = [0, 1].map(|map| sim.run_until_launched(job.task(Map, map), 1));
    assert_ne!(places[0], places[1]);
}

#[test]
fn slots_go_by_priority_and_then_to_the_earlier_job() {
    let mut sim = Sim::with_trackers(&["ash"]);
    let blocker = sim.submit(maps(1));
    sim.hold(blocker.task(Map, 0));
    sim.run_until_launched(blocker.task(Map, 0), 1);
    let [low, first, second, high] = ["LOW", "NORMAL", "NORMAL", "HIGH"]
        .map(|priority| sim.submit(maps(1).reduces(1).set(settings::JOB_PRIORITY, priority)));
    sim.advance(2_000);
    sim.release(blocker.task(Map, 0));
    assert_eq!(sim.run_to_end(low), Succeeded);
    let tasks = sim.launches().map(|it| it.task).filter(|it| matches!(it.kind, Map | Reduce));
    let order: Vec<_> = tasks.skip(1).map(|task| task.job).collect();
    assert_eq!(order, [high, high, first, first, second, second, low, low]);
}

#[test]
fn an_unhealthy_tracker_gets_no_task_until_it_recovers() {
    let mut sim = Sim::with_trackers(&["ash"]);
    sim.set_sickness("ash", Some("ERROR fan"));
    sim.advance(100);
    let job = sim.submit(maps(1));
    sim.advance(60_000);
    assert_eq!(sim.launches().count(), 0);
    assert!(sim.report(job).reason.unwrap().contains("ERROR fan"));
    sim.set_sickness("ash", None);
    assert_eq!(sim.run_to_end(job), Succeeded);
}

#[test]
fn a_job_that_is_placed_and_dealt_in_several_steps_fills_every_slot_near_its_data() {
    let mut sim = Sim::with_trackers(&["ash/north/2500", "birch/south/2500"]);
    let hosts = [["ash"; 2_500], ["birch"; 2_500]].concat();
    let job = sim.submit(maps(5_000).stored_on(&hosts).set(settings::MAP_MEMORY_MB, 1));
    sim.run_until_launched(job.task(Map, 0), 1);
    // No map ends this soon.
    sim.advance(300);
    assert_eq!(locality(&sim, job), [5_000, 0, 0]);
}

#[test]
fn a_map_that_runs_again_goes_to_a_node_that_has_come_since() {
    let mut sim = Sim::with_trackers(&["ash/north", "birch/west", "cedar/south"]);
    sim.kill_tracker("birch");
    sim.advance(1_000);
    let job = sim.submit(maps(2).stored_on(&["birch"; 2]).set(settings::LOCALITY_WAIT_MS, 60_000));
    (0..2).for_each(|map| sim.hold(job.task(Map, map)));
    let first = sim.run_until_launched(job.task(Map, 0), 1);
    sim.start_tracker("birch");
    sim.advance(1_000);
    sim.kill_tracker(&first);
    assert_eq!(sim.run_until_launched(job.task(Map, 0), 2), "birch");
}

#[test]
fn a_slot_takes_its_next_task_while_the_last_ones_files_are_synced() {
    let mut sim = Sim::with_trackers(&["ash"]);
    let job = sim.submit(maps(3));
    (0..3).for_each(|map| sim.hold(job.task(Map, map)));
    sim.run_until_launched(job.task(Map, 0), 1);
    for (map, running) in [(0, 2), (1, 3)] {
        sim.start_syncing("ash", job.task(Map, map).attempt(0));
        sim.advance(1_000);
        assert_eq!(sim.report(job).job.maps.running, running);
    }
    (0..3).for_each(|map| sim.release(job.task(Map, map)));
    assert_eq!(sim.run_to_end(job), Succeeded);
    assert_eq!(sim.report(job).counters.get(counters::LAUNCHED_MAPS), 3);
}

#[test]
fn a_task_is_as_far_as_its_furthest_attempt_that_still_runs() {
    let mut sim = Sim::with_trackers(&["ash", "birch"]);
    let job = sim.submit(maps(2));
    let slow = job.task(Map, 0);
    sim.hold(slow);
    let [first, backup] = [1, 2].map(|count| sim.run_until_launched(slow, count));
    let maps_of = |sim: &Sim| (sim.report(job).job.maps.running, sim.report(job).job.maps.progress);
    sim.set_progress(&first, slow.attempt(0), 0.5);
    sim.set_progress(&backup, slow.attempt(1), 0.25);
    assert_eq!(maps_of(&sim), (1, 0.75));
    sim.kill_tracker(&first);
    sim.advance(1_000);
    assert_eq!(maps_of(&sim), (1, 0.625));
}
