//! Runs one task from a file, with no tracker. So a debugger can start the program, again and again.

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::protocol::{LoneTask, Reply, Request};

/// Plays the tracker at the far end of the socket, and ends the process with the task.
pub fn stand_in_for_tracker(task_file: &Path) -> Result<UnixStream> {
    let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(task_file)?)?);
    let task: LoneTask = read().with_context(|| format!("cannot read {}", task_file.display()))?;
    for dir in [&task.assignment.scratch_dir, task.assignment.output_dir.path()] {
        empty(dir).with_context(|| format!("cannot empty {}", dir.display()))?;
    }
    let (near, far) = UnixStream::pair()?;
    std::thread::spawn(move || {
        let outcome = direct(&far, task).inspect_err(|error| eprintln!("error: {error:#}"));
        std::process::exit(outcome.is_err().into())
    });
    Ok(near)
}

fn empty(dir: &Path) -> std::io::Result<()> {
    match std::fs::remove_dir_all(dir) {
        Err(cause) if cause.kind() != ErrorKind::NotFound => Err(cause),
        _ => std::fs::create_dir(dir),
    }
}

fn direct(mut socket: &UnixStream, LoneTask { context, assignment }: LoneTask) -> Result<()> {
    for request in [Request::Start(context), Request::Run(assignment)] {
        socket.write_all((serde_json::to_string(&request)? + "\n").as_bytes())?;
    }
    // The first line is the greeting.
    for line in BufReader::new(socket).lines().skip(1) {
        match serde_json::from_str(&line?)? {
            Reply::Done { .. } => return Ok(()),
            Reply::Failed(failure) => bail!(failure.message),
            Reply::Progress(_) | Reply::Planned(_) => {}
        }
    }
    bail!("the program has not run the task")
}
