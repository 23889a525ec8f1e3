//! One runner: a job's program in a session of its own.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Error, Result, anyhow, bail};
use millrun::runner::ENV_MILLRUN;
use millrun::runner::protocol::{Assignment, Failure, Progress, Reply, Request};
use millrun_protocol::file_socket::FileSocket;
use millrun_protocol::heartbeat::{Log, Success};
use millrun_protocol::job::JobBrief;
use millrun_protocol::umbilical::Umbilical;
use rustix::process::{Signal, WaitId, WaitIdOptions, waitid};
use tokio::process::{Child, Command};

use super::output::{Printed, Tail};
use super::{Family, Watch, memory};

pub struct Runner {
    // Dropped before `child`, which may then be waited for.
    family: Family,
    child: Child,
    umbilical: Umbilical,
    printed: Printed,
    has_started: bool,
}

impl Runner {
    pub async fn spawn(
        program: &Path,
        args: &[OsString],
        millrun: &Path,
        files: &FileSocket,
    ) -> Result<Self> {
        let (printed, pipe) = Printed::new()?;
        let mut command = Command::new(program);
        command.args(args).env(ENV_MILLRUN, millrun);
        command.stdout(pipe.try_clone()?).stderr(pipe);
        let (umbilical, child) = Umbilical::spawn(command, files).await.map_err(|cause| {
            anyhow!(
                "cannot start {}: {cause}\n\
                 help: workers run {} on {}, and need a --dir from which programs may run",
                program.display(),
                std::env::consts::OS,
                std::env::consts::ARCH
            )
        })?;
        let family = Family::led_by(&child);
        family.id().into_iter().for_each(memory::volunteer_for_oom_kill);
        Ok(Self { family, child, umbilical, printed, has_started: false })
    }

    /// Runs one task. The inner error is the task's own report.
    pub async fn run(
        &mut self,
        job: &JobBrief,
        assignment: Assignment,
        watch: Watch,
        mut on_progress: impl FnMut(Progress),
    ) -> Result<Result<Success, Failure>> {
        let Self { umbilical, printed, family, has_started, .. } = self;
        let conversation = async {
            if !std::mem::replace(has_started, true) && umbilical.greeted().await? {
                umbilical.send(&Request::Start(job.context.clone())).await?;
            }
            umbilical.send(&Request::Run(assignment)).await?;
            let mut last = Progress::default();
            loop {
                match umbilical.receive().await? {
                    Some(Reply::Progress(progress)) if progress == last => {}
                    Some(Reply::Progress(progress)) => {
                        watch.note_progress();
                        last = progress.clone();
                        on_progress(progress);
                    }
                    Some(Reply::Done { counters, files, hot_keys }) => {
                        return Ok(Some(Ok(Success { counters, files, hot_keys, digest: 0 })));
                    }
                    Some(Reply::Failed(failure)) => return Ok(Some(Err(failure))),
                    Some(Reply::Planned(_)) => bail!("the job's program answered out of turn"),
                    None => return Ok(None),
                }
            }
        };
        let reply = tokio::select! {
            reply = conversation => reply?,
            breach = watch.breach(family.id()) => return Err(breach),
            never = printed.collect() => never,
        };
        match reply {
            Some(reply) => Ok(reply),
            None => Err(self.explain_death().await),
        }
    }

    async fn explain_death(&mut self) -> Error {
        // A process that is already exiting keeps its own status.
        self.family.kill();
        match self.child.wait().await {
            Ok(status) if status.signal() == Some(Signal::KILL.as_raw()) => anyhow!(
                "the task's process was killed by SIGKILL, which Millrun did not send\n\
                 help: the machine may have run out of memory; see its kernel log"
            ),
            Ok(status) => anyhow!("the task's process ended early, with {status}"),
            Err(cause) => anyhow!("the task's process has gone: {cause}"),
        }
    }

    /// Asks without reaping the process, so that its session's id stays its own.
    pub fn is_alive(&self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        self.family.id().is_some_and(|id| matches!(waitid(WaitId::Pid(id), options), Ok(None)))
    }

    /// What its next task prints.
    pub fn tail(&self) -> Arc<Mutex<Tail>> {
        self.printed.tail.clone()
    }

    pub fn take_log(&mut self) -> Log {
        self.printed.take()
    }

    /// Ends the runner and its descendants. Returns what they printed.
    pub async fn stop(mut self) -> Log {
        self.family.kill();
        // Its status says nothing now.
        let _ = self.child.wait().await;
        self.take_log()
    }
}
