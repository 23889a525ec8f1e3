//! Jobs and `millrun fs` on each kind of storage.

mod client_only;
pub mod hdfs;
mod s3;
mod suite;

use crate::harness::Sandbox;

#[test]
fn the_suite_passes_on_a_posix_file_system() {
    let sandbox = Sandbox::new();
    suite::run(&sandbox, &format!("file://{}", sandbox.path("store").display()));
}
