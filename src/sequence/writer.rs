//! Writes a SequenceFile.

use std::io::Write;

use anyhow::{Context, Result, bail, ensure};
use xxhash_rust::xxh3::xxh3_128;

use super::{SIGNATURE, SYNC_ESCAPE, SYNC_INTERVAL, SyncMarker};
use crate::codec::{Compression, Packer};
use crate::model::{Settings, settings};
use crate::scanner::MAX_RECORD_BYTES;
use crate::types::Buffer;
use crate::writable::{Class, Writable, vint};

/// How a SequenceFile is written. The default is uncompressed.
#[derive(Clone, Debug, Default)]
pub struct SequenceOptions {
    /// The classes of the keys and the values. One that is not given is that of the first record.
    pub classes: [Option<Class>; 2],
    pub compression: Option<Compression>,
    /// With compression: compress blocks of about this size, and not each value.
    pub block_bytes: Option<usize>,
}

impl SequenceOptions {
    /// What the settings ask for a job's output.
    pub fn of_output(settings: &Settings) -> Result<Self> {
        let class = |setting| {
            let known = |name: &str| {
                Class::named(name.trim())
                    .with_context(|| format!("setting {setting} is {name:?}: not a known Writable"))
            };
            settings.get(setting).map(known).transpose()
        };
        let classes = [class(settings::OUTPUT_KEY_CLASS)?, class(settings::OUTPUT_VALUE_CLASS)?];
        let mut options = Self { classes, ..Self::default() };
        let Some(compression) = Compression::of_output(settings)? else { return Ok(options) };
        let kind = settings.get(settings::OUTPUT_COMPRESSION_TYPE).unwrap_or("RECORD");
        match kind.trim().to_ascii_uppercase().as_str() {
            "NONE" => return Ok(options),
            "RECORD" => {}
            "BLOCK" => {
                let bytes = settings.number(settings::SEQUENCE_BLOCK_BYTES, 1..=256 << 20)?;
                options.block_bytes = Some(bytes.unwrap_or(1_000_000) as usize);
            }
            _ => bail!(
                "setting {} is {kind:?}: use NONE, RECORD or BLOCK",
                settings::OUTPUT_COMPRESSION_TYPE
            ),
        }
        codec_class(compression)?;
        Ok(Self { compression: Some(compression), ..options })
    }
}

fn codec_class(compression: Compression) -> Result<String> {
    let codec = compression.codec();
    codec.class_name().with_context(|| {
        format!("a SequenceFile cannot hold {codec} data\nhelp: name the codec without `-framed`")
    })
}

pub struct SequenceWriter<W> {
    sink: W,
    options: SequenceOptions,
    /// Known once the header has been written.
    sync: Option<SyncMarker>,
    /// The records since the last sync marker, as they will stand in the file.
    stretch: Buffer,
    block: Block,
    /// Made when it is first needed.
    packer: Option<Packer>,
}

/// Records that wait to be compressed, in the file's four columns.
#[derive(Default)]
struct Block {
    records: i64,
    key_lengths: Buffer,
    keys: Buffer,
    value_lengths: Buffer,
    values: Buffer,
}

impl<W: Write> SequenceWriter<W> {
    pub fn new(sink: W, mut options: SequenceOptions) -> Self {
        options.block_bytes = options.compression.and(options.block_bytes);
        let (stretch, block) = Default::default();
        Self { sink, options, sync: None, stretch, block, packer: None }
    }

    pub fn write(&mut self, key: Writable, value: Writable) -> Result<()> {
        for (expected, found) in self.options.classes.iter_mut().zip([key.class(), value.class()]) {
            let expected = *expected.get_or_insert(found);
            ensure!(
                found == expected,
                "cannot write a {} where the SequenceFile has {}\n\
                 help: give all keys one type, and all values one type",
                found.name(),
                expected.name()
            );
        }
        let (key_len, value_len) = self.block.push(key, value);
        ensure!(
            key_len + value_len < MAX_RECORD_BYTES / 2,
            "a record of {} bytes is over the limit of {} MiB for SequenceFile output",
            key_len + value_len,
            MAX_RECORD_BYTES >> 21
        );
        let is_full = match self.options.block_bytes {
            // Lengths count too, or records of no bytes would never fill a block.
            Some(limit) => self.block.columns().iter().map(|c| c.len()).sum::<usize>() >= limit,
            None => {
                self.frame_record()?;
                self.stretch.len() >= SYNC_INTERVAL
            }
        };
        if is_full { self.write_stretch() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<()> {
        self.write_stretch()?;
        Ok(self.sink.flush()?)
    }

    /// Moves the block's only record to the stretch, after its whole length and its key's.
    fn frame_record(&mut self) -> Result<()> {
        let at = self.stretch.len();
        self.stretch.put_array([0; 4]);
        self.stretch.put_array((self.block.keys.len() as u32).to_be_bytes());
        self.stretch.put(&self.block.keys);
        match self.options.compression {
            Some(compression) => {
                self.stretch.put(packer(&mut self.packer, compression)?.pack(&self.block.values)?)
            }
            None => self.stretch.put(&self.block.values),
        }
        let len = (self.stretch.len() - at - 8) as u32;
        self.stretch.as_mut_slice()[at..at + 4].copy_from_slice(&len.to_be_bytes());
        self.block.clear();
        Ok(())
    }

    fn frame_block(&mut self, compression: Compression) -> Result<()> {
        vint::put(self.block.records, &mut self.stretch);
        let packer = packer(&mut self.packer, compression)?;
        for column in self.block.columns() {
            Writable::Text(packer.pack(column)?).serialize(&mut self.stretch);
        }
        self.block.clear();
        Ok(())
    }

    fn write_stretch(&mut self) -> Result<()> {
        if let (Some(compression), 1..) = (self.options.compression, self.block.records) {
            self.frame_block(compression)?;
        }
        // Records may follow the header directly; a block never does.
        let needs_sync = self.sync.is_some() || self.options.block_bytes.is_some();
        let sync = match self.sync {
            Some(sync) => sync,
            None => self.write_header()?,
        };
        if needs_sync && !self.stretch.is_empty() {
            self.sink.write_all(&[&SYNC_ESCAPE[..], &sync].concat())?;
        }
        self.sink.write_all(&self.stretch)?;
        self.stretch.clear();
        Ok(())
    }

    fn write_header(&mut self) -> Result<SyncMarker> {
        let SequenceOptions { classes, compression, block_bytes } = self.options;
        let mut header = Buffer::default();
        header.put(SIGNATURE);
        for class in classes {
            Writable::from(class.unwrap_or(Class::Text).name()).serialize(&mut header);
        }
        header.put_array([compression.is_some().into(), block_bytes.is_some().into()]);
        if let Some(compression) = compression {
            Writable::from(codec_class(compression)?.as_str()).serialize(&mut header);
        }
        let metadata_entries = 0u32;
        header.put_array(metadata_entries.to_be_bytes());
        // Hadoop's marker is random. A hash of the first records is repeatable, and unlike a
        // constant it does not turn up in a value that is itself a SequenceFile.
        let sync = xxh3_128(&self.stretch).to_be_bytes();
        header.put(&sync);
        self.sink.write_all(&header)?;
        Ok(*self.sync.insert(sync))
    }
}

fn packer(kept: &mut Option<Packer>, compression: Compression) -> Result<&mut Packer> {
    Ok(match kept {
        Some(packer) => packer,
        none => none.insert(Packer::new(compression)?),
    })
}

impl Block {
    /// Returns the lengths of the key and the value.
    fn push(&mut self, key: Writable, value: Writable) -> (usize, usize) {
        let push = |item: Writable, lengths: &mut Buffer, items: &mut Buffer| {
            let at = items.len();
            item.serialize(items);
            vint::put((items.len() - at) as i64, lengths);
            items.len() - at
        };
        self.records += 1;
        (
            push(key, &mut self.key_lengths, &mut self.keys),
            push(value, &mut self.value_lengths, &mut self.values),
        )
    }

    fn columns(&mut self) -> [&mut Buffer; 4] {
        [&mut self.key_lengths, &mut self.keys, &mut self.value_lengths, &mut self.values]
    }

    fn clear(&mut self) {
        self.records = 0;
        self.columns().into_iter().for_each(Buffer::clear);
    }
}
