//! Does things on one host, through the user's own `ssh`.

use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use millrun_storage::BlobId;
use tokio::io::AsyncRead;
use tokio::process::Command;

use crate::render::printable;

/// Sent on standard input, so that the account's shell has only plain words to parse.
const DAEMONS: &str = include_str!("daemons.sh");

/// A file is private, and appears whole.
const RECEIVE: &str = r#"umask 077; cat > "$1.new" && chmod "$2" "$1.new" && mv -- "$1.new" "$1""#;

pub struct Host<'a> {
    pub name: &'a str,
    /// A program and its options.
    pub ssh: &'a [String],
    /// Holds a directory for each host, since hosts may share their home.
    pub root: &'a str,
}

impl Host<'_> {
    /// Runs a verb of `daemons.sh`, and returns what it prints.
    pub async fn run(&self, verb: &[&str]) -> Result<String> {
        self.shell(&[&["-s", "--", &self.dir()], verb].concat(), DAEMONS.as_bytes()).await
    }

    pub async fn install(&self, binary: &Path, hash: BlobId) -> Result<()> {
        let hash = hash.to_string();
        if self.run(&["check", &hash]).await?.lines().any(|line| line == "stale") {
            self.put_as("millrun", "700", tokio::fs::File::open(binary).await?).await?;
            self.put("millrun.hash", &hash).await?;
        }
        Ok(())
    }

    /// The text is on no command line.
    pub async fn put(&self, name: &str, text: &str) -> Result<()> {
        self.put_as(name, "600", text.as_bytes()).await
    }

    async fn put_as(&self, name: &str, mode: &str, contents: impl AsyncRead + Unpin) -> Result<()> {
        let path = format!("{}/{name}", self.dir());
        self.shell(&["-c", RECEIVE, "sh", &path, mode], contents).await.map(drop)
    }

    fn dir(&self) -> String {
        format!("{}/{}", self.root, self.name.replace('/', "_"))
    }

    async fn shell(&self, args: &[&str], mut input: impl AsyncRead + Unpin) -> Result<String> {
        let (program, options) = self.ssh.split_first().context("--ssh names no program")?;
        let line = shlex::try_join(["sh"].iter().chain(args).copied())?;
        let mut command = Command::new(program);
        command.args(options).args(["--", self.name, &line]).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().with_context(|| format!("cannot run {program}"))?;
        let mut stdin = child.stdin.take().expect("it is piped");
        let feed = async move { tokio::io::copy(&mut input, &mut stdin).await };
        let (fed, output) = tokio::join!(feed, child.wait_with_output());
        let output = output?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "on {}: {}", self.name, printable(complaint.trim()));
        fed.with_context(|| format!("cannot send a file to {}", self.name))?;
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
