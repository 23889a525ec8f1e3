//! A task's part file, with its compression.

use std::io::Write;

use anyhow::Result;

use super::file::OutputFile;
use super::{OutputFormat, OutputSpec};
use crate::Task;
use crate::codec::Encoder;
use crate::sequence::SequenceWriter;
use crate::writable::Writable;

pub struct Part<'t> {
    task: &'t Task,
    spec: OutputSpec,
    /// A lazy part has none until something is written.
    writer: Option<Writer<'t>>,
}

enum Writer<'t> {
    Plain(OutputFile<'t>),
    Compressed(Box<dyn Encoder + 't>),
    Sequence(Box<SequenceWriter<OutputFile<'t>>>),
    Null,
}

impl<'t> Part<'t> {
    pub fn create(task: &'t Task, spec: OutputSpec) -> Result<Self> {
        let mut part = Self { task, spec, writer: None };
        if !part.spec.lazy {
            part.writer()?;
        }
        Ok(part)
    }

    fn writer(&mut self) -> Result<&mut Writer<'t>> {
        let (task, spec) = (self.task, &self.spec);
        let file = |suffix| OutputFile::create(task, &format!("part-{:05}{suffix}", task.index()));
        Ok(match &mut self.writer {
            Some(writer) => writer,
            none => none.insert(match (spec.format, spec.compression) {
                (OutputFormat::Null, _) => Writer::Null,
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
        match self.writer()? {
            Writer::Plain(file) => file.write_all(bytes)?,
            Writer::Compressed(encoder) => encoder.write_all(bytes)?,
            Writer::Sequence(_) | Writer::Null => unreachable!("these formats take pairs"),
        }
        Ok(())
    }

    /// Writes a record, for any other format.
    pub fn write_pair(&mut self, key: Writable, value: Writable) -> Result<()> {
        match self.writer()? {
            Writer::Sequence(writer) => writer.write(key, value),
            Writer::Null => Ok(()),
            Writer::Plain(_) | Writer::Compressed(_) => unreachable!("these formats take bytes"),
        }
    }

    pub fn finish(self) -> Result<()> {
        match self.writer {
            Some(Writer::Compressed(encoder)) => Ok(encoder.finish()?),
            Some(Writer::Sequence(writer)) => writer.finish(),
            Some(Writer::Plain(_) | Writer::Null) | None => Ok(()),
        }
    }
}
