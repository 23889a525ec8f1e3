//! A Parquet file's bytes. It is read in large pieces, and is open only meanwhile, so that neither
//! requests nor open files grow with the number of pages or columns.

use std::io::{self, Read};
use std::sync::{Arc, Mutex};

use anyhow::{Error, Result, anyhow};
use bytes::Bytes;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::file::reader::{ChunkReader, Length};

use crate::input::InputFile;
use crate::scanner::{Corrupt, MAX_RECORD_BYTES};
use crate::task::{catch_panic, lock};

#[derive(Clone)]
pub struct Source {
    file: Arc<InputFile>,
    /// A failure to read, which the library's errors would not tell from damage.
    failure: Arc<Mutex<Option<Error>>>,
}

impl Source {
    pub fn new(file: &InputFile) -> Self {
        Self { file: Arc::new(file.clone()), failure: Arc::default() }
    }

    pub fn metadata(&self) -> Result<ParquetMetaData> {
        let footer = self.window(self.file.len, 0);
        let metadata = self.decode(|| ParquetMetaDataReader::new().parse_and_finish(&footer));
        metadata.map_err(|error| match Corrupt::behind(&error) {
            Some(fault) => Corrupt::with_remedy(
                format_args!("it is not a whole Parquet file ({fault})"),
                "check that the input format suits the file, or replace it with a sound copy",
            )
            .into(),
            None => error,
        })
    }

    /// Reads `read_ahead` bytes at a time, but not past `end`.
    pub fn window(&self, end: u64, read_ahead: u64) -> Window {
        Window { source: self.clone(), end, read_ahead, held: Arc::default() }
    }

    /// Runs the library, for which damage is an error or a panic.
    pub fn decode<T>(&self, work: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
        catch_panic(|| Ok(work()?)).map_err(|cause| {
            lock(&self.failure).take().unwrap_or_else(|| Corrupt::error(cause).into())
        })
    }

    fn read(&self, start: u64, len: usize) -> io::Result<Bytes> {
        let mut bytes = vec![0; len];
        let opened = self.file.open(start..start + len as u64);
        match opened.and_then(|mut file| Ok(file.read_exact(&mut bytes)?)) {
            Ok(()) => Ok(bytes.into()),
            Err(cause) => {
                *lock(&self.failure) = Some(anyhow!("cannot read byte {start}: {cause:#}"));
                Err(io::ErrorKind::Other.into())
            }
        }
    }
}

#[derive(Clone)]
pub struct Window {
    source: Source,
    end: u64,
    read_ahead: u64,
    /// The bytes that were last read, and their offset.
    held: Arc<Mutex<(u64, Bytes)>>,
}

impl Window {
    /// At least `len` bytes from `start` on.
    fn bytes_from(&self, start: u64, len: usize) -> io::Result<Bytes> {
        let (offset, bytes) = &mut *lock(&self.held);
        let (end, file_len) = (start.saturating_add(len as u64), self.source.file.len);
        if end > file_len || len > MAX_RECORD_BYTES {
            let fault = format!("{len} bytes at byte {start} are past its end or over 512 MiB");
            return Err(io::Error::other(fault));
        }
        if start < *offset || end > *offset + bytes.len() as u64 {
            let end = (start + self.read_ahead).min(self.end).min(file_len).max(end);
            (*offset, *bytes) = (start, self.source.read(start, (end - start) as usize)?);
        }
        Ok(bytes.slice((start - *offset) as usize..))
    }
}

impl Length for Window {
    fn len(&self) -> u64 {
        self.source.file.len
    }
}

impl ChunkReader for Window {
    type T = Cursor;

    fn get_read(&self, start: u64) -> Result<Cursor, ParquetError> {
        Ok(Cursor { window: self.clone(), position: start })
    }

    fn get_bytes(&self, start: u64, len: usize) -> Result<Bytes, ParquetError> {
        Ok(self.bytes_from(start, len)?.slice(..len))
    }
}

pub struct Cursor {
    window: Window,
    position: u64,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        buffer
            .copy_from_slice(&self.window.bytes_from(self.position, buffer.len())?[..buffer.len()]);
        self.position += buffer.len() as u64;
        Ok(buffer.len())
    }
}
