//! Text files, line by line.

use anyhow::{Context, Result};

use super::delimited::Delimited;
use super::stream::Stream;
use super::{InputFile, InputFormat, LineReader, Range};
use crate::Task;
use crate::model::{Settings, settings};
use crate::task::catch_panic;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
const LONG_LINES: (&str, &str) = ("File Input Format Counters", "Lines skipped for their length");

/// Lines as bytes, without their ends.
///
/// LF, CRLF and a lone CR each end a line, unless `textinputformat.record.delimiter` is set. A
/// UTF-8 byte order mark at a file's start is dropped.
#[derive(Clone, Copy, Debug)]
pub struct TextLines;

impl InputFormat for TextLines {
    type Record<'a> = &'a [u8];

    fn can_split(&self, file: &InputFile) -> bool {
        file.is_seekable()
    }

    #[inline]
    fn read(
        &self,
        range: &Range,
        task: &Task,
        mut each: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        read_text(range, task, delimiter(task.settings()), |_, line| each(line))
    }
}

/// Lines, each cut into a key and a value at its first tab. A line without one is all key.
///
/// `mapreduce.input.keyvaluelinerecordreader.key.value.separator` names another byte.
#[derive(Clone, Copy, Debug)]
pub struct KeyValueLines;

impl InputFormat for KeyValueLines {
    type Record<'a> = (&'a [u8], &'a [u8]);

    fn can_split(&self, file: &InputFile) -> bool {
        file.is_seekable()
    }

    fn read(
        &self,
        range: &Range,
        task: &Task,
        mut each: impl FnMut(Self::Record<'_>) -> Result<()>,
    ) -> Result<()> {
        // As in Hadoop, only the low byte of the first character counts.
        let first = task.settings().get(settings::KEY_SEPARATOR).and_then(|s| s.chars().next());
        let separator = first.unwrap_or('\t') as u8;
        read_text(range, task, None, |_, line| {
            each(match memchr::memchr(separator, line) {
                Some(at) => (&line[..at], &line[at + 1..]),
                None => (line, &[]),
            })
        })
    }
}

pub(super) fn delimiter(settings: &Settings) -> Option<&[u8]> {
    settings.get(settings::RECORD_DELIMITER).filter(|text| !text.is_empty()).map(str::as_bytes)
}

/// Where a line starts, and where the next one does.
pub(super) type Span = std::ops::Range<u64>;

/// Gives `each` the range's lines, or what lies between its delimiters.
#[inline]
pub(super) fn read_text(
    range: &Range,
    task: &Task,
    delimiter: Option<&[u8]>,
    mut each: impl FnMut(Span, &[u8]) -> Result<()>,
) -> Result<()> {
    let too_long = task.settings().number(settings::MAX_LINE_BYTES, 1..=u64::MAX)?;
    let too_long = too_long.unwrap_or(u64::MAX);
    let file = range.input_file()?;
    let mut cutter = match delimiter {
        None => Cutter::lines(range, task),
        Some(delimiter) => Delimited::open(range, task, delimiter).map(Cutter::Delimited),
    }
    .with_context(|| file.location.clone())?;
    let mut offset = 0;
    // One loop for both cutters, so that `each` has one call site and is inlined.
    let outcome = catch_panic(|| {
        loop {
            offset = cutter.offset();
            let Some((mut line, len)) = cutter.next()? else { return Ok(()) };
            if offset == 0 && line.starts_with(BYTE_ORDER_MARK) {
                line = &line[BYTE_ORDER_MARK.len()..];
                if len == BYTE_ORDER_MARK.len() {
                    continue;
                }
            }
            if len as u64 >= too_long {
                task.count(LONG_LINES, 1);
                continue;
            }
            each(offset..offset + len as u64, line)?;
        }
    });
    outcome.with_context(|| match &cutter {
        Cutter::Lines(lines) => lines.source().place(offset).of_line(),
        Cutter::Delimited(records) => records.source().place(offset),
    })
}

enum Cutter<'a> {
    Lines(LineReader<Stream<'a>>),
    Delimited(Delimited<'a>),
}

impl<'a> Cutter<'a> {
    /// A range owns the lines that start after its first byte, up to and including its end.
    fn lines(range: &'a Range, task: &'a Task) -> Result<Self> {
        let mut lines = LineReader::from(Stream::text(range, task, |_| Ok(true))?);
        if range.start > 0 {
            lines.skip_line()?;
        }
        Ok(Self::Lines(lines))
    }

    #[inline(always)]
    fn offset(&self) -> u64 {
        match self {
            Self::Lines(lines) => lines.offset(),
            Self::Delimited(records) => records.offset(),
        }
    }

    /// The range's next line, and its length with its ending.
    #[inline(always)]
    fn next(&mut self) -> std::io::Result<Option<(&[u8], usize)>> {
        match self {
            Self::Lines(lines) if lines.offset() > lines.source().owned.end => Ok(None),
            Self::Lines(lines) => lines.next_with_len(),
            Self::Delimited(records) => records.next_with_len(),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::input::list_files;
    use crate::model::Settings;
    use crate::testing::{seeded, task_in};

    /// Reads `text` cut at each of `cuts`, with `each` called on every line.
    fn read(text: &[u8], cuts: &[usize], mut each: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("in"), text).unwrap();
        let file = list_files(&[dir.path().join("in")], &Settings::default()).unwrap().pop();
        let task = task_in(dir.path(), Settings::default(), 0);
        [&[0], cuts, &[text.len()]].concat().windows(2).try_for_each(|edges| {
            let (start, len) = (edges[0] as u64, (edges[1] - edges[0]) as u64);
            // Printed here, while the file whose lines the message counts still exists.
            (TextLines.read(&Range { file: file.clone(), start, len }, &task, &mut each))
                .map_err(|error| anyhow::anyhow!("{error:#}"))
        })
    }

    fn lines(text: &str, cuts: &[usize]) -> Vec<String> {
        let mut lines = Vec::new();
        read(text.as_bytes(), cuts, |line| {
            lines.push(String::from_utf8(line.to_vec())?);
            Ok(())
        })
        .unwrap();
        lines
    }

    proptest! {
        #![proptest_config(seeded(100))]

        #[test]
        fn each_line_is_read_once_at_every_split_size(text in "\u{feff}?[ab\r\n\u{feff}]{0,24}") {
            let plain = text.strip_prefix('\u{feff}').unwrap_or(&text);
            let plain = plain.replace("\r\n", "\n").replace('\r', "\n");
            let expected: Vec<&str> = plain.lines().collect();
            for size in 1..=text.len().max(1) {
                let cuts: Vec<usize> = (size..text.len()).step_by(size).collect();
                prop_assert_eq!(&lines(&text, &cuts), &expected);
            }
        }
    }

    #[test]
    fn a_line_ending_may_straddle_two_reads() {
        for len in 8_189..8_194 {
            let long = "x".repeat(len);
            assert_eq!(lines(&format!("{long}\r\nb\r"), &[]), [&long, "b"]);
        }
    }

    #[test]
    fn an_error_names_its_line_even_in_a_later_split() {
        let refuse = |line: &[u8]| if line == b"bad" { anyhow::bail!("no") } else { Ok(()) };
        let error = read(b"a\r\nb\rc\nbad\n", &[4], refuse).unwrap_err();
        assert!(format!("{error:#}").ends_with("/in, line 4: no"), "{error:#}");
    }
}
