//! Streaming jobs that Hadoop gets wrong or refuses, and what its recorded cases cannot show.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use crate::harness::{Cluster, Process, Run, Sandbox};

pub const GRAINS: &str = "rye\t3\noats\t1\nspelt\t2\n";

pub fn with_input(text: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in", text);
    sandbox
}

/// Runs `millrun streaming` from `in` to a fresh `out`, in one map. A shell reads `options`.
#[track_caller]
pub fn stream(sandbox: &Sandbox, options: &str) -> Run {
    let line = format!(
        "rm -rf out; exec \"$MILLRUN\" streaming -input in -output out -D mapred.map.tasks=1 {options}"
    );
    Process::start(sandbox.command("sh").args(["-c", &line])).wait()
}

/// The output of a job that succeeds.
#[track_caller]
pub fn output_of(sandbox: &Sandbox, options: &str) -> String {
    stream(sandbox, options).succeeded();
    sandbox.text("out")
}

pub fn numbered_lines(count: u32) -> String {
    (0..count).map(|number| format!("key{}\t{number}\n", number % 97)).collect()
}

#[test]
fn values_arrive_in_input_order_and_a_cluster_writes_the_same_bytes() {
    let sandbox = Sandbox::new();
    // The later file is larger, so its tasks have the lower numbers.
    sandbox.write("in/a", numbered_lines(500));
    sandbox.write("in/b", numbered_lines(40_000));
    let job = "streaming -input in -mapper cat -reducer cat -D mapred.map.tasks=7 -D io.sort.mb=1";
    sandbox.run(&format!("{job} -output out")).succeeded();
    assert!(sandbox.output("out") == sandbox.shell("cat in/a in/b | sort -s -k1,1"));

    let cluster = Cluster::of_three(&sandbox);
    cluster.run(&format!("{job} -output remote")).succeeded();
    sandbox.assert_same_bytes("out", "remote");
}

#[test]
fn repeated_lines_are_shuffled_once_and_keep_their_order() {
    let long = "x".repeat(40);
    let value = |n: usize| if n % 1_000 == 999 { &long } else { ["1", "2"][n / 7_000 % 2] };
    let sandbox =
        with_input((0..60_000).map(|n| format!("k{}\t{}\n", n % 3, value(n))).collect::<String>());
    let expected = sandbox.shell("sort -s -k1,1 in");
    let by_fields = "-D mapred.output.key.comparator.class=KeyFieldBasedComparator \
                     -D mapred.text.key.comparator.options=-k1,1";
    for options in ["", "-reducer cat", by_fields] {
        let run = stream(&sandbox, &format!("-mapper cat {options}")).succeeded();
        assert!(sandbox.output("out") == expected, "{options}");
        assert!(run.counter("Spilled Records") < 1_000);
        assert_eq!(run.counter("Map output records"), 60_000);
        assert_eq!(run.counter("Reduce input records"), 60_000);
    }
    stream(&sandbox, "-mapper cat -combiner cat").succeeded();
    assert!(sandbox.output("out") == expected);
}

#[test]
fn a_bundle_of_scripts_runs_on_a_cluster() {
    let sandbox = with_input(GRAINS);
    sandbox.write("job/bin/map.sh", "#!/bin/sh\ngrep -v -f banned\n");
    sandbox.write("job/banned", "oats\n");
    sandbox.write("job/millrun.toml", "mapper = 'bin/map.sh'\nreducer = 'cut -f 1'\n");
    sandbox.run("bundle job -o job.zip").succeeded();
    fs::remove_dir_all(sandbox.path("job")).unwrap();
    let cluster = Cluster::start(&sandbox, &["ash"]);
    cluster.run("submit job.zip -D mapred.map.tasks=1 in out").succeeded();
    assert_eq!(sandbox.text("out"), "rye\t\nspelt\t\n");
}

#[test]
fn a_combiner_runs_once_for_each_bufferful() {
    let sandbox = with_input(numbered_lines(60_000));
    let sum = "{ sum[$1] += $2 } END { for (key in sum) print key \"\\t\" sum[key] }";
    sandbox.write("sum.awk", sum);
    let job = "-mapper cat -combiner 'awk -f sum.awk' -reducer 'awk -f sum.awk' -numReduceTasks 3";
    for (sort_mb, runs) in [(64, 1..=1), (1, 2..=8)] {
        let run = stream(&sandbox, &format!("{job} -D io.sort.mb={sort_mb}")).succeeded();
        assert!(runs.contains(&run.counter("Combiner runs")), "{}", run.stderr);
        assert!(run.counter("Reduce input records") <= 97 * run.counter("Combiner runs"));
        sandbox.assert_lines("out", "awk -f sum.awk in");
    }
}

#[test]
fn a_combiner_keeps_the_maps_key_fields() {
    let sandbox = with_input("a\t2\tx\na\t1\ty\nb\nc\td\n");
    let job = "-D stream.num.map.output.key.fields=2 -mapper cat -reducer cat -numReduceTasks 3";
    stream(&sandbox, job).succeeded();
    let plain = sandbox.parts("out");
    stream(&sandbox, &format!("{job} -combiner cat")).succeeded();
    assert_eq!(sandbox.parts("out"), plain);
}

#[test]
fn aggregate_neither_wraps_nor_alters_bytes() {
    let most = i64::MAX;
    let sums = format!("LongValueSum:n\t{most}\nLongValueSum:n\t{most}\n");
    let sandbox = with_input([sums.as_bytes(), b"StringValueMax:\xff\t\xfe\n"].concat());
    stream(&sandbox, "-mapper cat -reducer aggregate").succeeded();
    assert_eq!(sandbox.output("out"), b"n\t18446744073709551614\n\xff\t\xfe\n");
}

#[test]
fn field_selection_takes_its_separator_and_its_bytes_literally() {
    let sandbox = with_input(b"a|\xff|c\n");
    let options = "-D 'mapreduce.fieldsel.data.field.separator=|' -numReduceTasks 0 \
                   -D mapreduce.fieldsel.map.output.key.value.fields.spec=2,1:0 \
                   -mapper org.apache.hadoop.mapred.lib.FieldSelectionMapReduce";
    stream(&sandbox, options).succeeded();
    assert_eq!(sandbox.output("out"), b"c|\xff\ta\n");
}

#[test]
fn blanks_empty_arguments_and_control_characters_reach_the_command() {
    let sandbox = with_input("");
    sandbox.write("show", r#"printf '<%s>' "$A" "$mark" "$@"; printf '\ta\rb\r\n'"#);
    let options = "-cmdenv 'A=two words' -D mark=\x01 -mapper \"show '' x\" -reducer NONE";
    assert_eq!(output_of(&sandbox, options), "<two words><\x01><><x>\ta\rb\n");
}

#[test]
fn any_file_name_can_be_read() {
    let sandbox = Sandbox::new();
    sandbox.write("in/12:30", "a\n");
    sandbox.write(OsStr::from_bytes(b"in/\xff"), "b\n");
    sandbox.write("x,y", "c\n");
    assert_eq!(output_of(&sandbox, "-input x,y -mapper cat"), "a\t\nb\t\nc\t\n");
}

#[test]
fn a_command_may_stop_reading_a_large_input() {
    let sandbox = with_input(numbered_lines(300_000));
    let run = stream(&sandbox, "-mapper 'head -1' -reducer NONE").succeeded();
    assert_eq!(sandbox.text("out"), "key0\t0\n");
    assert_eq!(run.counter("Commands that left input unread"), 1);
    assert_eq!(output_of(&sandbox, "-mapper cat -reducer 'head -1'"), "key0\t0\n");
}

#[test]
fn a_command_may_write_a_lot_before_it_reads() {
    let sandbox = with_input(numbered_lines(100_000));
    sandbox.write("flood", "yes noise | head -n 400000 >&2; yes a | head -n 400000; exec cat");
    let run = stream(&sandbox, "-mapper flood -reducer NONE").succeeded();
    assert_eq!(run.counter("Map output records"), 500_000);
}

#[test]
fn processes_that_a_command_leaves_behind_are_ended() {
    let sandbox = with_input(GRAINS);
    for (script, abandoned) in [("sleep 600 >/dev/null & cat", 0), ("sleep 600 & cat", 1)] {
        sandbox.write("leave", script);
        let run = stream(&sandbox, "-mapper leave -reducer NONE -D stream.joindelay.milli=200");
        assert_eq!(run.succeeded().counter("Commands that left a process on stdout"), abandoned);
        assert_eq!(sandbox.text("out"), GRAINS);
        sandbox.assert_clean();
    }
}

#[test]
fn a_setting_too_large_for_the_environment_is_left_out() {
    let sandbox = with_input("");
    let property =
        |name: &str, len| format!("<property name='{name}' value='{}'/>", "x".repeat(len));
    let many: String = (0..80).map(|n| property(&format!("large{n}"), 100_000)).collect();
    let (huge, small) = (property("huge", 3 << 20), property("small", 1));
    sandbox.write("job.xml", format!("<configuration>{huge}{many}{small}</configuration>"));
    // The command must have room left to start programs of its own.
    sandbox.write("show", "/bin/echo \"<$huge$small>\" $(yes argument | head -n 20000) | cut -c-3");
    assert_eq!(output_of(&sandbox, "-conf job.xml -mapper show -reducer NONE"), "<x>\t\n");
}

#[test]
fn scripts_in_the_clients_folder_are_shipped() {
    let sandbox = with_input(GRAINS);
    sandbox.write("map/run.sh", "tr a-z A-Z");
    sandbox.write("reduce/run.sh", "sh \"$(dirname \"$(readlink \"$0\")\")/helper.sh\"");
    sandbox.write("helper.sh", "cut -f1");
    sandbox.write("cat", "not a program");
    let cluster = Cluster::start(&sandbox, &["ash"]);
    let mut job = cluster.millrun("streaming -input in -output out -file helper.sh -combiner cat");
    job.args(["-mapper", "map/run.sh", "-reducer", "sh -c 'sh reduce/run.sh | cat'"]);
    Process::start(&mut job).wait().succeeded();
    assert_eq!(sandbox.text("out"), "OATS\t\nRYE\t\nSPELT\t\n");
}

#[test]
fn only_the_winning_attempts_side_files_are_committed() {
    let sandbox = with_input(GRAINS);
    let script =
        r#"try=${mapred_task_id##*_}; cat > "$mapreduce_task_output_dir/try-$try"; [ "$try" = 1 ]"#;
    sandbox.write("side", script);
    stream(&sandbox, "-mapper side -lazyOutput").succeeded();
    assert_eq!(sandbox.list("out"), ["_SUCCESS", "try-1"]);
    assert_eq!(sandbox.text("out"), GRAINS);
}

#[test]
fn a_share_of_tasks_may_fail_on_request() {
    let sandbox = Sandbox::new();
    for name in ["a", "b", "bad", "c"] {
        sandbox.write(format!("in/{name}"), format!("{name}\n"));
    }
    let job = "-mapper 'grep -v bad' -D mapreduce.map.failures.maxpercent";
    stream(&sandbox, &format!("{job}=24")).failed_saying(&["in/bad"]);
    assert_eq!(output_of(&sandbox, &format!("{job}=25")), "a\t\nb\t\nc\t\n");
}

#[test]
fn a_job_in_the_background_outlives_its_client() {
    let sandbox = with_input(GRAINS);
    let mut cluster = Cluster::start(&sandbox, &[]);
    let run = cluster.run("streaming -input in -output out -mapper cat -background").succeeded();
    cluster.add_tracker("ash");
    cluster.wait_for_done(&run.job_id(), "reduces", 1);
    cluster.assert_idle();
    sandbox.assert_lines("out", "cat in");
}

#[test]
fn typed_bytes_go_into_a_sequence_file_and_come_back() {
    let sandbox = with_input("rye\n");
    let pair = b"\x04\0\0\0\0\0\0\0\0\x07\0\0\0\x03rye";
    assert_eq!(sandbox.shell("$MILLRUN streaming dumptb in | tee pairs"), pair);
    sandbox.shell("$MILLRUN streaming loadtb pairs.seq < pairs");
    assert!(fs::read(sandbox.path("pairs.seq")).unwrap().starts_with(b"SEQ"));
    assert_eq!(sandbox.shell("$MILLRUN streaming dumptb 'i?' pairs.seq"), pair.repeat(2));

    sandbox.run("streaming loadtb pairs.seq").failed_saying(&["already exists"]);
    sandbox.write("pairs", &pair[..12]);
    let said = sandbox.shell("! $MILLRUN streaming loadtb cut.seq < pairs 2>&1");
    assert!(String::from_utf8_lossy(&said).contains("cut short"));
    assert_eq!(sandbox.list(""), ["in", "pairs", "pairs.seq", "tmp"]);
}
