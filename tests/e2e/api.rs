//! A user's own program, on the typed API.

use crate::harness::{Cluster, Gates, Process, Sandbox, TEST_JOBS};

pub const INDEX_BY_AWK: &str = r#"awk '{ for (i = 2; i <= NF; i++) found[$i] = found[$i] " " $1 }
    END { for (word in found) print word "\t" found[word] }' in/*"#;

const SALES: &str = "10 tea 2.5\n-3 jam 4\n2 tea 3.5\n10 gin 30\n10 oil 10\n2 jam -1\n10 egg 9\n";

#[test]
fn values_arrive_in_input_order_whatever_the_buffers() {
    let sandbox = Sandbox::new();
    sandbox.write_documents("in", 3, 30_000);
    let small = "-D io.sort.mb=1 -D io.sort.factor=2 -D mapred.reduce.tasks=2";
    let run = sandbox.run(&format!("submit JOBS index in out {small} -D mapred.map.tasks=3"));
    let run = run.succeeded();
    assert!(run.counter("Spilled Records") > run.counter("Map output records"));
    sandbox.assert_lines("out", INDEX_BY_AWK);

    let cluster = Cluster::of_three(&sandbox);
    cluster.run(&format!("submit JOBS index in twin {small} -D mapred.map.tasks=20")).succeeded();
    sandbox.assert_same_bytes("out", "twin");
}

#[test]
fn a_secondary_sort_with_state_settings_counters_and_a_cache_file() {
    let sandbox = Sandbox::new();
    sandbox.write("in", SALES);
    sandbox.write("lists/never", "gin\n");
    let cluster = Cluster::of_three(&sandbox);
    let job = "submit JOBS best-sales -D sales.top=2 -files lists/never#banned in";
    for (run, output) in
        [(sandbox.run(&format!("{job} a")), "a"), (cluster.run(&format!("{job} b")), "b")]
    {
        assert_eq!(run.succeeded().counter("Banned"), 1);
        let parts: Vec<_> = sandbox.parts(output).into_values().collect();
        assert_eq!(parts[0], b"2\ttea\n2\tjam\n10\toil\n10\tegg\nshops\t2\n");
        assert_eq!(parts[1], b"-3\tjam\nshops\t1\n");
    }
}

#[test]
fn each_of_many_short_tasks_gets_a_clean_directory_and_has_its_part() {
    let sandbox = Sandbox::new();
    let run = sandbox.run("submit JOBS sevens out").succeeded();
    assert_eq!(run.counter("Launched map tasks"), 200);
    let part = |row| if row % 7 == 0 { format!("{row}\n").into_bytes() } else { Vec::new() };
    assert!(sandbox.parts("out").into_values().eq((0..200).map(part)));
    sandbox.assert_clean();
}

#[test]
fn a_program_that_is_run_directly_submits_itself() {
    let sandbox = Sandbox::new();
    sandbox.write("in", SALES);
    let run = Process::start(sandbox.command(&*TEST_JOBS).args(["mean-sales", "in", "out"])).wait();
    assert_eq!(run.succeeded().counter("Combine output records"), 5);
    assert_eq!(sandbox.text("out"), "egg\t9\ngin\t30\njam\t1.5\noil\t10\ntea\t3\n");
    sandbox.assert_clean();
}

#[test]
fn an_embedded_job_shows_what_its_tasks_printed_on_stderr_alone() {
    let sandbox = Sandbox::new();
    sandbox.write_documents("in", 1, 10);
    Gates::new(&sandbox).order("r0", "print hello \x1b[2J");
    let run = sandbox.run("submit JOBS index in out").succeeded();
    assert!(run.stderr.contains("\nhello \\u{1b}[2J\n"), "{}", run.stderr);
    assert_eq!(run.stdout, "");
}

#[test]
fn ctrl_c_leaves_no_process_or_file() {
    let sandbox = Sandbox::new();
    sandbox.write_documents("in", 1, 10);
    let gates = Gates::new(&sandbox);
    gates.hold("r");
    let mut client = sandbox.start("submit JOBS index in out");
    gates.started("r0.0");
    client.press_ctrl_c();
    assert_eq!(client.wait().code, Some(130));
    assert_eq!(sandbox.processes(), [0; 0]);
    sandbox.assert_clean();
    assert!(!sandbox.path("out").exists());
}

#[test]
fn jobs_that_start_together_beside_each_other_keep_apart() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "line\n");
    let mut ids = std::collections::BTreeSet::new();
    for round in 0..10 {
        let outputs = [0, 1, 2, 3].map(|job| format!("out-{round}-{job}"));
        let clients =
            outputs.each_ref().map(|output| sandbox.start(&format!("example sort in {output}")));
        for (mut client, output) in clients.into_iter().zip(outputs) {
            assert!(ids.insert(client.wait().succeeded().job_id()));
            assert_eq!(sandbox.text(&output), "line\n");
        }
    }
}
