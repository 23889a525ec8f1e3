//! Each mistake gets a message with its cause and remedy, and harms nothing.

use std::fs;

use millrun_protocol::net::{Acceptor, Credentials};

use crate::harness::{Cluster, Gates, Process, Sandbox};

fn with_input() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_documents("in", 1, 10);
    sandbox
}

#[track_caller]
fn assert_unharmed(sandbox: &Sandbox) {
    assert!(!sandbox.path("out").exists());
    sandbox.assert_no_leftover_files();
}

#[test]
fn missing_input() {
    let sandbox = Sandbox::new();
    sandbox.run("example wordcount nowhere out").failed_saying(&["nowhere", "help:"]);
    assert_unharmed(&sandbox);
}

#[test]
fn existing_output() {
    let sandbox = with_input();
    sandbox.write("old/precious", "data");
    sandbox.run("example wordcount in old").failed_saying(&["old already exists", "help:"]);
    assert_eq!(sandbox.list("old"), ["precious"]);
    assert_unharmed(&sandbox);
}

#[test]
fn a_bad_setting() {
    let sandbox = with_input();
    for name in ["mapreduce.job.reduces", "mapreduce.job.priority", "mapreduce.task.io.sort.mb"] {
        let run = sandbox.run(&format!("example sort -D {name}=lots in out"));
        assert!(!run.failed_saying(&[name, "lots"]).stderr.contains("Running job"));
        assert_unharmed(&sandbox);
    }
}

#[test]
fn an_unreachable_jobtracker() {
    let sandbox = with_input();
    let mut cluster = Cluster::start(&sandbox, &[]);
    cluster.jobtracker.kill();
    for line in ["example wordcount in out", "job list"] {
        cluster.run(line).failed_saying(&[
            "cannot reach the JobTracker",
            &cluster.address,
            "help:",
        ]);
    }
    assert_unharmed(&sandbox);
}

#[test]
fn a_wrong_secret() {
    let sandbox = with_input();
    sandbox.write("other", "0123456789abcdef".repeat(4));
    let cluster = Cluster::start(&sandbox, &[]);
    for line in ["example wordcount in out", "job list", "tasktracker --dir ash"] {
        let run = cluster.run(&format!("{line} --secret-file other"));
        run.failed_saying(&["does not share this cluster secret", "help:"]);
    }
    assert_eq!(cluster.json("job list"), serde_json::json!([]));
    assert_unharmed(&sandbox);
}

#[test]
fn a_protocol_mismatch() {
    let sandbox = with_input();
    let credentials = Credentials::load_or_create(&sandbox.path("secret")).unwrap();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let newer = Acceptor { credentials, version: 999 };
    let (_listener, address) = runtime.block_on(newer.bind("127.0.0.1:0")).unwrap();
    let run =
        sandbox.run(&format!("example sort in out --jobtracker {address} --secret-file secret"));
    run.failed_saying(&["speaks version 999", "help: run the same release"]);
    assert_unharmed(&sandbox);
}

#[test]
fn an_input_that_has_gone() {
    let sandbox = with_input();
    let mut cluster = Cluster::start(&sandbox, &[]);
    let mut client = cluster.start_client("example wordcount in out");
    client.wait_to_say("no TaskTracker is connected");
    fs::rename(sandbox.path("in"), sandbox.path("elsewhere")).unwrap();
    cluster.add_tracker("ash");
    client.wait().failed_saying(&["failed on ash", "in/0", "help:"]);
    assert_unharmed(&sandbox);
}

#[test]
fn an_output_whose_parent_has_gone() {
    let sandbox = with_input();
    let mut cluster = Cluster::start(&sandbox, &[]);
    let mut client = cluster.start_client("example wordcount in laptop/out");
    client.job_id();
    fs::rename(sandbox.path("laptop"), sandbox.path("elsewhere")).unwrap();
    cluster.add_tracker("ash");
    client.wait().failed_saying(&["are gone", "help:"]);
    assert!(!sandbox.path("laptop").exists());
}

#[test]
fn a_task_that_panics_or_exits_shows_its_stderr_and_input() {
    let sandbox = with_input();
    let (cluster, gates) = (Cluster::of_three(&sandbox), Gates::new(&sandbox));
    for (order, cause) in [("panic oh no", "panicked: oh no"), ("exit 7", "exit status: 7")] {
        gates.order("m", order);
        let job = "submit JOBS index in out";
        for mut command in [sandbox.millrun(job), cluster.millrun(job)] {
            let run = Process::start(&mut command).wait();
            run.failed_saying(&["failed 4 times", cause, "last words of m0.3", "in/0, bytes 0.."]);
            assert_unharmed(&sandbox);
        }
    }
    cluster.assert_idle();
}

#[test]
fn sum_names_the_line_of_what_it_cannot_add() {
    let sandbox = Sandbox::new();
    let huge = format!("k\t{}", i128::MAX);
    for (line, cause) in [("k\t1,5", "not a number"), ("k", "one cell"), (&huge, "overflows")] {
        sandbox.write("table", "k\t1\n".repeat(5_000) + line + "\nk\t1\n");
        let run = sandbox.run("example sum -D mapred.map.tasks=4 table out");
        run.failed_saying(&["table, line 5001", cause]);
        assert_unharmed(&sandbox);
    }
}

#[test]
fn a_file_that_holds_more_than_its_size_is_not_cut_short() {
    let sandbox = Sandbox::new();
    sandbox.run("example sort /proc/version out").failed_saying(&["/proc/version", "help:"]);
    assert_unharmed(&sandbox);
}

#[test]
fn an_input_that_no_stage_reads_is_refused() {
    let sandbox = with_input();
    sandbox
        .run("submit JOBS unread-input in out")
        .failed_saying(&["nothing would read the input extra"]);
}

#[test]
fn a_part_that_vanishes_while_it_is_written_is_no_success() {
    let sandbox = with_input();
    let mapper = r#"until [ -e "$mapreduce_task_output_dir"/part-* ]; do :; done; rm -r "$mapreduce_task_output_dir"; cat"#;
    sandbox.write("map.sh", mapper);
    let mut command = sandbox.millrun("streaming -input in -output out -numReduceTasks 0 -mapper");
    Process::start(command.arg("sh map.sh")).wait().failed_saying(&["has gone or changed"]);
    assert_unharmed(&sandbox);
}

#[test]
fn s3_settings_that_hold_secrets_or_would_be_missed_are_refused() {
    let sandbox = with_input();
    for name in ["secret.key", "proxy.password", "encryption.algorithm", "endpoint"] {
        let run = sandbox.run(&format!("example sort -D fs.s3a.{name}=hush in out"));
        assert!(!run.failed_saying(&[name, "help:"]).stderr.contains("hush"));
    }
}
