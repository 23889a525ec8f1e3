//! A test's directory. Commands run in it, and keep their scratch files in its `tmp`.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt::Write;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rand::{Rng, SeedableRng};
use tempfile::TempDir;

use super::{MILLRUN, Process, Run, TEST_JOBS, wait_until};

pub struct Sandbox {
    dir: TempDir,
    /// Stands for the user's, in which failed jobs are kept.
    pub cache: TempDir,
}

impl Sandbox {
    pub fn new() -> Self {
        let dir = TempDir::with_prefix_in("e2e-", env!("CARGO_TARGET_TMPDIR")).unwrap();
        fs::create_dir(dir.path().join("tmp")).unwrap();
        Self { dir, cache: TempDir::with_prefix_in("cache-", env!("CARGO_TARGET_TMPDIR")).unwrap() }
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    pub fn write_script(&self, name: &str, contents: &str) {
        self.write(name, contents);
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Writes `dir/0`, `dir/1` and so on. Each line is a name of its own and some seeded words.
    pub fn write_documents(&self, dir: &str, files: u32, lines: u32) {
        let mut random = rand_pcg::Pcg64Mcg::seed_from_u64(7);
        for file in 0..files {
            let mut text = String::new();
            for line in 0..lines {
                write!(text, "doc{file}.{line}").unwrap();
                for _ in 0..random.random_range(0..12) {
                    let vocabulary = 10u32.pow(random.random_range(1..5));
                    write!(text, " w{:x}", random.random_range(0..vocabulary)).unwrap();
                }
                text.push('\n');
            }
            self.write(format!("{dir}/{file}"), text);
        }
    }

    /// Any program, to be run here with no cluster named.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.dir.path()).env("TMPDIR", self.path("tmp")).env("LC_ALL", "C");
        command.env("XDG_CACHE_HOME", self.cache.path());
        command.env("MILLRUN", MILLRUN).env("MILLRUN_TEST_SANDBOX", self.dir.path());
        for name in ["MILLRUN_JOBTRACKER", "MILLRUN_SECRET_FILE", "MILLRUN_LOG", "RUST_BACKTRACE"] {
            command.env_remove(name);
        }
        // Never the user's own, in which a plain path would be on a real cluster.
        command.env("HADOOP_CONF_DIR", self.path("hadoop-conf")).env_remove("HADOOP_HOME");
        command
    }

    /// `line` is split at white space. Its word `JOBS` stands for the program of test jobs.
    pub fn millrun(&self, line: &str) -> Command {
        let mut command = self.command(MILLRUN);
        for word in line.split_whitespace() {
            command.arg(if word == "JOBS" { TEST_JOBS.as_os_str() } else { word.as_ref() });
        }
        command
    }

    pub fn start(&self, line: &str) -> Process {
        Process::start(&mut self.millrun(line))
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Run {
        self.start(line).wait()
    }

    /// What a shell script prints.
    #[track_caller]
    pub fn shell(&self, script: &str) -> Vec<u8> {
        let output = self.command("sh").args(["-ec", script]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    }

    /// A committed output's files by name, without `_SUCCESS`.
    #[track_caller]
    pub fn parts(&self, dir: &str) -> BTreeMap<String, Vec<u8>> {
        let read = |name: String| (name.clone(), fs::read(self.path(dir).join(name)).unwrap());
        let mut parts: BTreeMap<_, _> = self.list(dir).into_iter().map(read).collect();
        assert_eq!(parts.remove("_SUCCESS"), Some(Vec::new()));
        parts
    }

    /// A committed output's parts, one after another.
    #[track_caller]
    pub fn output(&self, dir: &str) -> Vec<u8> {
        self.parts(dir).into_values().flatten().collect()
    }

    #[track_caller]
    pub fn text(&self, dir: &str) -> String {
        String::from_utf8(self.output(dir)).unwrap()
    }

    /// The output has the lines that `script` prints, in any order.
    #[track_caller]
    pub fn assert_lines(&self, dir: &str, script: &str) {
        let sorted = |text: &[u8]| {
            let mut lines: Vec<_> = text.split(|&byte| byte == b'\n').map(Vec::from).collect();
            lines.sort_unstable();
            lines
        };
        let expected = self.shell(script);
        assert!(!expected.is_empty());
        assert!(sorted(&self.output(dir)) == sorted(&expected), "{dir} differs from: {script}");
    }

    #[track_caller]
    pub fn assert_same_bytes(&self, dir: &str, other: &str) {
        assert!(self.parts(dir) == self.parts(other), "{dir} differs from {other}");
    }

    /// The names in a directory, sorted.
    pub fn list(&self, dir: impl AsRef<Path>) -> Vec<String> {
        let entries = fs::read_dir(self.path(dir)).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort_unstable();
        names
    }

    /// The processes that were started here, by the test or by one another.
    pub fn processes(&self) -> Vec<u32> {
        let mark = format!("MILLRUN_TEST_SANDBOX={}\0", self.dir.path().display());
        let is_marked = |pid: &u32| {
            let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
            memchr::memmem::find(&environment, mark.as_bytes()).is_some()
        };
        let names = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.file_name());
        names.filter_map(|name| name.to_str()?.parse().ok()).filter(is_marked).collect()
    }

    /// No scratch file, and no hidden directory beside an output.
    #[track_caller]
    pub fn assert_no_leftover_files(&self) {
        assert_eq!(self.list("tmp"), [""; 0]);
        assert_eq!(self.list("").into_iter().find(|name| name.starts_with(".millrun")), None);
    }

    /// No leftover file, and no process.
    #[track_caller]
    pub fn assert_clean(&self) {
        self.assert_no_leftover_files();
        wait_until("all processes to end", || self.processes().is_empty());
    }
}
