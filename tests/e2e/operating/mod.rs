//! A cluster as a team and its operator use it.

mod config;
mod jobs;
mod limits;
mod ports;
mod queues;
mod reference;
mod ssh;
mod trackers;

use serde_json::Value;

use crate::harness::{Cluster, Sandbox, wait_until};

/// Four maps and a reduce, which the gates steer. Its output's name follows.
const JOB: &str = "submit JOBS index -D mapred.map.tasks=4 -D mapreduce.map.speculative=false \
                   -D mapreduce.reduce.speculative=false in";

fn with_input() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_documents("in", 4, 100);
    sandbox
}

/// Returns the job's id.
#[track_caller]
fn detach(cluster: &Cluster, line: &str) -> String {
    cluster.run(&format!("{line} --detach")).succeeded().stdout.trim_end().to_owned()
}

fn attempt(job: &str, task_and_number: &str) -> String {
    format!("{}_{task_and_number}", job.replace("job", "attempt"))
}

fn column<'a>(rows: &'a Value, key: &str) -> Vec<&'a str> {
    rows.as_array().unwrap().iter().map(|row| row[key].as_str().unwrap()).collect()
}

#[track_caller]
fn wait_for_reason(cluster: &Cluster, job: &str, reason: &str) {
    wait_until(reason, || {
        let status = cluster.json(&format!("job status {job}"));
        status["reason"].as_str().is_some_and(|given| given.contains(reason))
    });
}
