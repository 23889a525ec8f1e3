//! The test's side of `tests/jobs/gate.rs`: steers chosen tasks, and sees where they run.

use std::fs;
use std::path::PathBuf;

use super::{Sandbox, wait_for};

pub struct Gates<'a>(&'a Sandbox);

/// An attempt that has started.
pub struct Started {
    pub pid: u32,
    /// The attempt's directory on its tracker.
    pub dir: PathBuf,
    /// The name of the sandbox's directory that holds `dir`.
    pub tracker: String,
}

impl<'a> Gates<'a> {
    pub fn new(sandbox: &'a Sandbox) -> Self {
        fs::create_dir_all(sandbox.path("gates/started")).unwrap();
        Self(sandbox)
    }

    /// `tasks` is all of a kind (`m`, `r`), one task (`m2`) or one attempt (`m2.0`).
    pub fn order(&self, tasks: &str, order: &str) {
        self.0.write("gates/next", order);
        fs::rename(self.0.path("gates/next"), self.0.path("gates").join(tasks)).unwrap();
    }

    pub fn hold(&self, tasks: &str) {
        self.order(tasks, "hold");
    }

    pub fn release(&self, tasks: &str) {
        fs::remove_file(self.0.path("gates").join(tasks)).unwrap();
    }

    /// Waits for an attempt, such as `m2.0`, to start.
    #[track_caller]
    pub fn started(&self, attempt: &str) -> Started {
        let path = self.0.path("gates/started").join(attempt);
        let note =
            wait_for(attempt, || fs::read_to_string(&path).ok().filter(|it| it.ends_with('\n')));
        let (pid, work_dir) = note.trim_end().split_once(' ').unwrap();
        let dir = PathBuf::from(work_dir).parent().unwrap().to_owned();
        let inside = dir.strip_prefix(self.0.path("").canonicalize().unwrap()).unwrap();
        let tracker = inside.iter().next().unwrap().to_str().unwrap().to_owned();
        Started { pid: pid.parse().unwrap(), dir, tracker }
    }

    /// All attempts that have started, sorted.
    pub fn attempts(&self) -> Vec<String> {
        self.0.list("gates/started")
    }
}
