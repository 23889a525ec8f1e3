//! A file in an attempt's output directory. The tracker syncs it when the task ends.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::direct::{CHUNK_BYTES, DirectWriter};
use crate::model::counters;
use crate::task::lock;
use crate::{Task, sys};

const WRITE_BACK_BYTES: u64 = CHUNK_BYTES as u64;

/// A smaller file is not worth a thread and its buffers.
const DIRECT_FROM: u64 = 2 * WRITE_BACK_BYTES;

pub struct OutputFile<'t> {
    task: &'t Task,
    name: String,
    path: PathBuf,
    file: File,
    len: u64,
    /// How much of the file is on its way to the disk.
    written_back: u64,
    direct: Option<DirectWriter>,
    /// Whether a write has failed, after which the file may have a hole.
    is_broken: bool,
}

impl<'t> OutputFile<'t> {
    pub fn create(task: &'t Task, name: &str) -> Result<Self> {
        let path = task.output_dir()?.join(name);
        // One level at a time: a missing attempt directory means that the job has ended.
        for (end, _) in name.match_indices('/') {
            // If it cannot be made, neither can the file.
            let _ = std::fs::create_dir(task.output_dir()?.join(&name[..end]));
        }
        let file =
            File::create_new(&path).with_context(|| format!("cannot create {}", path.display()))?;
        Ok(Self {
            task,
            name: name.into(),
            path,
            file,
            len: 0,
            written_back: 0,
            direct: None,
            is_broken: false,
        })
    }

    fn write_cached(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // Whole pieces only: writing on into a page that is going to disk would have to wait.
        let piece_end = self.written_back + WRITE_BACK_BYTES;
        let written =
            self.file.write(&bytes[..bytes.len().min((piece_end - self.len) as usize)])?;
        if self.len + written as u64 == piece_end {
            if self.task.writes_in_place {
                self.write_back_piece();
            }
            self.written_back = piece_end;
        }
        Ok(written)
    }

    fn write_back_piece(&mut self) {
        sys::start_write_back(&self.file, self.written_back, WRITE_BACK_BYTES);
        // Pages that were just freed are far cheaper to fill than fresh ones, and a large output
        // would push the job's other data out of the cache.
        if self.written_back > 0 {
            sys::drop_written_pages(&self.file, self.written_back);
        }
        // Not in folders, where a task may have many files open.
        if self.written_back + WRITE_BACK_BYTES == DIRECT_FROM && !self.name.contains('/') {
            let direct = sys::reopen_for_direct_writes(&self.file);
            self.direct = direct.and_then(|direct| DirectWriter::start(direct, DIRECT_FROM));
        }
    }

    fn explain(&self, cause: &io::Error) -> io::Error {
        io::Error::new(cause.kind(), format!("cannot write {}: {cause}", self.path.display()))
    }
}

impl Write for OutputFile<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = match &mut self.direct {
            Some(direct) => direct.write(bytes),
            None => self.write_cached(bytes),
        };
        let written = written.map_err(|cause| {
            self.is_broken |= cause.kind() != io::ErrorKind::Interrupted;
            self.explain(&cause)
        })?;
        self.task.count(counters::BYTES_WRITTEN, written as u64);
        self.len += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Encoders own their files, and only drop them. So the runner looks at how each file ended.
impl Drop for OutputFile<'_> {
    fn drop(&mut self) {
        let ended = match self.direct.take() {
            _ if self.is_broken => Err(io::Error::other("an earlier write failed")),
            Some(direct) => direct.finish(&self.file),
            None => Ok(()),
        };
        let len = ended.map(|()| self.len).map_err(|cause| self.explain(&cause));
        lock(&self.task.written).insert(std::mem::take(&mut self.name), len);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::task_in;

    #[test]
    fn a_file_is_whole_at_any_length_around_the_start_of_direct_writes() {
        let dir = tempfile::tempdir().unwrap();
        let task = task_in(dir.path(), Default::default(), 1);
        let (from, chunk) = (DIRECT_FROM as usize, CHUNK_BYTES);
        let bytes = Vec::from_iter((0..from + 5 * chunk).map(|it| (it % 251) as u8));
        for len in [from - 1, from, from + 1, from + chunk, from + 4 * chunk + 12_345] {
            let name = format!("part-{len}");
            let mut file = OutputFile::create(&task, &name).unwrap();
            bytes[..len].chunks(999_983).for_each(|piece| file.write_all(piece).unwrap());
            drop(file);
            assert_eq!(*lock(&task.written)[&name].as_ref().unwrap(), len as u64);
            assert!(std::fs::read(task.output_dir().unwrap().join(name)).unwrap() == bytes[..len]);
        }
    }
}
