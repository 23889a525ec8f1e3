//! Starts a command in the task's working directory.

use std::ffi::{OsStr, OsString};
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use millrun::runner::protocol::ENV_RUNNER;
use rustix::io::Errno;

use super::environment::Environment;
use super::script::{Shebang, find_program, is_executable, not_found};
use super::{capture, word_ranges};
use crate::role::Role;
use crate::step::Attempt;

pub fn launch(role: Option<Role>, command: &[u8], attempt: Attempt) -> Result<Child> {
    let environment = Environment::new(attempt)?;
    let search_path = environment.search_path();
    let words = word_ranges(command).into_iter();
    let mut words: Vec<OsString> = words.map(|at| OsStr::from_bytes(&command[at]).into()).collect();
    let program = locate(words.first().context("it is empty")?, search_path.as_deref())?;
    words[0] = program.clone().into();
    if let Some(role) = role {
        words = capture::if_asked(role, words, &environment, attempt.task.scratch_dir())?;
    }

    let mut uses_shell = false;
    loop {
        let spawned = Command::new(&words[0])
            .args(&words[1..])
            .env_remove(ENV_RUNNER)
            .envs(environment.variables())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        let cause = match spawned {
            Ok(child) => return Ok(child),
            Err(cause) => cause,
        };
        match Errno::from_io_error(&cause) {
            // A script with no `#!` line is a shell script, as it is for `execvp`.
            Some(Errno::NOEXEC) if !uses_shell => {
                uses_shell = true;
                words.insert(0, "/bin/sh".into());
            }
            _ => {
                if let Some(shebang) = Shebang::of(&program) {
                    shebang.check_form()?;
                    shebang.check_interpreter(search_path.as_deref())?;
                }
                return Err(cause).with_context(|| format!("cannot run {}", program.display()));
            }
        }
    }
}

/// As in Hadoop, a shipped file is made executable and is found before those on `PATH`.
fn locate(program: &OsStr, search_path: Option<&OsStr>) -> Result<PathBuf> {
    let path = Path::new(program);
    if path.is_relative() && path.is_file() {
        if !is_executable(path) {
            fs::set_permissions(path, Permissions::from_mode(0o555))
                .with_context(|| format!("cannot make {} executable", path.display()))?;
        }
        return Ok(std::path::absolute(path)?);
    }
    find_program(program, search_path).ok_or_else(|| not_found(program))
}
