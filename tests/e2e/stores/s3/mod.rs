//! Jobs and files on S3. `scripts/interop s3` runs these beside a real server.

mod commit;
mod proxy;
mod server;

use std::process::Command;

use self::proxy::{Fault, Proxy};
use self::server::{Place, variable};
use super::suite;
use crate::harness::{Cluster, Gates, Process, Run};

/// Four maps and three reduces, with no backups.
const JOB: &str = "submit JOBS index -D mapred.map.tasks=4 -D mapred.reduce.tasks=3 \
    -D mapreduce.map.speculative=false -D mapreduce.reduce.speculative=false";

/// Has the job's input in `in`, here and there, and its output in the local `calm`.
fn prepared() -> Place {
    let place = Place::new();
    place.sandbox.write_documents("in", 1, 8_000);
    place.sandbox.run(&format!("{JOB} in calm")).succeeded();
    place.put("in/0", "in/0");
    place
}

fn run(command: &mut Command) -> Run {
    Process::start(command).wait()
}

#[track_caller]
fn assert_blameless(run: Run) -> Run {
    let run = run.succeeded();
    assert_eq!(run.counter("Failed map tasks") + run.counter("Failed reduce tasks"), 0);
    run
}

#[test]
#[ignore = "scripts/interop runs it"]
fn the_suite_passes() {
    let place = Place::new();
    suite::run(&place.sandbox, &place.line("S3"));
}

#[test]
#[ignore = "scripts/interop runs it"]
fn getmerge_leaves_out_the_list_in_success_and_touchz_creates_a_file() {
    let place = prepared();
    for line in [&format!("{JOB} in S3/out"), "fs -touchz S3/out/flag", "fs -getmerge S3/out all"] {
        place.sandbox.run(&place.line(line)).succeeded();
    }
    assert!(place.sandbox.shell("cat all") == place.sandbox.output("calm"));
    assert_eq!(place.get("out/flag"), b"");
}

#[test]
#[ignore = "scripts/interop runs it"]
fn throttling_resets_and_stalls_change_nothing_and_cost_no_attempt() {
    let (place, proxy) = (Place::new(), Proxy::start());
    let sandbox = &place.sandbox;
    // Several ranges in, and several parts out.
    sandbox.run("example generate sort --size 20000000 lines").succeeded();
    sandbox.shell("cat lines/part-* > in");
    place.put("in", "in");
    let job = "example sort -D mapred.map.tasks=2 -D mapred.reduce.tasks=2";
    sandbox.run(&format!("{job} in calm")).succeeded();
    let through_proxy = |line: &str| {
        proxy.state().seen.clear();
        let mut command = sandbox.millrun(&place.line(line));
        run(command.env("AWS_ENDPOINT_URL", &proxy.url).env("MILLRUN_S3_STALL_SECONDS", "1"))
    };
    // The first to take effect loses its answer, so that repeats meet their own work.
    proxy.state().faults = vec![Fault::Throttle, Fault::Reset, Fault::Cut, Fault::Stall];
    assert_blameless(through_proxy(&format!("{job} S3/in S3/out")));
    place.assert_output_is("out", "calm");
    let kinds = ["GET range", "PUT partNumber", "POST uploadId", "PUT if-none", "PUT if-match"];
    assert!(kinds.iter().all(|&kind| proxy.state().seen[kind] > 4));

    // One range, so that each fault hits the same request further on.
    proxy.state().breaks.clear();
    sandbox.shell("head -c 5000000 in > one");
    place.put("one", "one");
    through_proxy("fs -get S3/one back").succeeded();
    sandbox.shell("cmp one back");
    let state = proxy.state();
    assert!(state.breaks.len() == 2 && state.breaks.is_subset(&state.starts), "it resumes");
}

#[test]
#[ignore = "scripts/interop runs it"]
fn large_files_are_put_and_moved_in_parts() {
    let place = Place::new();
    place
        .sandbox
        .shell("head -c 1000003 /dev/urandom > bit; for _ in $(seq 140); do cat bit; done > big");
    place.sandbox.run(&place.line("fs -mkdir -p S3/dir")).succeeded();
    place.sandbox.run(&place.line("fs -put big S3/dir/put")).succeeded();
    place.sandbox.run(&place.line("fs -mv S3/dir/put S3/dir/moved")).succeeded();
    place.curl("-o back", &format!("/{}/dir/moved", place.prefix));
    place.sandbox.shell("cmp big back");
    assert_eq!(place.objects("dir"), ["", "moved"]);

    // A writer that is dropped after its first parts.
    let bucket = millrun_remote::s3::open("test").unwrap();
    let creating = millrun::store::Creating { overwrite: false, parents: false };
    let mut upload =
        bucket.create(format!("/{}/dir/half", place.prefix).as_ref(), creating).unwrap();
    upload.write_all(&vec![0; 20 << 20]).unwrap();
    assert_eq!(place.open_uploads("dir"), ["half"]);
    drop(upload);
    assert_eq!(place.open_uploads("dir"), [""; 0]);
}

#[test]
#[ignore = "scripts/interop runs it"]
fn more_than_a_page_of_objects_with_awkward_names_is_read_and_removed() {
    let place = Place::new();
    place.sandbox.write("word", "mill\n");
    place.put("word", "in/[1-1050]");
    let awkward = ["a%20b%2Bc", "100%2520", "%3C%26%3E%22", "%E6%B0%B4%3F%23", "tab%09here"];
    awkward.iter().for_each(|name| place.put("word", &format!("in/{name}")));
    let listed = place.sandbox.run(&place.line("fs -ls -C S3/in")).succeeded().stdout;
    assert_eq!(listed.lines().count(), 1_055);
    assert!(listed.contains("/in/a b+c\n") && listed.contains("/in/100%20\n"));

    place.sandbox.run(&place.line("example wordcount S3/in counted")).succeeded();
    assert_eq!(place.sandbox.text("counted"), "mill\t1055\n");
    place.sandbox.run(&place.line("fs -rm -r S3/in")).succeeded();
    assert!(place.is_empty("in"));
}

#[test]
#[ignore = "scripts/interop runs it"]
fn a_missing_bucket_or_server_and_denied_access_are_clear_errors() {
    let place = prepared();
    let sort = |paths| place.sandbox.millrun(&place.line(&format!("example sort {paths}")));
    for paths in ["s3://absent/in out", "in s3a://absent/out"] {
        run(&mut sort(paths)).failed_saying(&["no bucket named absent", "help:"]);
    }
    run(sort("S3/in out").env("AWS_SECRET_ACCESS_KEY", "wrong"))
        .failed_saying(&["denies access", "help:"]);

    let as_reader = |paths| {
        let mut command = sort(paths);
        command.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY");
        run(command.env("AWS_PROFILE", "reader"))
    };
    as_reader("S3/in S3/out").failed_saying(&["/out for output", "denies access", "help:"]);
    assert!(place.is_empty("out"));
    as_reader("S3/in sorted").succeeded();

    let closed = std::net::TcpListener::bind("127.0.0.3:0").unwrap().local_addr().unwrap();
    run(sort("S3/in out").env("AWS_ENDPOINT_URL", format!("http://{closed}")))
        .failed_saying(&["Connection refused", "help: check AWS_ENDPOINT_URL"]);
    place.sandbox.assert_clean();
}

#[test]
#[ignore = "scripts/interop runs it"]
fn an_input_that_vanishes_fails_the_job() {
    let place = prepared();
    let gates = Gates::new(&place.sandbox);
    gates.hold("m0");
    let one_slot = "-D mapreduce.local.map.tasks.maximum=1";
    let mut client = place.sandbox.start(&place.line(&format!("{JOB} {one_slot} S3/in S3/out")));
    gates.started("m0.0");
    place.curl("-X DELETE", &format!("/{}/in/0", place.prefix));
    gates.release("m0");
    client.wait().failed_saying(&["/in/0", "no such object", "help:"]);
    assert!(place.is_empty("out"));
}

#[test]
#[ignore = "scripts/interop runs it"]
fn no_secret_reaches_a_log_the_history_or_a_task() {
    let place = prepared();
    let mut cluster = Cluster::start(&place.sandbox, &[]);
    let mut tracker = cluster.tracker_command("ash");
    cluster.add_tracker_as("ash", tracker.env("MILLRUN_LOG", "trace"));
    let job = "streaming -input S3/in -mapper env -numReduceTasks 0 -output S3/out";
    let client = || {
        let mut command = cluster.millrun(&place.line(job));
        command.env("MILLRUN_LOG", "trace");
        command
    };
    let refused = run(client().env("AWS_SESSION_TOKEN", "expired-token"));
    let refused = refused.failed_saying(&["denies access"]);
    let done = run(&mut client()).succeeded();
    let environment = String::from_utf8(place.get("out/part-00000")).unwrap();
    assert!(environment.contains("AWS_REGION"));
    let logs = cluster.run(&format!("job logs {}", done.job_id())).succeeded().stdout;
    let stored = place.sandbox.shell("find master ash -type f -exec cat {} + || true");
    let stored = String::from_utf8_lossy(&stored).into_owned();
    assert!(stored.contains(&done.job_id()));
    let daemons = [cluster.jobtracker.stderr(), cluster.trackers["ash"].stderr()];
    let all = [refused.stderr, done.stderr, environment, logs, stored, daemons.concat()].concat();
    for name in ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"] {
        assert!(!all.contains(&variable(name)), "{name} shows");
    }
    assert!(!all.contains("expired-token"));
}
