//! The data that a range of a file holds, once it is decompressed.

use std::fmt;
use std::io::{self, BufReader, Read};

use anyhow::Result;

use super::ahead::{COMPRESSED_READ_BYTES, DecodedAhead};
use super::file::HEAD_BYTES;
use super::{FileReader, InputFile, LineReader, Range};
use crate::Task;
#[cfg(feature = "bzip2")]
use crate::codec::Bzip2Blocks;
use crate::codec::{Codec, Decoder};
use crate::model::settings::CHECK_TEXT;
use crate::scanner::{Corrupt, Scanner};
use crate::sequence;

/// A compressed file of this size holds more than most splits. Unit tests reach it with less.
const LARGE_FILE_BYTES: u64 = if cfg!(test) { 1 << 10 } else { 16 << 20 };

/// Reads on to the end of the file, since a range's last record may end anywhere.
pub struct Stream<'a> {
    file: &'a InputFile,
    source: Source<'a>,
    /// Where in the file reading began. Offsets in the stream count on from there.
    origin: u64,
    /// The part of the stream that stands for the range. In bzip2, an edge is `u64::MAX` until the
    /// reader has come to it.
    pub owned: std::ops::Range<u64>,
}

enum Source<'a> {
    Plain(FileReader<'a>),
    Whole(Decoder<'a>),
    Ahead(DecodedAhead<'a>),
    #[cfg(feature = "bzip2")]
    Blocks(Box<Bzip2Blocks<FileReader<'a>>>),
}

impl<'a> Stream<'a> {
    /// The whole of a file that is not split.
    pub fn whole(range: &'a Range, task: &'a Task) -> Result<Self> {
        Self::open_at(0, range, task)
    }

    /// A range of a text file. `sync` moves to a point, at or before the owned part, from which
    /// records can be told apart; while it finds none, it is given more of what comes before.
    pub fn text(
        range: &'a Range,
        task: &'a Task,
        sync: impl Fn(&mut Scanner<Self>) -> io::Result<bool>,
    ) -> Result<Scanner<Self>> {
        let file = range.input_file()?;
        let checks_text = task.settings().flag(CHECK_TEXT)? != Some(false);
        // Each range checks, or skipping a corrupt file would skip only its first range.
        if checks_text && range.start > 0 && !task.is_glancing && file.codec().is_none() {
            check_text(&file.head()?)?;
        }
        let least_lookback = if file.codec().is_some() { 256 << 10 } else { 4 << 10 };
        let mut lookback = 0;
        loop {
            let origin = range.start.saturating_sub(lookback);
            let mut input = Scanner::new(Self::open_at(origin, range, task)?, origin);
            if origin == 0 && checks_text {
                input.fill(HEAD_BYTES)?;
                check_text(&input.unread()[..input.unread().len().min(HEAD_BYTES)])?;
            }
            if origin == 0 || !input.fill(1)? || sync(&mut input)? {
                return Ok(input);
            }
            lookback = (4 * lookback).max(least_lookback);
        }
    }

    /// The stream from `origin` on, without a check that it is text.
    pub fn open_at(origin: u64, range: &'a Range, task: &'a Task) -> Result<Self> {
        let file = range.input_file()?;
        let reader = FileReader::open_at(origin, range, task)?;
        let (source, owned) = match file.codec() {
            None => (Source::Plain(reader), range.start..range.end()),
            // Even a file in one piece: a block's data is then checked before it is handed out.
            #[cfg(feature = "bzip2")]
            Some(Codec::Bzip2) => {
                Codec::Bzip2.variant(&file.head()?)?;
                let blocks = Bzip2Blocks::new(reader, origin, range.start..range.end());
                let owned = blocks.owned();
                (Source::Blocks(blocks.into()), owned)
            }
            Some(codec) if file.len >= LARGE_FILE_BYTES && !task.is_glancing => {
                (Source::Ahead(DecodedAhead::new(codec, reader)?), 0..u64::MAX)
            }
            Some(codec) => {
                let reader = BufReader::with_capacity(COMPRESSED_READ_BYTES, reader);
                (Source::Whole(Decoder::new(codec, reader)?), 0..u64::MAX)
            }
        };
        Ok(Self { file, source, origin, owned })
    }

    /// Says where the record at `offset` in the stream is.
    pub fn place(&self, offset: u64) -> Place {
        Place { file: self.file.clone(), origin: self.origin, offset, is_line: false }
    }
}

impl Read for Stream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.source {
            Source::Plain(file) => file.read(buffer),
            Source::Whole(decoder) => decoder.read(buffer),
            Source::Ahead(decoded) => decoded.read(buffer),
            #[cfg(feature = "bzip2")]
            Source::Blocks(blocks) => blocks.read(buffer).inspect(|_| self.owned = blocks.owned()),
        }
    }
}

/// Refuses data that would come out as nonsense if it were cut into lines.
fn check_text(head: &[u8]) -> io::Result<()> {
    let unpack = "unpack it, or compress it as gzip, bzip2 or zstd";
    let parquet = "read it with `-inputformat parquet` or `tables::Parquet`";
    let (kind, remedy) = match (head, Codec::of_signature(head)) {
        (_, Some(codec)) => (
            format!("{codec} data"),
            format!("compress it only once, and end its name in {}", codec.suffix()),
        ),
        // Latin-1 text may start with these bytes too, but has no NUL.
        ([0xff, 0xfe, ..] | [0xfe, 0xff, ..], _) if head.contains(&0) => {
            ("UTF-16 text".into(), "save it as UTF-8, or use `iconv -f UTF-16 -t UTF-8`".into())
        }
        _ if head.starts_with(sequence::SIGNATURE) => {
            ("a SequenceFile".into(), "read it with a SequenceFile input format".into())
        }
        _ if head.starts_with(b"PK\x03\x04") => {
            ("a zip archive".into(), format!("{unpack}; if it is a workbook, save it as CSV"))
        }
        _ if head.starts_with(b"\xfd7zXZ\0") => ("xz data".into(), unpack.into()),
        _ if head.starts_with(b"\x89LZO\0") => ("LZO data".into(), unpack.into()),
        _ if head.starts_with(b"PAR1\x15") => ("a Parquet file".into(), parquet.into()),
        _ => return Ok(()),
    };
    Err(Corrupt::with_remedy(
        format_args!("byte 0 starts {kind}, which cannot be read as lines"),
        format_args!("{remedy}; to take the bytes as they are, pass -D {CHECK_TEXT}=false"),
    ))
}

/// A record of a file. A line's number is counted only when an error is printed.
pub struct Place {
    file: InputFile,
    origin: u64,
    offset: u64,
    is_line: bool,
}

impl Place {
    /// Beyond this, counting lines would hold the error up for too long.
    const MAX_COUNTED_BYTES: u64 = 16 << 30;

    pub fn of_line(self) -> Self {
        Self { is_line: true, ..self }
    }

    fn line_number(&self) -> Option<u64> {
        if !self.is_line || self.offset > Self::MAX_COUNTED_BYTES {
            return None;
        }
        let mut lines = LineReader::new(self.file.open(0..self.offset).ok()?, 0);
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
        let (file, offset) = (&self.file.location, self.offset);
        match (self.file.codec(), self.origin) {
            (None, _) => match self.line_number() {
                Some(number) => write!(f, "{file}, line {number}"),
                None => write!(f, "{file}, byte {offset}"),
            },
            (Some(_), 0) => write!(f, "{file}, decompressed byte {offset}"),
            (Some(_), origin) => {
                let offset = offset - origin;
                write!(f, "{file}, decompressed byte {offset} of the blocks after byte {origin}")
            }
        }
    }
}
