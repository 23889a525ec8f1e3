//! Records that lie between two marks: Hadoop's `StreamXmlRecordReader`.

use std::io;

use anyhow::{Context, Result, ensure};
use memchr::memmem::Finder;

use super::delimited::overlaps;
use super::stream::Stream;
use super::xml_pattern::Pattern;
use super::{InputFile, InputFormat, Range};
use crate::Task;
use crate::model::{Settings, settings};
use crate::scanner::{Corrupt, MAX_RECORD_BYTES, Scanner};
use crate::task::catch_panic;

/// Each stretch from a begin mark through the next end mark. What lies between them is dropped.
///
/// The XML is not parsed.
#[derive(Clone, Debug)]
pub struct XmlRecords {
    begin: String,
    end: String,
    /// The two marks, if they are regular expressions.
    patterns: Option<[Pattern; 2]>,
}

impl XmlRecords {
    /// The marks are plain text.
    pub fn new(begin: impl Into<String>, end: impl Into<String>) -> Self {
        Self { begin: begin.into(), end: end.into(), patterns: None }
    }

    /// The marks are regular expressions, and count only outside CDATA sections. Files are not split.
    pub fn matching(begin: &str, end: &str) -> Result<Self> {
        let patterns = Some([Pattern::new(begin)?, Pattern::new(end)?]);
        Ok(Self { patterns, ..Self::new(begin, end) })
    }

    pub(super) fn from_settings(settings: &Settings) -> Result<Self> {
        let mark = |setting| settings.get(setting).unwrap_or_default();
        let plain = Self::new(mark(settings::XML_BEGIN), mark(settings::XML_END));
        plain.check_marks()?;
        match settings.flag(settings::XML_SLOW_MATCH)? {
            Some(true) => Self::matching(&plain.begin, &plain.end),
            _ => Ok(plain),
        }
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
        match &self.patterns {
            None => input.skip_to(begin, |stream| stream.owned.end),
            Some([begin, _]) => Ok(begin.find(input)?.map(|at| input.take(at.start)).is_some()),
        }
    }

    /// Whether the end mark is another record's. Only a whole opening tag is sure to begin one, and
    /// only where no comment or CDATA section could hold it.
    fn has_swallowed(&self, record: &[u8], begin: &Finder) -> bool {
        let is_tag =
            self.patterns.is_none() && self.begin.starts_with('<') && self.begin.ends_with('>');
        let inside = record.get(self.begin.len()..record.len().saturating_sub(self.end.len()));
        inside.filter(|_| is_tag).is_some_and(|inside| {
            begin.find(inside).is_some() && memchr::memmem::find(inside, b"<!").is_none()
        })
    }

    /// The length of the record at which `input` stands, if it is closed.
    fn measure(&self, input: &mut Scanner<Stream>, end: &Finder) -> io::Result<Option<usize>> {
        Ok(match &self.patterns {
            None => input.find(end, 0)?.map(|at| at + self.end.len()),
            Some([_, end]) => end.find(input)?.map(|at| at.end),
        })
    }
}

impl InputFormat for XmlRecords {
    type Record<'a> = &'a [u8];

    /// A range starts after an end mark, which works unless another mark can start inside one.
    fn can_split(&self, file: &InputFile) -> bool {
        let (begin, end) = (self.begin.as_bytes(), self.end.as_bytes());
        file.is_seekable()
            && !(self.patterns.is_some() || overlaps(end, end) || overlaps(end, begin))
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
                let len = self.measure(&mut input, &end)?;
                let len = len.filter(|&len| !self.has_swallowed(&input.unread()[..len], &begin));
                let len = len.ok_or_else(|| {
                    Corrupt::with_remedy(
                        format_args!("the record there is never closed by {}", self.end),
                        "check the end mark, that the file is whole, and that records do not nest",
                    )
                })?;
                let is_owned = offset >= input.source().owned.start;
                let record = input.take(len);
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
