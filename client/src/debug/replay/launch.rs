//! A command with all that it needs, to run in the foreground, in a debugger or from a script.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Permissions};
use std::io::Read;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};

use anyhow::{Context, Result, anyhow};
use millrun::store::ENV_FILES;
use millrun_protocol::file_socket::FileSocket;
use millrun_protocol::umbilical::SECRETS;
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};

#[derive(Clone)]
pub struct Launch {
    /// Never empty.
    pub words: Vec<OsString>,
    pub dir: PathBuf,
    /// Beside those that it inherits.
    pub variables: Vec<(OsString, OsString)>,
    pub stdin: Option<PathBuf>,
}

impl Launch {
    pub async fn run(&self, files: &FileSocket) -> Result<ExitStatus> {
        Ok(self.spawn(files, Stdio::inherit())?.wait().await?)
    }

    /// Also returns its stderr.
    pub async fn run_quietly(&self, files: &FileSocket) -> Result<(ExitStatus, String)> {
        let output = self.spawn(files, Stdio::piped())?.wait_with_output().await?;
        Ok((output.status, String::from_utf8_lossy(&output.stderr).into()))
    }

    fn spawn(&self, files: &FileSocket, stderr: Stdio) -> Result<Child> {
        // From here on Ctrl-C is the child's, since a debugger takes it as an order to pause.
        drop(signal(SignalKind::interrupt())?);
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).current_dir(&self.dir).stderr(stderr);
        SECRETS.iter().fold(&mut command, Command::env_remove);
        command.envs(self.variables.clone()).env(ENV_FILES, &files.name);
        if let Some(stdin) = &self.stdin {
            command.stdin(File::open(stdin)?);
        }
        command
            .spawn()
            .map_err(|cause| anyhow!("cannot start {}: {cause}", self.words[0].display()))
    }

    pub fn under(&self, wrapper: Vec<OsString>) -> Self {
        Self { words: [wrapper, self.words.clone()].concat(), ..self.clone() }
    }

    pub fn in_gdb(&self, options: Vec<OsString>, is_rust: bool) -> Result<Self> {
        // Not `--args`, which cannot leave the terminal to gdb and give the program a file.
        let arguments = [b"set args ".to_vec(), self.shell_words(&self.words[1..])?].concat();
        let mut words =
            vec!["gdb".into(), "-q".into(), "-ex".into(), OsString::from_vec(arguments)];
        if is_rust {
            // The runner catches a panic, so gdb would see none.
            words.extend(["-ex", "break rust_panic"].map(OsString::from));
        }
        words.extend(options.into_iter().chain([self.words[0].clone()]));
        Ok(Self { words, stdin: None, ..self.clone() })
    }

    pub fn in_pdb(&self, options: Vec<OsString>) -> Result<Self> {
        let (stdin, (mut words, script)) = self.stdin.as_ref().zip(self.python()).context(
            "--pdb is for a streaming command that is a Python script\n\
             help: use --gdb, or name a debugger after --",
        )?;
        words.extend(["-c".into(), include_str!("start_pdb.py").into(), stdin.into()]);
        Ok(Self { words: [words, options, script].concat(), stdin: None, ..self.clone() })
    }

    /// The interpreter with its options, and the script or `-m` module with its arguments.
    pub fn python(&self) -> Option<(Vec<OsString>, Vec<OsString>)> {
        let words = [interpreter_of(self.words[0].as_ref()), self.words.clone()].concat();
        let is_python = |word: &OsString| {
            let name = Path::new(word).file_name().unwrap_or_default().as_bytes();
            name.starts_with(b"python") || name.starts_with(b"pypy")
        };
        let mut script = words.iter().position(is_python)? + 1;
        loop {
            script += match words.get(script)?.as_bytes() {
                b"-c" => return None,
                b"-W" | b"-X" => 2,
                option if option.starts_with(b"-") && option != b"-m" => 1,
                _ => return Some((words[..script].to_vec(), words[script..].to_vec())),
            };
        }
    }

    /// The script's arguments go before the command, as in `run.sh strace -f`.
    pub fn write_script(&self, path: &Path) -> Result<()> {
        let head = format!("#!/bin/sh\nset -e\nunset {}\n", SECRETS.join(" "));
        let mut script = [head.as_bytes(), b"cd ", &quoted(self.dir.as_ref())?, b"\n"].concat();
        for (name, value) in self.variables.iter().filter(|(name, _)| is_shell_name(name)) {
            script
                .extend([&b"export "[..], name.as_bytes(), b"=", &quoted(value)?, b"\n"].concat());
        }
        script.extend([&br#"exec "$@" "#[..], &self.shell_words(&self.words)?, b"\n"].concat());
        (fs::write(path, script).and(fs::set_permissions(path, Permissions::from_mode(0o700))))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    /// With the redirection of its stdin.
    fn shell_words(&self, words: &[OsString]) -> Result<Vec<u8>> {
        let mut words = words.iter().map(|word| quoted(word)).collect::<Result<Vec<_>>>()?;
        if let Some(stdin) = &self.stdin {
            words.extend([b"<".to_vec(), quoted(stdin.as_ref())?]);
        }
        Ok(words.join(&b' '))
    }
}

fn quoted(word: &OsStr) -> Result<Vec<u8>> {
    Ok(shlex::bytes::try_quote(word.as_bytes())?.into())
}

fn is_shell_name(name: &OsStr) -> bool {
    let name = name.as_bytes();
    name.first().is_some_and(|first| !first.is_ascii_digit())
        && name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// The words of a script's `#!` line if they name Python, and otherwise none.
fn interpreter_of(script: &Path) -> Vec<OsString> {
    let mut head = Vec::new();
    // What cannot be read has no such line.
    let _ = File::open(script).and_then(|file| file.take(256).read_to_end(&mut head));
    let head = String::from_utf8_lossy(&head);
    let line = head.strip_prefix("#!").and_then(|rest| rest.lines().next());
    let line = line.filter(|line| line.contains("python") || line.contains("pypy"));
    line.unwrap_or_default().split_whitespace().map(OsString::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interpreter_is_told_from_the_script() {
        let split = |line: &str| {
            let words = line.split(' ').map(OsString::from).collect();
            let launch = Launch { words, dir: "/".into(), variables: Vec::new(), stdin: None };
            launch.python().map(|(interpreter, _)| interpreter.len())
        };
        assert_eq!(split("/no/python3 map.py -u"), Some(1));
        assert_eq!(split("/no/env A=b python3.12 -u -W error -m job.map"), Some(6));
        assert_eq!([split("/no/python3 -c pass"), split("/no/awk -f x")], [None, None]);
    }
}
