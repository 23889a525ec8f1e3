//! Every format, read from real files as a task reads them.

mod binary;
#[cfg(feature = "bzip2")]
mod bzip2_blocks;
mod compressed;
mod planning;
mod skipping;
mod text;
mod xml;

use std::ffi::OsString;

use anyhow::{Result, anyhow};
use tempfile::TempDir;

use super::*;
use crate::codec::Compression;
use crate::model::settings;
use crate::testing::task_in;
use crate::{Codec, Settings, Text};

/// A file, and a task that reads it.
struct Input {
    dir: TempDir,
    file: InputFile,
    task: Task,
}

impl Input {
    fn new(name: &str, bytes: impl AsRef<[u8]>) -> Self {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join(name), bytes).unwrap();
        let file = list_files(&[dir.path().join(name)], &Settings::default()).unwrap().remove(0);
        Self { task: task_in(dir.path(), Settings::default(), 0), dir, file }
    }

    fn set(self, name: &str, value: impl std::fmt::Display) -> Self {
        let mut settings = self.task.settings().clone();
        settings.set(name, value);
        Self { task: task_in(self.dir.path(), settings, 0), ..self }
    }

    fn ranges(&self, cuts: &[u64]) -> Vec<Range> {
        let edges = [&[0], cuts, &[self.file.len]].concat();
        let range = |&[start, end]: &[u64; 2]| Range {
            file: Some(self.file.clone()),
            start,
            len: end - start,
        };
        edges.array_windows().map(range).collect()
    }

    /// Each record as `KEY=VALUE`, with a character for each byte.
    fn read_ranges(&self, format: &NamedFormat, ranges: &[Range]) -> Result<Vec<String>> {
        let mut records = Vec::new();
        for range in ranges {
            read_range(format, range, &self.task, |(key, value)| {
                let mut text = crate::types::Buffer::default();
                key.write_text(&mut text);
                text.put(b"=");
                value.write_text(&mut text);
                records.push(latin1(&text));
                Ok(())
            })
            // Printed now, while the file whose lines the message counts still exists.
            .map_err(|error| anyhow!("{error:#}"))?;
        }
        Ok(records)
    }

    fn read(&self, format: &NamedFormat, cuts: &[u64]) -> Result<Vec<String>> {
        self.read_ranges(format, &self.ranges(cuts))
    }

    /// The lines, without their offsets.
    fn lines(&self, cuts: &[u64]) -> Result<Vec<String>> {
        let records = self.read(&NamedFormat::Text, cuts)?;
        Ok(records.iter().map(|record| record.split_once('=').unwrap().1.to_owned()).collect())
    }

    /// The task's list of corrupt input.
    fn skipped(&self) -> Option<String> {
        std::fs::read_to_string(self.dir.path().join("output/_skipped-00000")).ok()
    }

    fn cuts_every(&self, size: usize) -> Vec<u64> {
        (size as u64..self.file.len).step_by(size).collect()
    }

    /// No cut, one at each offset, and many at a few small distances.
    fn cuttings(&self) -> impl Iterator<Item = Vec<u64>> {
        let many = [1, 2, 3, 7, 40].map(|size| self.cuts_every(size));
        (1..self.file.len).map(|cut| vec![cut]).chain(many).chain([vec![]])
    }

    /// Checks that `outcome` is a failure that names the file, an offset and a remedy.
    #[track_caller]
    fn refusal(&self, outcome: Result<Vec<String>>) -> String {
        let message = outcome.expect_err("the input was accepted").to_string();
        for part in [&*self.file.location.to_string(), "byte ", "help: "] {
            assert!(message.contains(part), "{part:?} is not in: {message}");
        }
        message
    }
}

fn latin1(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

fn built_codecs() -> impl Iterator<Item = Codec> {
    Codec::ALL.into_iter().filter(|codec| codec.check_built().is_ok())
}

fn compression(codec: Codec) -> Compression {
    Compression::new(codec, &Settings::default()).unwrap()
}

fn compress(codec: Codec, plain: impl AsRef<[u8]>) -> Vec<u8> {
    let mut packed = Vec::new();
    compression(codec).compress(plain.as_ref(), &mut packed).unwrap();
    packed
}

fn numbered_lines(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("line {}", number * number)).collect()
}

fn joined(lines: &[String]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}
