//! Holds a part's records in a scratch file that is open only while it grows, so that a task can
//! write to more folders than it may have files and compressors.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::types::Buffer;
use crate::writable::{Class, Writable};

/// What a spooled output gathers before it opens its file.
pub const SPOOL_BYTES: usize = 4 << 10;

/// Stands where a key's class would, before records that are laid out already.
const LAID_OUT: u8 = u8::MAX;

pub enum Entry<'a> {
    Bytes(&'a [u8]),
    Pair(Writable<'a>, Writable<'a>),
}

/// Its file is a run of fields: a class, a length in eight bytes, and the contents.
pub struct Spool {
    path: PathBuf,
    pending: Buffer,
}

impl Spool {
    pub fn new(path: PathBuf) -> Self {
        Self { path, pending: Buffer::default() }
    }

    pub fn push(&mut self, entry: Entry) -> Result<()> {
        match entry {
            Entry::Bytes(bytes) => self.put_field(LAID_OUT, |out| out.put(bytes)),
            Entry::Pair(key, value) => {
                for field in [key, value] {
                    self.put_field(field.class() as u8, |out| field.serialize(out));
                }
            }
        }
        if self.pending.len() < SPOOL_BYTES { Ok(()) } else { self.write_out() }
    }

    fn put_field(&mut self, class: u8, put: impl FnOnce(&mut Buffer)) {
        self.pending.put_array([class, 0, 0, 0, 0, 0, 0, 0, 0]);
        let start = self.pending.len();
        put(&mut self.pending);
        let len = (self.pending.len() - start) as u64;
        self.pending.as_mut_slice()[start - 8..start].copy_from_slice(&len.to_le_bytes());
    }

    fn write_out(&mut self) -> Result<()> {
        // Taken, so that one long record does not keep its memory for the rest of the task.
        let pending = std::mem::take(&mut self.pending);
        let file = File::options().create(true).append(true).open(&self.path);
        (file.and_then(|mut file| file.write_all(&pending)))
            .with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// Gives `each` the entries in order, and removes the file.
    pub fn replay(mut self, mut each: impl FnMut(Entry) -> Result<()>) -> Result<()> {
        self.write_out()?;
        let mut file = BufReader::with_capacity(256 << 10, File::open(&self.path)?);
        std::fs::remove_file(&self.path)?;
        let (mut first, mut second) = (Vec::new(), Vec::new());
        while !file.fill_buf()?.is_empty() {
            each(match read_field(&mut file, &mut first)? {
                LAID_OUT => Entry::Bytes(&first),
                key_class => {
                    let value_class = read_field(&mut file, &mut second)?;
                    Entry::Pair(decode(key_class, &first)?, decode(value_class, &second)?)
                }
            })?;
        }
        Ok(())
    }
}

/// Returns the field's class.
fn read_field(file: &mut impl Read, contents: &mut Vec<u8>) -> Result<u8> {
    let mut header = [0; 9];
    file.read_exact(&mut header)?;
    let [class, len @ ..] = header;
    contents.resize(u64::from_le_bytes(len).try_into()?, 0);
    file.read_exact(contents)?;
    Ok(class)
}

fn decode(class: u8, bytes: &[u8]) -> Result<Writable<'_>> {
    let field = Class::numbered(class).and_then(|class| class.deserialize(bytes));
    field.context("a scratch file of the task is damaged")
}
