//! Random faults at random moments. `MILLRUN_ROUNDS=FIRST..END` chooses other rounds.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;
use rustix::process::Signal;

use super::flip_a_bit;
use crate::harness::{Cluster, Process, Sandbox, signal};

/// A killed runner is its task's failure, and here may happen often.
const JOB: &str = "submit JOBS index -D mapred.map.tasks=12 -D mapred.reduce.tasks=6 \
                   -D io.sort.mb=1 -D io.sort.factor=4 -D mapred.shuffle.read.timeout=2000 \
                   -D mapred.map.max.attempts=20 -D mapred.reduce.max.attempts=20 in";

pub fn prepared() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_documents("in", 3, 30_000);
    sandbox.run(&format!("{JOB} calm")).succeeded();
    sandbox
}

/// Runs rounds of the job, calling `strike` now and then and `heal` once it is to finish.
pub fn run_rounds(sandbox: &Sandbox, cluster: &mut Cluster, faults: &mut impl Faults) {
    let rounds = std::env::var("MILLRUN_ROUNDS").unwrap_or_else(|_| "0..4".into());
    let (first, end) = rounds.split_once("..").expect("MILLRUN_ROUNDS is FIRST..END");
    for round in first.parse().unwrap()..end.parse().unwrap() {
        let mut random = Pcg64Mcg::seed_from_u64(round);
        let mut client = cluster.start_client(&format!("{JOB} out"));
        client.job_id();
        let mut strikes = 0;
        while strikes < 8 && !client.has_ended() {
            // Not a wait for anything: this picks the moment.
            std::thread::sleep(Duration::from_millis(random.random_range(0..150)));
            faults.strike(cluster, &client, &mut random);
            strikes += 1;
        }
        faults.heal(cluster);
        eprintln!("round {round}: {strikes} faults");
        assert_eq!(client.wait().succeeded().counter("Map input records"), 90_000);
        sandbox.assert_same_bytes("out", "calm");
        cluster.assert_idle();
        fs::remove_dir_all(sandbox.path("out")).unwrap();
    }
}

pub trait Faults {
    fn strike(&mut self, cluster: &mut Cluster, client: &Process, random: &mut Pcg64Mcg);
    fn heal(&mut self, cluster: &mut Cluster);
}

/// Faults of processes and files.
pub struct Crashes<'a>(pub &'a Sandbox);

impl Faults for Crashes<'_> {
    fn strike(&mut self, cluster: &mut Cluster, client: &Process, random: &mut Pcg64Mcg) {
        let names: Vec<_> = cluster.trackers.keys().cloned().collect();
        let name = names.choose(random).unwrap();
        let daemons = cluster.trackers.values().chain([&cluster.jobtracker, client]);
        let daemons: Vec<_> = daemons.map(Process::id).collect();
        let mut runners = self.0.processes();
        runners.retain(|pid| !daemons.contains(pid));
        let (runner, output) =
            (runners.choose(random), self.map_outputs(name).choose(random).cloned());
        match random.random_range(0..9) {
            0 => cluster.restart_tracker(name),
            1 => cluster.restart_jobtracker(),
            2 => cluster.trackers[name].signal(Signal::STOP),
            3 => cluster.jobtracker.signal(Signal::STOP),
            4 => runner.into_iter().for_each(|&pid| signal(pid, Signal::KILL)),
            5 => runner.into_iter().for_each(|&pid| signal(pid, Signal::STOP)),
            6 => output.iter().for_each(|file| drop(fs::remove_file(file))),
            7 => output.iter().for_each(|file| flip_a_bit(file, random.random())),
            _ => self.heal(cluster),
        }
    }

    fn heal(&mut self, _: &mut Cluster) {
        self.0.processes().into_iter().for_each(|pid| signal(pid, Signal::CONT));
    }
}

impl Crashes<'_> {
    fn map_outputs(&self, tracker: &str) -> Vec<PathBuf> {
        let inside =
            |dir: PathBuf| fs::read_dir(dir).into_iter().flatten().flatten().map(|it| it.path());
        let attempts = inside(self.0.path(tracker).join("work")).flat_map(inside);
        // Output, and copies that are made ahead, lie beside the attempts' directories.
        attempts.filter(|path| path.is_file()).collect()
    }
}

#[test]
fn crashes_pauses_and_damage_leave_the_same_bytes() {
    let sandbox = prepared();
    run_rounds(&sandbox, &mut Cluster::of_three(&sandbox), &mut Crashes(&sandbox));
}
