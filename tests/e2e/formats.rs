//! Compressed, binary and corrupt files, in whole jobs.

use crate::harness::{Cluster, Sandbox};

#[test]
fn a_rust_job_reads_xml_and_chains_through_a_sequence_file() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "<<page>a</page> <page>\n</page><page>bc</page>".repeat(100));
    sandbox.shell("gzip in");
    sandbox.run("submit JOBS page-lengths in.gz out").succeeded();
    assert_eq!(sandbox.shell("gzip -dc out/part-00000.gz"), b"14\t200\n15\t100\n");
}

#[test]
fn compressed_parts_are_the_same_on_a_cluster_and_can_be_read_again() {
    let sandbox = Sandbox::new();
    sandbox.write_documents("in", 1, 8_000);
    let cluster = Cluster::of_three(&sandbox);
    let job = "example sort -D mapred.output.compress=true -D bzip2.compress.blocksize=1";
    for codec in ["bzip2", "zstd"] {
        let job = format!("{job} -D mapred.output.compression.codec={codec} in");
        sandbox.run(&format!("{job} {codec}")).succeeded();
        cluster.run(&format!("{job} {codec}-twin")).succeeded();
        sandbox.assert_same_bytes(codec, &format!("{codec}-twin"));
        cluster.run(&format!("example sort -D mapred.map.tasks=5 {codec} {codec}-out")).succeeded();
        sandbox.assert_lines(&format!("{codec}-out"), "cat in/0");
    }
}

#[test]
fn a_corrupt_file_fails_the_job_or_is_skipped_and_listed() {
    let sandbox = Sandbox::new();
    sandbox.write_documents("in", 2, 5_000);
    sandbox.shell("gzip -c in/1 | head -c 30000 > in/cut.gz; rm in/1");
    let skip = "-D millrun.input.skip.corrupt=true";
    sandbox.run("example sort in out").failed_saying(&["in/cut.gz", "byte 30000", skip]);

    let run = sandbox.run(&format!("example sort {skip} in out")).succeeded();
    assert!(run.stderr.contains("in/cut.gz"), "{}", run.stderr);
    assert_eq!(sandbox.shell("cat out/part-*"), sandbox.shell("sort in/0"));
    let list = String::from_utf8(sandbox.shell("cat out/_skipped-*")).unwrap();
    assert!(list.contains("in/cut.gz, bytes 0..30000\t") && list.contains("cut short"), "{list}");
}

#[test]
fn a_gzip_file_that_limits_parallelism_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write_documents("in", 1, 5_000);
    sandbox.shell("gzip in/0");
    let run = sandbox.run("example wordcount -D mapred.map.tasks=4 in out").succeeded();
    assert!(run.stderr.contains("in/0.gz, because gzip data cannot be split"), "{}", run.stderr);
}

#[test]
fn a_codec_that_cannot_be_written_is_refused_before_the_job_runs() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\n");
    let lzo = "-D mapred.output.compress=true -D mapred.output.compression.codec=lzo";
    let run = sandbox.run(&format!("example sort {lzo} in out"));
    assert!(!run.failed_saying(&["no such codec", "zstd"]).stderr.contains("Running job"));
}
