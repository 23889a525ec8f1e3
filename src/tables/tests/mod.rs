//! Every table format, read from and written to real files as a task does it.

mod csv_layouts;
mod csv_splits;
mod json;
mod output;
#[cfg(feature = "parquet")]
mod parquet;

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tempfile::TempDir;

use super::typed::Table;
use super::*;
use crate::input::{InputFormat, Range, list_files, read_range};
use crate::model::settings::*;
use crate::testing::task_in;
use crate::{Output, Settings, Task};

/// A task in a directory of its own, which has a file to read.
struct Desk {
    dir: TempDir,
    task: Task,
    file: PathBuf,
}

impl Desk {
    fn new(named: &[(&str, &str)]) -> Self {
        let (dir, mut settings) = (tempfile::tempdir().unwrap(), Settings::default());
        named.iter().for_each(|(name, value)| settings.set(name, value));
        Self { task: task_in(dir.path(), settings, 0), file: dir.path().join("table"), dir }
    }

    fn with(bytes: impl AsRef<[u8]>, named: &[(&str, &str)]) -> Self {
        let desk = Self::new(named);
        std::fs::write(&desk.file, bytes).unwrap();
        desk
    }

    /// One whose file is the part that `write` leaves.
    fn written(named: &[(&str, &str)], write: impl FnOnce(&mut Output)) -> Result<Self> {
        let desk = Self::new(named);
        let mut out = Output::create(&desk.task)?;
        write(&mut out);
        out.finish().map_err(|error| anyhow!("{error:#}"))?;
        let mut entries = desk.task.output_dir()?.read_dir()?.map(|entry| entry.unwrap().path());
        let file = entries.find(|path| path.is_file()).unwrap_or_default();
        Ok(Self { file, ..desk })
    }

    fn text(&self) -> String {
        std::fs::read_to_string(&self.file).unwrap()
    }

    /// What `keep` makes of each record, when the file is cut every `step` bytes.
    fn read<F: InputFormat, T>(
        &self,
        format: &F,
        step: usize,
        keep: impl Fn(F::Record<'_>) -> T,
    ) -> Result<Vec<T>> {
        let file = list_files(&[&self.file], self.task.settings())?.remove(0);
        let mut records = Vec::new();
        for start in (0..file.len.max(1)).step_by(step) {
            let len = (step as u64).min(file.len - start);
            let range = Range { file: Some(file.clone()), start, len };
            read_range(format, &range, &self.task, |record| {
                records.push(keep(record));
                Ok(())
            })
            .map_err(|error| anyhow!("{error:#}"))?;
        }
        Ok(records)
    }

    fn rows<T: DeserializeOwned + 'static>(&self, format: impl Table) -> Result<Vec<T>> {
        self.read(&Typed::<_, Owned<T>>::new(format), usize::MAX, |row| row)
    }

    /// Takes the entries of the quarantine, in order.
    fn quarantined(&self) -> Vec<Value> {
        let folder = self.dir.path().join("output/_quarantine");
        let Ok(entries) = folder.read_dir() else { return Vec::new() };
        let texts = entries.map(|entry| std::fs::read_to_string(entry.unwrap().path()).unwrap());
        let text: String = texts.collect();
        let mut found: Vec<Value> = text.lines().map(|line| line.parse().unwrap()).collect();
        found.sort_by_key(|entry| (entry["byte"].as_u64(), entry["row"].as_u64()));
        std::fs::remove_dir_all(folder).unwrap();
        found
    }
}

#[track_caller]
fn assert_says<T>(outcome: Result<T>, parts: &[&str]) {
    let message = format!("{:#}", outcome.err().expect("it was accepted"));
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}
