//! Faults that have bitten Hadoop and Spark, one story each. The promises are checked throughout.

use millrun::model::TaskKind::{Cleanup, Map, Reduce};
use millrun::model::{JobId, settings};
use millrun_protocol::report::JobState::{Failed, Killed, Succeeded};

use crate::sim::{Accidents, Shape, Sim, TRACKER_EXPIRY, maps};

fn two_trackers() -> Sim {
    Sim::with_trackers(&["ash", "birch"])
}

/// A job with a map on ash and one on birch, whose reduces are held.
fn mid_shuffle(sim: &mut Sim, shape: Shape) -> JobId {
    // With no copies made ahead, each reduce has to fetch for itself.
    let shape = shape.set(settings::SLOW_START, 1);
    let job =
        sim.submit(shape.stored_on(&["ash", "birch"]).set(settings::REDUCE_SPECULATIVE, false));
    (0..3).for_each(|reduce| sim.hold(job.task(Reduce, reduce)));
    sim.run_until_launched(job.task(Reduce, 0), 1);
    job
}

#[track_caller]
fn finish_without_blame(sim: &mut Sim, job: JobId) {
    (0..3).for_each(|reduce| sim.release(job.task(Reduce, reduce)));
    assert_eq!(sim.run_to_end(job), Succeeded);
    assert_eq!(sim.report(job).failure_count, 0, "no task is to blame");
    sim.run_until_clean();
}

#[test]
fn a_straggler_is_overtaken_by_a_backup() {
    let mut sim = two_trackers();
    let job = sim.submit(maps(2).reduces(1).stored_on(&["ash", "birch"]));
    sim.hold_on("ash", job.task(Map, 0));
    finish_without_blame(&mut sim, job);
    assert_eq!(sim.trackers_that_ran(job.task(Map, 0)), ["ash", "birch"]);
    assert!(sim.report(job).job.elapsed_ms < 10_000);
}

#[test]
fn of_two_attempts_that_finish_together_one_commits() {
    let mut sim = two_trackers();
    let job = sim.submit(maps(2));
    sim.hold(job.task(Map, 0));
    sim.run_until_launched(job.task(Map, 0), 2);
    sim.advance(1_000);
    sim.release(job.task(Map, 0));
    finish_without_blame(&mut sim, job);
}

#[test]
fn a_commit_is_repeated_elsewhere_when_its_tracker_dies() {
    let mut sim = two_trackers();
    let job = sim.submit(maps(1));
    let committer = sim.run_until_launched(job.task(Cleanup, 0), 1);
    sim.kill_tracker(&committer);
    finish_without_blame(&mut sim, job);
}

#[test]
fn a_commit_that_cannot_be_done_is_no_success() {
    let mut sim = two_trackers();
    let job = sim.submit(maps(1).poison(Cleanup, 0));
    assert_eq!(sim.run_to_end(job), Failed);
}

#[test]
fn a_job_that_has_begun_to_commit_outlives_its_master_and_a_kill() {
    for delay in [0, 700, 1_000] {
        let mut sim = two_trackers();
        let job = sim.submit(maps(1).reduces(1));
        sim.run_until_launched(job.task(Cleanup, 0), 1);
        sim.advance(delay);
        sim.cut_masters_power();
        sim.start_master();
        sim.kill(job);
        finish_without_blame(&mut sim, job);
        assert_eq!(sim.trackers_that_ran(job.task(Reduce, 0)).len(), 1);
    }
}

#[test]
fn a_commit_may_take_longer_than_the_tracker_expiry() {
    let mut sim = two_trackers();
    let job = sim.submit(maps(1));
    sim.hold(job.task(Cleanup, 0));
    sim.advance(5 * TRACKER_EXPIRY);
    sim.release(job.task(Cleanup, 0));
    finish_without_blame(&mut sim, job);
    assert_eq!(sim.trackers_that_ran(job.task(Cleanup, 0)).len(), 1);
}

#[test]
fn a_finished_map_runs_again_when_its_tracker_is_lost() {
    for lose in [Sim::unplug, Sim::kill_tracker] {
        let mut sim = two_trackers();
        let job = mid_shuffle(&mut sim, maps(2).reduces(3));
        lose(&mut sim, "ash");
        sim.advance(TRACKER_EXPIRY);
        sim.kill_tracker("ash");
        finish_without_blame(&mut sim, job);
        assert_eq!(sim.trackers_that_ran(job.task(Map, 0)), ["ash", "birch"]);
        assert_eq!(sim.trackers_that_ran(job.task(Map, 1)), ["birch"]);
    }
}

#[test]
fn late_and_repeated_messages_revive_nothing() {
    for seed in 0..50 {
        let mut sim = Sim::new(seed, &["ash", "birch"]);
        sim.accidents =
            Accidents { message_late: 0.1, message_repeated: 0.9, ..Default::default() };
        let job = sim.submit(maps(4).reduces(2).with_random_maps());
        finish_without_blame(&mut sim, job);
    }
}

#[test]
fn a_tracker_that_was_given_up_rejoins_and_works_again() {
    let mut sim = Sim::with_trackers(&["ash"]);
    let job = mid_shuffle(&mut sim, maps(2).reduces(2));
    sim.unplug("ash");
    sim.advance(3 * TRACKER_EXPIRY);
    sim.plug_in("ash");
    finish_without_blame(&mut sim, job);
    assert_eq!(sim.trackers_that_ran(job.task(Map, 0)).len(), 1, "its map output is still good");
}

#[test]
fn one_reduce_is_enough_to_move_the_maps_of_a_hung_shuffle_service() {
    let mut sim = two_trackers();
    let job = mid_shuffle(&mut sim, maps(2).reduces(1));
    let (hung, its_map) = match sim.trackers_that_ran(job.task(Reduce, 0))[0] {
        "ash" => ("birch", 1),
        _ => ("ash", 0),
    };
    sim.hang_shuffle(hung, true);
    finish_without_blame(&mut sim, job);
    assert!(sim.trackers_that_ran(job.task(Map, its_map)).len() > 1);
    assert!(sim.report(job).job.elapsed_ms < 30_000);
}

#[test]
fn a_fetch_failure_for_an_attempt_that_has_been_replaced_changes_nothing() {
    let mut sim = Sim::with_trackers(&["ash//2", "birch//2"]);
    let job = mid_shuffle(&mut sim, maps(2).reduces(2));
    sim.wipe_disk("ash");
    sim.release(job.task(Reduce, 0));
    sim.run_until_launched(job.task(Reduce, 0), 2);
    finish_without_blame(&mut sim, job);
    assert_eq!(sim.trackers_that_ran(job.task(Map, 0)).len(), 2);
}

#[test]
fn reduces_that_fill_every_slot_give_way_to_a_lost_map() {
    let mut sim = two_trackers();
    let job = mid_shuffle(&mut sim, maps(2).reduces(3));
    sim.wipe_disk("ash");
    finish_without_blame(&mut sim, job);
}

#[test]
fn a_job_ends_when_only_trackers_that_it_shuns_are_left() {
    let mut sim = two_trackers();
    let job = sim.submit(maps(20).failing_on("ash"));
    sim.run_until("three failures", |sim| sim.report(job).failure_count >= 3);
    sim.kill_tracker("birch");
    assert_eq!(sim.run_to_end(job), Failed);
}

#[test]
fn a_tracker_that_fails_tasks_is_avoided_by_the_job_and_in_the_end_by_all() {
    let mut sim = two_trackers();
    let mut failures = || {
        let job = sim.submit(maps(12).failing_on("ash"));
        assert_eq!(sim.run_to_end(job), Succeeded);
        sim.report(job).failure_count
    };
    assert_eq!([(); 5].map(|()| failures()), [3, 3, 3, 3, 0]);
}

#[test]
fn reduces_do_not_wait_for_maps_whose_failure_is_tolerated() {
    let mut sim = two_trackers();
    for (percent, state) in [(25, Succeeded), (24, Failed)] {
        let shape = maps(4).reduces(2).poison(Map, 2);
        let job = sim.submit(shape.set(settings::MAP_FAILURES_PERCENT, percent));
        assert_eq!(sim.run_to_end(job), state);
        assert_eq!(sim.trackers_that_ran(job.task(Map, 2)).len(), 4);
    }
}

#[test]
fn a_restart_in_mid_shuffle_adopts_running_attempts_and_reruns_nothing() {
    let mut sim = two_trackers();
    let job = mid_shuffle(&mut sim, maps(2).reduces(3));
    sim.advance(100);
    sim.kill_master();
    sim.advance(2 * TRACKER_EXPIRY);
    sim.start_master();
    sim.advance(1_000);
    finish_without_blame(&mut sim, job);
    assert_eq!(sim.launches().filter(|it| matches!(it.task.kind, Map | Reduce)).count(), 5);
}

#[test]
fn a_kill_survives_a_restart() {
    let mut sim = two_trackers();
    let job = mid_shuffle(&mut sim, maps(2).reduces(1));
    sim.kill(job);
    sim.cut_masters_power();
    assert_eq!(sim.run_to_end(job), Killed);
    sim.run_until_clean();
}

#[test]
fn a_finished_reduce_runs_again_only_if_a_rerun_map_gives_other_output() {
    for (shape, runs) in [(maps(2).with_random_maps(), 2), (maps(2), 1)] {
        let mut sim = two_trackers();
        let job = mid_shuffle(&mut sim, shape.reduces(2));
        sim.release(job.task(Reduce, 0));
        sim.run_until("a reduce's end", |sim| sim.report(job).job.reduces.done == 1);
        sim.wipe_disk("ash");
        finish_without_blame(&mut sim, job);
        assert_eq!(sim.trackers_that_ran(job.task(Reduce, 0)).len(), runs);
    }
}

#[test]
fn a_tracker_that_rejoins_drops_an_ended_jobs_files_and_keeps_the_next_ones() {
    let mut sim = Sim::with_trackers(&["ash//2"]);
    let ended = mid_shuffle(&mut sim, maps(2).reduces(1));
    let next = mid_shuffle(&mut sim, maps(2).reduces(1));
    sim.unplug("ash");
    sim.kill(ended);
    sim.advance(3 * TRACKER_EXPIRY);
    sim.plug_in("ash");
    finish_without_blame(&mut sim, next);
    assert_eq!(sim.trackers_that_ran(next.task(Map, 0)).len(), 1);
}

#[test]
fn a_flood_of_fetch_failures_reruns_a_map_once() {
    let mut sim = Sim::with_trackers(&["ash//100", "birch//100"]);
    let job = mid_shuffle(&mut sim, maps(2).reduces(200));
    sim.wipe_disk("ash");
    finish_without_blame(&mut sim, job);
    assert_eq!(sim.trackers_that_ran(job.task(Map, 0)).len(), 2);
}
