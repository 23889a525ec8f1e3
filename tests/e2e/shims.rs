//! The commands that `millrun shims` writes, as launch scripts use them.

use std::process::Command;

use crate::harness::{Cluster, Process, Run, Sandbox, wait_until};

const WORD_COUNT: &str = r#"
    hadoop fs -rm -r -f books counts
    hdfs dfs -mkdir -p /user/ada/books
    hadoop dfs -put books/* hdfs:///user/ada/books
    hadoop jar /usr/lib/hadoop-mapreduce/hadoop-streaming-2.7.3.jar -D mapred.reduce.tasks=2 \
        -input books -output counts -file words.sh -mapper words.sh -reducer 'uniq -c'
    hadoop fs -test -e counts/_SUCCESS
    hadoop fs -cat 'counts/part-*' | awk '{ print $1, $2 }' | sort"#;

/// The home's name needs quoting, and its stand-in is `hdfs`.
fn with_shims() -> Sandbox {
    let sandbox = Sandbox::new();
    let mut command = sandbox.millrun("shims --stand-in hdfs");
    Process::start(command.arg("ada's $home")).wait().succeeded();
    sandbox
}

fn script(sandbox: &Sandbox, text: &str) -> Command {
    let mut command = sandbox.command("sh");
    command.env("HADOOP_HOME", sandbox.path("ada's $home")).env("HADOOP_USER_NAME", "ada");
    command.args(["-ec", &format!("PATH=$HADOOP_HOME/bin:$PATH\n{text}")]);
    command
}

fn script_on(cluster: &Cluster, sandbox: &Sandbox, text: &str) -> Command {
    let mut command = script(sandbox, text);
    command.env("MILLRUN_JOBTRACKER", &cluster.address);
    command.env("MILLRUN_SECRET_FILE", sandbox.path("master/secret"));
    command
}

#[track_caller]
fn run(sandbox: &Sandbox, text: &str) -> Run {
    Process::start(&mut script(sandbox, text)).wait()
}

/// Writes the files of [`WORD_COUNT`], and returns what it must print.
fn prepare_word_count(sandbox: &Sandbox) -> String {
    sandbox.write_documents("books", 3, 200);
    sandbox.write("counts/thesis", "mine");
    sandbox.write_script("words.sh", "#!/bin/sh\ntr ' ' '\\n'\n");
    let counts = "cat books/* | ./words.sh | sort | uniq -c | awk '{ print $1, $2 }' | sort";
    String::from_utf8(sandbox.shell(counts)).unwrap()
}

#[test]
fn a_launch_script_runs_twice_and_spares_local_files_of_the_same_names() {
    let sandbox = with_shims();
    let expected = prepare_word_count(&sandbox);
    assert_eq!(run(&sandbox, WORD_COUNT).succeeded().stdout, expected);
    let again = run(&sandbox, WORD_COUNT).succeeded();
    assert_eq!(again.stdout, format!("Deleted books\nDeleted counts\n{expected}"));
    assert!(again.stderr.contains("Output directory: hdfs:///user/ada/counts\n"));
    assert_eq!(sandbox.list("books"), ["0", "1", "2"]);
    assert_eq!(sandbox.list("counts"), ["thesis"]);
    sandbox.assert_clean();
}

#[test]
fn a_launch_script_runs_on_a_cluster_that_the_job_commands_then_ask() {
    let sandbox = with_shims();
    let expected = prepare_word_count(&sandbox);
    let cluster = Cluster::start(&sandbox, &["ash", "birch"]);
    let run = |text: &str| Process::start(&mut script_on(&cluster, &sandbox, text)).wait();
    let launch = run(WORD_COUNT).succeeded();
    assert_eq!(launch.stdout, expected);

    let (job, application) = (launch.job_id(), launch.job_id().replace("job", "application"));
    for command in
        ["mapred job -list all".into(), format!("yarn application -status {application}")]
    {
        let report = run(&command).succeeded().stdout;
        assert!(report.contains(&job) && report.contains("succeeded"), "{report}");
    }
    let group = "org.apache.hadoop.mapreduce.JobCounter";
    let cases = [
        (format!("mapred job -events {job} 0 1"), "_s_000000_0".to_owned()),
        (format!("mapred job -list-attempt-ids {job} REDUCE completed"), "_r_000000_0".into()),
        (format!("mapred job -history {job}"), "Slowest attempts".into()),
        (
            format!("mapred job -counter {job} {group} TOTAL_LAUNCHED_MAPS"),
            format!("{}\n", launch.counter("Launched map tasks")),
        ),
        ("mapred queue -info default -showJobs".into(), "fifo".into()),
        ("mapred job -list-active-trackers".into(), "birch".into()),
    ];
    for (command, expected) in cases {
        assert!(run(&command).succeeded().stdout.contains(&expected), "{command}");
    }
    assert!(!run("mapred job -list").succeeded().stdout.contains(&job));
    run(&format!("mapred job -set-priority {job} HIGH")).failed_saying(&["already ended"]);
}

#[test]
fn every_spelling_of_a_path_is_one_place() {
    let sandbox = with_shims();
    let text = "
        hdfs dfs -mkdir /user /user/ada
        echo text | hadoop fs -put - x
        hadoop fs -cat x ./x ../ada/x /user/ada/x hdfs:///user/ada/x hdfs:/user/ada/x \
            hdfs://localhost:9000/user/ada/x | uniq -c | tr -d ' '
        hadoop fs -ls -C / hdfs:///user/ada
        hadoop fs -get x
        hadoop fs -cat \"file://$PWD/x\"";
    let expected = "7text\n/tmp\n/user\nhdfs:///user/ada/x\ntext\n";
    assert_eq!(run(&sandbox, text).succeeded().stdout, expected);
}

#[test]
fn only_a_file_uri_removes_a_local_file() {
    let sandbox = with_shims();
    sandbox.write("mine/file", "mine");
    let text = r#"
        ln -s "$PWD/mine" hdfs/link
        test "$(hadoop fs -cat /link/file)" = mine
        for path in mine ./mine "$PWD/mine" "hdfs://$PWD/mine" ../../../mine /../mine '/{..,x}/mine' \
            '/\.\./mine' '/.*/mine' /link/file '/link/*' '/l?nk/file' ''; do
            if hadoop fs -rm -r "$path" || hadoop fs -rmr "$path" || hdfs dfs -mv "$path" moved ||
                hadoop fs -truncate 0 "$path"; then
                echo "reached $path"
            fi
        done
        if echo other | hadoop fs -put -f - /link/file; then echo overwrote; fi
        hadoop fs -rm -r /link/
        cat mine/file"#;
    assert_eq!(run(&sandbox, text).succeeded().stdout, "Deleted /link\nmine");

    run(&sandbox, "hadoop fs -rm -r \"file://$PWD/mine\"; test ! -e mine").succeeded();
}

#[test]
fn a_job_finds_its_files_where_hadoop_would() {
    let sandbox = with_shims();
    let text = r#"
        for name in a b c d cached old set; do echo "hdfs $name" | hadoop fs -put - $name; done
        for name in a e shipped; do echo "local $name" > $name; done
        echo 'cat; cat shipped alias old set; "$HADOOP_HOME/bin/hadoop" fs -cat d' > reduce.sh
        echo '<configuration><property name="fs.defaultFS" value="hdfs:///"/></configuration>' > xml
        mapred streaming -conf xml -files shipped,reduce.sh,hdfs:///user/ada/cached#alias \
            -Dmapred.cache.files=set -cacheFile old#old -cmdenv HADOOP_USER_NAME=worker \
            -input '{a,b},/user/ada/c' "file://$PWD/e" -output '"out"' -mapper cat -reducer 'sh reduce.sh'
        hadoop fs -cat out/part-00000
        yarn jar "$HADOOP_HOME"/share/hadoop/tools/lib/hadoop-streaming*.jar -fs file:/// \
            -input a -output out -mapper cat
        cat out/part-00000
        hadoop jar streaming.jar dumptb a | hadoop jar streaming.jar loadtb typed
        hadoop fs -text typed"#;
    let expected = "hdfs a\nhdfs b\nhdfs c\nlocal e\nlocal shipped\nhdfs cached\nhdfs old\n\
                    hdfs set\nhdfs d\nlocal a\n0hdfs a\n";
    assert_eq!(run(&sandbox, text).succeeded().stdout.replace('\t', ""), expected);
}

#[test]
fn a_failure_is_logged_as_hadoops_clients_expect() {
    let sandbox = with_shims();
    sandbox.write("in", "line\n");
    let job = "mapred streaming -input in -output out -mapper 'sh -c \"echo oops >&2; exit 3\"'";
    run(&sandbox, job).failed_saying(&["in is on the local disk", "hadoop fs -put"]);

    let run = run(&sandbox, &format!("hadoop fs -put in; {job}"));
    assert_eq!(run.code, Some(1));
    let blame = run.stderr.split_once(" INFO mapreduce.Job: Task Id : attempt_").unwrap().1;
    let (blame, _) = blame.split_once(" ERROR mapreduce.Job: ").unwrap();
    assert!(blame.contains(", Status : FAILED\n") && blame.contains("oops"), "{blame}");
}

#[test]
fn a_job_without_a_cluster_is_killed_by_either_id() {
    let sandbox = with_shims();
    run(&sandbox, "echo line | hadoop fs -put - in").succeeded();
    for (kill, prefix) in [("mapred job -kill", "job"), ("yarn application -kill", "application")] {
        let job = "exec mapred streaming -input in -output out -mapper 'sleep 600'";
        let mut client = Process::start(&mut script(&sandbox, job));
        let id = client.job_id().replace("job", prefix);
        wait_until("the mapper to start", || sandbox.processes().len() > 2);
        run(&sandbox, &format!("{kill} {id}")).succeeded();
        assert_eq!(sandbox.list("hdfs/user/ada"), ["in"]);
        client.wait().failed_saying(&["Killed job_"]);
        sandbox.assert_clean();
    }
}

#[test]
fn what_needs_java_is_refused() {
    let sandbox = with_shims();
    assert!(run(&sandbox, "hadoop version").succeeded().stdout.starts_with("Hadoop 3."));
    run(&sandbox, "hadoop jar wc.jar WordCount in out").failed_saying(&["wc.jar", "no JVM"]);
    run(&sandbox, "hdfs namenode -format").failed_saying(&["cannot do", "hadoop fs"]);
}

#[test]
fn a_home_can_be_written_again_but_never_over_other_files() {
    let sandbox = Sandbox::new();
    sandbox.run("shims home").succeeded();
    sandbox.shell("echo kept | home/bin/hadoop fs -put - x");
    sandbox.run("shims home").succeeded();
    assert_eq!(sandbox.shell("home/bin/hdfs dfs -cat x"), b"kept\n");

    sandbox.write("real/bin/yarn", "real");
    sandbox.run("shims real").failed_saying(&["bin/yarn exists"]);
    sandbox.run("shims other --stand-in real").failed_saying(&["could delete"]);
    assert_eq!(sandbox.list("real"), ["bin"]);
    assert_eq!(sandbox.list("real/bin"), ["yarn"]);
}

#[test]
fn a_side_file_that_a_task_puts_with_hadoop_fs_is_committed() {
    let sandbox = with_shims();
    let text = r#"echo line | hadoop fs -put - in
        echo '"$HADOOP_HOME/bin/hadoop" fs -put - "$mapreduce_task_output_dir/side"' > reduce.sh
        mapred streaming -input in -output out -mapper cat -reducer 'sh reduce.sh'
        hadoop fs -cat out/side"#;
    assert_eq!(run(&sandbox, text).succeeded().stdout.trim(), "line");
}
