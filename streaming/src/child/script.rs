//! Finds a program, and says why it could not run.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result, anyhow, ensure};

/// What `execvp` searches when there is no `PATH`.
const DEFAULT_PATH: &str = "/bin:/usr/bin";

pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// The file that a shell would run for `program`.
pub fn find_program(program: &OsStr, search_path: Option<&OsStr>) -> Option<PathBuf> {
    if program.as_bytes().contains(&b'/') {
        return Some(PathBuf::from(program)).filter(|path| path.is_file());
    }
    let dirs = std::env::split_paths(search_path.unwrap_or(DEFAULT_PATH.as_ref()));
    dirs.map(|dir| Path::new(".").join(dir).join(program)).find(|path| is_executable(path))
}

pub fn not_found(program: &OsStr) -> Error {
    anyhow!(
        "{} is neither shipped with the job nor installed on this host\n\
         help: ship it with -files, or install it on every worker",
        program.display()
    )
}

/// A script's `#!` line.
pub struct Shebang {
    script: PathBuf,
    line: Vec<u8>,
    follows_byte_order_mark: bool,
}

impl Shebang {
    pub fn of(script: &Path) -> Option<Self> {
        let mut head = Vec::new();
        File::open(script).ok()?.take(256).read_to_end(&mut head).ok()?;
        let text = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&head);
        let line = text.strip_prefix(b"#!")?.split(|&byte| byte == b'\n').next()?.to_vec();
        Some(Self { script: script.into(), line, follows_byte_order_mark: text.len() < head.len() })
    }

    /// Refuses a line that fails on every machine.
    pub fn check_form(&self) -> Result<()> {
        let script = self.script.display();
        ensure!(
            !self.line.ends_with(b"\r"),
            "{script} has Windows line ends (CRLF), so its #! line ends in a carriage return\n\
             help: convert it, with `dos2unix {script}` or your editor"
        );
        ensure!(
            !self.follows_byte_order_mark || self.interpreter().is_some_and(|name| is_shell(&name)),
            "{script} has a byte order mark before its #! line, which hides the line\n\
             help: save it as UTF-8 without the mark"
        );
        Ok(())
    }

    /// The program that the line names, directly or through `env`.
    pub fn interpreter(&self) -> Option<OsString> {
        let mut words = self.line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        let first = words.next()?;
        let is_env = first.ends_with(b"/env") && Path::new(OsStr::from_bytes(first)).exists();
        // With options or assignments, only `env` knows what it will run.
        let named = words.next().filter(|word| is_env && word[0] != b'-' && !word.contains(&b'='));
        Some(OsStr::from_bytes(named.unwrap_or(first)).into())
    }

    pub fn check_interpreter(&self, search_path: Option<&OsStr>) -> Result<()> {
        let Some(interpreter) = self.interpreter() else { return Ok(()) };
        let name = Path::new(&interpreter).file_name().unwrap_or_default().to_string_lossy();
        let candidates = [
            name.to_string(),
            format!("{}3", name.trim_end_matches(|c: char| c == '.' || c.is_ascii_digit())),
        ];
        let present =
            candidates.iter().find(|name| find_program(name.as_ref(), search_path).is_some());
        ensure!(
            find_program(&interpreter, search_path).is_some(),
            "the interpreter {} in the #! line of {} is not installed\nhelp: install it{}",
            interpreter.display(),
            self.script.display(),
            present.map_or(", or correct the line".into(), |name| format!(
                ", or change the line to #!/usr/bin/env {name}"
            ))
        );
        Ok(())
    }
}

/// A file whose `#!` line is hidden is run by `sh`, which suits these.
fn is_shell(interpreter: &OsStr) -> bool {
    Path::new(interpreter).file_name().is_some_and(|name| name == "sh" || name == "bash")
}
