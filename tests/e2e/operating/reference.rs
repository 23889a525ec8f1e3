//! Keeps `docs/settings.md` in step with the code.

use std::collections::BTreeSet;

use millrun_protocol::report::QueueRules;
use regex::Regex;

use crate::harness::Sandbox;

const REFERENCE: &str = include_str!("../../../docs/settings.md");

/// The rows of the tables under a heading: each name in a first cell, with the second cell.
fn documented(heading: &str) -> Vec<(String, String)> {
    let section = REFERENCE.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let rows = section.lines().filter_map(|line| line.strip_prefix("| `"));
    let names = |row: &'static str| {
        let cells: Vec<_> = row.split(" |").collect();
        let default = cells[1].trim().trim_matches('`');
        cells[0].split('`').step_by(2).map(move |name| (name.to_owned(), default.to_owned()))
    };
    rows.flat_map(names).filter(|(name, _)| !name.is_empty()).collect()
}

#[track_caller]
fn assert_same_names(heading: &str, in_code: BTreeSet<String>) {
    let in_docs: BTreeSet<_> = documented(heading).into_iter().map(|(name, _)| name).collect();
    let differences: Vec<_> = in_code.symmetric_difference(&in_docs).collect();
    assert!(differences.is_empty(), "docs/settings.md and the code differ in {differences:?}");
}

#[test]
fn every_job_setting_is_in_the_reference_and_no_other() {
    let sources = [
        include_str!("../../../src/model/settings.rs"),
        include_str!("../../../streaming/src/names.rs"),
    ];
    let constant = Regex::new(r#"(?m)^(?:pub const \w+: &str| +[A-Z_]+) =\s+"([^"]+)";"#).unwrap();
    let names = sources.iter().flat_map(|source| constant.captures_iter(source));
    assert_same_names("Job settings", names.map(|name| name[1].to_owned()).collect());
}

#[test]
fn every_daemon_option_is_in_the_reference_with_its_default() {
    let option =
        Regex::new(r"(?s)--([a-z-]+)[ \n].*?\[env: \w+\]\s*(?:\[default: ([^\]]+)\])?").unwrap();
    for (daemon, heading) in [("jobtracker", "JobTracker"), ("tasktracker", "TaskTracker")] {
        let help = Sandbox::new().run(&format!("{daemon} --help")).succeeded().stdout;
        let mut keys = BTreeSet::new();
        for option in option.captures_iter(help.split_once("Options:").unwrap().1) {
            let key = option[1].replace('-', "_");
            if let Some(default) = option.get(2) {
                let row = (key.clone(), default.as_str().to_owned());
                assert!(documented(heading).contains(&row), "docs/settings.md lacks {row:?}");
            }
            keys.insert(key);
        }
        keys.remove("config");
        assert_same_names(heading, keys);
    }
}

#[test]
fn every_key_of_a_queue_is_in_the_reference() {
    let rules = serde_json::to_value(QueueRules::default()).unwrap();
    assert_same_names("Queues", rules.as_object().unwrap().keys().cloned().collect());
}
