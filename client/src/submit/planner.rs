//! Runs a job's program on the client, where it computes splits and settings.

use std::sync::Arc;

use anyhow::{Context, Error, Result, anyhow, bail};
use millrun::runner::protocol::{Outline, Plan, PlanRequest, Planned, Reply, Request};
use millrun::runner::{ENV_MILLRUN, ExitStatus};
use millrun_protocol::file_socket::FileSocket;
use millrun_protocol::umbilical::Umbilical;
use millrun_storage::stores;
use tokio::process::{Child, Command};
use tokio::sync::Mutex;

use super::package::Package;

const OUT_OF_TURN: &str = "the job's program answered out of turn";

/// Stages take turns at it.
pub struct Planner(Mutex<Option<Process>>);

struct Process {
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
            return Ok(Started::Ready(Box::new(Self(
                Some(Process { child, umbilical, _files: files }).into(),
            ))));
        }
        let status = child.wait().await?;
        let code = status.code().with_context(|| format!("the job's program ended with {status}"));
        Ok(Started::Ended(code? as u8))
    }

    pub async fn outline(&self, request: PlanRequest) -> Result<Outline> {
        match self.ask(Request::Outline, request).await? {
            Planned::Outline(outline) => Ok(outline),
            _ => bail!(OUT_OF_TURN),
        }
    }

    pub async fn plan(&self, request: PlanRequest) -> Result<Plan> {
        match self.ask(Request::Plan, request).await? {
            Planned::Stage(plan) => Ok(plan),
            _ => bail!(OUT_OF_TURN),
        }
    }

    /// Frees the program's process, once the last stage has its plan.
    pub async fn end(&self) {
        self.0.lock().await.take();
    }

    async fn ask(&self, kind: fn(PlanRequest) -> Request, request: PlanRequest) -> Result<Planned> {
        let mut process = self.0.lock().await;
        let Process { child, umbilical, .. } = process.as_mut().context("the planner has ended")?;
        let bundle_dir = request.bundle_dir.clone();
        umbilical.send(&kind(request)).await?;
        match umbilical.receive().await? {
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
            Some(Reply::Planned(planned)) => Ok(planned),
            Some(_) => bail!(OUT_OF_TURN),
            None => {
                let status = child.wait().await?;
                Err(anyhow!("the job's program ended with {status} while it planned the job"))
            }
        }
    }
}
