//! A total order: keys go to reduces by ranges, which a stage before the job finds in a sample.

use anyhow::{Result, ensure};
use millrun::engine::{KeySample, MAX_SAMPLED_KEY_BYTES};
use millrun::input::{Range, list_files, read_range};
use millrun::types::Buffer;
use millrun::{Output, Records, Settings, Task};

use super::spec::KeyOptions;
use super::{Coding, FieldOrder};
use crate::names;
use crate::record::{Sink, Writable, text_of};

const KEYS: Records<&[u8]> = Records::new("sampled keys");

/// The sample stage's output that has them, apart from any files that the mapper writes.
pub const SAMPLE_OUTPUT: &str = "keys";

/// Makes the bytes by which a key finds its range.
pub struct RangeKey {
    order: Option<FieldOrder>,
    coding: Coding,
    printed: Buffer,
    bytes: Buffer,
}

impl RangeKey {
    /// The partitioner's key specs, if there are any, say which keys stay together.
    pub fn new(settings: &Settings) -> Result<Self> {
        let mut order = FieldOrder::of(settings)?;
        let grouped = KeyOptions::of(settings, names::PARTITIONER_OPTIONS)?.specs;
        if !grouped.is_empty() {
            ensure!(
                order.as_mut().is_some_and(|order| order.keep_only(&grouped)),
                "in a total order, the key specs of {} must be the first of the comparator's\n\
                 help: use -sortby and -groupby",
                names::PARTITIONER_OPTIONS
            );
        }
        let [printed, bytes] = Default::default();
        Ok(Self { order, coding: Coding::of(settings)?, printed, bytes })
    }

    #[inline]
    pub fn of(&mut self, key: Writable) -> &Buffer {
        self.bytes.clear();
        match &self.order {
            Some(order) => order.encode(text_of(key, &mut self.printed), &mut self.bytes),
            None => self.bytes.put(self.coding.encode(key, &mut self.printed)),
        }
        &self.bytes
    }
}

/// Takes a mapper's records in the sample stage.
pub struct Sampling<'a, 't>(pub RangeKey, pub &'a mut Output<'t>);

impl Sink for Sampling<'_, '_> {
    fn put(&mut self, key: Writable, _value: Writable) -> Result<()> {
        let key = self.0.of(key);
        self.1.named(SAMPLE_OUTPUT).record(KEYS, &key[..key.len().min(MAX_SAMPLED_KEY_BYTES)]);
        self.1.check()
    }
}

/// From the sample stage's files at `paths`.
pub fn boundaries(paths: &[std::ffi::OsString], task: &Task, reduces: u32) -> Result<Vec<Vec<u8>>> {
    let mut sample = KeySample::default();
    for file in list_files(paths, task.settings())? {
        let range = Range { start: 0, len: file.len, file: Some(file) };
        read_range(&KEYS, &range, task, |key| {
            sample.add(key);
            Ok(())
        })?;
    }
    Ok(sample.boundaries(reduces))
}
