//! An append-only file of records. Each is one line: a CRC-32C in hex, a blank, and JSON.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub struct RecordWriter {
    file: File,
    pub len: u64,
}

impl RecordWriter {
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut file = File::options().create(true).append(true).open(path)?;
        let len = file.metadata()?.len();
        if len > 0 {
            // Ends a line that a crash may have torn, so that it does not spoil the next.
            file.write_all(b"\n")?;
        }
        Ok(Self { file, len })
    }

    pub fn append(&mut self, record: &impl Serialize) -> io::Result<()> {
        let json = serde_json::to_string(record)?;
        let line = format!("{:08x} {json}\n", crc_fast::crc32_iscsi(json.as_bytes()));
        self.len += line.len() as u64;
        self.file.write_all(line.as_bytes())
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }
}

pub struct RecordReader {
    file: BufReader<File>,
    /// Where the next record starts.
    pub offset: u64,
    pub damaged_lines: u32,
}

impl RecordReader {
    pub fn open(path: &Path, offset: u64) -> io::Result<Self> {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(offset))?;
        Ok(Self { file: BufReader::new(file), offset, damaged_lines: 0 })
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
            if !line.get("00000000 ".len()..).unwrap_or_default().starts_with(prefix.as_bytes()) {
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
