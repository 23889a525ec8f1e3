//! DataNodes and NameNodes go wrong.

use std::fs;
use std::io::{Read, Write};
use std::process::Stdio;
use std::time::{Duration, Instant};

use super::hadoop::{self, BLOCK_BYTES, Fault, HOSTS};
use super::{fetch, prepared};
use crate::harness::{Cluster, Gates, Process, Sandbox, wait_for};

const JOB: &str = "submit JOBS index -D mapred.max.split.size=500000 -D mapred.reduce.tasks=3";

/// `harm` strikes once the first maps have started. No attempt may fail for it.
fn assert_job_survives(harm: impl FnOnce() -> Fault) {
    let (sandbox, there) = prepared(&[("dfs.blocksize", "128k")], 2, 60_000);
    sandbox.run(&format!("{JOB} in calm")).succeeded();
    let (cluster, gates) = (Cluster::start(&sandbox, &HOSTS), Gates::new(&sandbox));
    gates.hold("m");
    let mut client = cluster.start_client(&format!("{JOB} {there}/in {there}/out"));
    wait_for("maps to start", || gates.attempts().pop());
    let _fault = harm();
    gates.release("m");
    let run = client.wait().succeeded();
    assert_eq!(run.counter("Failed map tasks") + run.counter("Failed reduce tasks"), 0);
    sandbox.run(&format!("fs -get {there}/out out")).succeeded();
    sandbox.assert_same_bytes("out", "calm");
    assert_eq!(names_in(&there), ["in", "out"]);
}

fn names_in(dir: &str) -> Vec<String> {
    let listing = hadoop::fs(&format!("-ls -C {dir}"));
    listing.lines().filter_map(|line| Some(line.strip_prefix(dir)?[1..].into())).collect()
}

#[track_caller]
fn assert_fails_quickly(process: &mut Process, parts: &[&str]) {
    let started = Instant::now();
    let run = process.wait().failed_saying(parts).failed_saying(&["help:"]);
    assert!(!run.stderr.contains("\tat org."), "{}", run.stderr);
    assert!(started.elapsed() < Duration::from_secs(20), "{:?}", started.elapsed());
}

#[test]
#[ignore = "scripts/interop runs it"]
fn a_job_survives_the_death_of_a_datanode() {
    assert_job_survives(|| Fault::dead_datanode(HOSTS[2]));
}

#[test]
#[ignore = "scripts/interop runs it"]
fn a_job_survives_a_failover() {
    assert_job_survives(|| {
        let fault = Fault::dead_namenode();
        hadoop::order("activate 1");
        fault
    });
}

#[test]
#[ignore = "scripts/interop runs it"]
fn a_write_and_a_read_go_on_when_their_datanode_dies() {
    let (sandbox, there) = prepared(&[("dfs.blocksize", "32m")], 1, 1);
    let bytes: Vec<u8> = (0..40 * BLOCK_BYTES).map(|it| (it % 251) as u8).collect();
    let (start, rest) = bytes.split_at(8 * BLOCK_BYTES);
    // With two racks, the one that has a single node holds a copy of every block.
    let victim = HOSTS[2];

    let mut put = sandbox.millrun(&format!("fs -put - {there}/file"));
    let mut put = put.stdin(Stdio::piped()).spawn().unwrap();
    put.stdin.as_ref().unwrap().write_all(start).unwrap();
    let draft = format!("{there}/{}", names_in(&there)[0]);
    assert!(draft.contains("/.millrun-"), "the file has no name until it is whole");
    assert!(hadoop::blocks(&draft)[0].1.contains(&victim.into()));
    let fault = Fault::dead_datanode(victim);
    put.stdin.take().unwrap().write_all(rest).unwrap();
    assert!(put.wait().unwrap().success());
    drop(fault);
    fetch(&sandbox, &format!("{there}/file"), "file");
    assert!(fs::read(sandbox.path("file")).unwrap() == bytes);

    // Which copy is being read is not known, so each takes its turn.
    sandbox.run(&format!("fs -put file {there}/whole")).succeeded();
    for host in &hadoop::blocks(&format!("{there}/whole"))[0].1 {
        let mut cat = sandbox.millrun(&format!("fs -cat {there}/whole"));
        let mut cat = cat.stdout(Stdio::piped()).spawn().unwrap();
        let mut read = vec![0; 1];
        cat.stdout.as_mut().unwrap().read_exact(&mut read).unwrap();
        let _fault = Fault::dead_datanode(host);
        cat.stdout.as_mut().unwrap().read_to_end(&mut read).unwrap();
        assert!(cat.wait().unwrap().success() && read == bytes);
    }
}

#[test]
#[ignore = "scripts/interop runs it"]
fn a_block_without_a_copy_fails_the_job() {
    let (sandbox, there) = prepared(&[("dfs.replication", "1")], 1, 100);
    let _fault = Fault::dead_datanode(&hadoop::blocks(&format!("{there}/in/0"))[0].1[0]);
    let job = format!("example wordcount -D mapreduce.map.maxattempts=1 {there}/in {there}/out");
    assert_fails_quickly(&mut sandbox.start(&job), &["in/0", "hdfs fsck"]);
    assert_eq!(names_in(&there), ["in"]);
}

#[test]
#[ignore = "scripts/interop runs it"]
fn a_namenode_that_is_down_or_on_standby_is_named() {
    let sandbox = Sandbox::new();
    let [first, second] = [0, 1].map(hadoop::address);
    let start = |address| sandbox.start(&format!("example wordcount hdfs://{address}/tmp out"));
    let _fault = Fault::dead_namenode();
    let (mut down, mut standby) = (start(&first), start(&second));
    assert_fails_quickly(&mut down, &[&format!("cannot reach the NameNode at {first}")]);
    assert_fails_quickly(&mut standby, &[&format!("no NameNode is active at {second}")]);
    sandbox.assert_clean();
}

#[test]
#[ignore = "scripts/interop runs it"]
fn safe_mode_allows_reading_and_fails_a_job_that_writes() {
    let (sandbox, there) = prepared(&[], 1, 100);
    let fault = Fault::safe_mode();
    sandbox.run(&format!("example wordcount {there}/in read")).succeeded();
    let job = format!("{JOB} {there}/in {there}/out");
    assert_fails_quickly(&mut sandbox.start(&job), &["is in safe mode", "-safemode leave"]);
    drop(fault);
    assert_eq!(names_in(&there), ["in"]);

    let gates = Gates::new(&sandbox);
    gates.hold("r");
    let mut client = sandbox.start(&job);
    gates.started("r0.0");
    let _fault = Fault::safe_mode();
    gates.release("r");
    client.wait().failed_saying(&["is in safe mode", "help:"]);
    assert!(!names_in(&there).contains(&"out".into()));
}

#[test]
#[ignore = "scripts/interop runs it"]
fn denied_access_names_the_user_and_the_file() {
    let (sandbox, there) = prepared(&[], 1, 100);
    let as_guest = |output: &str| {
        let mut job = sandbox.millrun(&format!("example wordcount {there}/in {output}"));
        Process::start(job.env("HADOOP_USER_NAME", "guest"))
    };
    let denied = "Permission denied: user=guest";
    assert_fails_quickly(&mut as_guest(&format!("{there}/out")), &[denied, "access=WRITE"]);
    hadoop::fs(&format!("-chmod 600 {there}/in/0"));
    assert_fails_quickly(&mut as_guest("out"), &[denied, "access=READ", "in/0"]);
    assert_eq!(names_in(&there), ["in"]);
    sandbox.assert_clean();
}
