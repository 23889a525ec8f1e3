//! Replays, trials, the summary of a slow job, and new projects. The tests that are ignored need
//! gdb and Python.

mod debuggers;
mod new;
mod replay;
mod trials;

use std::path::PathBuf;

use crate::harness::{Run, Sandbox};

/// Makes a map of each file.
const SMALL_SPLITS: &str =
    "-D mapreduce.job.maps=3 -D mapreduce.input.fileinputformat.split.maxsize=16";

/// The arguments of the `millrun job replay` that a message advises.
#[track_caller]
fn advised(message: &str) -> String {
    let (_, rest) = message.split_once("run `millrun job replay ").expect(message);
    format!("job replay {}", rest.split_once('`').unwrap().0)
}

#[track_caller]
fn prepared(sandbox: &Sandbox, replay: &str) -> PathBuf {
    sandbox.run(&format!("{replay} --prepare")).succeeded().stdout.trim_end().into()
}

#[test]
fn a_slow_job_says_where_its_time_went_and_names_its_skewed_key() {
    let sandbox = Sandbox::new();
    let rare = (0..100).map(|number| format!("key{number}\t1\n"));
    sandbox.write("in", "popular\t1\n".repeat(900) + &rare.collect::<String>());
    let run = |options: &str, output: &str| -> Run {
        let job = format!("-input in -output {output} -mapper cat -reducer cat -numReduceTasks 4");
        sandbox.run(&format!("streaming {options} {job}")).succeeded()
    };

    let slow = run("-D millrun.job.slow.ms=0", "slow").stderr;
    let (_, summary) = slow.split_once("Where the time went:").expect(&slow);
    let phases =
        summary.lines().skip(2).take(4).map(|line| line.split_whitespace().next().unwrap());
    assert_eq!(phases.collect::<Vec<_>>(), ["wait", "map", "reduce", "commit"]);
    assert!(summary.contains(r#""popular" has 900 of the reduces' 1000 records (90%)"#), "{slow}");
    assert!(!run("-D millrun.job.slow.ms=600000", "quick").stderr.contains("the time went"));
}
