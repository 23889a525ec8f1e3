//! Runs a job's program on the client, where it computes splits and settings.

use std::sync::Arc;

use anyhow::{Context, Error, Result, anyhow, bail};
use millrun::runner::protocol::{Plan, PlanRequest, Reply, Request};
use millrun::runner::{ENV_MILLRUN, ExitStatus};
use millrun_protocol::file_socket::FileSocket;
use millrun_protocol::umbilical::Umbilical;
use millrun_storage::stores;
use tokio::process::{Child, Command};

use super::package::Package;

pub struct Planner {
    // Killed first, so that it does not report the umbilical's end.
    child: Child,
    umbilical: Umbilical,
    _files: FileSocket,
}

pub enum Started {
    Ready(Box<Planner>),
    /// The program has ended before it reached its job, as after `--help`, with this status.
    Ended(u8),
}

impl Planner {
    pub async fn start(package: &Package) -> Result<Started> {
        let mut command = Command::new(&package.local_executable);
        command.args(&package.program.args).env(ENV_MILLRUN, std::env::current_exe()?);
        let files = FileSocket::listen(Arc::new(|request| stores::open(&request.location)))?;
        let (mut umbilical, mut child) = (Umbilical::spawn(command, &files).await)
            .with_context(|| format!("cannot start {}", package.local_executable.display()))?;
        if umbilical.greeted().await? {
            return Ok(Started::Ready(Box::new(Self { child, umbilical, _files: files })));
        }
        let status = child.wait().await?;
        let code = status.code().with_context(|| format!("the job's program ended with {status}"));
        Ok(Started::Ended(code? as u8))
    }

    pub async fn plan(&mut self, request: PlanRequest) -> Result<Plan> {
        let bundle_dir = request.bundle_dir.clone();
        self.umbilical.send(&Request::Plan(request)).await?;
        match self.umbilical.receive().await? {
            Some(Reply::Planned(plan)) => Ok(plan),
            Some(Reply::Failed(failure)) => {
                // The user knows the bundle's files by their own names.
                let unpacked = bundle_dir.map(|dir| format!("{dir}/"));
                let error = Error::msg(
                    unpacked.iter().fold(failure.message, |text, dir| text.replace(dir, "")),
                );
                Err(match failure.exit_code {
                    Some(code) => ExitStatus { code, error }.into(),
                    None => error,
                })
            }
            Some(_) => bail!("the job's program answered out of turn"),
            None => {
                let status = self.child.wait().await?;
                Err(anyhow!("the job's program ended with {status} while it planned the job"))
            }
        }
    }
}
