//! Hadoop's commands, for the clients and scripts that call them.
//!
//! `home` writes scripts that run `millrun run-shim`. That does a file command itself, and turns
//! any other into one of Millrun's own.

mod admin;
mod home;
pub mod log;
mod paths;
mod running;

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Result, bail, ensure};

pub use self::home::{Arguments, write};
pub use self::running::Running;
use crate::fs::{self, Namespace, StandIn};

/// The release that the commands are compared with. Clients choose their spellings by it.
const HADOOP_VERSION: &str = "3.4.2";

pub enum Outcome {
    Done(ExitCode),
    /// The arguments of the `millrun` command that does the rest.
    Become(Vec<OsString>),
}

/// `args` are the stand-in directory, the name of a script, and that script's own.
pub fn run(args: &[OsString]) -> Result<Outcome> {
    let [stand_in, script, args @ ..] = args else { bail!("this is for `millrun shims` to call") };
    let script = script.to_string_lossy();
    let mut args = args;
    while let [option, _, rest @ ..] = args
        && (option == "--config" || option == "--loglevel")
    {
        if option == "--config" {
            let mut again = Command::new(std::env::current_exe()?);
            again.arg("run-shim").arg(stand_in).arg(&*script).args(rest);
            return Err(again.env("HADOOP_CONF_DIR", &args[1]).exec().into());
        }
        args = rest;
    }
    let words: Vec<_> = args.iter().map(|arg| arg.to_str().unwrap_or_default()).collect();
    let has_hdfs = fs::configured_hdfs()?.is_some();
    let stand_in = || (!has_hdfs).then(|| StandIn::at(Path::new(stand_in))).transpose();

    match (&*script, &words[..]) {
        (_, ["version", ..]) => print(&format!(
            "Hadoop {HADOOP_VERSION}\nThis is Millrun {}, standing in for it.",
            env!("CARGO_PKG_VERSION")
        )),
        ("hadoop", ["fs" | "dfs", ..]) | ("hdfs", ["dfs", ..]) => {
            let names = stand_in()?.map_or_else(Namespace::configured, Namespace::with_stand_in)?;
            fs::run(names, &args[1..]).map(Outcome::Done)
        }
        ("hadoop" | "hdfs", ["dfsadmin", "-safemode", "get" | "leave" | "wait"]) if !has_hdfs => {
            stand_in().and_then(|_| print("Safe mode is OFF"))
        }
        ("hadoop" | "yarn", ["jar", _, ..]) => {
            check_is_streaming(&args[1])?;
            streaming(stand_in()?, &args[2..])
        }
        ("mapred", ["streaming", ..]) => streaming(stand_in()?, &args[1..]),
        ("hadoop" | "mapred", ["job", "-kill", id])
        | ("yarn", ["application" | "app", "-kill", id])
            if Running::kill(admin::job_id(id)?)? =>
        {
            print(&format!("Killed {}", admin::job_id(id)?))
        }
        _ => match admin::translate(&script, &words)? {
            Some(args) => Ok(Outcome::Become(args.into_iter().map(Into::into).collect())),
            None => bail!(
                "Millrun's shims cannot do `{}`\nhelp: they have these commands:\n{}",
                [&[&*script], &words[..]].concat().join(" "),
                include_str!("usage.txt").trim_end()
            ),
        },
    }
}

fn print(text: &str) -> Result<Outcome> {
    // In one piece, for a reader that takes only the first line.
    std::io::stdout().write_all(format!("{text}\n").as_bytes())?;
    Ok(Outcome::Done(ExitCode::SUCCESS))
}

/// The jar is never opened, so a script may name one where its old Hadoop was.
fn check_is_streaming(jar: &OsStr) -> Result<()> {
    let name = Path::new(jar).file_name().unwrap_or_default().to_string_lossy();
    ensure!(
        name.contains("streaming") && name.trim_end_matches('*').ends_with(".jar"),
        "cannot run {}: Millrun has no JVM, and stands in only for a *streaming*.jar\n\
         help: write the job for Streaming or in Rust; `millrun example` has wordcount, grep and sort",
        jar.display()
    );
    Ok(())
}

/// With a real HDFS, and so no stand-in, paths mean to a job what they do to Hadoop.
fn streaming(stand_in: Option<StandIn>, args: &[OsString]) -> Result<Outcome> {
    log::start(stand_in.as_ref().map(StandIn::root));
    let args = match stand_in {
        Some(stand_in) => paths::translate(Namespace::with_stand_in(stand_in)?, args)?,
        None => args.to_vec(),
    };
    Ok(Outcome::Become(["streaming".into()].into_iter().chain(args).collect()))
}
