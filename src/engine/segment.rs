//! Sorted runs on disk. A segment is a row of blocks, each a 32-bit length, a CRC-64 and whole
//! records. Its digest chains the blocks' checksums, so a lost or swapped block shows too.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Error, Result};

use super::record::{MAX_HEADER_BYTES, Shape, write_header};
use super::run::{Blocks, MAX_BLOCK_BYTES};
use crate::model::AttemptId;
use crate::runner::protocol::{Extent, Segment};
use crate::sys;
use crate::types::Buffer;

/// A block ends with the record that takes it to this size.
const BLOCK_BYTES: usize = 32 << 10;
const _: () = assert!(BLOCK_BYTES <= MAX_BLOCK_BYTES);
const BLOCK_HEADER: usize = 12;
/// Writes end at multiples of this, so that the page cache can use large pages.
const WRITE_BYTES: u64 = 256 << 10;

/// Not zero, so that an index of zeros is not taken for empty segments.
const EMPTY_DIGEST: u64 = 0x6d69_6c6c_7275_6e31;

fn checksum(block: &[u8]) -> u64 {
    crc_fast::crc64_nvme(block)
}

fn chain(digest: u64, checksum: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(&checksum.to_le_bytes(), digest)
}

pub fn is_empty(extent: Extent) -> bool {
    extent.len == 0 && extent.digest == EMPTY_DIGEST
}

#[derive(Debug, thiserror::Error)]
#[error("intermediate data in {} is damaged: {cause}", path.display())]
pub struct DamagedSegment {
    pub producer: Option<AttemptId>,
    path: PathBuf,
    cause: String,
}

/// Writes segments one after another into a new file.
pub struct SegmentWriter {
    file: File,
    path: PathBuf,
    /// Finished blocks, then the open one, which starts at `block_start`.
    buffer: Buffer,
    block_start: usize,
    /// The place in the file of the buffer's first byte.
    position: u64,
    segment_start: u64,
    digest: u64,
}

impl SegmentWriter {
    /// Leaves the first `reserved` bytes of the file for an index. It will hold `least_bytes` or more.
    pub fn create(path: &Path, reserved: u64, least_bytes: u64) -> Result<Self> {
        let file = File::create_new(path).with_context(|| cannot_write(path))?;
        if least_bytes >= 64 * WRITE_BYTES {
            sys::reserve_blocks(&file, least_bytes);
        }
        let mut buffer = Buffer::default();
        buffer.resize(BLOCK_HEADER);
        Ok(Self {
            file,
            path: path.to_owned(),
            buffer,
            block_start: 0,
            position: reserved,
            segment_start: reserved,
            digest: EMPTY_DIGEST,
        })
    }

    #[inline(always)]
    pub fn put_encoded(&mut self, record: &[u8]) -> Result<()> {
        self.buffer.put(record);
        if self.buffer.len() - self.block_start >= BLOCK_BYTES {
            self.end_block()?;
        }
        Ok(())
    }

    pub fn put(&mut self, key: &[u8], payload: &[u8]) -> Result<()> {
        let mut header = [0; MAX_HEADER_BYTES];
        let header_len = write_header(key.len(), payload.len(), &mut header);
        self.buffer.put(&header[..header_len]);
        self.buffer.put(key);
        self.put_encoded(payload)
    }

    pub fn end_segment(&mut self) -> Result<Extent> {
        if self.buffer.len() > self.block_start + BLOCK_HEADER {
            self.end_block()?;
        }
        let end = self.position + self.block_start as u64;
        let offset = std::mem::replace(&mut self.segment_start, end);
        let digest = std::mem::replace(&mut self.digest, EMPTY_DIGEST);
        Ok(Extent { offset, len: end - offset, digest })
    }

    /// Writes out the ended segments. Nothing is synced: a lost file is made again.
    pub fn finish(mut self) -> Result<File> {
        self.write_out(self.block_start)?;
        Ok(self.file)
    }

    fn end_block(&mut self) -> Result<()> {
        let (header, block) =
            self.buffer.as_mut_slice()[self.block_start..].split_at_mut(BLOCK_HEADER);
        let checksum = checksum(block);
        header[..4].copy_from_slice(&(block.len() as u32).to_le_bytes());
        header[4..].copy_from_slice(&checksum.to_le_bytes());
        self.digest = chain(self.digest, checksum);
        let aligned_end = (self.position + self.buffer.len() as u64) / WRITE_BYTES * WRITE_BYTES;
        if aligned_end > self.position {
            self.write_out((aligned_end - self.position) as usize)?;
        }
        self.block_start = self.buffer.len();
        self.buffer.resize(self.block_start + BLOCK_HEADER);
        Ok(())
    }

    fn write_out(&mut self, len: usize) -> Result<()> {
        (self.file.write_all_at(&self.buffer[..len], self.position))
            .with_context(|| cannot_write(&self.path))?;
        self.position += len as u64;
        self.buffer.as_mut_slice().copy_within(len.., 0);
        self.buffer.resize(self.buffer.len() - len);
        Ok(())
    }
}

pub fn cannot_write(path: &Path) -> String {
    format!("cannot write intermediate data to {}", path.display())
}

/// Reads a segment one verified block at a time.
pub struct SegmentReader {
    segment: Segment,
    file: Arc<File>,
    /// The next block's length and checksum.
    header: Option<(usize, u64)>,
    /// Bytes of the segment that have been read from the file.
    consumed: u64,
    digest: u64,
}

impl SegmentReader {
    /// Copies of many maps' segments lie in one file, which `open_files` lets them share.
    pub fn open(segment: Segment, open_files: &mut HashMap<PathBuf, Arc<File>>) -> Result<Self> {
        let file = match open_files.get(&segment.path) {
            Some(file) => file.clone(),
            None => {
                let file =
                    File::open(&segment.path).map_err(|cause| read_error(&segment, cause))?;
                open_files.entry(segment.path.clone()).or_insert(file.into()).clone()
            }
        };
        let mut reader = Self { segment, file, header: None, consumed: 0, digest: EMPTY_DIGEST };
        reader.read(0, &mut Buffer::default())?;
        reader.check_end()?;
        Ok(reader)
    }

    fn check_end(&self) -> Result<()> {
        if self.has_ended() && self.digest != self.segment.extent.digest {
            return Err(damaged(&self.segment, "its digest does not match"));
        }
        Ok(())
    }

    /// Appends `len` bytes to `out`, and notes the header after them.
    fn read(&mut self, len: usize, out: &mut Buffer) -> Result<()> {
        let Extent { offset, len: total, .. } = self.segment.extent;
        let wanted = match (total - self.consumed).checked_sub(len as u64) {
            Some(0) => len,
            Some(left) if left >= BLOCK_HEADER as u64 => len + BLOCK_HEADER,
            _ => return Err(damaged(&self.segment, "a block is longer than its segment")),
        };
        let start = out.len();
        out.resize(start + wanted);
        (self.file.read_exact_at(&mut out.as_mut_slice()[start..], offset + self.consumed))
            .map_err(|cause| read_error(&self.segment, cause))?;
        self.consumed += wanted as u64;
        self.header = out[start + len..].split_first_chunk().and_then(|(len, rest)| {
            Some((u32::from_le_bytes(*len) as usize, u64::from_le_bytes(*rest.first_chunk()?)))
        });
        out.resize(start + len);
        Ok(())
    }
}

impl Blocks for SegmentReader {
    fn has_ended(&self) -> bool {
        self.header.is_none()
    }

    fn append_block(&mut self, records: &mut Buffer, starts: &mut Vec<u32>) -> Result<()> {
        let Some((len, expected)) = self.header else { return Ok(()) };
        let mut at = records.len();
        self.read(len, records)?;
        if len == 0 || checksum(&records[at..]) != expected {
            return Err(damaged(&self.segment, "a checksum does not match"));
        }
        self.digest = chain(self.digest, expected);
        let (padded, end, last_start) = (records.padded(), records.len(), at + BLOCK_BYTES);
        while at < end.min(last_start) {
            starts.push(at as u32);
            at += Shape::of(&padded[at..]).end;
        }
        if at != end {
            return Err(damaged(&self.segment, "a block does not end with a record"));
        }
        self.check_end()
    }
}

#[cold]
fn damaged(segment: &Segment, cause: impl ToString) -> Error {
    let (producer, path) = (segment.producer, segment.path.clone());
    DamagedSegment { producer, path, cause: cause.to_string() }.into()
}

/// Blames the data for what is wrong with the data, and not for this process's own limits.
#[cold]
fn read_error(segment: &Segment, cause: io::Error) -> Error {
    let is_lost = matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::UnexpectedEof);
    if is_lost || cause.raw_os_error() == Some(libc::EIO) {
        return damaged(segment, cause);
    }
    Error::new(cause).context(format!("cannot read {}", segment.path.display()))
}
