//! Real debuggers on replayed attempts.

use super::advised;
use crate::harness::Sandbox;

/// What a session prints, given what is typed into it.
fn session(sandbox: &Sandbox, replay: &str, typed: &str) -> String {
    sandbox.write("typed", typed);
    String::from_utf8(sandbox.shell(&format!("\"$MILLRUN\" {replay} < typed 2>&1"))).unwrap()
}

#[test]
#[ignore = "needs gdb"]
fn gdb_stops_at_a_rust_jobs_panic_each_time_it_is_run() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a 5\nzero 2\nzero -2\n");
    let replay = advised(&sandbox.run("submit JOBS shares in out").stderr);
    let printed =
        session(&sandbox, &format!("{replay} --gdb"), "set width 0\nrun\nbt 9\nrun\nbt 9\n");
    let is_frame = |line: &&str| line.contains("divide (") && line.contains("faulty.rs:");
    assert_eq!(printed.lines().filter(is_frame).count(), 2, "{printed}");
}

#[test]
#[ignore = "needs gdb"]
fn gdb_gives_a_streaming_program_its_records() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "one\ntwo\n");
    let job =
        ["streaming", "-input", "in", "-output", "out", "-mapper", "sed -n 's/two/it is 2/p;2q7'"];
    let failed = sandbox.millrun("").args(job).output().unwrap();
    let replay = advised(&String::from_utf8_lossy(&failed.stderr));
    let printed = session(&sandbox, &format!("{replay} --gdb"), "run\n");
    assert!(printed.contains("it is 2\n") && printed.contains("exited with code 07"), "{printed}");
}

#[test]
#[ignore = "needs Python"]
fn pdb_takes_commands_while_the_script_reads_its_records() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "1\n2\nthree\n4\n");
    sandbox.write("job/helper.py", "def parse(text):\n    return int(text)\n");
    let script = "import os, sys, helper\nfor line in sys.stdin:\n    print(helper.parse(line))\n";
    sandbox.write_script("job/map.py", &format!("#!/usr/bin/env python3\n{script}"));
    for mapper in ["python3 -u map.py", "map.py", "python3 -m map"] {
        sandbox.write("job/millrun.toml", format!("mapper = '{mapper}'\n[settings]\nunit = 'kg'"));
        let failed = sandbox.run("submit job in out").failed_saying(&["ValueError"]);
        let replay = advised(&failed.stderr);
        sandbox.run(&replay).failed_saying(&["ValueError", "add --pdb"]);

        let inspect = "continue\np 'at', text\nup\np os.environ['unit']\n";
        let printed =
            session(&sandbox, &format!("{replay} --pdb"), &format!("{inspect}continue\n{inspect}"));
        for seen in [r"('at', 'three\n')", "'kg'"] {
            assert_eq!(printed.matches(seen).count(), 2, "once more after the restart: {printed}");
        }
    }
}
