//! An embedded job is cut short.

use rustix::process::Signal;

use super::{JOB, assert_blameless, prepared};
use crate::harness::{Gates, Process, Sandbox, wait_until};

const ONE_SLOT: &str = "-D mapreduce.local.map.tasks.maximum=1";

/// Ends the job while `task` runs. With one slot, all tasks before it have finished.
fn cut_short(sandbox: &Sandbox, job: &str, task: &str, signal: Signal) {
    let gates = Gates::new(sandbox);
    gates.hold(task);
    let mut client = sandbox.start(&format!("{job} {ONE_SLOT}"));
    gates.started(&format!("{task}.0"));
    client.signal(signal);
    assert_ne!(client.wait().code, Some(0));
    wait_until("its runner to end", || sandbox.processes().is_empty());
    assert!(!sandbox.path("out").exists());
    sandbox.shell("rm -r gates");
}

/// Runs the job again, and returns the tasks that start.
fn rerun(sandbox: &Sandbox, options: &str) -> Vec<String> {
    let gates = Gates::new(sandbox);
    assert_blameless(sandbox, sandbox.run(&format!("{JOB} {options}")));
    sandbox.assert_clean();
    gates.attempts().iter().map(|attempt| attempt[..2].to_owned()).collect()
}

#[test]
fn resume_keeps_the_finished_tasks() {
    let cases = [("m2", Signal::KILL, "m2 m3 r0 r1 r2"), ("r1", Signal::TERM, "r1 r2")];
    for (task, signal, left) in cases {
        let sandbox = prepared();
        cut_short(&sandbox, JOB, task, signal);
        assert_eq!(rerun(&sandbox, "--resume").join(" "), left);
    }
}

#[test]
fn without_resume_the_job_starts_afresh_and_clears_the_leftovers() {
    let sandbox = prepared();
    cut_short(&sandbox, JOB, "r1", Signal::KILL);
    assert_eq!(rerun(&sandbox, "").len(), 4 + 3);
}

#[test]
fn resume_refuses_what_has_changed_and_keeps_the_work() {
    let sandbox = prepared();
    let job = format!("{JOB} -files data");
    sandbox.write("data", "1");
    cut_short(&sandbox, &job, "r1", Signal::KILL);
    let refuses = |job: &str, what| {
        sandbox.run(&format!("{job} --resume")).failed_saying(&[what, "leave out --resume"]);
    };
    refuses(&format!("{job} -D colour=red"), "the settings have changed");
    refuses(&job.replace("index", "scatter"), "the program, its arguments or its files");
    sandbox.write("data", "2");
    refuses(&job, "its files have changed since the earlier run (data)");
    sandbox.write("data", "1");
    assert_eq!(rerun(&sandbox, "-files data --resume"), ["r1", "r2"]);

    sandbox.shell("rm -r out gates");
    cut_short(&sandbox, JOB, "r1", Signal::KILL);
    // The same length and the same modification time.
    sandbox.shell("tr w x < in/0 > new; touch -r in/0 new; cat new > in/0; touch -r new in/0");
    refuses(JOB, "the input has changed");
}

#[test]
fn a_chain_resumes_at_each_step_of_its_first_commit() {
    let sandbox = prepared();
    sandbox.run("example grep in whole w1.").succeeded();
    for step in ["moved", "assembled", "renamed", "finished"] {
        let job = format!("example grep in {step} w1.");
        let mut client = Process::start(sandbox.millrun(&job).env("MILLRUN_TEST_STOP_AT", step));
        wait_until(step, || client.is_stopped());
        client.kill();
        let run = sandbox.run(&format!("{job} --resume")).succeeded();
        assert!(run.stderr.contains(&format!("Resuming job: {}", client.job_id())));
        sandbox.assert_same_bytes(step, "whole");
        sandbox.assert_clean();
    }
}

#[test]
fn a_second_run_for_one_output_is_refused_and_harms_nothing() {
    let sandbox = prepared();
    let gates = Gates::new(&sandbox);
    gates.hold("r0");
    let mut first = sandbox.start(JOB);
    gates.started("r0.0");
    sandbox.run(JOB).failed_saying(&["another millrun is already writing", "help:"]);
    gates.release("r0");
    assert_blameless(&sandbox, first.wait());
}

#[test]
fn scratch_files_do_not_go_to_a_temporary_directory_that_is_in_memory() {
    let sandbox = prepared();
    let gates = Gates::new(&sandbox);
    let run = Process::start(sandbox.millrun(JOB).env("TMPDIR", "/dev/shm")).wait().succeeded();
    let note = std::fs::read_to_string(sandbox.path("gates/started").join(&gates.attempts()[0]));
    assert!(!note.unwrap().contains(" /dev/shm/") || run.stderr.contains("may fill memory"));
}

#[test]
fn resume_sees_a_change_to_a_file_that_a_command_only_names() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "line\n");
    sandbox.write("conf", "old");
    sandbox.write_script(
        "bin/mapper",
        "#!/bin/sh\n: > $MILLRUN_TEST_SANDBOX/started; exec sleep 600\n",
    );
    let start = |resume: &str| {
        let mut command =
            sandbox.millrun(&format!("streaming -input in -output out {resume} -mapper"));
        command.arg(format!("mapper --conf={}", sandbox.path("conf").display()));
        let path = format!("{}:{}", sandbox.path("bin").display(), std::env::var("PATH").unwrap());
        Process::start(command.env("PATH", path))
    };
    for changed in ["bin/mapper", "conf"] {
        let mut client = start("");
        wait_until("a mapper", || sandbox.path("started").exists());
        client.kill();
        wait_until("its end", || sandbox.processes().is_empty());
        sandbox.shell(&format!("rm started; echo >> {changed}"));
        start("--resume").wait().failed_saying(&["the program, its arguments or its files"]);
    }
}
