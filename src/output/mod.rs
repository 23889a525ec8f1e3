//! Writes a task's part file.

mod file;
mod part;
mod spec;
#[cfg(test)]
mod tests;

use anyhow::{Error, Result};
pub use spec::{OutputFormat, OutputSpec};

use self::part::Part;
use crate::Task;
use crate::model::{TaskKind, counters};
use crate::types::{Buffer, Text};
use crate::writable::Writable;

const WRITE_BYTES: usize = 256 << 10;

/// Where a reducer, or the mapper of a map-only job, writes its results. The job's settings choose
/// the [`OutputFormat`] and the compression.
///
/// Writing never returns an error. If it fails, the task fails when the job's function returns.
pub struct Output<'t> {
    task: &'t Task,
    part: Part<'t>,
    format: OutputFormat,
    buffer: Buffer,
    /// Holds a key and a value as text, on their way into a binary format.
    scratch: Option<Buffer>,
    separator: Vec<u8>,
    records: u64,
    error: Option<Error>,
}

impl<'t> Output<'t> {
    /// Writes a line of `key`, a tab and `value`. A binary format gets the two as text.
    #[inline(always)]
    pub fn emit(&mut self, key: impl Text, value: impl Text) {
        if self.format != OutputFormat::Text {
            return self.write_as_text(key, value);
        }
        key.write_text(&mut self.buffer);
        match self.separator[..] {
            [byte] => self.buffer.put_array([byte]),
            _ => self.buffer.put(&self.separator),
        }
        self.end_line(value);
    }

    /// Writes `text` as a line. A binary format gets it as a key with an empty value.
    #[inline(always)]
    pub fn line(&mut self, text: impl Text) {
        if self.format != OutputFormat::Text {
            return self.write_as_text(text, "");
        }
        self.end_line(text);
    }

    /// Writes a key and a value that keep their types in a binary format. A line of text leaves out
    /// whichever is [`Writable::Null`].
    #[inline]
    pub fn write<'a>(&mut self, key: impl Into<Writable<'a>>, value: impl Into<Writable<'a>>) {
        match (self.format, key.into(), value.into()) {
            (OutputFormat::Text, Writable::Null, Writable::Null) => self.end_record(),
            (OutputFormat::Text, only, Writable::Null)
            | (OutputFormat::Text, Writable::Null, only) => self.line(only),
            (OutputFormat::Text, key, value) => self.emit(key, value),
            (_, key, value) => self.write_binary(key, value),
        }
    }

    /// The running task, for its settings and counters.
    pub fn task(&self) -> &'t Task {
        self.task
    }

    #[inline(always)]
    fn end_line(&mut self, text: impl Text) {
        text.write_text(&mut self.buffer);
        self.buffer.put_array([b'\n']);
        self.end_record();
    }

    #[inline(always)]
    fn end_record(&mut self) {
        self.records += 1;
        if self.buffer.len() >= WRITE_BYTES {
            self.write_out();
        }
    }

    #[inline(never)]
    fn write_as_text(&mut self, key: impl Text, value: impl Text) {
        let mut scratch = self.scratch.take().unwrap_or_default();
        scratch.clear();
        key.write_text(&mut scratch);
        let key_len = scratch.len();
        value.write_text(&mut scratch);
        let (key, value) = scratch.split_at(key_len);
        self.write_binary(Writable::Text(key), Writable::Text(value));
        self.scratch = Some(scratch);
    }

    fn write_binary(&mut self, key: Writable, value: Writable) {
        if let OutputFormat::Encoded(encoding) = self.format {
            encoding.put(key, &mut self.buffer);
            encoding.put(value, &mut self.buffer);
        } else if self.error.is_none() {
            self.error = self.part.write_pair(key, value).err();
        }
        self.end_record();
    }

    fn write_out(&mut self) {
        if self.error.is_none() && !self.buffer.is_empty() {
            self.error = self.part.write_bytes(&self.buffer).err();
        }
        self.buffer.clear();
    }
}

#[doc(hidden)]
impl<'t> Output<'t> {
    /// Creates the task's `part-NNNNN`, as the job's settings describe it.
    pub fn create(task: &'t Task) -> Result<Self> {
        Self::create_as(task, OutputSpec::from_settings(task.settings())?)
    }

    pub fn create_as(task: &'t Task, spec: OutputSpec) -> Result<Self> {
        Ok(Self {
            task,
            format: spec.format,
            separator: spec.separator.clone(),
            part: Part::create(task, spec)?,
            buffer: Buffer::default(),
            scratch: None,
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
        self.check()?;
        self.part.finish()
    }
}
