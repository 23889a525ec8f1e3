//! Starts real `millrun` processes, each test in a directory of its own.

mod cluster;
mod gates;
mod process;
mod sandbox;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use self::cluster::Cluster;
pub use self::gates::Gates;
pub use self::process::{Process, Run, signal};
pub use self::sandbox::Sandbox;

pub const MILLRUN: &str = env!("CARGO_BIN_EXE_millrun");

/// Only a test that has gone wrong waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// The program in `tests/jobs`. Cargo does not rebuild it for a single test target, so this does.
pub static TEST_JOBS: LazyLock<PathBuf> = LazyLock::new(|| {
    let profile_dir = Path::new(MILLRUN).parent().unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "--example", "test-jobs"]);
    cargo.args(profile_dir.ends_with("release").then_some("--release"));
    // Build scripts watch the variables that Cargo sets for a test, and would run again.
    for (name, _) in std::env::vars_os() {
        let is_of_test = |prefix| name.to_string_lossy().starts_with(prefix);
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].into_iter().any(is_of_test) {
            cargo.env_remove(&name);
        }
    }
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    assert!(cargo.current_dir(root).status().unwrap().success(), "cannot build the test jobs");
    profile_dir.join("examples/test-jobs")
});

/// Waits until `probe` finds something.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}
