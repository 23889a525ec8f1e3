//! Queues, shares, limits and memory.

use millrun::model::TaskKind::Map;
use millrun::model::{JobId, settings};
use millrun_protocol::command::Command;
use millrun_protocol::job::Priority;
use millrun_protocol::report::JobState::{Queued, Running, Succeeded};

use crate::sim::{Shape, Sim, maps};

const TWELVE_SLOTS: [&str; 3] = ["ash//4", "birch//4", "cedar//4"];

fn long_job_in(queue: &str) -> Shape {
    maps(2_000).set(settings::QUEUE, queue)
}

/// Each job's slots, on average, once earlier tasks have had time to end.
fn slots<const N: usize>(sim: &mut Sim, jobs: [JobId; N]) -> [u32; N] {
    sim.advance(10_000);
    let mut sums = [0; N];
    for _ in 0..100 {
        sim.advance(50);
        sums.iter_mut().zip(jobs).for_each(|(sum, job)| *sum += sim.report(job).job.maps.running);
    }
    sums.map(|sum| (sum + 50) / 100)
}

fn reason(sim: &Sim, job: JobId) -> String {
    sim.report(job).reason.unwrap_or_default()
}

#[test]
fn queues_share_by_weight_and_an_idle_share_is_lent() {
    let mut sim = Sim::with_trackers(&TWELVE_SLOTS);
    sim.configure(r#"{"etl": {"weight": 3}, "adhoc": {}}"#);
    let adhoc = sim.submit(long_job_in("adhoc"));
    assert_eq!(slots(&mut sim, [adhoc]), [12]);
    let etl = sim.submit(long_job_in("root.etl"));
    assert_eq!(slots(&mut sim, [adhoc, etl]), [3, 9]);
    sim.kill(etl);
    assert_eq!(slots(&mut sim, [adhoc]), [12]);
}

#[test]
fn a_guarantee_beats_weight_and_priority() {
    let mut sim = Sim::with_trackers(&TWELVE_SLOTS);
    sim.configure(r#"{"big": {"weight": 100}, "small": {"guaranteed_share": 50}}"#);
    let big = sim.submit(long_job_in("big").set(settings::JOB_PRIORITY, "VERY_HIGH"));
    let small = sim.submit(maps(2_000).set(settings::POOL, "small"));
    assert_eq!(slots(&mut sim, [big, small]), [6, 6]);
}

#[test]
fn a_maximum_share_holds_on_an_idle_cluster_and_follows_its_size() {
    let mut sim = Sim::with_trackers(&TWELVE_SLOTS);
    sim.configure(r#"{"adhoc": {"maximum_share": 25}}"#);
    let [first, second] = [(); 2].map(|()| sim.submit(long_job_in("adhoc")));
    assert_eq!(slots(&mut sim, [first, second]), [3, 0]);
    assert_eq!(reason(&sim, second), "queue adhoc holds its maximum share, 25% of the slots");
    sim.kill_tracker("cedar");
    assert_eq!(slots(&mut sim, [first, second]), [2, 0]);
    sim.configure(r#"{"adhoc": {}}"#);
    assert_eq!(slots(&mut sim, [first]), [8]);
}

#[test]
fn backups_stay_within_a_maximum_share() {
    let mut sim = Sim::with_trackers(&["ash", "birch"]);
    sim.configure(r#"{"default": {"maximum_share": 50}}"#);
    let job = sim.submit(maps(4));
    sim.hold(job.task(Map, 3));
    sim.advance(120_000);
    assert_eq!(sim.trackers_that_ran(job.task(Map, 3)).len(), 1);
    sim.configure("{}");
    sim.run_until_launched(job.task(Map, 3), 2);
}

#[test]
fn a_short_job_in_another_queue_gets_the_next_free_slot() {
    for trackers in [&["ash"][..], &TWELVE_SLOTS] {
        let mut sim = Sim::with_trackers(trackers);
        sim.configure(r#"{"batch": {}, "quick": {}}"#);
        sim.submit(long_job_in("batch"));
        sim.advance(5_000);
        let short = sim.submit(maps(1).set(settings::QUEUE, "quick"));
        sim.run_until("its setup", |sim| reason(sim, short) == "other jobs hold every slot");
        let launched = |sim: &Sim| sim.status().totals.attempts_launched;
        let before = launched(&sim);
        sim.run_until("a launch", |sim| launched(sim) > before);
        assert_eq!(sim.report(short).job.state, Running);
    }
}

#[test]
fn a_fair_queue_is_split_among_users_and_then_among_their_jobs() {
    let mut sim = Sim::with_trackers(&TWELVE_SLOTS);
    sim.configure(r#"{"default": {"order": "fair"}}"#);
    let jobs = ["busy", "busy", "busy", "calm"].map(|user| sim.submit(maps(2_000).by(user)));
    assert_eq!(slots(&mut sim, jobs), [2, 2, 2, 6]);
}

#[test]
fn a_users_share_leaves_the_rest_to_later_users() {
    let mut sim = Sim::with_trackers(&TWELVE_SLOTS);
    sim.configure(r#"{"default": {"user_maximum_share": 34}}"#);
    let jobs = ["busy", "busy", "calm"].map(|user| sim.submit(maps(2_000).by(user)));
    assert_eq!(slots(&mut sim, jobs), [4, 0, 4]);
    assert!(reason(&sim, jobs[1]).starts_with("user busy in queue default holds its maximum"));
}

#[test]
fn jobs_beyond_a_limit_wait_their_turn_even_across_a_restart() {
    let mut sim = Sim::with_trackers(&TWELVE_SLOTS);
    sim.configure(r#"{"default": {"max_running_jobs": 2, "user_max_running_jobs": 1}}"#);
    let jobs = ["a", "a", "b", "c"].map(|user| {
        let job = sim.submit(maps(2).by(user));
        sim.hold(job.task(Map, 1));
        sim.advance(2_000);
        job
    });
    let states = |sim: &Sim| jobs.map(|job| sim.report(job).job.state);
    assert_eq!(states(&sim), [Running, Queued, Running, Queued]);
    assert_eq!(reason(&sim, jobs[3]), "queue default is at its limit of 2 running jobs");
    sim.kill_master();
    sim.start_master();
    sim.advance(10_000);
    assert_eq!(states(&sim), [Running, Queued, Running, Queued]);
    sim.release(jobs[2].task(Map, 1));
    sim.advance(10_000);
    assert_eq!(states(&sim), [Running, Queued, Succeeded, Running]);
}

#[test]
fn a_new_priority_takes_effect_and_survives_a_power_cut() {
    let mut sim = Sim::with_trackers(&TWELVE_SLOTS);
    let jobs = [(); 2].map(|()| sim.submit(maps(2_000)));
    assert_eq!(slots(&mut sim, jobs), [12, 0]);
    sim.command(Command::SetPriority(jobs[1], Priority::High));
    sim.cut_masters_power();
    assert_eq!(slots(&mut sim, jobs), [0, 12]);
}

#[test]
fn tasks_fill_a_trackers_memory_and_not_only_its_slots() {
    let mut sim = Sim::with_trackers(&["ash//8/4096", "birch//8/1024"]);
    let large = sim.submit(maps(2_000).set(settings::MAP_MEMORY_MB, 1_500));
    let small = sim.submit(maps(2_000).set(settings::MAP_MEMORY_MB, 500));
    assert_eq!(slots(&mut sim, [large, small]), [2, 4]);
}

#[test]
fn a_stream_of_small_tasks_does_not_starve_a_large_one() {
    let mut sim = Sim::with_trackers(&["ash//4/4096"]);
    sim.configure(r#"{"large": {}}"#);
    let small = sim.submit(maps(2_000).set(settings::MAP_MEMORY_MB, 1_024));
    sim.advance(3_000);
    let large =
        sim.submit(maps(1).set(settings::QUEUE, "large").set(settings::MAP_MEMORY_MB, 4_000));
    assert_eq!(sim.run_to_end(large), Succeeded);
    assert!(sim.report(large).job.elapsed_ms < 10_000);
    assert_eq!(slots(&mut sim, [small]), [4]);
}

#[test]
fn a_task_too_large_for_any_tracker_says_so_and_blocks_nobody() {
    let mut sim = Sim::with_trackers(&["ash//2/2048", "birch//2/8192"]);
    sim.kill_tracker("birch");
    let large = sim.submit(maps(1).set(settings::MAP_MEMORY_MB, 4_096));
    let other = sim.submit(maps(4));
    assert_eq!(sim.run_to_end(other), Succeeded);
    sim.advance(2_000);
    assert!(
        reason(&sim, large).contains("need 4096 MB of memory, and the largest tracker has 2048")
    );
    sim.start_tracker("birch");
    assert_eq!(sim.run_to_end(large), Succeeded);
}

#[test]
fn a_failed_task_is_retried_on_the_only_tracker_that_it_fits() {
    let mut sim = Sim::with_trackers(&["ash//1/1024", "birch//1/8192"]);
    let job = sim.submit(maps(1).set(settings::MAP_MEMORY_MB, 4_096).poison(Map, 0));
    sim.run_to_end(job);
    assert_eq!(sim.trackers_that_ran(job.task(Map, 0)), ["birch"; 4]);
}

#[test]
fn a_share_counts_memory_as_well_as_slots() {
    let mut sim = Sim::with_trackers(&["ash//4/2000", "birch//4/2000"]);
    sim.configure(r#"{"adhoc": {"maximum_share": 25}}"#);
    let large = sim.submit(long_job_in("adhoc").set(settings::MAP_MEMORY_MB, 1_900));
    let other = sim.submit(maps(2_000));
    assert_eq!(slots(&mut sim, [large, other]), [1, 4]);
}

#[test]
fn a_large_task_holds_only_one_tracker_and_the_jobs_behind_it_are_told() {
    let mut sim = Sim::with_trackers(&["ash//4/2000", "birch//4/2000"]);
    let stuck = sim.submit(maps(2).set(settings::MAP_SPECULATIVE, false));
    (0..2).for_each(|map| sim.hold(stuck.task(Map, map)));
    sim.advance(1_000);
    sim.submit(maps(1).set(settings::MAP_MEMORY_MB, 1_900));
    sim.advance(1_000);
    let small = sim.submit(maps(2));
    assert_eq!(sim.run_to_end(small), Succeeded);

    sim.submit(maps(2).set(settings::MAP_MEMORY_MB, 1_900));
    sim.advance(1_000);
    let behind = sim.submit(maps(1));
    sim.advance(1_000);
    assert!(reason(&sim, behind).contains("kept for job_"));
}

#[test]
fn memory_that_comes_free_goes_to_the_higher_priority() {
    let mut sim = Sim::with_trackers(&["ash//8/1000"]);
    let job = |mb, priority| {
        maps(2_000).set(settings::MAP_MEMORY_MB, mb).set(settings::JOB_PRIORITY, priority)
    };
    let low = sim.submit(job(200, "VERY_LOW"));
    sim.advance(3_000);
    let high = sim.submit(job(450, "VERY_HIGH"));
    assert_eq!(slots(&mut sim, [high, low]), [2, 0]);
}
