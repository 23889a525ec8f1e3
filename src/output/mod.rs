//! Writes a task's part file, and those in its `folders`.

mod direct;
mod file;
mod folders;
mod part;
mod records;
mod spec;
mod spool;
#[cfg(test)]
mod tests;

use anyhow::{Error, Result, ensure};
pub use folders::check_name;
pub use records::Records;
use serde::Serialize;
pub use spec::{OutputFormat, OutputSpec};

use self::folders::Folders;
use self::part::Part;
use crate::model::{TaskKind, counters};
use crate::trace::{Phase, put_pair};
use crate::types::{Buffer, Text, Value};
use crate::writable::{Class, Writable};
use crate::{Task, tables};

const WRITE_BYTES: usize = 256 << 10;

/// Of typed records. A split starts with a block.
const BLOCK_BYTES: usize = 64 << 10;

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
    /// How much `buffer` gathers before it is written.
    write_at: usize,
    /// The name of the [`Records`] that `buffer` holds, once there has been one.
    kind: Option<&'static str>,
    folders: Option<Box<Folders<'t>>>,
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
            (format, only, Writable::Null) | (format, Writable::Null, only)
                if format.is_table() =>
            {
                self.line(only)
            }
            (format, key, value) if format.is_table() => self.emit(key, value),
            (_, key, value) => self.write_binary(key, value),
        }
    }

    /// Writes a row of CSV, Parquet or JSON Lines: a struct or a map by name, and a tuple by position.
    /// Any other format gets a line of JSON. See [`tables`].
    #[inline]
    pub fn row<T: Serialize + ?Sized>(&mut self, row: &T) {
        let outcome = if self.format.is_table() {
            self.trace(|text| text.put(&serde_json::to_vec(row).unwrap_or_default()));
            tables::put_row(row, self.format, &mut self.buffer).map(|()| self.end_record())
        } else {
            serde_json::to_vec(row).map(|json| self.line(json)).map_err(Error::from)
        };
        if let Err(error) = outcome {
            self.error.get_or_insert(error.context("cannot write a row"));
        }
    }

    /// Writes one record of a format of your own: these `pieces`, with nothing between or after them.
    #[inline]
    pub fn bytes<const N: usize>(&mut self, pieces: [&[u8]; N]) {
        if self.format != OutputFormat::Text {
            return self.write(Writable::Bytes(&pieces.concat()), ());
        }
        pieces.iter().for_each(|piece| self.buffer.put(piece));
        self.end_record();
    }

    /// Writes a typed record in binary, for another job to read. See [`Records`].
    #[inline]
    pub fn record<T: Value>(&mut self, kind: Records<T>, record: T::Item<'_>) {
        let is_begun = self.kind.is_some_and(|name| std::ptr::eq(name, kind.name));
        let begun = if is_begun { Ok(()) } else { self.begin_records(kind.name) };
        self.trace(|text| T::describe(&record, text));
        self.buffer.put_array([records::MARK]);
        if let Err(error) = begun.and_then(|()| T::encode(&record, false, &mut self.buffer)) {
            self.error.get_or_insert(error);
        }
        self.end_record();
    }

    /// The output in the folder `name`, as in `rejected/part-00000`. It has this one's format, unless
    /// [`Ready::write_named`](crate::Ready::write_named) gives it another. A task that writes
    /// nothing to it leaves no file there.
    ///
    /// ```
    /// # use millrun::{Job, TextLines};
    /// let job = Job::new("check").read(TextLines).map_only(|line, out| {
    ///     let out = if line.is_ascii() { out } else { out.named("rejected") };
    ///     out.line(line);
    ///     Ok(())
    /// });
    /// ```
    pub fn named(&mut self, name: &str) -> &mut Self {
        self.folder(name, None::<&str>)
    }

    /// The output in the folder `column=value`, as in `day=2027-01-01/part-00000`, which Hive, Spark
    /// and DuckDB read as a column. All but letters, digits and `-_.` is escaped as `%XX`.
    ///
    /// Calls nest, and keys may come in any order: a task writes one part in each folder, and keeps
    /// few files open.
    ///
    /// ```
    /// # use millrun::{Context, Job, TextLines};
    /// let job = Job::new("by-day").read(TextLines).map_only(|line, out| {
    ///     out.by_key("day", line.get(..10).context("a line has no date")?).line(line);
    ///     Ok(())
    /// });
    /// ```
    pub fn by_key(&mut self, column: &str, value: impl Text) -> &mut Self {
        self.folder(column, Some(value))
    }

    fn folder(&mut self, name: &str, value: Option<impl Text>) -> &mut Self {
        let (task, part) = (self.task, &self.part);
        let folders = self.folders.get_or_insert_default();
        let found = folders.find(name, value, |folder| {
            let spec = part.spec.of_named(folder, task.settings())?;
            Part::in_folder(task, spec, format!("{}{folder}/", part.folder))
                .map(|it| Self::over(task, it))
        });
        // A folder's error moves up to where it is checked.
        match found.and_then(|place| folders.outputs[place].check().map(|()| place)) {
            Ok(place) => &mut self.folders.get_or_insert_default().outputs[place],
            Err(error) => {
                self.error.get_or_insert(error);
                self
            }
        }
    }

    /// Makes the part a SequenceFile of blocks of records, whatever the settings say of text.
    #[cold]
    fn begin_records(&mut self, name: &'static str) -> Result<()> {
        if self.kind == Some(name) {
            return Ok(());
        }
        ensure!(self.records == 0, mixed_with_records(name));
        if self.format != OutputFormat::Null {
            self.format = OutputFormat::SequenceFile;
            let spec = &mut self.part.spec;
            *spec = OutputSpec::new(self.format, spec.lazy, self.task.settings())?;
            spec.sequence.classes = [Some(Class::Text), Some(Class::Bytes)];
        }
        (self.kind, self.write_at) = (Some(name), self.write_at.min(BLOCK_BYTES));
        Ok(())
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
        if self.buffer.len() >= self.write_at {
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
        if self.format.is_table() {
            self.trace(|text| put_pair(key, value, text));
            tables::put_line(key, value, &mut self.buffer);
            self.end_record();
        } else {
            self.write_binary(Writable::Text(key), Writable::Text(value));
        }
        self.scratch = Some(scratch);
    }

    fn write_binary(&mut self, key: Writable, value: Writable) {
        self.trace(|text| put_pair(key, value, text));
        if let OutputFormat::Encoded(encoding) = self.format {
            encoding.put(key, &mut self.buffer);
            encoding.put(value, &mut self.buffer);
        } else if let Some(name) = self.kind {
            self.error.get_or_insert_with(|| mixed_with_records(name));
        } else if self.error.is_none() {
            self.error = self.part.write_pair(key, value).err();
        }
        self.end_record();
    }

    #[inline(always)]
    fn trace(&self, describe: impl FnOnce(&mut Buffer)) {
        if self.task.is_traced() {
            let is_map = self.task.attempt().task.kind == TaskKind::Map;
            let phase = if is_map { Phase::Map } else { Phase::Reduce };
            self.task.trace(phase, &self.part.folder, describe);
        }
    }

    fn write_out(&mut self) {
        // A traced task writes each line out at once, which keeps the test off the path of lines.
        if let (OutputFormat::Text, Some(line)) = (self.format, self.buffer.strip_suffix(b"\n")) {
            self.trace(|text| text.put(line));
        }
        if self.error.is_none() && !self.buffer.is_empty() {
            let written = match self.kind {
                Some(name) => self.part.write_pair(name.into(), Writable::Bytes(&self.buffer)),
                None => self.part.write_bytes(&self.buffer),
            };
            self.error = written.err();
        }
        self.buffer.clear();
    }
}

fn mixed_with_records(name: &str) -> Error {
    anyhow::anyhow!(
        "{name:?} records cannot share an output with anything else\n\
         help: write one of the two to `out.named(...)`"
    )
}

#[doc(hidden)]
impl<'t> Output<'t> {
    /// Creates the task's `part-NNNNN`, as the job's settings describe it.
    pub fn create(task: &'t Task) -> Result<Self> {
        Self::create_as(task, OutputSpec::from_settings(task.settings())?)
    }

    /// Takes the file's name at once, so that a command that writes beside it cannot.
    pub fn opened(&mut self) -> Result<&mut Self> {
        self.part.open().map(|()| self)
    }

    pub fn create_as(task: &'t Task, spec: OutputSpec) -> Result<Self> {
        Ok(Self::over(task, Part::new(task, spec)))
    }

    /// An output in the folder `name`, for code that has no [`Output`] at hand. Its records are not
    /// counted as the task's. Each call in a task begins another file.
    pub fn create_named(task: &'t Task, name: &str, spec: OutputSpec) -> Result<Self> {
        check_name(name)?;
        Ok(Self::over(task, Part::in_folder(task, spec, format!("{name}/"))?))
    }

    fn over(task: &'t Task, part: Part<'t>) -> Self {
        Self {
            task,
            format: part.spec.format,
            separator: part.spec.separator.clone(),
            write_at: match part.is_spooled() {
                _ if task.is_traced() => 0,
                true => spool::SPOOL_BYTES,
                false => WRITE_BYTES,
            },
            part,
            buffer: Buffer::default(),
            scratch: None,
            kind: None,
            folders: None,
            records: 0,
            error: None,
        }
    }

    /// Returns the error of an earlier write, after which the output must be given up.
    #[inline(always)]
    pub fn check(&mut self) -> Result<()> {
        if self.error.is_none() {
            return Ok(());
        }
        self.error.take().map_or(Ok(()), Err)
    }

    pub fn finish(self) -> Result<()> {
        let (task, is_top) = (self.task, self.part.folder.is_empty());
        let records = self.close()?;
        match task.attempt().task.kind {
            _ if !is_top => {}
            TaskKind::Map => task.count(counters::MAP_OUTPUT_RECORDS, records),
            _ => task.count(counters::REDUCE_OUTPUT_RECORDS, records),
        }
        Ok(())
    }

    /// Finishes its part and its folders, and returns the number of records in them all.
    pub(crate) fn close(mut self) -> Result<u64> {
        self.write_out();
        self.check()?;
        let folders = self.folders.unwrap_or_default();
        // An empty part beside folders by key would spoil them as a table.
        self.part.spec.lazy |= folders.has_keys;
        self.part.finish()?;
        let inside = folders.outputs.into_iter().map(Self::close).sum::<Result<u64>>()?;
        Ok(self.records + inside)
    }
}
