//! What the commands that ask a JobTracker have in common: naming it, and printing its answer.

use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Error, Result, ensure};
use clap::Args;
use millrun_protocol::command::Command;
use millrun_protocol::net::Endpoint;
use serde::Serialize;

use crate::master::{self, ENV_JOBTRACKER, Master};

#[derive(Args)]
pub struct Options {
    /// The cluster's master, or `yarn` [default: $MILLRUN_JOBTRACKER]
    #[arg(long, global = true, value_name = "HOST:PORT")]
    jobtracker: Option<String>,
    /// The cluster's secret [default: $MILLRUN_SECRET_FILE]
    #[arg(long, global = true, value_name = "FILE")]
    secret_file: Option<PathBuf>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    /// On YARN, that of the application that is asked about.
    #[arg(skip)]
    pub endpoint: Option<Endpoint>,
}

impl Options {
    pub fn is_yarn(&self) -> bool {
        crate::yarn::is_chosen(self.jobtracker.as_deref(), &Default::default())
    }

    pub async fn connect(&self) -> Result<Master> {
        if let Some(endpoint) = self.endpoint.clone() {
            let mut master = Master::connect(endpoint).await?;
            master.reach().await;
            return Ok(master);
        }
        ensure!(
            !self.is_yarn(),
            "this needs a cluster of Millrun's own, and YARN is named\n\
             help: see `yarn queue` and `yarn node`; replay a job where it was submitted"
        );
        let endpoint = master::cluster(self.jobtracker.clone(), self.secret_file.clone())?;
        Master::connect(endpoint.with_context(|| {
            format!(
                "no cluster is named\nhelp: give --jobtracker HOST:PORT, or set {ENV_JOBTRACKER}"
            )
        })?)
        .await
    }

    /// Prints `data` as one line of JSON, or else `text`.
    pub fn print(&self, data: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        let text = if self.json { json_for_terminals(data)? } else { text() };
        Ok(writeln!(io::stdout(), "{text}")?)
    }

    /// Has the JobTracker carry `command` out, and then says `done`.
    pub async fn order(&self, command: Command, done: String) -> Result<()> {
        let link = self.connect().await?.link;
        link.call(|client, context| client.command(context, command)).await?.map_err(Error::msg)?;
        self.confirm(&done)
    }

    pub fn confirm(&self, done: &str) -> Result<()> {
        self.print(&serde_json::json!({ "done": done }), || done.into())
    }
}

/// JSON may leave some control characters as they are, and a terminal would obey them.
fn json_for_terminals(data: &impl Serialize) -> Result<String> {
    let mut text = String::new();
    for character in serde_json::to_string(data)?.chars() {
        match character.is_control() {
            true => text += &format!("\\u{:04x}", u32::from(character)),
            false => text.push(character),
        }
    }
    Ok(text)
}

/// A reader such as `head` may have seen enough, which is no failure.
pub fn unless_unread(outcome: Result<()>) -> Result<()> {
    match outcome {
        Err(error) if error.downcast_ref().map(io::Error::kind) == Some(ErrorKind::BrokenPipe) => {
            Ok(())
        }
        outcome => outcome,
    }
}
