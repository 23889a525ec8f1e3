//! What every kind of program needs to plan a stage that reads other stages.

use std::ffi::OsString;

use anyhow::{Context, Result, ensure};

use super::protocol::PlanRequest;
use crate::model::{Location, Settings, settings};
use crate::store::{self, glob};

/// The most stages in one run, so that a loop that never ends is noticed.
pub const MAX_STAGES: usize = 10_000;

impl PlanRequest {
    /// The paths with the records of `stage`, or with those of its output `name`.
    pub fn paths_of(&self, stage: u32, name: Option<&str>) -> Result<Vec<OsString>> {
        let Some(dir) = self.outputs.get(&stage) else { return Ok(Vec::new()) };
        let system = store::of(dir);
        ensure!(
            glob::look(&*system, dir.join("_SUCCESS").path())?.is_some(),
            "the output of stage {} has gone from {dir}\nhelp: start afresh, without --resume",
            stage + 1
        );
        let dir = name.map_or(dir.clone(), |name| dir.join(name));
        let mut paths = Vec::new();
        // No task may have written to a named output.
        if name.is_none() || glob::look(&*system, dir.path())?.is_some() {
            add_parts(&dir, &mut paths)?;
        }
        Ok(paths)
    }
}

/// Takes in folders by key, and leaves out named outputs.
fn add_parts(dir: &Location, paths: &mut Vec<OsString>) -> Result<()> {
    let entries = glob::sorted_entries(&*store::of(dir), dir.path());
    let entries = entries.with_context(|| format!("cannot list {dir}"))?;
    if entries.iter().all(|(_, status)| !status.is_dir) {
        paths.push(dir.uri());
        return Ok(());
    }
    for (name, status) in entries {
        match name.as_encoded_bytes() {
            bytes if status.is_dir && bytes.contains(&b'=') => add_parts(&dir.join(name), paths)?,
            [b'_' | b'.', ..] => {}
            _ if status.is_dir => {}
            _ => paths.push(dir.join(name).uri()),
        }
    }
    Ok(())
}

/// What the command line says about formats is about the user's files, not those between stages.
pub fn for_stage(mut given: Settings, reads_files: bool, is_kept: bool) -> Settings {
    use settings::*;
    let of_input = [
        RECORD_DELIMITER,
        MAX_LINE_BYTES,
        KEY_SEPARATOR,
        SKIP_CORRUPT,
        INPUT_COLUMNS,
        INPUT_LINES,
        CSV_SEPARATOR,
        CSV_HEADER,
        CSV_SKIP_LINES,
        CSV_SKIP_TOTALS,
        CSV_DECIMAL_MARK,
        CSV_QUOTES,
    ];
    let of_output = [
        OUTPUT_FORMAT,
        OUTPUT_SEPARATOR,
        COMPRESS_OUTPUT,
        OUTPUT_KEY_CLASS,
        OUTPUT_VALUE_CLASS,
        OUTPUT_COLUMNS,
        OUTPUT_CSV_SEPARATOR,
        OUTPUT_CSV_HEADER,
    ];
    for name in of_input.iter().filter(|_| !reads_files) {
        given.remove(name);
    }
    for name in of_output.iter().filter(|_| !is_kept) {
        given.remove(name);
    }
    given
}
