//! What happens when a user starts a job's program directly.

use std::convert::Infallible;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result, bail};

/// The path of the `millrun` binary. Millrun sets it for every process that it starts.
pub const ENV_MILLRUN: &str = "MILLRUN";

/// Becomes `millrun submit THIS-PROGRAM ARGUMENTS`. Returns only on failure.
pub fn submit_self() -> Result<Infallible> {
    let millrun = std::env::var_os(ENV_MILLRUN).unwrap_or_else(|| "millrun".into());
    let program = std::env::current_exe().context("cannot find this program's file")?;
    let cause =
        Command::new(&millrun).arg("submit").arg(program).args(std::env::args_os().skip(1)).exec();
    bail!(
        "cannot run {}, which runs this job: {cause}\n\
         help: put millrun on PATH, or set {ENV_MILLRUN} to its path",
        millrun.display()
    )
}
