//! The `millrun` command.

/// Prints a line to stderr. A job goes on when nobody reads it.
macro_rules! say {
    ($($text:tt)*) => {{
        let line = $crate::shims::log::record(format!($($text)*)) + "\n";
        let _ = std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes());
    }};
}

mod builtin;
mod bundle;
mod cluster;
mod daemons;
mod debug;
mod embedded;
mod fs;
mod jobs;
mod master;
mod new;
mod queues;
mod render;
mod reporting;
mod shims;
mod submit;
mod web;
mod yarn;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};
use millrun::runner::ExitStatus;
use rustix::process::{Resource, getrlimit, setrlimit};

use self::builtin::Builtin;
use self::reporting::unless_unread;
use self::submit::Source;

/// MapReduce over files, on this machine or on a cluster.
#[derive(Parser)]
#[command(name = "millrun", version)]
enum Command {
    /// Runs any programs as mapper and reducer, with Hadoop Streaming's arguments
    Streaming,
    /// Runs an example job, such as wordcount, sort, join, pagerank or terasort
    Example,
    /// Runs a bundle, a directory with a millrun.toml, or a Rust job's program
    Submit,
    /// Starts a job's project, in Rust or Python, with a test
    New(new::Arguments),
    /// Packs a directory with a millrun.toml into one file that `submit` runs
    Bundle {
        dir: PathBuf,
        /// The file to write
        #[arg(short, long)]
        output: PathBuf,
    },
    /// Lists, inspects and steers a cluster's jobs
    Job(jobs::Arguments),
    /// Shows a cluster's queues
    Queue(queues::Arguments),
    /// Starts, inspects and steers a cluster
    Cluster(cluster::Arguments),
    /// Lists, copies and removes files, with the verbs of `hadoop fs`
    Fs,
    /// Writes a Hadoop home whose commands run Millrun, for mrjob, Luigi and scripts
    Shims(shims::Arguments),
    /// What those commands run
    #[command(hide = true)]
    RunShim,
    /// What YARN's containers run
    #[command(hide = true, name = millrun_yarn::COMMAND)]
    RunContainer(yarn::ContainerArguments),
    /// Runs a cluster's master
    Jobtracker,
    /// Runs one of a cluster's workers
    Tasktracker,
    /// Prints a script that teaches a shell to complete millrun's commands
    Completions { shell: clap_complete::Shell },
}

/// What follows these commands is a job's to parse, is in Hadoop's syntax, or adds to a file.
const PARSE_THEIR_OWN: [&str; 7] =
    ["streaming", "example", "submit", "fs", "run-shim", "jobtracker", "tasktracker"];

fn main() -> ExitCode {
    let args: Vec<OsString> = std::env::args_os().collect();
    if let Some(code) = Builtin::serve_if_asked(&args) {
        return code;
    }
    run(args).unwrap_or_else(|error| {
        say!("error: {error:#}");
        error.downcast_ref().map_or(ExitCode::FAILURE, |status: &ExitStatus| status.code.into())
    })
}

fn run(mut args: Vec<OsString>) -> Result<ExitCode> {
    if let [_, help, command] = &mut args[..]
        && help == "help"
        && PARSE_THEIR_OWN.iter().any(|it| command == it)
    {
        // These print their own.
        *help = std::mem::replace(command, "--help".into());
    }
    let is_unparsed = args.get(1).is_some_and(|name| PARSE_THEIR_OWN.iter().any(|it| name == it));
    let job_args = if is_unparsed { args.split_off(2) } else { Vec::new() };
    let command = Command::parse_from(spelled_out(args));
    if matches!(command, Command::RunShim) {
        return match shims::run(&job_args)? {
            shims::Outcome::Done(code) => Ok(code),
            shims::Outcome::Become(args) => run([vec!["millrun".into()], args].concat()),
        };
    }
    millrun::store::serve_from(millrun_storage::stores::open);
    if matches!(command, Command::Streaming)
        && let Some(code) = millrun_streaming::run_tool(&job_args, submit::machine_settings()?)
    {
        return Ok(code);
    }
    let is_daemon =
        matches!(command, Command::Jobtracker | Command::Tasktracker | Command::RunContainer(_));
    start_logging(if is_daemon { "info" } else { "error" });
    raise_open_file_limit();

    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    if !is_daemon {
        runtime.worker_threads(1);
    }
    let runtime = runtime.enable_all().build().context("cannot start threads")?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Streaming => {
                return submit::run(Source::Builtin(Builtin::Streaming), job_args).await;
            }
            Command::Example => {
                return submit::run(Source::Builtin(Builtin::Example), job_args).await;
            }
            Command::Submit => return submit::run(Source::FirstArgument, job_args).await,
            Command::Fs => return fs::run(fs::Namespace::configured()?, &job_args),
            Command::Shims(arguments) => shims::write(arguments),
            Command::RunShim => unreachable!("it has become another command"),
            Command::New(arguments) => new::run(arguments),
            Command::Bundle { dir, output } => bundle::write(&dir, &output),
            Command::Job(arguments) => unless_unread(jobs::run(arguments).await),
            Command::Queue(arguments) => unless_unread(queues::run(arguments).await),
            Command::Cluster(arguments) => unless_unread(cluster::run(arguments).await),
            Command::Jobtracker => daemons::jobtracker::run(spelled_out(job_args)).await,
            Command::Tasktracker => daemons::tasktracker::run(spelled_out(job_args)).await,
            Command::Completions { shell } => unless_unread(print_completions(shell)),
            Command::RunContainer(arguments) => yarn::run_container(arguments).await,
        }
        .map(|()| ExitCode::SUCCESS)
    });
    runtime.shutdown_background();
    outcome
}

/// Hadoop's `-jt` is no option that clap can parse.
fn spelled_out(args: Vec<OsString>) -> Vec<OsString> {
    args.into_iter().map(|it| if it == "-jt" { "--jobtracker".into() } else { it }).collect()
}

fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    use daemons::config::describe;
    let mut command = Command::command()
        .mut_subcommand("jobtracker", describe::<daemons::jobtracker::Arguments>)
        .mut_subcommand("tasktracker", describe::<daemons::tasktracker::Arguments>);
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "millrun", &mut script);
    Ok(std::io::Write::write_all(&mut std::io::stdout(), &script)?)
}

/// `MILLRUN_LOG` sets the level. Libraries stay quiet unless it names them.
fn start_logging(level: &str) {
    let wanted = std::env::var("MILLRUN_LOG").unwrap_or_else(|_| level.into());
    let is_level = wanted.parse::<log::LevelFilter>().is_ok();
    let filters = if is_level { format!("millrun={wanted}") } else { wanted };
    env_logger::Builder::new().parse_filters(&filters).format_target(false).init();
}

/// A daemon has a connection for each tracker and each fetch. Tasks inherit the limit, and some
/// programs close every descriptor up to it, so it stays modest.
fn raise_open_file_limit() {
    let mut limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(u64::MAX).min(16_384);
    if limit.current.is_some_and(|current| current < wanted) {
        limit.current = Some(wanted);
        // The present limit is enough for most clusters.
        let _ = setrlimit(Resource::Nofile, limit);
    }
}
