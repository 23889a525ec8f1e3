//! Text files, line by line.

use std::fmt;
use std::fs::File;

use anyhow::{Context, Result};

use super::{FileReader, InputFile, InputFormat, LineReader, Location, Range};
use crate::Task;
use crate::task::catch_panic;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// Lines as bytes, in any encoding, without their ends.
///
/// LF, CRLF and a lone CR each end a line. A UTF-8 byte order mark at a file's start is dropped.
#[derive(Clone, Copy, Debug)]
pub struct TextLines;

impl InputFormat for TextLines {
    type Record<'a> = &'a [u8];

    fn can_split(&self, _file: &InputFile) -> bool {
        true
    }

    #[inline]
    fn read(
        &self,
        range: &Range,
        task: &Task,
        mut each: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let file = range.file.as_ref().context("text input reads files")?;
        let mut lines = LineReader::new(FileReader::open(range, task)?, range.start);
        let mut offset = range.start;
        let outcome = catch_panic(|| {
            // A range owns the lines that start after its first byte, up to and including its end.
            if range.start > 0 {
                lines.next_line()?;
            }
            while lines.offset() <= range.end() {
                offset = lines.offset();
                let Some(mut line) = lines.next_line()? else { break };
                if offset == 0 {
                    line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
                    if line.is_empty() && file.len == BYTE_ORDER_MARK.len() as u64 {
                        break;
                    }
                }
                each(line)?;
            }
            Ok(())
        });
        outcome.with_context(|| Place { file: file.location.clone(), offset })
    }
}

/// A line of a file. Its number is counted only when an error is printed.
struct Place {
    file: Location,
    offset: u64,
}

impl Place {
    /// Beyond this, counting lines would hold the error up for too long.
    const MAX_COUNTED_BYTES: u64 = 16 << 30;

    fn line_number(&self) -> Option<u64> {
        let file = File::open(self.file.path()).ok();
        let mut lines =
            LineReader::new(file.filter(|_| self.offset <= Self::MAX_COUNTED_BYTES)?, 0);
        let mut number = 1;
        while lines.offset() < self.offset {
            lines.next_line().ok()??;
            number += 1;
        }
        Some(number)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line_number() {
            Some(number) => write!(f, "{}, line {number}", self.file),
            None => write!(f, "{}, the line at byte {}", self.file, self.offset),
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
