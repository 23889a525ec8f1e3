//! Millrun's side of the runner protocol: starts a job's program, and talks to it.

use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use millrun::runner::protocol::{ENV_RUNNER, GREETING, Reply, Request};
use millrun::store::ENV_FILES;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use tokio::process::{Child, Command};

use crate::file_socket::FileSocket;

/// Where a client looks for the cluster's secret.
pub const ENV_SECRET_FILE: &str = "MILLRUN_SECRET_FILE";

/// What a job's program is not told.
pub const SECRETS: [&str; 6] = [
    ENV_SECRET_FILE,
    "AWS_ACCESS_KEY_ID",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SECURITY_TOKEN",
    "AWS_SESSION_TOKEN",
];

/// The program ends itself when this is dropped, and when this process dies.
pub struct Umbilical(Lines<BufReader<UnixStream>>);

impl Umbilical {
    pub async fn spawn(mut command: Command, files: &FileSocket) -> io::Result<(Self, Child)> {
        let (near, far) = std::os::unix::net::UnixStream::pair()?;
        command.stdin(OwnedFd::from(far)).env(ENV_RUNNER, "1").env(ENV_FILES, &files.name);
        for secret in SECRETS {
            command.env_remove(secret);
        }
        millrun::sys::start_in_new_session(command.kill_on_drop(true).as_std_mut());
        let mut tries = 0;
        let child = loop {
            match command.spawn() {
                // Another thread's child holds a file that was just written, until it calls exec.
                Err(cause) if cause.kind() == ErrorKind::ExecutableFileBusy && tries < 100 => {
                    tries += 1;
                    tokio::time::sleep(Duration::from_millis(5)).await;
                }
                spawned => break spawned?,
            }
        };
        near.set_nonblocking(true)?;
        Ok((Self(BufReader::new(UnixStream::from_std(near)?).lines()), child))
    }

    /// Waits for the program to reach its job. Returns false if it ends first.
    pub async fn greeted(&mut self) -> Result<bool> {
        let Ok(Some(line)) = self.0.next_line().await else { return Ok(false) };
        ensure!(
            line == GREETING.trim_end(),
            "the job's program speaks {line}, and this millrun {}\n\
             help: build the job against this release of the millrun crate",
            GREETING.trim_end()
        );
        Ok(true)
    }

    /// A program that has ended is noticed by [`Self::receive`].
    pub async fn send(&mut self, request: &Request) -> Result<()> {
        let mut line = serde_json::to_vec(request).context("cannot encode a request")?;
        line.push(b'\n');
        let _ = self.0.get_mut().write_all(&line).await;
        Ok(())
    }

    /// `None` once the program has ended. Safe to cancel.
    pub async fn receive(&mut self) -> Result<Option<Reply>> {
        let Ok(Some(line)) = self.0.next_line().await else { return Ok(None) };
        match serde_json::from_str(&line) {
            Err(cause) if cause.is_eof() => Ok(None),
            reply => reply.context("cannot follow the job's program"),
        }
    }
}
