//! Taking trackers out of service.

use rustix::process::Signal;

use super::{JOB, column, detach, wait_for_reason, with_input};
use crate::api::INDEX_BY_AWK;
use crate::harness::{Cluster, Gates, wait_until};

#[track_caller]
fn wait_for_states(cluster: &Cluster, states: &[&str]) {
    let status = || cluster.json("cluster status");
    wait_until("the trackers' states", || column(&status()["trackers"], "state") == states);
}

#[test]
fn sigterm_lets_a_tracker_finish_its_task_and_serve_its_output() {
    let sandbox = with_input();
    let (mut cluster, gates) = (Cluster::start(&sandbox, &["ash"]), Gates::new(&sandbox));
    gates.hold("m1");
    let mut client = cluster.start_client(&format!("{JOB} out"));
    gates.started("m1.0");
    cluster.trackers["ash"].signal(Signal::TERM);
    wait_for_states(&cluster, &["draining"]);
    cluster.add_tracker("birch");
    gates.release("m1");
    client.wait().succeeded();
    cluster.trackers.remove("ash").unwrap().wait().succeeded();
    assert_eq!(gates.attempts(), ["m0.0", "m1.0", "m2.0", "m3.0", "r0.0"], "nothing runs twice");
    assert_eq!(gates.started("m2.0").tracker, "birch");
    sandbox.assert_lines("out", INDEX_BY_AWK);
    wait_for_states(&cluster, &["lost", "healthy"]);
}

#[test]
fn a_clusters_only_tracker_finishes_its_job_before_it_stops() {
    let sandbox = with_input();
    let (mut cluster, gates) = (Cluster::start(&sandbox, &["ash"]), Gates::new(&sandbox));
    gates.hold("m0");
    let mut client = cluster.start_client(&format!("{JOB} out"));
    gates.started("m0.0");
    [Signal::HUP, Signal::TERM].into_iter().for_each(|it| cluster.trackers["ash"].signal(it));
    wait_for_states(&cluster, &["draining"]);
    gates.release("m0");
    cluster.trackers.remove("ash").unwrap().wait().succeeded();
    client.wait().succeeded();
    sandbox.assert_lines("out", INDEX_BY_AWK);
}

#[test]
fn a_second_signal_or_the_timeout_ends_a_drain() {
    for options in ["ash", "ash --drain-timeout 1"] {
        let sandbox = with_input();
        let (mut cluster, gates) = (Cluster::start(&sandbox, &[options]), Gates::new(&sandbox));
        gates.hold("m");
        detach(&cluster, &format!("{JOB} out"));
        gates.started("m0.0");
        let mut tracker = cluster.trackers.remove("ash").unwrap();
        tracker.signal(Signal::TERM);
        tracker.wait_to_say("draining");
        if options == "ash" {
            tracker.signal(Signal::TERM);
        }
        tracker.wait().succeeded();
        wait_until("its task to end", || sandbox.processes().len() == 1);
    }
}

#[test]
fn a_drained_tracker_stays_out_until_it_is_resumed() {
    let sandbox = with_input();
    let (mut cluster, gates) = (Cluster::start(&sandbox, &["ash"]), Gates::new(&sandbox));
    cluster.run("cluster drain oak").failed_saying(&["no tracker \"oak\"", "help:"]);
    gates.hold("r");
    detach(&cluster, &format!("{JOB} first"));
    gates.started("r0.0");
    let mut drain = cluster.start_client("cluster drain ash --wait");
    wait_for_states(&cluster, &["draining"]);
    assert!(!drain.has_ended());
    gates.release("r");
    drain.wait().succeeded();

    cluster.restart_jobtracker();
    wait_for_states(&cluster, &["drained"]);
    let job = detach(&cluster, "example sort in second");
    wait_for_reason(&cluster, &job, "draining or excluded");
    cluster.run("cluster resume ash").succeeded();
    cluster.run(&format!("job wait {job}")).succeeded();
    assert!(sandbox.path("first/_SUCCESS").exists());
}

#[test]
fn an_excluded_trackers_tasks_and_output_are_made_again_elsewhere() {
    let sandbox = with_input();
    let (mut cluster, gates) = (Cluster::start(&sandbox, &["ash"]), Gates::new(&sandbox));
    gates.hold("m1.0");
    let mut client = cluster.start_client(&format!("{JOB} out"));
    gates.started("m1.0");
    cluster.run("cluster exclude ash").succeeded();
    cluster.add_tracker("birch");
    assert_eq!(client.wait().succeeded().counter("Failed map tasks"), 0);
    assert_eq!(["m0.1", "m1.1"].map(|attempt| gates.started(attempt).tracker), ["birch"; 2]);
    sandbox.assert_lines("out", INDEX_BY_AWK);
    wait_for_states(&cluster, &["excluded", "healthy"]);
    cluster.assert_idle();
}
