//! Records that lie between two marks: Hadoop's `StreamXmlRecordReader`.

use std::io;

use anyhow::{Context, Result, ensure};
use memchr::memmem::{self, Finder};

use super::delimited::overlaps;
use super::stream::Stream;
use super::{InputFile, InputFormat, Range};
use crate::Task;
use crate::model::{Settings, settings};
use crate::scanner::{Corrupt, MAX_RECORD_BYTES, Scanner};
use crate::task::catch_panic;

/// Each stretch from a begin mark through the next end mark. What lies between them is dropped.
///
/// The marks are plain text, and the XML is not parsed.
#[derive(Clone, Debug)]
pub struct XmlRecords {
    begin: String,
    end: String,
    minds_cdata: bool,
}

impl XmlRecords {
    pub fn new(begin: impl Into<String>, end: impl Into<String>) -> Self {
        Self { begin: begin.into(), end: end.into(), minds_cdata: false }
    }

    /// Ignores marks inside CDATA sections. Files are then not split.
    #[must_use]
    pub fn minding_cdata(self) -> Self {
        Self { minds_cdata: true, ..self }
    }

    pub(super) fn from_settings(settings: &Settings) -> Result<Self> {
        let minds_cdata = settings.flag(settings::XML_SLOW_MATCH)? == Some(true);
        let mark = |setting| {
            let mark = settings.get(setting).unwrap_or_default();
            ensure!(
                !minds_cdata || !mark.contains(['\\', '[', '(', '*', '+', '?', '|', '^', '$', '{']),
                "with slowmatch, {mark:?} is a regular expression, and Millrun takes plain marks\n\
                 help: give the text that the mark starts with, such as `<page`"
            );
            Ok(mark)
        };
        let (begin, end) = (mark(settings::XML_BEGIN)?, mark(settings::XML_END)?);
        let records = Self { minds_cdata, ..Self::new(begin, end) };
        records.check_marks()?;
        Ok(records)
    }

    fn check_marks(&self) -> Result<()> {
        ensure!(
            !self.begin.is_empty() && !self.end.is_empty(),
            "XML records need a begin mark and an end mark\n\
             help: name both, as in StreamXmlRecordReader,begin=<page>,end=</page>"
        );
        Ok(())
    }

    /// Moves to the next begin mark. False if the range has no more.
    fn reach_record(&self, input: &mut Scanner<Stream>, begin: &Finder) -> io::Result<bool> {
        if !self.minds_cdata {
            return input.skip_to(begin, |stream| stream.owned.end);
        }
        Ok(self.find(input, begin)?.map(|at| input.take(at)).is_some())
    }

    fn find(&self, input: &mut Scanner<Stream>, mark: &Finder) -> io::Result<Option<usize>> {
        let mut from = 0;
        while let Some(at) = input.find(mark, from)? {
            let before = &input.unread()[from..at];
            let Some(open) = self.minds_cdata.then(|| memmem::find(before, b"CDATA[")).flatten()
            else {
                return Ok(Some(at));
            };
            let start = input.offset() + (from + open) as u64;
            from = input.find(&Finder::new("]]>"), from + open)?.ok_or_else(|| {
                Corrupt::error(format_args!("the CDATA section at byte {start} is never closed"))
            })?;
        }
        Ok(None)
    }
}

impl InputFormat for XmlRecords {
    type Record<'a> = &'a [u8];

    /// A range starts after an end mark, which works unless another mark can start inside one.
    fn can_split(&self, file: &InputFile) -> bool {
        let (begin, end) = (self.begin.as_bytes(), self.end.as_bytes());
        file.is_seekable() && !(self.minds_cdata || overlaps(end, end) || overlaps(end, begin))
    }

    fn read(
        &self,
        range: &Range,
        task: &Task,
        mut each: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        self.check_marks()?;
        let (begin, end) = (Finder::new(&self.begin), Finder::new(&self.end));
        let file = range.input_file()?;
        let mut input = Stream::text(range, task, |input| leave_record(input, &end))
            .with_context(|| file.location.clone())?;
        let mut offset = input.offset();
        let outcome = catch_panic(|| {
            while self.reach_record(&mut input, &begin)? {
                offset = input.offset();
                let len = self.find(&mut input, &end)?.ok_or_else(|| {
                    Corrupt::with_remedy(
                        format_args!("the record there is never closed by {}", self.end),
                        "check the end mark, and that the file is whole",
                    )
                })?;
                let is_owned = offset >= input.source().owned.start;
                let record = input.take(len + self.end.len());
                if is_owned {
                    each(record)?;
                }
            }
            Ok(())
        });
        outcome.with_context(|| input.source().place(offset))
    }
}

/// A begin mark may also stand inside a record, so a range has to start from a point that is known
/// to be outside one. False if there is none before the owned part.
fn leave_record(input: &mut Scanner<Stream>, end: &Finder) -> io::Result<bool> {
    let (start, len) = (input.offset(), end.needle().len());
    if input.skip_to(end, |stream| stream.owned.start)? {
        input.take(len);
        return Ok(true);
    }
    // A record that began even earlier is over the limit, and its own range says so.
    Ok(input.offset() == input.source().owned.start
        && input.offset() - start > MAX_RECORD_BYTES as u64)
}
