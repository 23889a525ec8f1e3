//! Daemons, scheduling and `millrun job`.

use std::fs;

use rustix::process::Signal;

use crate::api::INDEX_BY_AWK;
use crate::harness::{Cluster, Gates, Process, Sandbox};

fn with_input() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_documents("in", 4, 100);
    sandbox
}

#[test]
fn a_tracker_may_start_before_the_secret_and_the_jobtracker_exist() {
    let sandbox = with_input();
    let mut cluster = Cluster::start(&sandbox, &[]);
    cluster.jobtracker.kill();
    fs::remove_dir_all(sandbox.path("master")).unwrap();
    let mut tracker = Process::start(&mut cluster.tracker_command("ash"));
    tracker.wait_to_say("waiting for the secret");
    cluster.restart_jobtracker();
    cluster.run("submit JOBS index in out").succeeded();
    sandbox.assert_lines("out", INDEX_BY_AWK);

    for daemon in [&mut tracker, &mut cluster.jobtracker] {
        daemon.signal(Signal::TERM);
        daemon.wait().succeeded();
    }
    sandbox.assert_clean();
}

#[test]
fn the_secret_is_for_its_owner_alone() {
    let sandbox = Sandbox::new();
    let _cluster = Cluster::start(&sandbox, &[]);
    assert!(sandbox.shell("ls -l master/secret").starts_with(b"-rw-------"));
}

#[test]
fn maps_run_where_the_input_format_says_their_data_is() {
    let sandbox = Sandbox::new();
    let hosts = ["ash", "ash", "ash", "birch", "cedar", "cedar", "unknown"];
    for (host, number) in hosts.iter().zip(0..) {
        sandbox.write(format!("in/{host}-{number}"), "line\n");
    }
    let (cluster, gates) = (Cluster::of_three(&sandbox), Gates::new(&sandbox));
    let run =
        cluster.run("submit JOBS located -D millrun.locality.wait.ms=600000 in out").succeeded();
    for (host, map) in hosts[..6].iter().zip(0..) {
        assert_eq!(gates.started(&format!("m{map}.0")).tracker, *host);
    }
    assert_eq!((run.counter("Data-local map tasks"), run.counter("Other local map tasks")), (6, 1));
}

#[test]
fn a_busy_hosts_maps_go_to_its_rack_and_then_anywhere() {
    let sandbox = Sandbox::new();
    (0..3).for_each(|number| sandbox.write(format!("in/ash-{number}"), "line\n"));
    let trackers = ["cedar --rack /far", "birch --rack /near", "ash --rack /near"];
    let (cluster, gates) = (Cluster::start(&sandbox, &trackers), Gates::new(&sandbox));
    gates.hold("m");
    let mut client =
        cluster.start_client("submit JOBS located -D millrun.locality.wait.ms=200 in out");
    let places = ["m0.0", "m1.0", "m2.0"].map(|attempt| gates.started(attempt).tracker);
    assert_eq!(places, ["ash", "birch", "cedar"]);
    gates.release("m");
    let run = client.wait().succeeded();
    let counters = ["Data-local", "Rack-local", "Other local"];
    assert_eq!(counters.map(|kind| run.counter(&format!("{kind} map tasks"))), [1, 1, 1]);
}

#[test]
fn jobs_run_side_by_side() {
    let sandbox = with_input();
    let (cluster, gates) = (Cluster::start(&sandbox, &["ash --slots 2"]), Gates::new(&sandbox));
    gates.hold("m");
    let mut first = cluster.start_client("submit JOBS index in first");
    gates.started("m0.0");
    cluster.run("example wordcount in beside").succeeded();
    gates.release("m");
    first.wait().succeeded();
}

#[test]
fn waiting_jobs_are_served_by_priority_and_then_in_turn() {
    let sandbox = with_input();
    let (cluster, gates) = (Cluster::start(&sandbox, &["ash"]), Gates::new(&sandbox));
    gates.hold("m");
    let _blocker = cluster.start_client("submit JOBS index in blocker");
    gates.started("m0.0");
    let mut clients =
        [("LOW", 3), ("NORMAL", 1), ("HIGH", 0), ("NORMAL", 2)].map(|(priority, turn)| {
            let job = format!("example sort -D mapred.job.priority={priority} in out{turn}");
            let client = cluster.start_client(&job);
            client.wait_to_say("map 0%");
            client
        });
    gates.release("m");
    clients.iter_mut().for_each(|client| drop(client.wait().succeeded()));
    let written = |turn| fs::metadata(sandbox.path(format!("out{turn}/part-00000"))).unwrap();
    assert!((0..4).map(|turn| written(turn).modified().unwrap()).is_sorted());
}

#[test]
fn a_failed_attempt_is_retried_elsewhere_and_its_log_is_kept() {
    let sandbox = with_input();
    let (cluster, gates) = (Cluster::of_three(&sandbox), Gates::new(&sandbox));
    gates.order("m0.0", "exit 3");
    let run = cluster.run("submit JOBS index in out").succeeded();
    assert_eq!((run.counter("Failed map tasks"), run.counter("Map input records")), (1, 400));
    assert_ne!(gates.started("m0.0").tracker, gates.started("m0.1").tracker);
    sandbox.assert_lines("out", INDEX_BY_AWK);

    let job = run.job_id();
    assert!(
        cluster.run(&format!("job logs {job}")).succeeded().stdout.contains("last words of m0.0")
    );
    let status = cluster.json(&format!("job status {job}"));
    assert_eq!(
        (&status["job"]["state"], &status["failure_count"]),
        (&"succeeded".into(), &1.into())
    );
    assert!(cluster.run("job list").succeeded().stdout.contains(&job));
    cluster.run("job status job_1_0001").failed_saying(&["knows no job_1_0001", "help:"]);
    cluster.run(&format!("job kill {job}")).failed_saying(&["has already succeeded"]);
}

#[test]
fn job_kill_and_ctrl_c_leave_nothing_behind() {
    for by_ctrl_c in [false, true] {
        let sandbox = with_input();
        let (cluster, gates) = (Cluster::of_three(&sandbox), Gates::new(&sandbox));
        gates.hold("r1");
        let mut client = cluster.start_client("submit JOBS index -D mapred.reduce.tasks=2 in out");
        let job = client.job_id();
        gates.started("r1.0");
        cluster.wait_for_done(&job, "reduces", 1);
        if by_ctrl_c {
            client.press_ctrl_c();
        } else {
            cluster.run(&format!("job kill {job}")).succeeded();
        }
        assert_eq!(client.wait().code, Some(if by_ctrl_c { 130 } else { 1 }));
        assert_eq!(cluster.json("job list")[0]["state"], "killed");
        assert!(!sandbox.path("out").exists());
        cluster.assert_idle();
    }
}

#[test]
fn a_chain_whose_client_is_terminated_is_killed_and_cleaned_up() {
    let sandbox = with_input();
    let (cluster, gates) = (Cluster::start(&sandbox, &["ash"]), Gates::new(&sandbox));
    gates.hold("m");
    let mut blocker = cluster.start_client("submit JOBS index in blocker");
    gates.started("m0.0");
    let mut chain = cluster.start_client("example grep in out w1");
    chain.job_id();
    for client in [&mut chain, &mut blocker] {
        client.signal(Signal::TERM);
        assert_eq!(client.wait().code, Some(143));
    }
    gates.release("m");
    cluster.assert_idle();
    assert!(sandbox.path("blocker/_SUCCESS").exists() && !sandbox.path("out").exists());
}
