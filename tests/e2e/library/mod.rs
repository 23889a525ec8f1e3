//! Pipelines, Hadoop's library and the examples built on them, embedded and on a cluster.

mod examples;
mod jobs;
mod pipelines;

use std::collections::BTreeMap;
use std::fmt::Write;

use rand::{Rng, SeedableRng};

use crate::harness::{Cluster, Run, Sandbox};

const SMALL: &str = "-D mapred.map.tasks=5 -D mapred.reduce.tasks=3";

/// Runs jobs embedded, and checks that a cluster writes the same bytes.
struct BothWays<'a> {
    sandbox: &'a Sandbox,
    cluster: Cluster<'a>,
}

impl<'a> BothWays<'a> {
    fn new(sandbox: &'a Sandbox) -> Self {
        Self { sandbox, cluster: Cluster::of_three(sandbox) }
    }

    /// `OUT` in `line` becomes `out`, which replaces the last.
    #[track_caller]
    fn run(&self, line: &str) -> Run {
        self.sandbox.shell("rm -rf out twin");
        let run = self.sandbox.run(&line.replace("OUT", "out")).succeeded();
        self.cluster.run(&line.replace("OUT", "twin")).succeeded();
        self.cluster.assert_idle();
        assert!(tree(self.sandbox, "out") == tree(self.sandbox, "twin"), "{line}");
        run
    }
}

/// An output's files by their paths in it.
fn tree(sandbox: &Sandbox, dir: &str) -> BTreeMap<String, Vec<u8>> {
    let top = sandbox.path(dir);
    let entries = walkdir::WalkDir::new(&top).into_iter().map(Result::unwrap);
    let read = |entry: walkdir::DirEntry| {
        let name = entry.path().strip_prefix(&top).unwrap().to_str().unwrap().to_owned();
        (name, std::fs::read(entry.path()).unwrap())
    };
    entries.filter(|entry| entry.file_type().is_file()).map(read).collect()
}

fn random() -> rand_pcg::Pcg64Mcg {
    rand_pcg::Pcg64Mcg::seed_from_u64(8)
}

/// Has `left` and `right`, of a key and a number. Each repeats keys, and has some of its own.
fn with_tables() -> Sandbox {
    let (sandbox, mut random) = (Sandbox::new(), random());
    for (name, rows, keys) in [("left", 900, 0..700), ("right", 6_000, 200..1_200)] {
        let mut text = String::new();
        for _ in 0..rows {
            let (key, number) = (random.random_range(keys.clone()), random.random_range(-500..500));
            writeln!(text, "k{key}\t{number}").unwrap();
        }
        sandbox.write(name, text);
    }
    sandbox
}

/// A script for the join of the two, by POSIX `join` with `options`.
fn joined(options: &str) -> String {
    format!(
        r#"t=$(printf '\t'); sort -t "$t" -k1,1 left > left.sorted
        sort -t "$t" -k1,1 right | join -t "$t" {options} -o 0,1.2,2.2 left.sorted -"#
    )
}

const JOINS: [(&str, &str); 4] =
    [("inner", ""), ("left", "-a 1"), ("right", "-a 2"), ("full", "-a 1 -a 2")];
