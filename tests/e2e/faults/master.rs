//! The JobTracker dies, is replaced, or finds its files damaged.

use std::fs;
use std::io::Write;

use rustix::process::Signal;

use super::{JOB, NO_BACKUPS, assert_blameless, flip_a_bit, prepared};
use crate::harness::{Cluster, Gates, Process, wait_until};

/// Starts the job, and waits until only its last reduce, which is held, has not finished.
fn almost_done(cluster: &Cluster, gates: &Gates) -> Process {
    gates.hold("r2");
    let client = cluster.start_client(&format!("{JOB} {NO_BACKUPS}"));
    gates.started("r2.0");
    cluster.wait_for_done(&client.job_id(), "reduces", 2);
    client
}

#[test]
fn after_a_restart_finished_tasks_stay_and_running_ones_are_adopted() {
    let sandbox = prepared();
    let (mut cluster, gates) = (Cluster::of_three(&sandbox), Gates::new(&sandbox));
    let earlier = cluster.run("example sort in earlier").succeeded().job_id();
    let mut client = almost_done(&cluster, &gates);
    cluster.restart_jobtracker();
    client.wait_to_say("The JobTracker is back");
    gates.release("r2");
    let job = assert_blameless(&sandbox, client.wait()).job_id();
    assert_eq!(gates.attempts().len(), 4 + 3);

    let later = cluster.run("example sort in later").succeeded().job_id();
    let listed = cluster.json("job list");
    let ids: Vec<_> = listed.as_array().unwrap().iter().map(|it| it["id"].clone()).collect();
    assert_eq!(ids, [earlier, job.clone(), later]);
    let kept = sandbox.list(format!("master/jobs/{job}"));
    assert_eq!(kept, ["attempts", "report.json", "settings.json"], "it is compacted");
    cluster.assert_idle();
}

#[test]
fn a_torn_journal_and_a_corrupt_job_do_not_stop_the_rest() {
    let sandbox = prepared();
    let (mut cluster, gates) = (Cluster::start(&sandbox, &["ash"]), Gates::new(&sandbox));
    let mut torn = almost_done(&cluster, &gates);
    let mut corrupt = cluster.start_client("example sort in lost");
    let mut intact = cluster.start_client("example sort in sorted");
    let file =
        |client: &Process, name| sandbox.path(format!("master/jobs/{}/{name}", client.job_id()));
    let (journal, spec, _) = (file(&torn, "journal"), file(&corrupt, "spec"), intact.job_id());
    cluster.jobtracker.kill();
    flip_a_bit(&journal, 0.4);
    fs::File::options().append(true).open(journal).unwrap().write_all(b"0badf00d {\"Succ").unwrap();
    flip_a_bit(&spec, 0.5);
    cluster.restart_jobtracker();
    gates.release("r2");

    assert_blameless(&sandbox, torn.wait());
    intact.wait().succeeded();
    corrupt.wait().failed_saying(&["record of it is lost", "help:"]);
    cluster.run("example sort in lost").succeeded();
    cluster.assert_idle();
}

#[test]
fn a_second_daemon_on_one_directory_is_refused() {
    let sandbox = prepared();
    let cluster = Cluster::start(&sandbox, &["ash"]);
    let second = sandbox.run("jobtracker --dir master --listen 127.0.0.1:0");
    second.failed_saying(&["another JobTracker is using master", "help:"]);
    cluster.run("tasktracker --dir ash").failed_saying(&["another TaskTracker", "help:"]);
    assert_blameless(&sandbox, cluster.run(JOB));
}

#[test]
fn a_directory_of_a_newer_format_is_refused() {
    let sandbox = prepared();
    sandbox.write("master/state.json", r#"{"format":99,"epoch":1}"#);
    let run = sandbox.run("jobtracker --dir master --listen 127.0.0.1:0");
    run.failed_saying(&["has format 99", "help: use a newer millrun"]);
}

#[test]
fn a_master_that_has_been_replaced_cannot_commit() {
    let sandbox = prepared();
    let (mut old, gates) = (Cluster::start(&sandbox, &["ash"]), Gates::new(&sandbox));
    let job = almost_done(&old, &gates).job_id();
    old.jobtracker.signal(Signal::STOP);
    // As if a network file system had dropped the lock.
    sandbox.shell("rm master/lock master/address");
    let mut new = Cluster::start(&sandbox, &[]);

    gates.release("r2");
    old.jobtracker.signal(Signal::CONT);
    old.jobtracker.wait().failed_saying(&["another JobTracker has taken master over"]);
    assert!(!sandbox.path("out").exists());

    new.add_tracker("birch");
    let status = format!("job status {job}");
    wait_until("success", || new.json(&status)["job"]["state"] == "succeeded");
    sandbox.assert_same_bytes("out", "calm");
}

#[test]
fn two_jobs_cannot_both_write_one_output() {
    let sandbox = prepared();
    let (cluster, gates) = (Cluster::of_three(&sandbox), Gates::new(&sandbox));
    let mut first = almost_done(&cluster, &gates);
    cluster.run("example sort in out").failed_saying(&["is already writing", "help:"]);

    // An embedded job knows nothing of the cluster's, so the later commit is the one to fail.
    sandbox.run("example sort in out").succeeded();
    gates.release("r2");
    first.wait().failed_saying(&["out already exists"]);
    assert!(sandbox.output("out") == sandbox.shell("sort in/*"));
    cluster.assert_idle();
}

#[test]
fn a_crash_at_each_step_of_the_commit_leaves_all_of_the_output_or_none() {
    let sandbox = prepared();
    let mut cluster = Cluster::start(&sandbox, &[]);
    let steps = [("moved", false), ("assembled", false), ("renamed", true), ("finished", true)];
    for ((step, is_visible), master_too) in steps.into_iter().zip([true, false].into_iter().cycle())
    {
        let mut command = cluster.tracker_command("ash");
        cluster.add_tracker_as("ash", command.env("MILLRUN_TEST_STOP_AT", step));
        let mut client = cluster.start_client(JOB);
        wait_until(step, || cluster.trackers["ash"].is_stopped());
        assert_eq!(sandbox.path("out").exists(), is_visible);
        if is_visible {
            sandbox.assert_same_bytes("out", "calm");
        }
        cluster.kill_tracker("ash");
        if master_too {
            cluster.restart_jobtracker();
        }
        cluster.add_tracker("ash");
        assert_eq!(assert_blameless(&sandbox, client.wait()).counter("Launched reduce tasks"), 3);
        cluster.assert_idle();
        cluster.kill_tracker("ash");
        sandbox.shell("rm -r out");
    }
}
