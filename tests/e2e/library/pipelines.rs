//! Graphs of stages, from a program and from a manifest.

use super::{joined, with_tables};
use crate::harness::{Cluster, Process, Run, Sandbox, wait_until};

const QUICK: &str = "-D mapreduce.local.map.tasks.maximum=2 -D mapreduce.map.maxattempts=1";

/// Runs `story` embedded and then on a cluster. It is given a way to start clients.
fn both_ways(story: impl Fn(&Sandbox, &dyn Fn(&str) -> Process)) {
    let sandbox = with_tables();
    story(&sandbox, &|line| sandbox.start(&format!("{line} {QUICK}")));
    sandbox.assert_clean();

    let sandbox = with_tables();
    let cluster = Cluster::of_three(&sandbox);
    story(&sandbox, &|line| cluster.start_client(&format!("{line} {QUICK}")));
    cluster.assert_idle();
}

/// The names of the stages that it ran, sorted.
fn started(run: &Run) -> String {
    let lines = run.stderr.lines().filter_map(|line| line.strip_prefix("Starting stage "));
    let mut names: Vec<_> = lines.map(|line| line.split(['(', ')']).nth(1).unwrap()).collect();
    names.sort_unstable();
    names.join(" ")
}

fn interim_outputs(sandbox: &Sandbox) -> usize {
    sandbox
        .list("")
        .iter()
        .filter(|name| name.starts_with(".millrun") && name.ends_with("-output"))
        .count()
}

fn counted_join() -> String {
    format!(r#"{} | cut -f 1 | uniq -c | awk '{{ print $2 "\t" $1 }}'"#, joined(""))
}

#[test]
fn independent_stages_run_together_and_a_failed_one_is_resumed() {
    both_ways(|sandbox, start| {
        let job = "submit JOBS diamond right out";
        sandbox.write("broken", "");
        let run =
            start(job).wait().failed_saying(&["stage 3 (join): job_", "it is broken", "--resume"]);
        assert_eq!((started(&run).as_str(), interim_outputs(sandbox)), ("join one two", 2));
        assert!(!sandbox.path("out").exists() && !sandbox.path("joined").exists());

        // Starting afresh clears what the first run kept.
        assert_eq!(started(&start(job).wait()), "join one two");
        assert_eq!(interim_outputs(sandbox), 2);

        sandbox.shell("rm broken");
        let refused = start(&format!("{job} --resume -D colour=red")).wait();
        refused.failed_saying(&["the settings have changed", "millrun.resume.despite.changes"]);
        let run = start(&format!("{job} --resume -D mapreduce.task.timeout=99000")).wait();
        assert_eq!(started(&run.succeeded()), "count join");
        sandbox.assert_lines("joined", &joined(""));
        sandbox.assert_lines("out", &counted_join());

        // A stage's own output that is taken is refused before any stage runs.
        let run =
            start("submit JOBS diamond right again").wait().failed_saying(&["already exists"]);
        assert_eq!(started(&run), "");
    });
}

/// Halves the numbers until all are zero. A round stops at the order in the file `round-N`.
const LOOP: &str = r#"
[settings]
"colour" = "red"

[[stage]]
name = "sizes"
mapper = "tr -d -"
reducer = "NONE"

[[stage]]
name = "halve"
mapper = "sh halve.sh"
reducer = "NONE"
repeat = 20
while = "Halve,Left"
settings = { colour = "blue" }

[[stage]]
name = "sum"
mapper = "sh last.sh"
reducer = "LongSumReducer"
"#;

const HALVE: &str = r#"cd "$MILLRUN_TEST_SANDBOX"; ls -d .millrun-*-output | wc -l >> kept
[ $colour = blue ] || exit 9
: > reached-$millrun_stage_round
while [ -e hold-$millrun_stage_round ]; do sleep 0.01; done
[ ! -e fail-$millrun_stage_round ] || exit 1
awk '{ half = int($2 / 2); left += half > 0; print $1 "\t" half "\t" $3 + ($2 > 0) }
     END { print "reporter:counter:Halve,Left," left + 0 | "cat >&2" }'"#;

/// Each key's total of binary digits.
const DIGITS: &str = r#"tr -d - < right | awk '{ all[$1] += 0; for (n = $2; n > 0; n = int(n / 2)) all[$1]++ }
    END { for (key in all) print key "\t" all[key] }'"#;

fn write_loop(sandbox: &Sandbox) {
    sandbox.write("job/millrun.toml", LOOP);
    sandbox.write("job/halve.sh", HALVE);
    sandbox.write("job/last.sh", "[ $colour = red ] && cut -f 1,3");
}

#[test]
fn a_loop_keeps_few_rounds_and_resumes_in_the_one_that_failed() {
    both_ways(|sandbox, start| {
        write_loop(sandbox);
        sandbox.write("fail-7", "");
        let job = "submit job right out";
        start(job).wait().failed_saying(&["stage 8 (halve)", "The 7 finished stages are kept"]);
        assert_eq!(interim_outputs(sandbox), 1);

        sandbox.write("job/halve.sh", HALVE.replace("exit 1", "true"));
        start(&format!("{job} --resume"))
            .wait()
            .failed_saying(&["the program, its arguments", "halve.sh"]);
        let run = start(&format!("{job} --resume -D millrun.resume.despite.changes=true")).wait();
        assert_eq!(started(&run.succeeded()), "halve halve halve sum");
        sandbox.assert_lines("out", DIGITS);
        assert_eq!(sandbox.shell("tr -d ' ' < kept | sort -u"), b"1\n");
    });
}

#[test]
fn a_killed_client_resumes_but_not_on_changed_input_and_ctrl_c_leaves_nothing() {
    both_ways(|sandbox, start| {
        write_loop(sandbox);
        let held = |line: &str| {
            sandbox.shell("rm -f reached-*; : > hold-3");
            let client = start(line);
            wait_until("the third round", || sandbox.path("reached-3").exists());
            client
        };
        held("submit job right out").kill();
        sandbox.shell("rm hold-3");
        let run = start("submit job right out --resume").wait().succeeded();
        assert!(run.stderr.contains("Keeping stage 3") && run.stderr.contains("Resuming job"));
        sandbox.assert_lines("out", DIGITS);

        held("submit job right other").kill();
        sandbox.shell("printf 'k1\\t1\\n' >> right");
        let changed = "submit job right other --resume -D millrun.resume.despite.changes=true";
        start(changed).wait().failed_saying(&["the input has changed"]);
        let mut client = held("submit job right other");
        client.press_ctrl_c();
        assert_eq!(client.wait().code, Some(130));
    });
}

#[test]
fn a_manifest_joins_stages_and_their_named_outputs() {
    let manifest = r#"
        [[stage]]
        name = "split"
        mapper = ["cat", "awk '{ print (NR % 2 ? \"odd\" : \"\") \"\\t\" $0 }'"]
        reducer = "NONE"
        named_outputs = true

        [[stage]]
        name = "table"
        input = "${table}"
        mapper = "cat"
        output = "${side}"

        [[stage]]
        name = "join"
        input = "@table"
        right_input = ["@split", "@split/odd"]
        reduces = 2

        [[stage]]
        name = "total"
        mapper = "awk 'END { print \"all\\t\" NR }'"
        reducer = "LongSumReducer"

        [[stage]]
        name = "count"
        input = "@join"
        files = ["@total"]
        broadcast = "ones"
        mapper = "sh -c 'cp total/part-00000 $MILLRUN_TEST_SANDBOX/total; cut -f 1'"
        reducer = "awk '{ all[$1] += $2 } END { for (key in all) print key \"\\t\" all[key] }'"
    "#;
    both_ways(|sandbox, start| {
        sandbox.write("job/millrun.toml", manifest);
        sandbox.shell(r#"cut -f 1 left | sort -u | awk '{ print $1 "\t1" }' > job/ones"#);
        start("submit job right out -D table=left -D side=sorted").wait().succeeded();
        sandbox.assert_lines("sorted", "cat left");
        sandbox.assert_lines("out", &counted_join());
        let total = format!(r#"{} | awk 'END {{ print "all\t" NR }}'"#, joined(""));
        assert_eq!(sandbox.shell("cat total"), sandbox.shell(&total));
    });
}

#[test]
fn a_manifest_that_could_never_run_is_refused() {
    let sandbox = with_tables();
    let last = "\n[[stage]]\nname = 'z'";
    for (stage, text) in [
        (format!("input = '@z'{last}"), "no stage before it is named \"z\""),
        (format!("while = 'a,b'{last}"), "needs a counter, and a limit"),
        ("repeat = 2".into(), "add a stage after it"),
        ("\n[[stage]]\nname = 'a'".into(), "a name of its own"),
        ("maper = 'cat'".into(), "unknown field `maper`"),
        (format!("output = 'out'{last}"), "two stages would write in"),
        (
            format!(
                "mapper = 'cat'\nrepeat = 2\nwhile = 'Map-Reduce Framework,Map input records'{last}"
            ),
            "is still 6000",
        ),
    ] {
        sandbox.write("job/millrun.toml", format!("[[stage]]\nname = 'a'\n{stage}"));
        sandbox.run("submit job right out").failed_saying(&[text, "help:"]);
    }
}

#[test]
fn a_stage_is_read_in_the_format_that_it_was_written_in() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\t1\nb\t2\n");
    let manifest = |format: &str, reader: &str| {
        format!(
            "[[stage]]\nname = 'a'\nmapper = 'cat'\noutput_format = '{format}'\n\
             settings = {{ 'millrun.output.columns' = 'key:string,count:int64' }}\n\
             [[stage]]\nname = 'b'\nmapper = 'cat'\nbroadcast = '@a'\n\
             settings = {{ 'millrun.input.lines' = 'tsv', {reader} }}"
        )
    };
    for format in ["text", "csv", "parquet", "jsonlines", "sequencefile"] {
        sandbox
            .write("job/millrun.toml", manifest(format, "'millrun.input.columns' = 'key,count'"));
        sandbox.run(&format!("submit job in {format}")).succeeded();
        assert_eq!(sandbox.text(format), "a\t1\t1\nb\t2\t2\n", "{format}");
    }
    sandbox.write("job/millrun.toml", manifest("csv", "'millrun.input.csv.header' = false"));
    sandbox.run("submit job in out").failed_saying(&["would misread the CSV of stage 1"]);
}

#[test]
fn a_refused_run_keeps_the_earlier_one_and_its_quarantine_reaches_the_output() {
    let manifest = r#"
        [[stage]]
        name = "read"
        input_format = "csv"
        sort_by = 1
        total_order = true
        reduces = 2
        settings = { "millrun.input.lines" = "tsv", "millrun.input.quarantine" = true }

        [[stage]]
        name = "keep"
        mapper = "cat"
        output = "kept"

        [[stage]]
        name = "last"
        mapper = "sh -c 'test ! -e $MILLRUN_TEST_SANDBOX/broken && cat'"
    "#;
    both_ways(|sandbox, start| {
        sandbox.write("job/millrun.toml", manifest);
        sandbox.write("in", "id,count\na,1\nb,2,surplus\nc,3\n");
        sandbox.write("broken", "");
        let job = "submit job in out";
        start(job).wait().failed_saying(&["The 3 finished stages are kept"]);
        sandbox.shell("rm broken");
        start(job).wait().failed_saying(&["kept already exists", "add --resume"]);
        start(&format!("{job} --resume --dry-run")).wait().succeeded();

        let run = start(&format!("{job} --resume")).wait().succeeded();
        assert_eq!(started(&run), "last");
        assert!(run.stderr.contains("out/_quarantine/stage-2"), "{}", run.stderr);
        assert_eq!(sandbox.shell("cat out/part-*"), b"a\t1\nc\t3\n");
        assert_eq!(sandbox.shell("cat out/_quarantine/*/* | grep -c b,2,surplus"), b"1\n");
        assert_eq!(interim_outputs(sandbox), 0);
    });
}

#[test]
fn a_driver_gives_inputs_their_roles_and_is_named_if_it_panics() {
    let sandbox = with_tables();
    let run = sandbox.run("submit JOBS roles left out");
    run.failed_saying(&["the pipeline's driver panicked: it takes two inputs"]);
    sandbox.run("submit JOBS roles left right out").succeeded();
    sandbox.assert_lines("out", &joined("-a 1 -a 2"));
}
