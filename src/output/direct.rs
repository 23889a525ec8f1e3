//! Writes the bulk of a large file past the page cache, on a thread of its own. The bytes have to
//! reach the disk anyway, and caching them first costs more than all else that a sort's reduce does.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use crate::engine::Arena;

/// The unit of writing. The file's length is a multiple of it when direct writing starts.
pub const CHUNK_BYTES: usize = 4 << 20;

/// A huge page. A chunk that lies in few pieces of memory makes few requests to the disk.
const ALIGNMENT: usize = 2 << 20;

/// One is filled while the others are written.
const CHUNKS: usize = 3;

struct Chunk {
    memory: Arena,
    /// Where the aligned part starts, and how far it is filled.
    start: usize,
    end: usize,
}

impl Chunk {
    fn new() -> Self {
        let memory = Arena::new(CHUNK_BYTES + ALIGNMENT);
        let start = memory.bytes().as_ptr().align_offset(ALIGNMENT);
        Self { memory, start, end: start }
    }

    fn bytes(&self) -> &[u8] {
        &self.memory.bytes()[self.start..self.end]
    }
}

pub struct DirectWriter {
    filling: Chunk,
    /// The place in the file of the chunk that is being filled.
    offset: u64,
    full: Sender<(Chunk, u64)>,
    written: Receiver<io::Result<Chunk>>,
    in_flight: usize,
}

impl DirectWriter {
    /// Writes to `direct` from `offset` on. `None` if there is no thread to be had.
    pub fn start(direct: File, offset: u64) -> Option<Self> {
        let (full, to_write) = channel::<(Chunk, u64)>();
        let (done, written) = channel();
        let write_all = move || {
            for (chunk, offset) in to_write {
                // Nobody listens if the task has failed.
                let _ = done.send(direct.write_all_at(chunk.bytes(), offset).map(|()| chunk));
            }
        };
        thread::Builder::new().spawn(write_all).ok()?;
        Some(Self { filling: Chunk::new(), offset, full, written, in_flight: 0 })
    }

    /// Takes as many of `bytes` as fit the current chunk.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = bytes.len().min(CHUNK_BYTES - self.filling.bytes().len());
        self.filling.memory.bytes_mut()[self.filling.end..][..len].copy_from_slice(&bytes[..len]);
        self.filling.end += len;
        if self.filling.bytes().len() == CHUNK_BYTES {
            let next =
                if self.in_flight + 1 < CHUNKS { Chunk::new() } else { self.next_written()? };
            let full = std::mem::replace(&mut self.filling, next);
            self.full.send((full, self.offset)).map_err(|_| io::ErrorKind::BrokenPipe)?;
            self.offset += CHUNK_BYTES as u64;
            self.in_flight += 1;
        }
        Ok(len)
    }

    /// Waits for the whole chunks, and writes the rest to `file` in the usual way.
    pub fn finish(mut self, file: &File) -> io::Result<()> {
        while self.in_flight > 0 {
            self.next_written()?;
        }
        file.write_all_at(self.filling.bytes(), self.offset)
    }

    fn next_written(&mut self) -> io::Result<Chunk> {
        self.in_flight -= 1;
        let chunk = self.written.recv().map_err(io::Error::other)??;
        Ok(Chunk { end: chunk.start, ..chunk })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_on_the_thread_is_returned_even_if_nothing_more_is_written() {
        let full = File::options().write(true).open("/dev/full").unwrap();
        let mut writer = DirectWriter::start(full, 0).unwrap();
        assert_eq!(writer.write(&vec![7; CHUNK_BYTES + 1]).unwrap(), CHUNK_BYTES);
        let ended = writer.finish(&tempfile::tempfile().unwrap());
        assert_eq!(ended.unwrap_err().kind(), io::ErrorKind::StorageFull);
    }
}
