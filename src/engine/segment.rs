//! Sorted runs on disk. A segment is a row of blocks, each a 32-bit length, a CRC-64 and whole
//! records. Its digest chains the blocks' checksums, so a lost or swapped block shows too.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result};

use super::record::{MAX_HEADER_BYTES, Shape, write_header};
use crate::model::AttemptId;
use crate::runner::protocol::{Extent, Segment};
use crate::types::Buffer;

const BLOCK_BYTES: usize = 48 << 10;
const BLOCK_HEADER: usize = 12;
const WRITE_BYTES: usize = 256 << 10;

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
    /// Leaves the first `reserved` bytes of the file for an index.
    pub fn create(path: &Path, reserved: u64) -> Result<Self> {
        let file = File::create_new(path).with_context(|| cannot_write(path))?;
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
        self.buffer.resize(self.block_start);
        self.write_out()?;
        Ok(self.file)
    }

    fn end_block(&mut self) -> Result<()> {
        let (header, block) =
            self.buffer.as_mut_slice()[self.block_start..].split_at_mut(BLOCK_HEADER);
        let checksum = checksum(block);
        header[..4].copy_from_slice(&(block.len() as u32).to_le_bytes());
        header[4..].copy_from_slice(&checksum.to_le_bytes());
        self.digest = chain(self.digest, checksum);
        if self.buffer.len() >= WRITE_BYTES {
            self.write_out()?;
        }
        self.block_start = self.buffer.len();
        self.buffer.resize(self.block_start + BLOCK_HEADER);
        Ok(())
    }

    fn write_out(&mut self) -> Result<()> {
        (self.file.write_all_at(&self.buffer, self.position))
            .with_context(|| cannot_write(&self.path))?;
        self.position += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }
}

pub fn cannot_write(path: &Path) -> String {
    format!("cannot write intermediate data to {}", path.display())
}

/// Reads a segment one verified block at a time.
pub struct SegmentReader {
    segment: Segment,
    file: File,
    /// The current block's records, then the next block's header if there is one.
    buffer: Buffer,
    block_len: usize,
    /// Bytes of the segment that have been read from the file.
    consumed: u64,
    digest: u64,
    /// The current record.
    start: usize,
    shape: Shape,
}

impl SegmentReader {
    /// Opens the segment before its first record.
    pub fn open(segment: Segment) -> Result<Self> {
        let file = File::open(&segment.path).map_err(|cause| read_error(&segment, cause))?;
        let mut reader = Self {
            segment,
            file,
            buffer: Buffer::default(),
            block_len: 0,
            consumed: 0,
            digest: EMPTY_DIGEST,
            start: 0,
            shape: Shape::default(),
        };
        reader.fill(0)?;
        Ok(reader)
    }

    /// Moves to the next record, or returns false at the end. Tells `on_block` each block's size.
    #[inline(always)]
    pub fn advance(&mut self, on_block: impl FnOnce(u64)) -> Result<bool> {
        self.start += self.shape.end;
        if self.start >= self.block_len {
            if !self.next_block()? {
                return Ok(false);
            }
            on_block(self.buffer.len() as u64);
        }
        self.shape = Shape::of(&self.buffer.padded()[self.start..]);
        Ok(true)
    }

    #[inline(always)]
    pub fn padded_key(&self) -> (&[u8], usize) {
        (&self.buffer.padded()[self.start + self.shape.key..], self.shape.key_len())
    }

    #[inline(always)]
    pub fn pair(&self) -> (&[u8], &[u8]) {
        self.shape.split(&self.buffer.padded()[self.start..])
    }

    #[inline(always)]
    pub fn encoded(&self) -> &[u8] {
        &self.buffer.padded()[self.start..][..self.shape.end]
    }

    fn next_block(&mut self) -> Result<bool> {
        let header = &self.buffer[self.block_len..];
        if header.is_empty() && self.digest == self.segment.extent.digest {
            return Ok(false);
        }
        let Some((len, Ok(expected))) =
            header.split_first_chunk().map(|(len, rest)| (*len, rest.try_into()))
        else {
            return Err(damaged(&self.segment, "its digest does not match"));
        };
        let expected = u64::from_le_bytes(expected);
        self.fill(u32::from_le_bytes(len) as usize)?;
        if self.block_len == 0 || checksum(&self.buffer[..self.block_len]) != expected {
            return Err(damaged(&self.segment, "a checksum does not match"));
        }
        self.digest = chain(self.digest, expected);
        self.start = 0;
        Ok(true)
    }

    /// Reads a block of `len` bytes and the header after it.
    fn fill(&mut self, len: usize) -> Result<()> {
        let Extent { offset, len: total, .. } = self.segment.extent;
        let left = total - self.consumed;
        if len as u64 > left {
            return Err(damaged(&self.segment, "a block is longer than its segment"));
        }
        self.buffer.resize(left.min((len + BLOCK_HEADER) as u64) as usize);
        (self.file.read_exact_at(self.buffer.as_mut_slice(), offset + self.consumed))
            .map_err(|cause| read_error(&self.segment, cause))?;
        self.consumed += self.buffer.len() as u64;
        self.block_len = len;
        Ok(())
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
