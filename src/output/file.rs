//! A file in an attempt's output directory. The runner syncs it when the task ends.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::model::counters;
use crate::task::lock;
use crate::{Task, sys};

const WRITE_BACK_BYTES: u64 = 4 << 20;

pub struct OutputFile<'t> {
    task: &'t Task,
    name: String,
    path: PathBuf,
    file: File,
    len: u64,
    /// How much of the file is on its way to the disk.
    written_back: u64,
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
        Ok(Self { task, name: name.into(), path, file, len: 0, written_back: 0 })
    }
}

impl Write for OutputFile<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.write(bytes).map_err(|cause| {
            io::Error::new(cause.kind(), format!("cannot write {}: {cause}", self.path.display()))
        })?;
        self.task.count(counters::BYTES_WRITTEN, written as u64);
        self.len += written as u64;
        // Whole pieces only: writing on into a page that is going to disk would have to wait.
        let whole = self.len / WRITE_BACK_BYTES * WRITE_BACK_BYTES;
        if whole > self.written_back && self.task.writes_in_place {
            sys::start_write_back(&self.file, self.written_back, whole - self.written_back);
            // Pages that were just freed are far cheaper to fill than fresh ones, and a large output
            // would push the job's other data out of the cache.
            if self.written_back > 0 {
                sys::drop_written_pages(&self.file, self.written_back);
            }
            self.written_back = whole;
        }
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for OutputFile<'_> {
    fn drop(&mut self) {
        lock(&self.task.written).insert(std::mem::take(&mut self.name), self.len);
    }
}
