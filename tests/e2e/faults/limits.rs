//! Memory and open files.

use super::{JOB, assert_blameless, prepared};
use crate::harness::{Cluster, Gates, MILLRUN, Process, Sandbox};

#[test]
fn a_task_over_its_memory_limit_is_killed_and_the_daemon_lives() {
    let sandbox = prepared();
    let (cluster, gates) = (Cluster::start(&sandbox, &["ash"]), Gates::new(&sandbox));
    gates.order("m1", "hoard");
    let limited = format!("{JOB} -D mapreduce.map.memory.mb=64 -D mapred.map.max.attempts=1");
    let run = cluster.run(&limited);
    run.failed_saying(&[
        "Millrun killed the task",
        "its limit is 64 MB",
        "mapreduce.map.memory.mb",
    ]);
    gates.release("m1");
    assert_blameless(&sandbox, cluster.run(&limited));
}

/// `MILLRUN_ONE_KEY_MB=5000` also makes each of the two segments larger than 2 GB.
#[test]
fn one_keys_values_may_be_far_larger_than_the_memory_limit() {
    let sandbox = Sandbox::new();
    let megabytes = std::env::var("MILLRUN_ONE_KEY_MB").unwrap_or_else(|_| "600".into());
    let limits = "-D mapreduce.map.memory.mb=32 -D mapreduce.reduce.memory.mb=32";
    let run = sandbox.run(&format!("submit JOBS one-key {limits} {megabytes} out")).succeeded();
    assert_eq!(run.counter("Failed map tasks") + run.counter("Failed reduce tasks"), 0);
    assert_eq!(sandbox.text("out"), format!("all\t{megabytes}000000\n"));
}

#[test]
fn a_thousand_maps_by_a_thousand_reduces_need_few_open_files() {
    let sandbox = Sandbox::new();
    sandbox.run("example generate sort --size 30MB in").succeeded();
    let mut command = sandbox.command("sh");
    let job = "example sort -D mapred.max.split.size=30000 -D mapred.reduce.tasks=1000 in out";
    command.args(["-c", &format!("ulimit -n 256 && exec \"$0\" {job}"), MILLRUN]);
    let run = Process::start(&mut command).wait().succeeded();
    assert_eq!(
        ["map", "reduce"].map(|it| run.counter(&format!("Launched {it} tasks"))),
        [1_000; 2]
    );
    assert!(sandbox.output("out") == sandbox.shell("sort in/p*"));
}
