//! A real HDFS. The tests share it and harm it, so `scripts/interop hdfs` runs one at a time.

mod faults;
pub mod hadoop;

use super::suite;
use crate::harness::{Cluster, Process, Sandbox, wait_until};

/// Has the local files `in/*`, and copies of them in `in` of the directory that it returns.
fn prepared(settings: &[(&str, &str)], files: u32, lines: u32) -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    let there = hadoop::configure(&sandbox, settings);
    sandbox.write_documents("in", files, lines);
    sandbox.shell(&format!("$MILLRUN fs -mkdir {there}; $MILLRUN fs -put in {there}"));
    (sandbox, there)
}

/// Copies an output to the sandbox with Hadoop's own client.
fn fetch(sandbox: &Sandbox, output: &str, name: &str) {
    hadoop::fs(&format!("-get {output} {}", sandbox.path(name).display()));
}

#[test]
#[ignore = "scripts/interop runs it"]
fn the_suite_passes() {
    let sandbox = Sandbox::new();
    suite::run(&sandbox, &hadoop::configure(&sandbox, &[]));
}

#[test]
#[ignore = "scripts/interop runs it"]
fn hadoop_and_millrun_read_what_the_other_wrote() {
    const STREAMING: &str = "org.apache.hadoop.streaming.StreamJob";
    const COMPRESS: &str = "-D mapreduce.output.fileoutputformat.compress";
    const CODECS: &str = "org.apache.hadoop.io.compress";
    const SEQUENCE: &str = "org.apache.hadoop.mapred.SequenceFile";
    let (sandbox, there) = prepared(&[], 1, 100_000);
    let formats = [
        (String::new(), String::new()),
        (format!("{COMPRESS}=true {COMPRESS}.codec={CODECS}.GzipCodec"), String::new()),
        (format!("{COMPRESS}=true {COMPRESS}.codec={CODECS}.BZip2Codec"), String::new()),
        (
            format!("-outputformat {SEQUENCE}OutputFormat"),
            format!("-inputformat {SEQUENCE}InputFormat"),
        ),
    ];
    for ((write, read), number) in formats.iter().zip(0..) {
        let copy = |options, input: &str, output: &str| {
            format!(
                "{options} -input {there}/{input} -output {there}/{output} -mapper cat -numReduceTasks 0"
            )
        };
        let [ours, ours_read, theirs, theirs_read] =
            ["a", "b", "c", "d"].map(|it| format!("{it}{number}"));
        let local = "-D mapreduce.framework.name=local -D mapreduce.client.completion.pollinterval=10 \
                     -D mapreduce.client.progressmonitor.pollinterval=10 -D dfs.blocksize=1m";
        // One job shows that the cluster's YARN runs Hadoop's own MapReduce.
        let runner = if number == 0 { "" } else { local };
        sandbox.run(&format!("streaming {}", copy(write, "in", &ours))).succeeded();
        hadoop::order(&format!("{STREAMING} {local} {}", copy(read, &ours, &ours_read)));
        hadoop::order(&format!("{STREAMING} {runner} {}", copy(write, "in", &theirs)));
        sandbox.run(&format!("streaming {}", copy(read, &theirs, &theirs_read))).succeeded();
        for output in [ours_read, theirs_read] {
            fetch(&sandbox, &format!("{there}/{output}"), &output);
            sandbox.assert_lines(&output, "sed 's/$/\t/' in/0");
        }
    }
}

#[test]
#[ignore = "scripts/interop runs it"]
fn maps_run_where_the_namenode_says_their_blocks_are() {
    let (sandbox, there) =
        prepared(&[("dfs.replication", "1"), ("dfs.blocksize", "64k")], 2, 60_000);
    sandbox.write(
        "where.sh",
        "cat > /dev/null; echo $mapreduce_map_input_file $mapreduce_map_input_start $PWD",
    );
    let run_on = |cluster: &Cluster, output| {
        let job = format!(
            "streaming -D mapreduce.map.speculative=false -input {there}/in -output {output} \
             -file where.sh -numReduceTasks 0"
        );
        Process::start(cluster.millrun(&job).args(["-mapper", "sh where.sh"])).wait().succeeded()
    };
    let mut cluster = Cluster::start(&sandbox, &hadoop::HOSTS);
    let run = run_on(&cluster, "out");

    let files = ["0", "1"].map(|name| format!("{there}/in/{name}"));
    let reports = files.each_ref().map(|file| hadoop::blocks(file));
    let maps = sandbox.text("out");
    let is_local = |line: &&str| {
        let [file, start, dir] = line.trim_end().splitn(3, ' ').collect::<Vec<_>>()[..] else {
            panic!()
        };
        let report = &reports[files.iter().position(|it| it == file).unwrap()];
        let (_, hosts) = report.iter().find(|(offset, _)| offset.to_string() == start).unwrap();
        assert_eq!(hosts.len(), 1);
        dir.split('/').any(|part| part == hosts[0])
    };
    let (local, all) = (maps.lines().filter(is_local).count(), maps.lines().count());
    println!("{local} of {all} maps were node-local");
    assert_eq!(all, reports.iter().map(Vec::len).sum::<usize>());
    assert!(all >= 60 && local * 100 >= all * 95);
    assert_eq!(run.counter("Data-local map tasks"), local as i64);

    // Only the topology script tells this tracker that it shares a rack with the second host.
    hadoop::HOSTS[1..].iter().for_each(|host| cluster.kill_tracker(host));
    wait_until("two trackers to be lost", || {
        cluster.jobtracker.stderr().matches("is lost").count() == 2
    });
    let run = run_on(&cluster, "alone");
    let blocks_on =
        |host| reports.iter().flatten().filter(|(_, hosts)| hosts[0] == host).count() as i64;
    let counted = ["Data-local", "Rack-local", "Other local"]
        .map(|it| run.counter(&format!("{it} map tasks")));
    assert_eq!(counted, hadoop::HOSTS.map(blocks_on));
}

#[test]
#[ignore = "scripts/interop runs it"]
fn plain_paths_are_in_the_default_file_system() {
    let (sandbox, there) = prepared(&[], 1, 100);
    sandbox.run("example wordcount in expected").succeeded();
    let path = there.strip_prefix("hdfs://test").unwrap();
    let home = format!("/user/{}", millrun::sys::user_name());
    let by_option = format!("-fs hdfs://{} {path}/in by-option", hadoop::address(0));
    sandbox.run(&format!("example wordcount {by_option}")).succeeded();

    hadoop::configure(&sandbox, &[("service", "test"), ("fs.defaultFS", "hdfs://${service}")]);
    sandbox.run(&format!("example wordcount hdfs://{path}/in by-conf")).succeeded();
    for output in ["by-option", "by-conf"] {
        fetch(&sandbox, &format!("{home}/{output}"), output);
        sandbox.assert_same_bytes(output, "expected");
        hadoop::fs(&format!("-rm -r {home}/{output}"));
    }
}

#[test]
#[ignore = "scripts/interop runs it"]
fn hadoop_sees_the_changes_of_millrun_fs() {
    let (sandbox, there) = prepared(&[], 1, 10);
    let file = format!("{there}/file");
    sandbox.shell(&format!(
        "fs() {{ $MILLRUN fs \"$@\"; }}
         printf 'mill race' | fs -put - {file}; fs -truncate -w 4 {file}
         printf run | fs -appendToFile - {file}
         fs -chmod 640 {file}; fs -chown ada:millers {file}; fs -setrep 3 {file}
         TZ=UTC fs -touch -m -t 20200102:030405 {file}; fs -df {there} | grep '^hdfs://test '"
    ));
    assert_eq!(hadoop::fs(&format!("-cat {file}")), "millrun");
    assert_eq!(
        hadoop::fs(&format!("-stat %a,%u,%g,%r,%Y {file}")),
        "640,ada,millers,3,1577934245000\n"
    );

    // The NameNode lists a thousand names at a time.
    sandbox.shell(&format!("$MILLRUN fs -mkdir -p $(seq -f {there}/many/%g 1100)"));
    assert_eq!(
        sandbox.run(&format!("fs -ls -C {there}/many")).succeeded().stdout.lines().count(),
        1100
    );
}

#[test]
#[ignore = "scripts/interop runs it"]
fn the_shims_use_the_hdfs_that_is_configured() {
    let (sandbox, there) = prepared(&[("fs.defaultFS", "hdfs://test")], 1, 100);
    sandbox.write("shimmed/thesis", "mine");
    sandbox.shell(
        r#"$MILLRUN shims home; PATH=$PWD/home/bin:$PATH
        hadoop fs -rm -r -f shimmed; hadoop fs -mkdir -p shimmed; hadoop fs -put in shimmed
        hadoop jar streaming.jar -input shimmed/in -output shimmed/out -mapper cat"#,
    );
    sandbox.shell(&format!("home/bin/hdfs dfs -mv shimmed/out {there}/out"));
    fetch(&sandbox, &format!("{there}/out"), "out");
    sandbox.assert_lines("out", "sed 's/$/\t/' in/0");
    assert_eq!(sandbox.list("shimmed"), ["thesis"]);
    assert_eq!(sandbox.list("home/hdfs"), [".millrun-stand-in", "tmp"]);
}
