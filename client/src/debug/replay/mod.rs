//! `millrun job replay`: rebuilds an attempt on this machine. `input` runs the maps again for a
//! reduce, and `launch` starts the task, perhaps in a debugger.

mod input;
mod launch;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use millrun::model::{AttemptId, TaskKind};
use millrun::runner::protocol::{ENV_RUNNER, LoneTask, TaskInput};
use millrun::runner::{ENV_MILLRUN, ExitStatus};
use millrun_storage::files;
use millrun_streaming::{Captured, ENV_CAPTURE};
use millrun_tasktracker::Workshop;

use self::launch::Launch;
use super::case::Case;
use crate::builtin::Builtin;
use crate::render::printable;
use crate::reporting::Options;

#[derive(Args, Clone)]
pub struct Arguments {
    attempt: AttemptId,
    /// Start it in gdb
    #[arg(long, conflicts_with = "pdb")]
    gdb: bool,
    /// Start its Python script in pdb
    #[arg(long)]
    pdb: bool,
    /// Run another build of the Rust job, such as one with a fix or with debug information
    #[arg(long, value_name = "FILE")]
    program: Option<PathBuf>,
    /// Debug a streaming map's combiner, and not its mapper
    #[arg(long)]
    combiner: bool,
    /// Rebuild it without running it
    #[arg(long, conflicts_with_all = ["gdb", "pdb", "wrapper"])]
    prepare: bool,
    /// A command to run it under, such as `strace -f`; or options for --gdb or --pdb
    #[arg(last = true, value_name = "COMMAND")]
    wrapper: Vec<OsString>,
}

pub async fn run(arguments: Arguments, options: &Options) -> Result<()> {
    let attempt = arguments.attempt;
    let case = find_case(attempt, options).await?;
    let role = streaming_role(&case, &arguments)?;
    let program = arguments.program.as_ref().map(|path| {
        fs::canonicalize(path).with_context(|| format!("cannot use --program {}", path.display()))
    });
    let program = program.transpose()?;
    let dir = case.dir.join(attempt.to_string());
    files::remove_tree(&dir)?;
    files::create_private_dir(&dir)?;
    let start_dir = case.start_dir.as_ref().filter(|dir| dir.is_dir()).unwrap_or(&dir);
    std::env::set_current_dir(start_dir).with_context(|| format!("cannot enter {start_dir:?}"))?;

    let brief = case.spec.brief.clone();
    let workshop = Workshop::open(brief, &dir, |blob| case.open_blob(blob)).await?;
    let input = match attempt.task.kind {
        TaskKind::Map => TaskInput::Map(case.spec.splits.get(attempt.task.index)),
        _ => TaskInput::Reduce(input::of_reduce(attempt.task, &case, &workshop).await?),
    };
    say!("Rebuilt {attempt} in {}", dir.display());
    if let TaskInput::Map(split) = &input {
        say!("  input: {}", printable(&split.to_string()));
    }
    let assignment = workshop.assign(attempt, &dir, input)?;
    let scratch_dir = assignment.scratch_dir.clone();
    let task_file = dir.join("task.json");
    let task = LoneTask { context: workshop.brief.context.clone(), assignment };
    files::replace(&task_file, &serde_json::to_vec(&task)?, false)?;
    let program = program.unwrap_or_else(|| workshop.program.clone());
    let whole_task = Launch {
        words: [program.into()].into_iter().chain(workshop.brief.program.args.clone()).collect(),
        dir: start_dir.clone(),
        variables: vec![
            (ENV_RUNNER.into(), task_file.into()),
            (ENV_MILLRUN.into(), workshop.millrun.clone().into()),
        ],
        stdin: None,
    };
    let command = match role {
        Some(role) => capture(role, &whole_task, &workshop, &scratch_dir, &dir).await?,
        None => None,
    };
    // A streaming job's author wants to see into the command, and not into Millrun.
    let own_code = command.as_ref().unwrap_or(&whole_task);
    own_code.write_script(&dir.join("run.sh"))?;
    let what = role.filter(|_| command.is_some()).unwrap_or("task");
    say!("  run.sh runs the {what} again, in work/");

    let Arguments { gdb, pdb, prepare, wrapper, .. } = arguments;
    if prepare {
        return Ok(std::io::Write::write_all(&mut std::io::stdout(), &line_of(&dir))?);
    }
    let debugger = match (gdb, pdb) {
        (true, _) => Some(own_code.in_gdb(wrapper, command.is_none())?),
        (_, true) => Some(own_code.in_pdb(wrapper)?),
        _ => (!wrapper.is_empty()).then(|| own_code.under(wrapper)),
    };
    let status = debugger.as_ref().unwrap_or(&whole_task).run(&workshop.file_socket).await?;
    let error = match (status.success(), debugger) {
        (true, Some(_)) => return Ok(()),
        (true, None) => {
            say!("The attempt succeeds here; what it wrote is in output/");
            return Ok(());
        }
        (false, Some(debugger)) => anyhow!("{} ended with {status}", debugger.words[0].display()),
        (false, None) => {
            let option = if own_code.python().is_some() { "--pdb" } else { "--gdb" };
            anyhow!("the attempt fails here, with {status}\nhelp: add {option} to debug it")
        }
    };
    Err(ExitStatus { code: status.code().unwrap_or(1) as u8, error }.into())
}

fn line_of(dir: &Path) -> Vec<u8> {
    [dir.as_os_str().as_encoded_bytes(), b"\n"].concat()
}

async fn find_case(attempt: AttemptId, options: &Options) -> Result<Case> {
    let task = attempt.task;
    ensure!(
        matches!(task.kind, TaskKind::Map | TaskKind::Reduce),
        "{attempt} only prepares or commits the output\nhelp: name a map or a reduce"
    );
    let case = match Case::find(task.job)? {
        Some(case) => case,
        None => {
            let is_missing = || format!("{} is not among this machine's failed jobs", task.job);
            let master = options.connect().await.with_context(is_missing)?;
            Case::fetch(task.job, &master.endpoint).await?
        }
    };
    let (count, kind) = match task.kind {
        TaskKind::Map => (case.spec.splits.len(), "maps"),
        _ => (case.spec.brief.context.reduces as usize, "reduces"),
    };
    ensure!((task.index as usize) < count, "there is no {task}: the job's {kind} number {count}");
    Ok(case)
}

/// Whose command is to be debugged. `None` for a Rust job.
fn streaming_role(case: &Case, arguments: &Arguments) -> Result<Option<&'static str>> {
    let program = &case.spec.brief.program;
    let is_streaming = program.executable.is_none()
        && program.args.starts_with(&Builtin::Streaming.program_args(Vec::new()));
    ensure!(
        arguments.program.is_none() || program.executable.is_some(),
        "--program is for a Rust job's own program\n\
         help: to try a fix to a script, edit it in the replay's work/, and start run.sh"
    );
    Ok(match (is_streaming, arguments.attempt.task.kind, arguments.combiner) {
        (false, _, false) => None,
        (true, TaskKind::Map, false) => Some("mapper"),
        (true, TaskKind::Map, true) => Some("combiner"),
        (true, _, false) => Some("reducer"),
        _ => bail!("--combiner is for a map of a streaming job"),
    })
}

/// Has the task save the command in `role` with its input. `None` if it starts no such command.
async fn capture(
    role: &str,
    whole_task: &Launch,
    workshop: &Workshop,
    scratch_dir: &Path,
    dir: &Path,
) -> Result<Option<Launch>> {
    let mut capturing = whole_task.clone();
    capturing.variables.push((ENV_CAPTURE.into(), role.into()));
    let (status, stderr) = capturing.run_quietly(&workshop.file_socket).await?;
    let captured = Captured::read(scratch_dir);
    // A combiner is run to its failure. Any other command has been replaced by one that cannot fail.
    if !status.success() && (role != "combiner" || captured.is_none()) {
        ensure!(status.code().is_some(), "saving the {role}'s input ended with {status}");
        say!("warning: the {role} does not get all its input:\n{}", printable(stderr.trim_end()));
    }
    let Some(Captured { words, mut variables, stdin: saved }) = captured else { return Ok(None) };
    let stdin = dir.join("stdin");
    fs::rename(saved, &stdin).with_context(|| format!("cannot save the {role}'s input"))?;
    variables.push((ENV_MILLRUN.into(), workshop.millrun.clone().into()));
    Ok(Some(Launch { words, dir: dir.join("work"), variables, stdin: Some(stdin) }))
}
