//! `--jobtracker yarn`. The work is `millrun_yarn`'s; `submit` and `jobs` each have an `on_yarn`.

use anyhow::{Error, Result};
use clap::Args;
use millrun::Settings;
use millrun::model::settings;
use millrun_yarn::Listeners;
use tokio::sync::mpsc;

use crate::master::ENV_JOBTRACKER;
use crate::render::printable;

/// With none, it is the ApplicationMaster.
#[derive(Args)]
pub struct ContainerArguments {
    #[arg(requires = "memory_mb")]
    master: Option<String>,
    memory_mb: Option<u64>,
}

pub async fn run_container(arguments: ContainerArguments) -> Result<()> {
    match arguments.master.zip(arguments.memory_mb) {
        Some((master, memory_mb)) => millrun_yarn::run_worker(master, memory_mb).await,
        None => millrun_yarn::run_master().await,
    }
}

/// The option decides, or else the job's setting, or else the environment.
pub fn is_chosen(jobtracker: Option<&str>, given: &Settings) -> bool {
    let is_yarn = |name: &str| name.trim().eq_ignore_ascii_case("yarn");
    match jobtracker {
        Some(name) => is_yarn(name),
        None => {
            given.get(settings::FRAMEWORK).is_some_and(is_yarn)
                || std::env::var(ENV_JOBTRACKER).is_ok_and(|name| is_yarn(&name))
        }
    }
}

pub fn listeners(breakdowns: mpsc::UnboundedSender<Error>) -> Listeners {
    Listeners { say: |line| say!("{}", printable(line)), breakdowns }
}
