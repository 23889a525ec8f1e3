//! `millrun job replay`.

use std::fs;

use super::{SMALL_SPLITS, advised, prepared};
use crate::harness::{Cluster, Process, Sandbox, wait_until};

/// Shows what it was given, writes where a script could find the job's output, and fails on `bad`.
const PICKY: &str = r#"#!/bin/sh
echo "$GREETING $(cat table) $mapreduce_task_attempt_id" >&2
output=${mapreduce_output_fileoutputformat_outputdir#file:}
[ ! -d "$output" ] || touch "$output/stray"
awk '/bad/ { exit 3 } { print }'
"#;

fn picky_job(role: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    sandbox.write_script("picky", PICKY);
    sandbox.write("table", "shipped");
    for (name, text) in [("0", "k\t1\nz\t1\n"), ("1", "bad\t1\nk\t2\n"), ("2", "k\t3\nbad\t2\n")] {
        sandbox.write(format!("in/{name}"), text);
    }
    let job = format!("-files picky,table -cmdenv GREETING=it's -input in -output out {role}");
    (sandbox, format!("streaming {job}"))
}

#[test]
fn a_failed_embedded_map_runs_again_with_its_input_files_and_environment() {
    let (sandbox, job) = picky_job("-mapper picky -reducer cat");
    sandbox.write("in/2", "fine\n");
    let replay = advised(&sandbox.run(&job).failed_saying(&["exit code 3"]).stderr);
    let attempt = replay.rsplit(' ').next().unwrap();
    sandbox.shell("rm picky table");
    sandbox.write("out/part-00000", "of a later run");

    let seen = format!("it's shipped {attempt}");
    sandbox.run(&replay).failed_saying(&[&seen, "exit code 3", "fails here"]);

    let dir = prepared(&sandbox, &replay);
    assert_eq!(fs::read_to_string(dir.join("stdin")).unwrap(), "bad\t1\nk\t2\n");
    let run_script = || Process::start(&mut sandbox.command(dir.join("run.sh"))).wait();
    assert_eq!(run_script().failed_saying(&[&seen]).code, Some(3));
    fs::write(dir.join("work/picky"), "#!/bin/sh\nwc -l").unwrap();
    assert_eq!(run_script().succeeded().stdout, "2\n");
    let wrapped = sandbox.run(&format!("{replay} -- sh -x"));
    assert_eq!(wrapped.failed_saying(&["+ cat table"]).code, Some(3));

    assert!(dir.join("output/stray").exists());
    assert_eq!(sandbox.list("out"), ["part-00000"]);
    sandbox.assert_clean();
}

#[test]
fn a_reduces_input_is_made_again_as_the_reducer_saw_it() {
    let sandbox = Sandbox::new();
    sandbox.write_documents("in", 5, 200);
    let seen = sandbox.path("seen");
    let reducer =
        format!("cat > {seen:?}$mapreduce_task_partition; [ $mapreduce_task_partition != 1 ]");
    sandbox.write("job/reduce.sh", reducer);
    sandbox.write("job/map.awk", r#"{ for (i = 2; i <= NF; i++) print $i "\t" $1 }"#);
    sandbox.write("job/millrun.toml", "mapper = 'awk -f map.awk'\nreducer = 'sh reduce.sh'");
    let failed = sandbox.run("submit job --reduces 3 in out").failed_saying(&["_r_000001"]);
    let original = fs::read(sandbox.path("seen1")).unwrap();
    assert!(original.len() > 1_000);

    let replay = advised(&failed.stderr);
    assert!(fs::read(prepared(&sandbox, &replay).join("stdin")).unwrap() == original);
    sandbox.shell("rm -r in seen1");
    let again = sandbox.run(&replay).failed_saying(&["exit code 1"]);
    assert!(!again.stderr.contains("maps again"), "the first replay has kept the input");
    assert!(fs::read(sandbox.path("seen1")).unwrap() == original);
}

#[test]
fn a_combiner_that_failed_is_given_its_own_input() {
    let (sandbox, job) = picky_job("-mapper cat -combiner picky -reducer cat");
    sandbox.write("in/1", "fine\n");
    let replay = advised(&sandbox.run(&job).failed_saying(&["the combiner"]).stderr);
    let dir = prepared(&sandbox, &replay);
    assert_eq!(fs::read_to_string(dir.join("stdin")).unwrap(), "bad\t2\nk\t3\n");
    assert_eq!(sandbox.command(dir.join("run.sh")).output().unwrap().status.code(), Some(3));
}

#[test]
fn a_later_stage_of_a_rust_pipeline_is_replayed_and_another_build_can_take_its_place() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a 5\nzero 2\nb 4\nzero -2\n");
    let failed = sandbox.run(&format!("submit JOBS {SMALL_SPLITS} copy-then-shares in out"));
    let replay = advised(&failed.failed_saying(&["stage 2", "divide by zero"]).stderr);
    sandbox.run(&replay).failed_saying(&["divide by zero", "faulty.rs", "add --gdb"]);

    let jobs = crate::harness::TEST_JOBS.display();
    sandbox.write_script("other", &format!("#!/bin/sh\necho other >&2; exec '{jobs}' \"$@\""));
    sandbox.run(&format!("{replay} --program other")).failed_saying(&["other\n", "divide by zero"]);
    let first_map = replay.replace("_r_", "_m_");
    let fine = sandbox.run(&first_map).succeeded();
    assert!(fine.stderr.contains("succeeds here"));
    assert!(!sandbox.path("out").exists());
}

#[test]
fn a_cluster_hands_a_failed_job_to_holders_of_the_secret_after_it_has_ended() {
    let (sandbox, job) = picky_job("-mapper cat -reducer picky");
    let mut cluster = Cluster::start(&sandbox, &["ash"]);
    let id = cluster.run(&format!("{job} --detach")).succeeded().stdout;
    let replay = advised(&cluster.run(&format!("job wait {id}")).failed_saying(&[]).stdout);
    let fine = cluster.run("streaming -input in -output fine -mapper cat").succeeded().job_id();
    cluster.restart_jobtracker();
    sandbox.shell("rm picky table");

    sandbox.run(&replay).failed_saying(&["not among this machine's failed jobs", "--jobtracker"]);
    let elsewhere = Sandbox::new();
    let _other_cluster = Cluster::start(&elsewhere, &[]);
    let other_secret = elsewhere.path("master/secret");
    let refused = format!("{replay} --secret-file {}", other_secret.display());
    cluster.run(&refused).failed_saying(&["secret"]);
    assert_eq!(sandbox.list(sandbox.cache.path()), [""; 0]);

    cluster.run(&replay).failed_saying(&["it's shipped", "exit code 3"]);
    let stdin = fs::read_to_string(prepared(&sandbox, &replay).join("stdin")).unwrap();
    assert_eq!(stdin, "bad\t1\nbad\t2\nk\t1\nk\t2\nk\t3\nz\t1\n");
    let of_fine = format!("job replay {}_m_000000_0", fine.replace("job", "attempt"));
    cluster.run(&of_fine).failed_saying(&["keeps nothing to replay"]);
}

#[test]
fn a_job_too_large_for_history_loses_its_files_and_keeps_its_report() {
    let (sandbox, job) = picky_job("-mapper picky");
    sandbox.write("table", vec![0; 600_000]);
    sandbox.write_script("picky", "#!/bin/sh\nexit 3");
    let mut cluster = Cluster::start(&sandbox, &["ash"]);
    let failed = cluster.run(&job).failed_saying(&["exit code 3"]);
    let kept = format!("master/jobs/{}", failed.job_id());
    assert!(sandbox.list(&kept).contains(&"spec".into()));

    cluster.jobtracker.kill();
    let line = format!("jobtracker --dir master --history-mb 1 --listen {}", cluster.address);
    cluster.jobtracker = sandbox.start(&line);
    cluster.jobtracker.wait_to_say("listening on");
    wait_until("its files to go", || sandbox.list(&kept).iter().all(|name| name.len() < 64));
    assert_eq!(cluster.json(&format!("job status {}", failed.job_id()))["job"]["state"], "failed");
    // The client that saw it fail has its own copy.
    sandbox.run(&advised(&failed.stderr)).failed_saying(&["exit code 3"]);
}

#[test]
fn what_cannot_be_replayed_is_refused_and_only_ten_failed_jobs_are_kept() {
    let (sandbox, job) = picky_job("-mapper false -D mapreduce.map.maxattempts=1");
    let replays: Vec<_> = (0..11).map(|_| advised(&sandbox.run(&job).stderr)).collect();
    assert_eq!(sandbox.list(sandbox.cache.path().join("millrun/failed")).len(), 10);
    sandbox.run(&replays[0]).failed_saying(&["not among this machine's failed jobs"]);

    let last = &replays[10];
    sandbox.run(&last.replace("_m_0", "_m_9")).failed_saying(&["there is no task", "number 3"]);
    sandbox.run(&last.replace("_m_", "_c_")).failed_saying(&["name a map or a reduce"]);
    sandbox.run(&format!("{last} --pdb")).failed_saying(&["Python script"]);
    sandbox.shell("for file in in/*; do echo changed >> $file; done");
    sandbox.run(last).failed_saying(&["cannot open input", "changed"]);
}
