//! Writes a task's part file.

mod file;

use std::io::Write;

use anyhow::{Error, Result};

use self::file::OutputFile;
use crate::Task;
use crate::model::{TaskKind, counters, settings};
use crate::types::{Buffer, Text};

const WRITE_BYTES: usize = 256 << 10;

/// Where a reducer, or the mapper of a map-only job, writes its results.
///
/// Writing never returns an error. If it fails, the task fails when the job's function returns.
pub struct Output<'t> {
    task: &'t Task,
    file: OutputFile<'t>,
    buffer: Buffer,
    separator: Vec<u8>,
    records: u64,
    error: Option<Error>,
}

impl<'t> Output<'t> {
    /// Writes a line of `key`, a tab and `value`.
    #[inline(always)]
    pub fn emit(&mut self, key: impl Text, value: impl Text) {
        key.write_text(&mut self.buffer);
        match self.separator[..] {
            [byte] => self.buffer.put_array([byte]),
            _ => self.buffer.put(&self.separator),
        }
        self.line(value);
    }

    /// Writes `text` as a line.
    #[inline(always)]
    pub fn line(&mut self, text: impl Text) {
        text.write_text(&mut self.buffer);
        self.buffer.put_array([b'\n']);
        self.records += 1;
        if self.buffer.len() >= WRITE_BYTES {
            self.write_out();
        }
    }

    /// The running task, for its settings and counters.
    pub fn task(&self) -> &'t Task {
        self.task
    }

    fn write_out(&mut self) {
        if self.error.is_none() {
            self.error = self.file.write_all(&self.buffer).err().map(Error::from);
        }
        self.buffer.clear();
    }
}

#[doc(hidden)]
impl<'t> Output<'t> {
    /// Creates the task's `part-NNNNN`.
    pub fn create(task: &'t Task) -> Result<Self> {
        Ok(Self {
            task,
            file: OutputFile::create(task, &format!("part-{:05}", task.index()))?,
            buffer: Buffer::default(),
            separator: task.settings().get(settings::OUTPUT_SEPARATOR).unwrap_or("\t").into(),
            records: 0,
            error: None,
        })
    }

    /// Returns the error of an earlier write, after which the output must be given up.
    #[inline(always)]
    pub fn check(&mut self) -> Result<()> {
        if self.error.is_none() {
            return Ok(());
        }
        self.error.take().map_or(Ok(()), Err)
    }

    pub fn finish(mut self) -> Result<()> {
        self.write_out();
        let counter = match self.task.attempt().task.kind {
            TaskKind::Map => counters::MAP_OUTPUT_RECORDS,
            _ => counters::REDUCE_OUTPUT_RECORDS,
        };
        self.task.count(counter, self.records);
        self.check()
    }
}
