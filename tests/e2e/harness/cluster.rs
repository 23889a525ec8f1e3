//! A JobTracker and its trackers, as processes on loopback.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use serde_json::Value;

use super::{MILLRUN, Process, Run, Sandbox, wait_for, wait_until};

pub struct Cluster<'a> {
    sandbox: &'a Sandbox,
    pub address: String,
    pub jobtracker: Process,
    pub trackers: BTreeMap<String, Process>,
    /// Whether each tracker is started in the network namespace of its name.
    pub has_network_namespaces: bool,
}

impl<'a> Cluster<'a> {
    /// Each of `trackers` is a name, and perhaps options. It has one slot unless they say otherwise.
    pub fn start(sandbox: &'a Sandbox, trackers: &[&str]) -> Self {
        // An address of its own, so that nobody takes the port while the JobTracker restarts.
        let mut cluster = Self::listening_on(sandbox, "127.0.0.2:0");
        trackers.iter().for_each(|tracker| cluster.add_tracker(tracker));
        cluster
    }

    pub fn listening_on(sandbox: &'a Sandbox, address: &str) -> Self {
        sandbox.write("master.toml", "");
        let jobtracker = start_jobtracker(sandbox, address);
        let address = wait_for("an address", || fs::read(sandbox.path("master/address")).ok());
        let address = String::from_utf8(address).unwrap().trim().to_owned();
        let trackers = BTreeMap::new();
        Self { sandbox, address, jobtracker, trackers, has_network_namespaces: false }
    }

    pub fn of_three(sandbox: &'a Sandbox) -> Self {
        Self::start(sandbox, &["ash", "birch", "cedar"])
    }

    /// The command for a tracker whose directory has its name.
    pub fn tracker_command(&self, name_and_options: &str) -> Command {
        let name = name_and_options.split(' ').next().unwrap();
        let slots = if name_and_options.contains("--slots") { "" } else { "--slots 1" };
        let line = format!("tasktracker --dir {name} {slots} --name {name_and_options}");
        if !self.has_network_namespaces {
            return self.millrun(&line);
        }
        let mut command = self.name_in(self.sandbox.command("ip"));
        command.args(["netns", "exec", name, MILLRUN]).args(line.split_whitespace());
        command
    }

    pub fn add_tracker(&mut self, name_and_options: &str) {
        let mut command = self.tracker_command(name_and_options);
        self.add_tracker_as(name_and_options.split(' ').next().unwrap(), &mut command);
    }

    /// Waits until it has joined.
    pub fn add_tracker_as(&mut self, name: &str, command: &mut Command) {
        let joins = || self.jobtracker.stderr().matches(&format!("tracker {name} of")).count();
        let before = joins();
        self.trackers.insert(name.into(), Process::start(command));
        wait_until("a tracker to join", || joins() > before);
    }

    /// As `kill -9` does.
    pub fn kill_tracker(&mut self, name: &str) {
        self.trackers.remove(name).unwrap().kill();
    }

    /// Kills a tracker and starts another in its place, which may take a while to join.
    pub fn restart_tracker(&mut self, name: &str) {
        self.kill_tracker(name);
        self.trackers.insert(name.into(), Process::start(&mut self.tracker_command(name)));
    }

    /// Kills the JobTracker if it is running, and starts another in its place.
    pub fn restart_jobtracker(&mut self) {
        self.jobtracker.kill();
        self.jobtracker = start_jobtracker(self.sandbox, &self.address);
        self.jobtracker.wait_to_say("listening on");
    }

    /// Replaces the JobTracker's file, and has it reloaded.
    #[track_caller]
    pub fn configure(&self, toml: &str) -> Run {
        self.sandbox.write("master.toml", toml);
        self.run("cluster reload")
    }

    /// As [`Sandbox::millrun`], with this cluster named.
    pub fn millrun(&self, line: &str) -> Command {
        self.name_in(self.sandbox.millrun(line))
    }

    fn name_in(&self, mut command: Command) -> Command {
        command.env("MILLRUN_JOBTRACKER", &self.address);
        command.env("MILLRUN_SECRET_FILE", self.sandbox.path("master/secret"));
        command
    }

    pub fn start_client(&self, line: &str) -> Process {
        Process::start(&mut self.millrun(line))
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Run {
        self.start_client(line).wait()
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json")).succeeded().stdout).unwrap()
    }

    /// Waits until the JobTracker counts `count` of a job's `maps` or `reduces` as done.
    #[track_caller]
    pub fn wait_for_done(&self, job: &str, kind: &str, count: u32) {
        let status = format!("job status {job}");
        wait_until("tasks to finish", || self.json(&status)["job"][kind]["done"] == count);
    }

    /// No job has files or processes left.
    #[track_caller]
    pub fn assert_idle(&self) {
        let is_hidden = |name: &String| name.starts_with(".millrun");
        wait_until("the job's files to go", || !self.sandbox.list("").iter().any(is_hidden));
        self.sandbox.assert_no_leftover_files();
        wait_until("staging to be empty", || self.sandbox.list("master/staging").is_empty());
        for name in self.trackers.keys() {
            let work = format!("{name}/work");
            wait_until("a tracker to clean up", || self.sandbox.list(&work).is_empty());
        }
        let daemons = self.trackers.len() + 1;
        wait_until("runners to end", || self.sandbox.processes().len() == daemons);
    }
}

fn start_jobtracker(sandbox: &Sandbox, address: &str) -> Process {
    let options = "--config master.toml --dir master --tracker-expiry 6";
    sandbox.start(&format!("jobtracker {options} --listen {address}"))
}
