//! What a streaming job says when something is wrong.

use crate::harness::{Cluster, Sandbox};
use crate::streaming::{GRAINS, numbered_lines, output_of, stream, with_input};

#[test]
fn a_failure_shows_command_status_host_input_and_stderr() {
    let sandbox = with_input(GRAINS);
    sandbox.write("map.sh", "#!/bin/sh\necho 'the stone is cracked' >&2\nexit 3\n");
    let cluster = Cluster::start(&sandbox, &["ash"]);
    let run = cluster.run("streaming -input in -output out -mapper map.sh -D mapred.map.tasks=1");
    let parts = ["`map.sh`", "exit code 3", "on ash", "/in, bytes 0..21", "the stone is cracked"];
    assert_eq!(run.failed_saying(&parts).code, Some(1));
    assert!(!sandbox.path("out").exists());
}

#[test]
fn a_signal_is_named_with_who_sent_it() {
    let sandbox = with_input(numbered_lines(50_000));
    sandbox.write("crash", "kill -KILL $$");
    for role in ["mapper", "combiner", "reducer"] {
        stream(&sandbox, &format!("-{role} crash -D mapred.map.max.attempts=1")).failed_saying(&[
            &format!("the {role} `crash`"),
            "SIGKILL",
            "Millrun did not send",
        ]);
    }
    let hang = "-mapper 'sleep 600' -D mapred.task.timeout=500 -D mapred.map.max.attempts=1";
    stream(&sandbox, hang).failed_saying(&["`sleep 600`", "mapreduce.task.timeout"]);
    sandbox.assert_clean();
}

#[test]
fn output_that_cannot_be_used_is_explained() {
    let sandbox = with_input("LongValueSum:sacks\tmany\n");
    stream(&sandbox, "-mapper cat -reducer aggregate").failed_saying(&["sacks", "\"many\""]);
    stream(&sandbox, "-io typedbytes -mapper 'echo hello'").failed_saying(&[
        "`echo hello`",
        "byte 0",
        "typedbytes",
    ]);
}

#[test]
fn what_cannot_work_is_refused_at_submission() {
    let sandbox = with_input(GRAINS);
    sandbox.write("crlf.sh", "#!/bin/sh\r\ncat\r\n");
    sandbox.write("exotic.py", "#!/usr/bin/env python0\n");
    for (options, parts) in [
        ("-mapper crlf.sh", &["crlf.sh", "CRLF", "dos2unix"][..]),
        ("-mapper exotic.py", &["python0", "not installed"]),
        ("-mapper 'python0 exotic.py'", &["python0", "-files"]),
        ("-mapper com.example.Grind", &["com.example.Grind", "IdentityMapper"]),
        ("-inputformat KeyValueInputFormat", &["KeyValueTextInputFormat"]),
        ("-outputformat com.example.MultipleOut", &["-namedoutputs"]),
        ("-partitioner a.TotalOrderPartitioner -numReduceTasks 2", &["TotalOrderPartitioner"]),
        ("-D mapred.input.pathFilter.class=a.Filter", &["a.Filter", "glob"]),
        ("-D mapred.output.value.groupfn.class=a.Grouper", &["a.Grouper"]),
        ("-mapper cat -io json", &["typedbytes"]),
        ("-conf absent.xml", &["absent.xml"]),
    ] {
        let run = stream(&sandbox, options).failed_saying(parts);
        assert_eq!(run.code, Some(1), "{options}");
        assert!(!run.stderr.contains("Running job"), "{options}");
    }
    sandbox.assert_clean();
}

#[test]
fn a_program_that_the_client_lacks_may_still_be_on_the_workers() {
    let sandbox = with_input(GRAINS);
    sandbox.write_script("bin/grind", "#!/bin/sh\ncat\n");
    let mut cluster = Cluster::start(&sandbox, &[]);
    let mut tracker = cluster.tracker_command("ash");
    let path = format!("{}:{}", sandbox.path("bin").display(), std::env::var("PATH").unwrap());
    cluster.add_tracker_as("ash", tracker.env("PATH", path));
    let run = cluster.run("streaming -input in -output out -mapper grind").succeeded();
    assert!(run.stderr.contains("unless the workers differ"), "{}", run.stderr);
    sandbox.assert_lines("out", "cat in");
}

#[test]
fn sloppy_settings_run_as_on_hadoop_with_a_warning() {
    let sandbox = with_input(GRAINS);
    let sorted = output_of(&sandbox, "-mapper cat");
    let by_fields = "-D mapred.output.key.comparator.class=KeyFieldBasedComparator \
                     -D mapred.text.key.comparator.options";
    for (options, warning) in [
        (&*format!("{by_fields}=k1,1r"), "\"k1,1r\""),
        (&format!("{by_fields}=-k2,2n"), "stream.num.map.output.key.fields=2"),
        ("-D mapred.text.key.comparator.options=-r", "KeyFieldBasedComparator"),
        ("-D 'stream.map.input.field.separator=\\t'", "$'\\t'"),
        ("-D mapred.reduce.task=0", "did you mean mapred.reduce.tasks?"),
        ("-D mapred.output.compress=yes", "the default applies"),
        ("-cmdenv 'A=1 B=2'", "its own -cmdenv"),
    ] {
        let run = stream(&sandbox, &format!("-mapper cat {options}")).succeeded();
        assert!(run.stderr.contains(warning), "{options}: {}", run.stderr);
        assert_eq!(sandbox.text("out"), sorted);
    }
}

#[test]
fn options_for_a_jvm_are_ignored_quietly() {
    let sandbox = with_input(GRAINS);
    let options = "-mapper cat -libjars absent.jar -D mapreduce.map.java.opts=-Xmx4g \
                   -D mapred.child.java.opts=-Xmx1g -D mapreduce.job.jvm.numtasks=-1";
    let run = stream(&sandbox, options).succeeded();
    assert!(!run.stderr.contains("warning"), "{}", run.stderr);
}

#[test]
fn a_gzip_file_and_a_single_reducer_are_named_as_bottlenecks() {
    let sandbox = with_input(format!("{}\n", "x".repeat(1023)).repeat(32 << 10));
    let run = stream(&sandbox, "-mapper true").succeeded();
    assert!(run.stderr.contains("a single reducer"), "{}", run.stderr);

    stream(
        &sandbox,
        "-mapper 'head -9' -D mapred.output.compress=true -D mapred.output.compression.codec=gzip",
    )
    .succeeded();
    let run = sandbox.run("streaming -input out -output again -D mapred.map.tasks=4").succeeded();
    assert!(run.stderr.contains("part-00000.gz, because gzip"), "{}", run.stderr);
}

#[test]
fn help_goes_to_stdout_and_needs_no_cluster() {
    let sandbox = Sandbox::new();
    assert!(sandbox.run("streaming -jt 127.0.0.1:1 -help").succeeded().stdout.contains("-mapper"));
    sandbox.run("streaming").failed_saying(&["Usage:"]);
}
