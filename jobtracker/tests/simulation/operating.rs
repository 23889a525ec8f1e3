//! What operators do to trackers and attempts.

use millrun::model::TaskKind::{Map, Reduce};
use millrun_protocol::command::{Command, Duty};
use millrun_protocol::report::JobState::Succeeded;
use millrun_protocol::report::TrackerState;

use crate::sim::{Sim, maps};

fn state_of_ash(sim: &Sim) -> TrackerState {
    sim.status().trackers[0].state
}

#[test]
fn a_draining_tracker_finishes_its_task_and_serves_its_output() {
    let mut sim = Sim::with_trackers(&["ash", "birch"]);
    let job = sim.submit(maps(6).reduces(1).stored_on(&["ash"]));
    sim.hold(job.task(Reduce, 0));
    assert_eq!(sim.run_until_launched(job.task(Map, 0), 1), "ash");
    sim.command(Command::SetDuty("ash".into(), Duty::Draining));
    assert_eq!(sim.run_until_launched(job.task(Reduce, 0), 1), "birch");
    assert_eq!(state_of_ash(&sim), TrackerState::Draining);
    sim.release(job.task(Reduce, 0));
    assert_eq!(sim.run_to_end(job), Succeeded);
    let places: Vec<_> = (0..6).flat_map(|map| sim.trackers_that_ran(job.task(Map, map))).collect();
    assert_eq!(places, ["ash", "birch", "birch", "birch", "birch", "birch"]);
    assert_eq!(state_of_ash(&sim), TrackerState::Drained);
}

#[test]
fn an_excluded_trackers_work_runs_again_and_it_stays_out_after_a_restart() {
    let mut sim = Sim::with_trackers(&["ash", "birch"]);
    let job = sim.submit(maps(2).reduces(1).stored_on(&["ash", "birch"]));
    sim.hold(job.task(Map, 1));
    sim.run_until("a map", |sim| sim.report(job).job.maps.done == 1);
    sim.command(Command::SetDuty("ash".into(), Duty::Excluded));
    sim.release(job.task(Map, 1));
    assert_eq!(sim.run_to_end(job), Succeeded);
    assert_eq!(sim.trackers_that_ran(job.task(Map, 0)), ["ash", "birch"]);
    assert_eq!(sim.report(job).failure_count, 0);

    sim.kill_tracker("ash");
    sim.kill_tracker("birch");
    sim.start_tracker("ash");
    let job = sim.submit(maps(1));
    sim.advance(5_000);
    assert_eq!(state_of_ash(&sim), TrackerState::Excluded);
    assert!(sim.report(job).reason.unwrap().contains("draining or excluded"));
    sim.command(Command::SetDuty("ash".into(), Duty::Working));
    assert_eq!(sim.run_to_end(job), Succeeded);
}

#[test]
fn the_last_tracker_finishes_the_jobs_that_it_has_output_of_and_starts_no_other() {
    for reduces in [0, 2] {
        let mut sim = Sim::with_trackers(&["ash"]);
        let job = sim.submit(maps(1 + reduces).reduces(reduces));
        sim.run_until_launched(job.task(Map, 0), 1);
        let later = sim.submit(maps(1));
        sim.command(Command::SetDuty("ash".into(), Duty::Draining));
        assert_eq!(sim.run_to_end(job), Succeeded);
        sim.advance(5_000);
        assert_eq!(state_of_ash(&sim), TrackerState::Drained);
        assert!(sim.trackers_that_ran(later.task(Map, 0)).is_empty());
    }
}
