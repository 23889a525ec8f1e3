//! A task's part file, with its compression.

use std::io::Write;

use anyhow::{Result, ensure};

use super::file::OutputFile;
use super::spool::{Entry, Spool};
use super::{OutputFormat, OutputSpec};
use crate::Task;
use crate::codec::Encoder;
use crate::model::TaskKind;
use crate::sequence::SequenceWriter;
use crate::tables::TableWriter;
use crate::task::lock;
use crate::writable::Writable;

/// A task's first few parts in folders have a writer each. The rest are spooled.
const MAX_OPEN_PARTS: u32 = 16;

/// Each is listed in the task's report and renamed at the commit.
const MAX_FOLDER_PARTS: u32 = 10_000;

pub struct Part<'t> {
    task: &'t Task,
    pub spec: OutputSpec,
    /// Inside the job's output, with a slash at its end unless it is empty.
    pub folder: String,
    /// The file's name without a suffix.
    stem: String,
    /// Takes the records in the writer's place, until the part is finished.
    spool: Option<Spool>,
    /// None until something is written.
    writer: Option<Writer<'t>>,
}

enum Writer<'t> {
    Plain(OutputFile<'t>),
    Compressed(Box<dyn Encoder + 't>),
    Sequence(Box<SequenceWriter<OutputFile<'t>>>),
    Table(Box<TableWriter<'t>>),
    Null,
}

impl<'t> Part<'t> {
    pub fn new(task: &'t Task, spec: OutputSpec) -> Self {
        let stem = format!("part-{:05}", task.index());
        Self { task, spec, folder: String::new(), stem, spool: None, writer: None }
    }

    /// A lazy part in `folder`, under a name that no other part of the job has.
    pub fn in_folder(task: &'t Task, mut spec: OutputSpec, folder: String) -> Result<Self> {
        let (by_folder, total) = &mut *lock(&task.folder_parts);
        ensure!(
            *total < MAX_FOLDER_PARTS,
            "a task may write to {MAX_FOLDER_PARTS} folders, and {folder} is one more\n\
             help: make folders of a coarser key, or spread the keys over more reduces"
        );
        let earlier = by_folder.entry(folder.clone()).or_default();
        let is_before_reduces = task.attempt().task.kind == TaskKind::Map && task.reduces() > 0;
        let kind = if is_before_reduces { "m-" } else { "" };
        let repeat = if *earlier > 0 { format!("-{earlier:05}") } else { String::new() };
        let stem = format!("part-{kind}{:05}{repeat}", task.index());
        (*earlier, *total) = (*earlier + 1, *total + 1);
        spec.lazy = true;
        let spool =
            (*total > MAX_OPEN_PARTS && spec.format != OutputFormat::Null && !task.is_sample())
                .then(|| Spool::new(task.scratch_dir().join(format!("folder-{total}"))));
        Ok(Self { task, spec, folder, stem, spool, writer: None })
    }

    pub fn is_spooled(&self) -> bool {
        self.spool.is_some()
    }

    /// Creates the file now, unless it is lazy.
    pub fn open(&mut self) -> Result<()> {
        if self.spec.lazy { Ok(()) } else { self.writer().map(drop) }
    }

    fn writer(&mut self) -> Result<&mut Writer<'t>> {
        let Self { task, spec, folder, stem, .. } = self;
        let file = |suffix: &str| OutputFile::create(task, &format!("{folder}{stem}{suffix}"));
        Ok(match &mut self.writer {
            Some(writer) => writer,
            none => none.insert(match (spec.format, spec.compression) {
                (format, _) if format == OutputFormat::Null || task.is_sample() => Writer::Null,
                (_, compression) if let Some(table) = &spec.table => Writer::Table(
                    TableWriter::new(table, compression, !folder.is_empty(), file)?.into(),
                ),
                (OutputFormat::SequenceFile, _) => {
                    Writer::Sequence(SequenceWriter::new(file("")?, spec.sequence.clone()).into())
                }
                (_, Some(compression)) => {
                    Writer::Compressed(compression.encoder(file(compression.codec().suffix())?)?)
                }
                (_, None) => Writer::Plain(file("")?),
            }),
        })
    }

    /// Writes records that are laid out already, for a format that is a plain run of them.
    pub fn write_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        if let Some(spool) = &mut self.spool {
            return spool.push(Entry::Bytes(bytes));
        }
        match self.writer()? {
            Writer::Plain(file) => file.write_all(bytes)?,
            Writer::Compressed(encoder) => encoder.write_all(bytes)?,
            Writer::Table(table) => table.write(bytes)?,
            Writer::Null => {}
            Writer::Sequence(_) => unreachable!("this format takes pairs"),
        }
        Ok(())
    }

    /// Writes a record, for any other format.
    pub fn write_pair(&mut self, key: Writable, value: Writable) -> Result<()> {
        if let Some(spool) = &mut self.spool {
            return spool.push(Entry::Pair(key, value));
        }
        match self.writer()? {
            Writer::Sequence(writer) => writer.write(key, value),
            Writer::Null => Ok(()),
            Writer::Plain(_) | Writer::Compressed(_) | Writer::Table(_) => {
                unreachable!("these formats take bytes")
            }
        }
    }

    /// Whether it would be a file of no bytes, were it finished now.
    fn is_empty_file(&self) -> bool {
        let OutputSpec { format, lazy, compression, table, .. } = &self.spec;
        let is_plain = *format == OutputFormat::Text && compression.is_none() && table.is_none();
        is_plain && !lazy && self.writer.is_none()
    }

    pub fn finish(mut self) -> Result<()> {
        if let Some(spool) = self.spool.take() {
            spool.replay(|entry| {
                self.task.advance(0);
                match entry {
                    Entry::Bytes(bytes) => self.write_bytes(bytes),
                    Entry::Pair(key, value) => self.write_pair(key, value),
                }
            })?;
        }
        if let Some(empty_parts) = self.task.empty_parts.as_ref().filter(|_| self.is_empty_file()) {
            lock(empty_parts).push(format!("{}{}", self.folder, self.stem));
            return Ok(());
        }
        self.open()?;
        match self.writer {
            Some(Writer::Compressed(encoder)) => Ok(encoder.finish()?),
            Some(Writer::Sequence(writer)) => writer.finish(),
            Some(Writer::Table(table)) => table.finish(),
            Some(Writer::Plain(_) | Writer::Null) | None => Ok(()),
        }
    }
}
