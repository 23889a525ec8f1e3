//! The cases in `tests/conformance`, whose README describes them.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use millrun::Codec;
use millrun::codec::Decoder;
use millrun::sequence::SequenceReader;
use serde::Deserialize;
use walkdir::WalkDir;

use crate::harness::{Cluster, Process, Sandbox};

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/conformance/cases");

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    about: String,
    args: Vec<String>,
    exit: i32,
    files: Vec<String>,
    counters: BTreeMap<String, i64>,
    stderr: Vec<String>,
    compare: Comparison,
    empty_dirs: Vec<String>,
    generate: BTreeMap<String, Vec<(String, usize)>>,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum Comparison {
    #[default]
    Bytes,
    SortedWithinKey,
    SequenceFile,
}

#[test]
fn hadoops_results_hold_embedded() {
    let sandbox = Sandbox::new();
    check_all(&sandbox, || sandbox.millrun("streaming"));
    sandbox.assert_clean();
}

#[test]
fn hadoops_results_hold_on_a_cluster() {
    let sandbox = Sandbox::new();
    let cluster = Cluster::of_three(&sandbox);
    check_all(&sandbox, || cluster.millrun("streaming"));
    cluster.assert_idle();
}

fn check_all(sandbox: &Sandbox, streaming: impl Fn() -> Command) {
    let names = sandbox.list(CASES);
    assert!(!names.is_empty());
    let fault = |name: &String| {
        let outcome = check(&Path::new(CASES).join(name), &sandbox.path(name), streaming());
        outcome.err().map(|error| format!("{name}: {error:#}"))
    };
    let faults: Vec<String> = names.iter().filter_map(fault).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn check(source: &Path, work: &Path, mut streaming: Command) -> Result<()> {
    let case: Case = serde_json::from_slice(&fs::read(source.join("case.json"))?)?;
    case.populate(source, work)?;
    let run = Process::start(streaming.args(&case.args).current_dir(work)).wait();

    ensure!(run.code == Some(case.exit), "exit status {:?}: {}", run.code, run.stderr);
    let output = work.join("output");
    let files = files_in(&output);
    let expected: Vec<PathBuf> = case.files.iter().map(PathBuf::from).collect();
    ensure!(files == expected, "the output has {files:?}");
    for name in files {
        let recorded = fs::read(source.join("expected").join(&name)).unwrap_or_default();
        let written = fs::read(output.join(&name))?;
        let is_same = case.items(&name, &written)? == case.items(&name, &recorded)?;
        ensure!(is_same, "{} differs. {}", name.display(), case.about);
    }
    for (name, &value) in &case.counters {
        ensure!(run.counter(name) == value, "{name} is {}, not {value}", run.counter(name));
    }
    for text in &case.stderr {
        ensure!(run.stderr.contains(text), "no {text:?} in: {}", run.stderr);
    }
    Ok(())
}

impl Case {
    fn populate(&self, source: &Path, work: &Path) -> Result<()> {
        fs::create_dir(work)?;
        let is_for_job = |name: &PathBuf| name != "case.json" && !name.starts_with("expected");
        for name in files_in(source).into_iter().filter(is_for_job) {
            fs::create_dir_all(work.join(&name).parent().unwrap())?;
            fs::copy(source.join(&name), work.join(&name))?;
        }
        self.empty_dirs.iter().try_for_each(|name| fs::create_dir_all(work.join(name)))?;
        for (name, pieces) in &self.generate {
            let text: String = pieces.iter().map(|(text, times)| text.repeat(*times)).collect();
            fs::write(work.join(name), text)?;
        }
        Ok(())
    }

    /// A file as a list that is the same for all right answers.
    fn items(&self, name: &Path, bytes: &[u8]) -> Result<Vec<Vec<u8>>> {
        if self.compare == Comparison::SequenceFile && name != "_SUCCESS" {
            return sequence_items(bytes);
        }
        let mut text = Vec::new();
        match Codec::of_path(name) {
            Some(codec) => drop(Decoder::new(codec, bytes)?.read_to_end(&mut text)?),
            None => text.extend(bytes),
        }
        let mut lines: Vec<_> = text.split_inclusive(|&b| b == b'\n').map(Vec::from).collect();
        if self.compare == Comparison::SortedWithinKey {
            let key = |line: &[u8]| line.split(|&byte| byte == b'\t').next().map(Vec::from);
            lines.chunk_by_mut(|a, b| key(a) == key(b)).for_each(<[_]>::sort);
        }
        Ok(lines)
    }
}

/// The header up to the sync marker, then each key and value.
fn sequence_items(bytes: &[u8]) -> Result<Vec<Vec<u8>>> {
    let after_name = |at: usize| at + 1 + usize::from(bytes[at]);
    let flags = after_name(after_name(4));
    let metadata = if bytes[flags] == 1 { after_name(flags + 2) } else { flags + 2 };
    let mut items = vec![bytes[..metadata + 4].to_vec()];
    SequenceReader::new(bytes)?.read_serialized(|key, value| {
        items.extend([key.to_vec(), value.to_vec()]);
        Ok(())
    })?;
    Ok(items)
}

/// The paths of the files under `dir`, from there and in order.
fn files_in(dir: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(dir).sort_by_file_name().into_iter().flatten();
    let files = entries.filter(|entry| entry.file_type().is_file());
    files.map(|file| file.path().strip_prefix(dir).unwrap().to_owned()).collect()
}
