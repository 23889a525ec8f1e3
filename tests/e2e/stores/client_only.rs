//! Workers that share no storage with the client. Each tracker has a mount namespace in which the
//! client's directory, `laptop`, is another one, so `scripts/interop namespaces` runs these.

use rustix::process::Signal;

use crate::harness::{Cluster, Gates, MILLRUN, Sandbox, wait_until};

const JOB: &str = "submit JOBS index -D mapred.map.tasks=6 -D mapred.reduce.tasks=3 laptop/in";

fn prepared() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_documents("laptop/in", 2, 20_000);
    sandbox.run(&format!("{JOB} calm")).succeeded();
    // Other files of the same names, lengths and times, and an output that must stay untouched.
    sandbox.shell(
        "mkdir -p decoy/in decoy/out; : > decoy/out/_SUCCESS
         tr w x < laptop/in/0 > decoy/in/0; touch -r laptop/in/0 decoy/in/0",
    );
    sandbox
}

fn add_stranger(cluster: &mut Cluster, sandbox: &Sandbox, name: &str) {
    let tracker = cluster.tracker_command(name);
    let mut command = sandbox.command("unshare");
    command.envs(tracker.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let hide = r#"mount --bind decoy laptop && exec "$@""#;
    command.args(["--mount", "sh", "-c", hide, "sh", MILLRUN]).args(tracker.get_args());
    cluster.add_tracker_as(name, &mut command);
}

fn strangers<'a>(sandbox: &'a Sandbox, names: &[&str]) -> Cluster<'a> {
    let mut cluster = Cluster::start(sandbox, &[]);
    names.iter().for_each(|name| add_stranger(&mut cluster, sandbox, name));
    cluster
}

#[track_caller]
fn assert_nothing_left(sandbox: &Sandbox, on_laptop: &[&str]) {
    assert_eq!(sandbox.list("laptop"), on_laptop);
    assert_eq!(sandbox.shell("cd decoy; find . -type f | sort"), b"./in/0\n./out/_SUCCESS\n");
}

#[test]
#[ignore = "scripts/interop runs it"]
fn the_client_serves_input_and_receives_output_and_says_so() {
    let sandbox = prepared();
    let mut cluster = strangers(&sandbox, &["ash", "birch"]);
    let run = cluster.run(&format!("{JOB} laptop/out")).succeeded();
    assert!(
        run.stderr.contains("serving the input") && run.stderr.contains("receiving the output")
    );
    sandbox.assert_same_bytes("laptop/out", "calm");

    // Enough parts for the commit to move several at once.
    sandbox.run("submit JOBS sevens few").succeeded();
    cluster.run("submit JOBS sevens laptop/few").succeeded();
    sandbox.assert_same_bytes("laptop/few", "few");

    // A chain, and a worker that does see the files among those that do not.
    cluster.add_tracker("cedar");
    sandbox.run("example grep laptop/in whole w1.").succeeded();
    cluster.run("example grep -D mapred.map.tasks=6 laptop/in laptop/top w1.").succeeded();
    sandbox.assert_same_bytes("laptop/top", "whole");
    assert_nothing_left(&sandbox, &["few", "in", "out", "top"]);
    cluster.assert_idle();
}

#[test]
#[ignore = "scripts/interop runs it"]
fn a_restart_of_the_jobtracker_costs_no_attempt() {
    let sandbox = prepared();
    let (mut cluster, gates) = (strangers(&sandbox, &["ash", "birch"]), Gates::new(&sandbox));
    gates.hold("m3");
    gates.hold("r2");
    let mut client = cluster.start_client(&format!("{JOB} laptop/out"));
    for task in ["m3", "r2"] {
        wait_until(task, || gates.attempts().iter().any(|it| it.starts_with(task)));
        cluster.restart_jobtracker();
        gates.release(task);
    }
    let run = client.wait().succeeded();
    assert_eq!(run.counter("Failed map tasks") + run.counter("Failed reduce tasks"), 0);
    sandbox.assert_same_bytes("laptop/out", "calm");
    assert_nothing_left(&sandbox, &["in", "out"]);
}

#[test]
#[ignore = "scripts/interop runs it"]
fn ctrl_c_cleans_up_and_a_client_that_has_gone_fails_the_job() {
    let sandbox = prepared();
    let (cluster, gates) = (strangers(&sandbox, &["ash"]), Gates::new(&sandbox));
    gates.hold("r1");
    let mut client = cluster.start_client(&format!("{JOB} laptop/out"));
    gates.started("r1.0");
    client.press_ctrl_c();
    assert_eq!(client.wait().code, Some(130));
    assert_nothing_left(&sandbox, &["in"]);

    sandbox.shell("rm gates/started/*");
    let mut client =
        cluster.start_client(&format!("{JOB} laptop/out -D mapred.reduce.max.attempts=1"));
    gates.started("r1.0");
    client.signal(Signal::KILL);
    let status = format!("job status {}", client.wait().job_id());
    gates.release("r1");
    wait_until("the job to fail", || cluster.json(&status)["job"]["state"] == "failed");
    assert!(cluster.run(&status).stdout.contains("the client has gone"));
    assert!(!sandbox.path("laptop/out").exists());
}
