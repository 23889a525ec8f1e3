//! `--dry-run` and `--sample`.

use super::SMALL_SPLITS;
use crate::harness::{Cluster, Sandbox};

/// What the command prints, once it has been seen to leave nothing.
#[track_caller]
fn tried(sandbox: &Sandbox, line: &str) -> String {
    let before = sandbox.list("");
    let printed = sandbox.run(line).succeeded().stdout;
    assert_eq!(sandbox.list(""), before);
    sandbox.assert_clean();
    printed
}

#[test]
fn a_dry_run_prints_the_tasks_that_a_real_run_has() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "0123456789 abcd\n".repeat(3));
    sandbox.write("job/millrun.toml", "mapper = 'cat'\nreducer = 'cat'");
    for (number, job) in ["example wordcount", "submit job", "submit JOBS index"].iter().enumerate()
    {
        let line = format!("{job} {SMALL_SPLITS} -D mapreduce.job.reduces=2 in new/out{number}");
        let printed = tried(&sandbox, &format!("{line} --dry-run"));
        for part in ["maps: 3, on 48 B", "reduces: 2", "16 B  anywhere", "/in, bytes 32..48"] {
            assert!(printed.contains(part), "no {part:?} in:\n{printed}");
        }
        let real = sandbox.run(&line).succeeded();
        assert_eq!(
            ["map", "reduce"].map(|it| real.counter(&format!("Launched {it} tasks"))),
            [3, 2]
        );
        sandbox.run(&format!("{line} --dry-run")).failed_saying(&["already exists"]);
    }
    sandbox.run("submit job --dry-run -files gone in out").failed_saying(&["gone"]);
    sandbox.run("submit job --dry-run --sample 1 in out").failed_saying(&["only one of"]);
    sandbox.run("submit job --sample 0 in out").failed_saying(&["number of records"]);

    let stages = tried(&sandbox, "submit JOBS --dry-run copy-then-shares in out");
    assert!(stages.contains("Stage 2 (shares)\n  tasks: known once"), "{stages}");
    let looping = tried(&sandbox, "submit JOBS --dry-run halve in out");
    assert!(looping.contains(r#"depend on the counter "Long" of stage 1"#), "{looping}");
}

#[test]
fn trials_give_a_cluster_no_job_and_a_dry_run_says_which_splits_are_near_a_tracker() {
    let sandbox = Sandbox::new();
    let cluster = Cluster::start(&sandbox, &["ash --rack /east"]);
    for place in ["ash", "elm"] {
        sandbox.write(format!("in/{place}"), "a\n");
    }
    let printed = cluster.run("submit JOBS --dry-run located in out").succeeded().stdout;
    for part in ["1 trackers take tasks", "node: ash", "remote: elm"] {
        assert!(printed.contains(part), "no {part:?} in:\n{printed}");
    }
    cluster.run("example wordcount --sample 1 in out").succeeded();
    assert_eq!(cluster.json("job list"), serde_json::json!([]));
    cluster.assert_idle();
}

#[test]
fn a_sample_shows_map_combine_and_reduce_alike_for_rust_streaming_and_bundles() {
    let sandbox = Sandbox::new();
    sandbox.write("in/0", "b a b\n");
    sandbox.write("in/1", "a c\nnever\n");
    sandbox.write("in/2", "nor this\n");
    sandbox.write("out/part-00000", "of an earlier run");
    let words = "#!/bin/sh\nawk '{ for (i = 1; i <= NF; i++) print $i \"\\t1\" }'";
    sandbox.write_script("job/words", words);
    let sum = "#!/bin/sh\nawk '{ n[$1] += $2 } END { for (k in n) print k \"\\t\" n[k] }' | sort";
    sandbox.write_script("job/sum", sum);
    sandbox.write("job/millrun.toml", "mapper = 'words'\ncombiner = 'sum'\nreducer = 'sum'");
    let streaming = "streaming -files job/words,job/sum -mapper words -combiner sum -reducer sum";
    let one_map_a_file = "-D mapreduce.input.fileinputformat.split.maxsize=10";
    for line in [
        format!("{streaming} -input in -output out"),
        "submit job in out".into(),
        format!("example wordcount {one_map_a_file} in out"),
    ] {
        let printed = tried(&sandbox, &format!("{line} --sample 2"));
        let (start, rest) = printed.split_once("combine: 4 records\n").expect(&printed);
        assert_eq!(
            start,
            "input: 2 records\nmap: 5 records\n  b\t1\n  a\t1\n  b\t1\n  a\t1\n  c\t1\n"
        );
        let (combined, reduced) = rest.split_once("reduce: 3 records\n").expect(&printed);
        let mut combined: Vec<_> = combined.lines().collect();
        combined.sort_unstable();
        assert_eq!(combined, ["  a\t1", "  a\t1", "  b\t2", "  c\t1"]);
        assert_eq!(reduced, "  a\t2\n  b\t2\n  c\t1\n");
    }
    assert_eq!(sandbox.list("out"), ["part-00000"]);
}

#[test]
fn a_sample_follows_a_pipelines_loop_through_binary_records() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "four\na\nthis line would take more rounds\n");
    let stage = |title: &str, phase: &str, [first, second]: [u8; 2]| {
        format!("Stage {title}\ninput: 2 records\n{phase}: 2 records\n  {first}\n  {second}\n")
    };
    let expected = [
        stage("1 (measure)", "map", [4, 1]),
        stage("2 (halve)", "map", [2, 0]),
        stage("3 (halve)", "map", [1, 0]),
        stage("4 (print)", "map: 0 records\nmap to final/", [1, 0]),
    ];
    assert_eq!(tried(&sandbox, "submit JOBS --sample 2 halve in out"), expected.concat());
}

#[test]
fn a_sample_shows_text_whatever_the_outputs_format() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "b a b\n");
    for format in ["Csv", "SequenceFile", "TypedBytes"] {
        let format = format!("-D mapreduce.job.outputformat.class={format}");
        let printed = tried(&sandbox, &format!("example wordcount {format} --sample 1 in out"));
        assert!(printed.ends_with("reduce: 2 records\n  a\t1\n  b\t2\n"), "{printed}");
    }
}

#[test]
fn a_later_stage_reads_all_that_the_sample_has_made() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a b c a\nd\n");
    let printed = tried(&sandbox, "example grep --sample 1 in out [a-d]");
    assert!(printed.ends_with("reduce: 3 records\n  2\ta\n  1\tb\n  1\tc\n"), "{printed}");
}

#[test]
fn a_sample_that_fails_shows_how_far_it_came() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a 5\nzero 0\n");
    let failed = sandbox.run("submit JOBS --sample 5 shares in out");
    let printed = failed.failed_saying(&["reduce 0 failed", "divide by zero", "faulty.rs"]).stdout;
    assert!(printed.contains("  zero\t0\n") && printed.ends_with("  a\t20\n"), "{printed}");
    assert_eq!(sandbox.list(""), ["in", "tmp"]);
    sandbox.assert_clean();
}
