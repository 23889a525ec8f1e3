//! `millrun job`, and what the JobTracker keeps of jobs.

use std::fs;

use super::{JOB, attempt, column, detach, with_input};
use crate::api::INDEX_BY_AWK;
use crate::harness::{Cluster, Gates, Process, wait_until};

#[test]
fn a_detached_job_is_steered_and_awaited_and_its_story_survives_a_restart() {
    let sandbox = with_input();
    let (mut cluster, gates) = (Cluster::start(&sandbox, &["ash"]), Gates::new(&sandbox));
    gates.hold("m0");
    let job = detach(&cluster, &format!("{JOB} out"));
    let mut waiting = cluster.start_client(&format!("job wait {job}"));
    for (verb, number) in [("kill-task", 0), ("fail-task", 1)] {
        gates.started(&format!("m0.{number}"));
        let running = cluster.json(&format!("job attempts {job} map running"));
        let attempt = attempt(&job, &format!("m_000000_{number}"));
        assert_eq!(column(&running, "attempt"), [&attempt]);
        cluster.run(&format!("job {verb} {attempt}")).succeeded();
        cluster.run(&format!("job {verb} {attempt}")).failed_saying(&["is not running", "help:"]);
    }
    cluster.run(&format!("job set-priority {job} high")).succeeded();
    cluster.run(&format!("job set-priority {job} urgent")).failed_saying(&["VERY_HIGH"]);
    gates.release("m0");
    waiting.wait().succeeded();
    sandbox.assert_lines("out", INDEX_BY_AWK);

    cluster.restart_jobtracker();
    let events = cluster.json(&format!("job events {job} 1 3"));
    assert_eq!(column(&events, "state"), ["killed", "failed", "succeeded"]);
    let history = cluster.json(&format!("job history {job}"));
    assert_eq!(
        (&history["job"]["priority"], &history["failure_count"]),
        (&"HIGH".into(), &1.into())
    );
    assert_eq!(column(&history["stages"], "name"), ["setup", "map", "reduce", "cleanup"]);
    assert_eq!(
        (&history["stages"][1]["attempts"], &history["stages"][1]["succeeded"]),
        (&6.into(), &4.into())
    );
    assert_eq!(history["failures_by_tracker"]["ash"], 1);
    assert_eq!(column(&cluster.json("job history"), "id"), [&job]);
    let mut counter = cluster.millrun(&format!("job counter {job}"));
    counter.args(["Map-Reduce Framework", "Map input records"]);
    assert_eq!(Process::start(&mut counter).wait().succeeded().stdout, "400\n");
}

#[test]
fn waiting_for_a_job_that_does_not_succeed_fails() {
    let sandbox = with_input();
    let (cluster, gates) = (Cluster::start(&sandbox, &["ash"]), Gates::new(&sandbox));
    gates.order("m", "exit 3");
    let job = detach(&cluster, &format!("{JOB} out"));
    let run = cluster.run(&format!("job wait {job}")).failed_saying(&["ended as failed"]);
    assert!(run.stdout.contains("last words"));
}

#[test]
fn only_a_single_job_on_a_cluster_can_be_detached() {
    let sandbox = with_input();
    sandbox.run("example sort in out --detach").failed_saying(&["--detach is for", "help:"]);
    let cluster = Cluster::start(&sandbox, &[]);
    cluster.run("example grep in out w1 --detach").failed_saying(&["--detach is for"]);
}

#[test]
fn a_followed_log_shows_each_line_once_and_while_its_task_runs() {
    let sandbox = with_input();
    sandbox.write("one", "line\n");
    let wait_for =
        |file: &str| format!("until [ -e {:?} ]; do sleep 0.02; done", sandbox.path(file));
    let script = format!(
        "#!/bin/sh\nprintf 'first\\nsec' >&2; {}; printf 'ond\\n' >&2; {}; printf last >&2",
        wait_for("go"),
        wait_for("end")
    );
    sandbox.write_script("talk", &script);
    let cluster = Cluster::start(&sandbox, &["ash"]);
    let options = "-D mapred.map.tasks=1 -input one -output out -mapper ./talk -file talk";
    let job = detach(&cluster, &format!("streaming {options}"));
    let mut follower = cluster.start_client(&format!("job logs --follow {job}"));
    wait_until("the first line", || follower.stdout().ends_with("running\nfirst\n"));
    sandbox.write("go", "");
    wait_until("the second line", || follower.stdout().ends_with("first\nsecond\n"));
    let so_far = cluster.run(&format!("job logs {}", attempt(&job, "m_000000_0"))).succeeded();
    assert_eq!(so_far.stdout, follower.stdout());
    sandbox.write("end", "");
    let printed = follower.wait().succeeded().stdout;
    let lines: Vec<_> = printed.lines().filter(|line| !line.starts_with("--- ")).collect();
    assert_eq!(lines, ["first", "second", "last"]);
}

#[test]
fn a_jobs_own_text_cannot_drive_a_terminal() {
    const HOSTILE: &str = "\x1b[2J\u{9b}2J\r";
    let sandbox = with_input();
    let script = format!(
        "#!/bin/sh\nprintf 'reporter:counter:{HOSTILE}g,{HOSTILE}n,1\\nreporter:status:{HOSTILE}s\\n\
         {HOSTILE}log\\n' >&2; [ ${{mapreduce_task_attempt_id##*_}} != 0 ] && cat"
    );
    sandbox.write_script("talk", &script);
    let cluster = Cluster::start(&sandbox, &["ash"]);
    let mut submit = cluster.millrun("streaming -input in -output out -mapper ./talk -file talk");
    let run = Process::start(submit.arg(format!("-Dmapred.job.name={HOSTILE}name"))).wait();
    let (job, mut printed) = (run.job_id(), run.succeeded().stderr);
    for verb in ["list".into()].into_iter().chain(
        ["status", "logs", "events", "attempts", "history"].map(|verb| format!("{verb} {job}")),
    ) {
        printed += &cluster.run(&format!("job {verb}")).succeeded().stdout;
        printed += &cluster.run(&format!("job {verb} --json")).succeeded().stdout;
    }
    printed += &cluster.jobtracker.stderr();
    assert!(printed.contains("2J\\rname") && printed.contains("log"));
    assert_eq!(printed.find(|it: char| it.is_control() && !"\n\t".contains(it)), None);
}

#[test]
fn history_keeps_the_latest_jobs() {
    let sandbox = with_input();
    let mut cluster = Cluster::start(&sandbox, &["ash"]);
    let jobs = ["a", "b", "c"].map(|out| cluster.run(&format!("example sort in {out}")).job_id());
    cluster.jobtracker.kill();
    // As if they had run a minute ago, and the first long before that.
    for (job, age_ms) in jobs.iter().zip([40 * 24 * 3_600_000, 61_000, 60_000]) {
        let path = sandbox.path(format!("master/jobs/{job}/report.json"));
        let mut report: serde_json::Value =
            serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        let submitted = &mut report["job"]["submitted_ms"];
        *submitted = (submitted.as_u64().unwrap() - age_ms).into();
        fs::write(path, report.to_string()).unwrap();
    }
    cluster.restart_jobtracker();
    assert_eq!(column(&cluster.json("job list"), "id"), jobs[1..]);
    for (limit, kept) in [("history_jobs = 1", &jobs[2..]), ("history_mb = 0", &[])] {
        cluster.configure(limit).succeeded();
        assert_eq!(column(&cluster.json("job list"), "id"), kept);
        assert_eq!(sandbox.list("master/jobs"), kept);
    }
}
