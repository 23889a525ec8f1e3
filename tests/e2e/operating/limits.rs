//! Beyond each stated limit, the refusal is clear and leaves nothing behind.

use std::fs::File;

use super::{detach, with_input};
use crate::harness::Cluster;

#[test]
fn a_job_for_an_unknown_or_full_queue_or_cluster_is_refused() {
    let sandbox = with_input();
    let mut cluster = Cluster::start(&sandbox, &[]);
    cluster.configure("max_jobs = 2\n[queues.small]\nmax_jobs = 1").succeeded();
    let job =
        |out: &str, queue: &str| format!("example sort in {out} -D mapred.job.queue.name={queue}");
    cluster.run(&job("a", "smal")).failed_saying(&["no queue \"smal\"", "default, small"]);
    detach(&cluster, &job("a", "small"));
    cluster.run(&job("b", "small")).failed_saying(&["queue small is at its limit of 1", "help:"]);
    detach(&cluster, &job("b", "default"));
    cluster.run(&job("c", "default")).failed_saying(&["cluster is at its limit of 2", "help:"]);
    cluster.add_tracker("ash");
    cluster.assert_idle();
    cluster.run(&job("c", "small")).succeeded();
}

#[test]
fn too_many_or_too_large_settings_are_refused() {
    let sandbox = with_input();
    let many: String = (0..10_001).map(|number| format!("s{number} = 1\n")).collect();
    let large = format!("s = '{}'", "x".repeat(16 << 20));
    for (settings, complaint) in [(many, "the limit is 10000"), (large, "the limit is 16 MiB")] {
        sandbox.write(
            "job/millrun.toml",
            format!("name = 'a'\nmapper = 'cat'\n[settings]\n{settings}"),
        );
        sandbox.run("submit job in out").failed_saying(&[complaint, "-files"]);
    }
    sandbox.assert_clean();
}

#[test]
fn too_many_splits_or_reduces_are_refused() {
    let sandbox = with_input();
    sandbox.write("huge", "line\n".repeat(1 << 16));
    File::options().write(true).open(sandbox.path("huge")).unwrap().set_len(1 << 32).unwrap();
    let run = sandbox.run("example wordcount huge out -D mapred.max.split.size=1000");
    run.failed_saying(&["more than 2000000 maps", "help:"]);
    let run = sandbox.run("example wordcount in out -D mapred.reduce.tasks=1048577");
    run.failed_saying(&["mapreduce.job.reduces", "1048576"]);
    sandbox.assert_clean();
}

#[test]
fn too_many_counters_fail_the_task() {
    let sandbox = with_input();
    sandbox
        .write_script("count", "#!/bin/sh\nseq 2001 | sed 's/.*/reporter:counter:g,&,1/' >&2; cat");
    let run = sandbox.run("streaming -input in -output out -mapper ./count -file count");
    run.failed_saying(&["may have 2000 counters", "help:"]);
}
