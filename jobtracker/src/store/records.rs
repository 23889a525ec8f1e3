//! An append-only file of records. Each is one line: a CRC-32C in hex, a blank, and JSON.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// The checksum and the blank.
const HEAD_BYTES: usize = 9;
const WRITE_BACK_BYTES: u64 = 256 << 10;

pub struct RecordWriter {
    file: File,
    /// Of what has been written out.
    pub len: u64,
    written_back: u64,
    waiting: Vec<u8>,
}

impl RecordWriter {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().create(true).append(true).open(path)?;
        let len = file.metadata()?.len();
        // Ends a line that a crash may have torn, so that it does not spoil the next.
        let waiting = if len > 0 { b"\n".into() } else { Vec::new() };
        Ok(Self { file, len, written_back: len, waiting })
    }

    /// The record reaches the file at the next [`Self::flush`].
    pub fn append(&mut self, record: &impl Serialize) -> io::Result<()> {
        let start = self.waiting.len();
        self.waiting.extend([b' '; HEAD_BYTES]);
        (serde_json::to_writer(&mut self.waiting, record))
            .inspect_err(|_| self.waiting.truncate(start))?;
        let (mut head, json) = self.waiting[start..].split_at_mut(HEAD_BYTES);
        write!(head, "{:08x}", crc_fast::crc32_iscsi(json))?;
        self.waiting.push(b'\n');
        Ok(())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        let lines = std::mem::take(&mut self.waiting);
        self.len += lines.len() as u64;
        self.file.write_all(&lines)
    }

    /// Ends the file with bytes that are no record.
    pub fn finish_with(mut self, tail: &[u8]) -> io::Result<()> {
        self.flush().and_then(|()| self.file.write_all(tail))
    }

    /// Keeps the next sync short, however much is written before it.
    pub fn start_write_back(&mut self) {
        let whole = self.len / WRITE_BACK_BYTES * WRITE_BACK_BYTES;
        if whole > self.written_back {
            millrun::sys::start_write_back(
                &self.file,
                self.written_back,
                whole - self.written_back,
            );
            self.written_back = whole;
        }
    }

    pub fn sync(&mut self) -> io::Result<()> {
        self.flush().and_then(|()| self.file.sync_data())
    }
}

pub struct RecordReader<R = BufReader<File>> {
    file: R,
    /// Where the next record starts.
    pub offset: u64,
    pub damaged_lines: u32,
}

impl RecordReader {
    pub fn open(path: &Path, offset: u64) -> io::Result<Self> {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(offset))?;
        Ok(Self { offset, ..Self::over(BufReader::new(file)) })
    }
}

impl<R: BufRead> RecordReader<R> {
    pub fn over(file: R) -> Self {
        Self { file, offset: 0, damaged_lines: 0 }
    }

    /// All that follows the last record that was read.
    pub fn tail(mut self) -> io::Result<Vec<u8>> {
        let mut tail = Vec::new();
        self.file.read_to_end(&mut tail).map(|_| tail)
    }

    /// The next intact record. A last line with no end is torn, or still being written.
    pub fn next<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        self.next_starting("")
    }

    /// The next whose JSON starts with `prefix`. Others are not parsed.
    pub fn next_starting<T: DeserializeOwned>(&mut self, prefix: &str) -> io::Result<Option<T>> {
        loop {
            let mut line = Vec::new();
            let len = self.file.read_until(b'\n', &mut line)?;
            let Some(line) = line.strip_suffix(b"\n") else { return Ok(None) };
            self.offset += len as u64;
            if !line.get(HEAD_BYTES..).unwrap_or_default().starts_with(prefix.as_bytes()) {
                continue;
            }
            match decode(line) {
                Some(record) => return Ok(Some(record)),
                None => self.damaged_lines += u32::from(!line.is_empty()),
            }
        }
    }
}

fn decode<T: DeserializeOwned>(line: &[u8]) -> Option<T> {
    let (checksum, json) = str::from_utf8(line).ok()?.split_once(' ')?;
    let is_intact = u32::from_str_radix(checksum, 16) == Ok(crc_fast::crc32_iscsi(json.as_bytes()));
    serde_json::from_str(json).ok().filter(|_| is_intact)
}
