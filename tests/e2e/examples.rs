//! The example jobs, embedded and on three trackers.

use crate::harness::{Cluster, Sandbox};

/// Small splits and buffers, so that a small input has many maps, spills and merge passes.
const SMALL: &str = "-D mapred.max.split.size=300000 -D mapred.reduce.tasks=3 \
                     -D io.sort.mb=1 -D io.sort.factor=2";

/// Runs an example into `out` embedded, and checks that a cluster writes the same bytes.
fn run_both_ways(sandbox: &Sandbox, example: &str) {
    sandbox.run(&format!("example {SMALL} {}", example.replace("OUT", "out"))).succeeded();
    sandbox.assert_clean();
    let cluster = Cluster::of_three(sandbox);
    let run =
        cluster.run(&format!("example {SMALL} {}", example.replace("OUT", "twin"))).succeeded();
    assert!(run.counter("Reduce shuffle bytes from other trackers") > 0);
    cluster.assert_idle();
    sandbox.assert_same_bytes("out", "twin");
}

fn with_generated(tables: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    for table in tables {
        sandbox.run(&format!("example generate {table} --size 3MB {table}")).succeeded();
    }
    sandbox
}

#[test]
fn wordcount_agrees_with_sort_and_uniq() {
    let sandbox = with_generated(&["words"]);
    run_both_ways(&sandbox, "wordcount words OUT");
    let counted = r#"cat words/p* | tr ' ' '\n' | sort | uniq -c | awk '{ print $2 "\t" $1 }'"#;
    sandbox.assert_lines("out", counted);
}

#[test]
fn the_parts_of_a_sort_form_one_sorted_file() {
    let sandbox = with_generated(&["sort"]);
    run_both_ways(&sandbox, "sort sort OUT");
    assert!(sandbox.output("out") == sandbox.shell("sort sort/p*"));
    let sizes: Vec<_> = sandbox.parts("out").values().map(Vec::len).collect();
    assert!(sizes.iter().all(|size| (700_000..1_300_000).contains(size)), "uneven: {sizes:?}");
}

#[test]
fn sum_agrees_with_awk() {
    let sandbox = with_generated(&["visits"]);
    run_both_ways(&sandbox, "sum --key 1 --value 4 visits OUT");
    let summed = r#"awk -F'\t' '{ s[$1] += $4 } END { for (k in s) print k "\t" s[k] }' visits/p*"#;
    sandbox.assert_lines("out", summed);
}

#[test]
fn join_agrees_with_posix_join() {
    let sandbox = with_generated(&["pages", "visits"]);
    sandbox.shell("head -n 500 pages/part-00001 > pages/repeated; rm pages/part-00002");
    run_both_ways(&sandbox, "join --left-key 1 --right-key 2 pages visits OUT");
    let joined = r#"t=$(printf '\t'); sort -t "$t" -k1,1 pages/[pr]* > left
        sort -t "$t" -k2,2 visits/p* | join -t "$t" -2 2 left -"#;
    sandbox.assert_lines("out", joined);
}

#[test]
fn grep_lists_the_most_frequent_match_first() {
    let sandbox = with_generated(&["visits"]);
    run_both_ways(&sandbox, "grep visits OUT www.(site[0-9]+) 1");
    let counted = r#"cut -f 2 visits/p* | cut -d . -f 2 | sort | uniq -c | sort -k1,1nr -k2 |
        awk '{ print $1 "\t" $2 }'"#;
    assert!(sandbox.output("out") == sandbox.shell(counted));
}

#[test]
fn lines_that_are_not_utf8_pass_through() {
    let sandbox = Sandbox::new();
    sandbox.write("in", b"z\xff\xfe\n\x00a\xc3\ncaf\xe9 \x80\n\nz\xff\xfe");
    sandbox.run("example sort in out").succeeded();
    assert_eq!(sandbox.output("out"), b"\n\x00a\xc3\ncaf\xe9 \x80\nz\xff\xfe\nz\xff\xfe\n");
}

#[test]
fn a_file_saved_on_windows_sums_as_a_clean_one() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "\u{feff}a\t1.50\r\nb\t-2\r\n\r\na\t9223372036854775807\r\nb\t1.75");
    sandbox.run("example sum in out").succeeded();
    assert_eq!(sandbox.text("out"), "a\t9223372036854775808.50\nb\t-0.25\n");
}

#[test]
fn empty_input_gives_empty_output() {
    let sandbox = Sandbox::new();
    sandbox.write("empty/file", "");
    sandbox.write("none/_SUCCESS", "");
    for (place, job) in
        ["sort empty OUT", "wordcount none OUT", "grep empty OUT x"].iter().enumerate()
    {
        let output = format!("out{place}");
        sandbox.run(&format!("example {}", job.replace("OUT", &output))).succeeded();
        assert_eq!(sandbox.text(&output), "");
    }
}

#[test]
fn format_settings_apply_to_the_ends_of_a_chain_and_not_between() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "foo bar;foo baz;foo\nbar;");
    let formats = "-D textinputformat.record.delimiter=; -D mapred.textoutputformat.separator=,";
    sandbox.run(&format!("example grep {formats} in out [a-z]+")).succeeded();
    assert_eq!(sandbox.text("out"), "3,foo\n2,bar\n1,baz\n");
}
