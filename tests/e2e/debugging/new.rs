//! `millrun new`.

use std::fs;
use std::path::Path;

use crate::harness::Sandbox;

const COUNTS: &str = "be\t2\nnot\t1\nor\t1\nto\t2\n";

fn with_input() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in", "to be or\nnot to be\n");
    sandbox
}

#[test]
fn a_new_rust_job_builds_passes_its_tests_and_runs() {
    let sandbox = with_input();
    sandbox.run("new my-job").succeeded();
    let cargo = |arguments: &[&str]| {
        let mut cargo = sandbox.command(env!("CARGO"));
        // Kept, so that only the first run builds the dependencies.
        cargo.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("new-job"));
        cargo.env("CARGO_PROFILE_DEV_DEBUG", "false").env("CARGO_INCREMENTAL", "0");
        cargo.current_dir(sandbox.path("my-job")).arg("--offline").args(arguments);
        let output = cargo.output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && !stderr.contains("warning"), "{stderr}");
        String::from_utf8(output.stdout).unwrap()
    };
    assert!(cargo(&["test"]).contains("2 passed"));
    cargo(&["run", "--", "../in", "../out"]);
    assert_eq!(sandbox.text("out"), COUNTS);
}

#[test]
#[ignore = "needs Python"]
fn a_new_python_job_passes_its_tests_and_runs() {
    let sandbox = with_input();
    sandbox.run("new my_job --python").succeeded();
    let tested = sandbox.shell("cd my_job && python3 -m unittest 2>&1");
    assert!(String::from_utf8_lossy(&tested).contains("Ran 2 tests"));
    sandbox.run("submit my_job in out").succeeded();
    assert_eq!(sandbox.text("out"), COUNTS);
}

#[test]
fn another_source_can_be_named_and_a_mistake_creates_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("a\"copy/Cargo.toml", "[package]\nname = 'millrun'");
    let manifest = |line: &str| -> toml::Table {
        sandbox.run(&format!("new job --millrun {line}")).succeeded();
        let text = fs::read_to_string(sandbox.path("job/Cargo.toml")).unwrap();
        sandbox.run("new job").failed_saying(&["does not exist yet"]);
        fs::remove_dir_all(sandbox.path("job")).unwrap();
        toml::from_str(&text).unwrap()
    };
    let by_path = manifest("a\"copy");
    let path = by_path["dependencies"]["millrun"]["path"].as_str().unwrap();
    assert_eq!(Path::new(path), sandbox.path("a\"copy").canonicalize().unwrap());
    assert_eq!(by_path["profile"]["release"]["lto"].as_str(), Some("thin"));
    let url = "https://example.org/millrun.git";
    assert_eq!(manifest(url)["dependencies"]["millrun"]["git"].as_str(), Some(url));

    sandbox.run("new job --millrun tmp").failed_saying(&["source is not in tmp", "--millrun"]);
    for name in ["1st", "millrun", "a\"b", ".."] {
        sandbox.run(&format!("new {name}")).failed_saying(&["cannot name a job"]);
    }
    assert_eq!(sandbox.list(""), ["a\"copy", "tmp"]);
}
