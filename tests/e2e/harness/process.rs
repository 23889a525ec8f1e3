//! A process that a test has started, and what it printed.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, prlimit};
use tempfile::NamedTempFile;

use super::{wait_for, wait_until};

/// Killed when dropped. If its test is failing, it shows what it printed.
pub struct Process {
    child: Child,
    command: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

/// A process that has ended.
pub struct Run {
    /// `None` after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// The process may have just ended.
pub fn signal(pid: u32, signal: Signal) {
    let _ = kill_process(Pid::from_raw(pid as i32).unwrap(), signal);
}

impl Process {
    /// It leads a process group, as a shell's foreground job does.
    pub fn start(command: &mut Command) -> Self {
        let capture = || NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let (stdout, stderr) = (capture(), capture());
        let append = |file: &NamedTempFile| File::options().append(true).open(file).unwrap();
        command.stdin(Stdio::null()).stdout(append(&stdout)).stderr(append(&stderr));
        let child = command.process_group(0).spawn().unwrap();
        let command = format!("{:?}", command.get_args().collect::<Vec<_>>());
        Self { child, command, stdout, stderr }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, which: Signal) {
        signal(self.id(), which);
    }

    pub fn press_ctrl_c(&self) {
        let group = Pid::from_child(&self.child);
        rustix::process::kill_process_group(group, Signal::INT).unwrap();
    }

    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Whether it has been stopped, as by SIGSTOP.
    pub fn is_stopped(&self) -> bool {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id()));
        status.is_ok_and(|status| status.contains("State:\tT"))
    }

    pub fn limit_descriptors(&self, limit: u64) {
        let limit = Rlimit { current: Some(limit), maximum: Some(limit) };
        prlimit(Some(Pid::from_child(&self.child)), Resource::Nofile, limit).unwrap();
    }

    pub fn stdout(&self) -> String {
        text_of(self.stdout.path())
    }

    pub fn stderr(&self) -> String {
        text_of(self.stderr.path())
    }

    #[track_caller]
    pub fn wait_to_say(&self, text: &str) {
        wait_until(text, || self.stderr().contains(text));
    }

    /// The id of the job that this client runs.
    #[track_caller]
    pub fn job_id(&self) -> String {
        wait_for("a job id", || job_id(&self.stderr()))
    }

    #[track_caller]
    pub fn wait(&mut self) -> Run {
        let status = wait_for("a process to end", || self.child.try_wait().unwrap());
        Run { code: status.code(), stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("==== {}\n{}", self.command, self.stderr());
        }
    }
}

impl Run {
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self
    }

    /// It failed, and its message has each of `parts`.
    #[track_caller]
    pub fn failed_saying(self, parts: &[&str]) -> Self {
        assert!(self.code.is_some_and(|code| code != 0), "{:?}: {}", self.code, self.stderr);
        for part in parts {
            assert!(self.stderr.contains(part), "no {part:?} in:\n{}", self.stderr);
        }
        self
    }

    /// Zero for one that was not printed.
    pub fn counter(&self, name: &str) -> i64 {
        let prefix = format!("\t\t{name}=");
        let value = self.stderr.lines().rev().find_map(|line| line.strip_prefix(&prefix));
        value.map_or(0, |value| value.parse().unwrap())
    }

    pub fn job_id(&self) -> String {
        job_id(&self.stderr).unwrap()
    }
}

fn job_id(stderr: &str) -> Option<String> {
    Some(stderr.split_once("Running job: ")?.1.split_once('\n')?.0.to_owned())
}

fn text_of(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()
}
