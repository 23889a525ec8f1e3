//! The index at the start of a map's output file: for each partition, its offset, length and digest
//! as little-endian 64-bit integers. It is all that a tracker understands of the file.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use crate::runner::protocol::Extent;

const ENTRY_BYTES: usize = 24;

pub(super) fn size(partitions: u32) -> u64 {
    u64::from(partitions) * ENTRY_BYTES as u64
}

pub(super) fn write(file: &File, extents: &[Extent]) -> io::Result<()> {
    let fields = extents.iter().flat_map(|extent| [extent.offset, extent.len, extent.digest]);
    file.write_all_at(&fields.flat_map(u64::to_le_bytes).collect::<Vec<u8>>(), 0)
}

pub fn read(file: &File, partition: u32) -> io::Result<Extent> {
    Window::read(file, partition..partition + 1)?.extent(partition)
}

/// The entries of neighbouring partitions, which cost no more to read than one.
pub struct Window {
    first: u32,
    entries: Box<[[[u8; 8]; 3]]>,
    file_len: u64,
}

impl Window {
    pub fn read(file: &File, partitions: Range<u32>) -> io::Result<Self> {
        let mut entries: Box<[_]> = vec![[[0; 8]; 3]; partitions.len()].into();
        file.read_exact_at(entries.as_flattened_mut().as_flattened_mut(), size(partitions.start))?;
        Ok(Self { first: partitions.start, entries, file_len: file.metadata()?.len() })
    }

    pub fn has(&self, partition: u32) -> bool {
        (self.first..self.first + self.entries.len() as u32).contains(&partition)
    }

    /// Of a partition that it [has](Self::has). Damage that leaves the extent inside the file is
    /// caught by its digest.
    pub fn extent(&self, partition: u32) -> io::Result<Extent> {
        let entry = self.entries[(partition - self.first) as usize];
        let [offset, len, digest] = entry.map(u64::from_le_bytes);
        if offset.saturating_add(len) > self.file_len {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "the file is cut short"));
        }
        Ok(Extent { offset, len, digest })
    }
}

/// A digest of the whole output, which tells whether a rerun gave the same records.
pub fn digest(file: &File, partitions: u32) -> io::Result<u64> {
    let mut index = vec![0; size(partitions) as usize];
    file.read_exact_at(&mut index, 0)?;
    Ok(xxhash_rust::xxh3::xxh3_64(&index))
}
