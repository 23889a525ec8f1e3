//! Faults on real processes. A job that survives one must write the bytes of an undisturbed run.

mod chaos;
mod limits;
mod master;
mod namespaces;
mod resume;
mod shuffle;
mod workers;

use std::fs;
use std::path::Path;

use crate::harness::{Run, Sandbox};

/// Four maps and three reduces, into `out`.
const JOB: &str = "submit JOBS index -D mapred.map.tasks=4 -D mapred.reduce.tasks=3 in out";

/// For tests that hold a task, and count attempts.
const NO_BACKUPS: &str = "-D mapreduce.map.speculative=false -D mapreduce.reduce.speculative=false";

/// For tests of what a reduce itself fetches.
const NO_PREFETCH: &str = "-D mapreduce.job.reduce.slowstart.completedmaps=1";

const LINES: u32 = 8_000;

/// Has the job's input, and the undisturbed output in `calm`.
fn prepared() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_documents("in", 1, LINES);
    sandbox.run(&JOB.replace("out", "calm")).succeeded();
    sandbox
}

#[track_caller]
fn assert_undisturbed(sandbox: &Sandbox, run: Run) -> Run {
    let run = run.succeeded();
    sandbox.assert_same_bytes("out", "calm");
    assert_eq!(run.counter("Map input records"), i64::from(LINES), "counters count once");
    run
}

/// Also checks that no task was charged with a failure.
#[track_caller]
fn assert_blameless(sandbox: &Sandbox, run: Run) -> Run {
    let run = assert_undisturbed(sandbox, run);
    assert_eq!(run.counter("Failed map tasks") + run.counter("Failed reduce tasks"), 0);
    run
}

/// `place` is a share of the file's length. The file may have just been created or removed.
fn flip_a_bit(path: &Path, place: f64) {
    use std::os::unix::fs::FileExt;
    let Ok(file) = fs::File::options().read(true).write(true).open(path) else { return };
    let (at, mut byte) = ((file.metadata().unwrap().len() as f64 * place) as u64, [0]);
    if file.read_exact_at(&mut byte, at).is_ok() {
        file.write_all_at(&[byte[0] ^ 4], at).unwrap();
    }
}
