//! Trackers, their disks and their tasks go wrong.

use std::fs;

use rustix::process::Signal;

use super::{
    JOB, NO_BACKUPS, NO_PREFETCH, assert_blameless, assert_undisturbed, flip_a_bit, prepared,
};
use crate::harness::{Cluster, Gates, Process, wait_until};

/// Starts the job, and waits until all maps but the last, which is held, have finished.
fn almost_mapped(cluster: &Cluster, gates: &Gates) -> Process {
    gates.hold("m3");
    let client = cluster.start_client(&format!("{JOB} {NO_BACKUPS} {NO_PREFETCH}"));
    gates.started("m3.0");
    cluster.wait_for_done(&client.job_id(), "maps", 3);
    client
}

#[test]
fn a_killed_trackers_work_runs_again_and_it_leaves_no_orphan() {
    let sandbox = prepared();
    let (mut cluster, gates) = (Cluster::of_three(&sandbox), Gates::new(&sandbox));
    let mut client = almost_mapped(&cluster, &gates);
    let victim = gates.started("m3.0");
    cluster.kill_tracker(&victim.tracker);
    wait_until("its runner to end", || !sandbox.processes().contains(&victim.pid));
    cluster.jobtracker.wait_to_say("is lost: its connection closed");
    gates.release("m3");
    assert!(assert_blameless(&sandbox, client.wait()).counter("Launched map tasks") > 4);

    assert!(victim.dir.exists());
    cluster.add_tracker(&victim.tracker);
    assert!(!victim.dir.exists(), "it cleans its directory when it restarts");
    cluster.assert_idle();
}

#[test]
fn a_silent_tracker_is_given_up_and_rejoins() {
    let sandbox = prepared();
    let (cluster, gates) = (Cluster::start(&sandbox, &["ash", "birch"]), Gates::new(&sandbox));
    let mut client = almost_mapped(&cluster, &gates);
    let silent = gates.started("m3.0").tracker;
    cluster.trackers[&silent].signal(Signal::STOP);
    gates.release("m3");
    assert_blameless(&sandbox, client.wait());
    cluster.jobtracker.wait_to_say("is lost: it is silent");

    cluster.trackers[&silent].signal(Signal::CONT);
    cluster.assert_idle();
    gates.hold("m");
    fs::remove_dir_all(sandbox.path("gates/started")).unwrap();
    let (gates, _client) = (Gates::new(&sandbox), cluster.start_client(&format!("{JOB}2")));
    assert_ne!(gates.started("m0.0").tracker, gates.started("m1.0").tracker);
}

#[test]
fn only_the_producer_of_lost_or_damaged_output_runs_again() {
    let harms: [fn(&std::path::Path); 4] = [
        |file| fs::remove_file(file).unwrap(),
        |file| fs::File::options().write(true).open(file).unwrap().set_len(5_000).unwrap(),
        |file| flip_a_bit(file, 0.5),
        |file| flip_a_bit(file, 0.0),
    ];
    let sandbox = prepared();
    let cluster = Cluster::of_three(&sandbox);
    for harm in harms {
        let gates = Gates::new(&sandbox);
        let mut client = almost_mapped(&cluster, &gates);
        harm(&gates.started("m1.0").dir.with_extension("out"));
        gates.release("m3");
        assert_blameless(&sandbox, client.wait());
        let maps: Vec<_> = gates.attempts().into_iter().filter(|it| it.starts_with('m')).collect();
        assert_eq!(maps, ["m0.0", "m1.0", "m1.1", "m2.0", "m3.0"]);
        sandbox.shell("rm -r out gates");
    }
}

#[test]
fn every_reduce_takes_the_new_output_of_a_map_that_is_not_deterministic() {
    let sandbox = prepared();
    let (cluster, gates) = (Cluster::start(&sandbox, &["ash"]), Gates::new(&sandbox));
    gates.hold("r1.0");
    let mut client = cluster.start_client(&JOB.replace("index", "scatter"));
    gates.started("r1.0");
    fs::remove_file(gates.started("m2.0").dir.with_extension("out")).unwrap();
    gates.release("r1.0");
    client.wait().succeeded();
    assert!(gates.attempts().contains(&"r0.1".into()), "the finished reduce has run again");
    sandbox.assert_lines("out", "cat in/*");
}

#[test]
fn a_hung_task_is_killed_and_tried_again() {
    let sandbox = prepared();
    Gates::new(&sandbox).hold("m2.0");
    let run = sandbox.run(&format!("{JOB} {NO_BACKUPS} -D mapred.task.timeout=2000"));
    assert!(assert_undisturbed(&sandbox, run).stderr.contains("made no progress for 2s"));
    sandbox.assert_clean();
}

#[test]
fn a_backup_overtakes_a_straggler_and_the_straggler_is_killed() {
    let sandbox = prepared();
    let (cluster, gates) = (Cluster::of_three(&sandbox), Gates::new(&sandbox));
    gates.hold("r1.0");
    assert_blameless(&sandbox, cluster.run(JOB));
    assert_ne!(gates.started("r1.0").tracker, gates.started("r1.1").tracker);
    cluster.assert_idle();
}

#[test]
fn a_job_avoids_a_tracker_on_which_its_tasks_fail() {
    let sandbox = prepared();
    let (cluster, gates) = (Cluster::start(&sandbox, &["ash", "birch"]), Gates::new(&sandbox));
    gates.order("m", "fail-on ash");
    let run = cluster.run(&format!("{JOB} -D mapred.max.tracker.failures=1"));
    assert_eq!(assert_undisturbed(&sandbox, run).counter("Failed map tasks"), 1);
    assert!(gates.attempts().iter().filter(|it| gates.started(it).tracker == "ash").count() == 1);
}

#[test]
fn a_tracker_goes_on_without_a_disk_that_has_failed() {
    let sandbox = prepared();
    let (cluster, gates) = (Cluster::start(&sandbox, &["ash --dir spare"]), Gates::new(&sandbox));
    let mut client = almost_mapped(&cluster, &gates);
    let failed = if gates.started("m3.0").tracker == "ash" { "spare" } else { "ash" };
    sandbox.shell(&format!("rm -r {failed} && : > {failed}"));
    gates.release("m3");
    assert_undisturbed(&sandbox, client.wait());
}

#[test]
fn a_health_script_keeps_tasks_away_while_it_prints_error() {
    let sandbox = prepared();
    sandbox.write("health", "fine\nERROR the fan has stopped\n");
    sandbox.write_script("check", "#!/bin/sh\ncat health\n");
    let cluster = Cluster::start(&sandbox, &["ash --health-script ./check --health-interval 1"]);
    cluster.jobtracker.wait_to_say("ash is unhealthy");
    let mut client = cluster.start_client(JOB);
    client.wait_to_say("no TaskTracker is healthy (ash: ERROR the fan has stopped)");
    sandbox.write("health", "fine\n");
    assert_blameless(&sandbox, client.wait());
}

#[test]
fn a_child_in_a_process_group_of_its_own_does_not_get_away() {
    let sandbox = prepared();
    let mut cluster = Cluster::start(&sandbox, &["ash"]);
    let start = |cluster: &Cluster, options| {
        let mut command = cluster.millrun(&format!("streaming -input in -output out {options}"));
        Process::start(command.args(["-mapper", "timeout 600 sleep 600"]))
    };
    let run = start(&cluster, "-D mapred.task.timeout=300 -D mapred.map.max.attempts=1").wait();
    run.failed_saying(&["made no progress"]);
    cluster.assert_idle();

    let client = start(&cluster, "");
    client.job_id();
    // The daemons, the client, a runner, `timeout` and `sleep`.
    wait_until("the mapper to start", || sandbox.processes().len() == 6);
    cluster.kill_tracker("ash");
    wait_until("the mapper to end", || sandbox.processes().len() == 2);
}
