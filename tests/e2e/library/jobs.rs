//! Joins, sorts, folders, chains and partitioners, in Rust and in streaming.

use super::{BothWays, JOINS, SMALL, joined, tree, with_tables};
use crate::harness::Sandbox;

const RANKED: &str = r#"sort -t "$(printf '\t')" -k1,1 -k2,2nr right"#;

#[test]
fn joins_in_rust_agree_with_posix_join() {
    let sandbox = with_tables();
    let both = BothWays::new(&sandbox);
    for (job, options) in JOINS.into_iter().chain([("broadcast", "")]) {
        both.run(&format!("submit JOBS {job} {SMALL} right OUT"));
        sandbox.assert_lines("out", &joined(options));
    }
}

#[test]
fn joins_in_streaming_agree_with_posix_join() {
    let sandbox = with_tables();
    let both = BothWays::new(&sandbox);
    sandbox.shell("tr '\\t' , < right > right.csv; gzip < right > right.gz");
    sandbox.write_script("uncomma", "#!/bin/sh\ntr , '\\t'\n");
    let job = format!("streaming {SMALL} -input left -output OUT");
    for (kind, options) in JOINS {
        both.run(&format!("{job} -join {kind} -rightinput right.csv -rightmapper ./uncomma"));
        sandbox.assert_lines("out", &joined(options));
    }
    for (kind, options) in &JOINS[..2] {
        both.run(&format!("{job} -join {kind} -broadcast right.gz -reducer NONE"));
        sandbox.assert_lines("out", &joined(options));
    }
}

#[test]
fn a_join_past_its_memory_is_refused() {
    let sandbox = with_tables();
    sandbox.write("left", format!("k1\t{}\n", "x".repeat(1_000)).repeat(1_100));
    for (job, text) in [("inner", "rows with one key"), ("broadcast", "broadcast table takes over")]
    {
        let run = sandbox.run(&format!("submit JOBS {job} -D millrun.join.memory.mb=1 right out"));
        run.failed_saying(&[text, "raise millrun.join.memory.mb"]);
    }
}

#[test]
fn a_chained_mapper_feeds_a_descending_secondary_sort_into_folders() {
    let sandbox = with_tables();
    sandbox.write("more", "k1\tmany\n");
    BothWays::new(&sandbox).run(&format!("submit JOBS ranked {SMALL} right more OUT"));
    assert_eq!(sandbox.list("out"), ["_SUCCESS", "keys", "length=4", "length=5", "odd"]);
    for length in [4, 5] {
        let expected = sandbox.shell(&format!("{RANKED} | awk 'length($1) == {length}'"));
        assert!(sandbox.shell(&format!("cat out/length={length}/part-*")) == expected);
    }
    assert_eq!(sandbox.shell("cat out/odd/part-m-*"), b"k1\tmany\n");
    assert!(tree(&sandbox, "out/keys").values().all(|part| part.starts_with(b"SEQ")));
}

#[test]
fn streaming_sorts_by_fields_in_even_parts_that_keep_groups_whole() {
    let sandbox = with_tables();
    let both = BothWays::new(&sandbox);
    let job = format!("streaming {SMALL} -input right -output OUT");
    let assert_groups_whole = || {
        assert_eq!(
            sandbox.shell("for p in out/p*; do cut -f 1 $p | uniq; done | sort | uniq -d"),
            b""
        )
    };
    for (options, expected) in [
        ("-mapper cat -totalorder", r#"sort -s -k1,1 right"#.to_owned()),
        ("-sortby 2nr,1r -totalorder", "sort -k2,2nr -k1,1r right".into()),
        ("-sortby 1,2nr -groupby 1 -totalorder", RANKED.into()),
    ] {
        both.run(&format!("{job} {options}"));
        assert!(sandbox.output("out") == sandbox.shell(&expected), "{options}");
        let share = sandbox.output("out").len() / 3;
        let sizes: Vec<_> = sandbox.parts("out").values().map(Vec::len).collect();
        assert!(sizes.iter().all(|size| size.abs_diff(share) < share / 4), "uneven: {sizes:?}");
    }
    assert_groups_whole();
    both.run(&format!("{job} -sortby 1,2nr -groupby 1"));
    sandbox.shell("for p in out/p*; do sort -c -s -k1,1 -k2,2nr $p; done");
    assert_groups_whole();
}

#[test]
fn streaming_writes_more_folders_than_it_may_open_files() {
    let sandbox = with_tables();
    sandbox.write_script(
        "file",
        r#"awk '{ print ($2 < 0 ? "low" : "") "\t" ($2 + 500) % 150 "/x\t" $0 }'"#,
    );
    let job =
        "streaming -input right -output OUT -mapper ./file -reducer NONE -namedoutputs -folderby n";
    BothWays::new(&sandbox).run(job);
    sandbox.shell(&format!("ulimit -n 100; $MILLRUN {}", job.replace("OUT", "tight")));
    assert!(tree(&sandbox, "out") == tree(&sandbox, "tight"));
    let found = "cd out; grep -r . . | sed 's,/part-[0-9]*:, ,' | sort";
    let expected = r#"awk '{ print "./" ($2 < 0 ? "low/" : "") "n=" ($2 + 500) % 150 "%2Fx " $0 }' right | sort"#;
    assert!(sandbox.shell(found) == sandbox.shell(expected));
}

#[test]
fn chained_commands_pass_lines_on_and_each_can_fail_the_task() {
    let sandbox = with_tables();
    sandbox.write_script("key", "cut -f 1");
    sandbox.write_script("mark", r#"sed 's/$/!/'"#);
    sandbox.write_script("fails", "cat; exit 3");
    let job = format!("streaming {SMALL} -input right -output OUT -mapper ./key");
    BothWays::new(&sandbox)
        .run(&format!("{job} -aftermapper ./mark -aftermapper ./mark -reducer uniq -afterreducer ./key -afterreducer ./mark"));
    sandbox.assert_lines("out", r#"cut -f 1 right | sort -u | sed 's/$/!!!\t/'"#);
    for chain in ["./fails -aftermapper cat", "cat -aftermapper ./fails"] {
        let run = sandbox.run(&format!("{job} -aftermapper {chain}"));
        run.failed_saying(&["the mapper `./fails` failed with exit code 3"]);
    }
}

#[test]
fn a_command_can_be_the_partitioner() {
    let sandbox = with_tables();
    sandbox.shell("for i in $(seq 40); do cat right; done > large");
    sandbox.write_script("choose", r#"awk -v n="$1" '{ print substr($0, 2) % n }'"#);
    let job = "streaming -input large -output OUT -mapper cat -numReduceTasks 3 -D io.sort.mb=1 -partitioner ./choose";
    BothWays::new(&sandbox).run(job);
    for (part, lines) in sandbox.parts("out").into_values().enumerate() {
        let expected = format!("awk 'substr($1, 2) % 3 == {part}' large | sort -s -k1,1");
        assert!(lines == sandbox.shell(&expected), "part {part}");
    }
    for (script, text) in [
        ("sed 's/.*/3/'", "it printed \"3\", and the job has 3 reduces"),
        ("echo 0", "the partitioner printed 1 lines for"),
        ("yes 0", "more lines than it was given keys"),
        ("exit 4", "failed with exit code 4"),
    ] {
        sandbox.write_script("choose", script);
        sandbox.run(job).failed_saying(&[text]);
    }
}

#[test]
fn options_that_cannot_work_together_are_refused() {
    let sandbox = with_tables();
    for (options, text) in [
        ("-sortby 1,x", "no field \"x\""),
        ("-sortby 1 -groupby 2", "how many of the fields"),
        ("-totalorder -reducer NONE", "needs reduces"),
        ("-join left", "one right side"),
        ("-join full -broadcast left", "match nothing"),
        ("-rightinput left -combiner cat", "mix the two sides"),
        ("-rightinput left -sortby 1,2", "a join can sort only by its key"),
        ("-broadcast left -sortby 3", "a join can sort only by its key"),
        ("-inputformat jsonlines -folderby id -reducer NONE", "-input come as JSON"),
        ("-inputformat csv -rightinput left", "-input come as JSON"),
        ("-inputformat csv -mapper cat -broadcast left", "-broadcast come as JSON"),
        ("-folderby a/b", "cannot name an output folder"),
        ("-afterreducer cat", "give one as the reducer"),
    ] {
        let run = sandbox.run(&format!("streaming -input right -output out {options}"));
        assert_eq!(run.failed_saying(&[text, "help:"]).code, Some(1));
    }
    sandbox.assert_clean();
}

#[test]
fn sorted_lines_come_out_as_they_went_in_and_ties_keep_their_order() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "b,1,z\nb,1\nb,1,\na,2\nb,1\nb,10,x,y\n");
    for (number, steps) in
        ["", "-combiner cat", "-reducer cat -D stream.reduce.output=keyonlytext"].iter().enumerate()
    {
        let job = "streaming -input in -sortby 1,2nr -D stream.map.output.field.separator=,";
        sandbox.run(&format!("{job} {steps} -output out{number}")).succeeded();
        assert_eq!(sandbox.text(&format!("out{number}")), "a,2\nb,10,x,y\nb,1,z\nb,1\nb,1,\nb,1\n");
    }
}

#[test]
fn both_kinds_of_join_read_the_input_format_and_sort_by_their_key() {
    let sandbox = Sandbox::new();
    sandbox.write("l.csv", "id,name\nu1,Ann\nu2,Bo\n");
    sandbox.write("r.csv", "id,count\nu1,5\nu2,\"6,5\"\n");
    let job = "streaming -input l.csv -inputformat csv -D millrun.input.lines=tsv -sortby 1r";
    for side in ["rightinput", "broadcast"] {
        sandbox.run(&format!("{job} -{side} r.csv -output {side}")).succeeded();
        assert_eq!(sandbox.text(side), "u2\tBo\t6,5\nu1\tAnn\t5\n");
    }
}

#[test]
fn a_record_never_goes_whole_into_a_folders_name() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "{\"id\":1}\n");
    let run = sandbox.run("streaming -input in -output out -folderby id -reducer NONE");
    run.failed_saying(&["leave nothing to write"]);
}

#[test]
fn a_sample_shows_no_internal_bytes() {
    let sandbox = Sandbox::new();
    sandbox.write("left", "k\t1\n");
    sandbox.write("right", "k\t2\n");
    let printed = sandbox.run("submit JOBS inner --sample 1 right out").succeeded().stdout;
    assert!(printed.contains("map: 2 records\n  k\t1\n  k\t2\n"), "{printed}");
    let job =
        format!("streaming {SMALL} -input right -output out -sortby 2n -totalorder --sample 1");
    let printed = sandbox.run(&job).succeeded().stdout;
    assert!(printed.contains("of the total order\nStage 2"), "{printed}");
}
