//! The kinds of a job's input, as each split names its own.

use std::borrow::Cow;

use millrun::model::Split;
use millrun::writable::Encoding;
use millrun::{OutputFormat, Settings};

use crate::extras::chain;
use crate::role::Role;
use crate::{formats, names};

/// The input format that reads each output format.
const READERS: [(OutputFormat, &str); 8] = [
    (OutputFormat::Text, formats::TEXT),
    (OutputFormat::Null, formats::TEXT),
    (OutputFormat::SequenceFile, "SequenceFileInputFormat"),
    (OutputFormat::Encoded(Encoding::TypedBytes), "TypedBytesInputFormat"),
    (OutputFormat::Encoded(Encoding::RawBytes), "RawBytesInputFormat"),
    (OutputFormat::JsonLines, "JsonLinesInputFormat"),
    (OutputFormat::Csv, "CsvInputFormat"),
    (OutputFormat::Parquet, "ParquetInputFormat"),
];

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Source {
    /// The format in which an earlier stage wrote it, which beats the one that the job names.
    pub written_as: Option<OutputFormat>,
    /// Of a join.
    pub is_right: bool,
}

impl Source {
    pub fn of(split: &Split) -> Self {
        Self::numbered(split.source)
    }

    pub fn numbered(number: u32) -> Self {
        let reader = (number as usize >> 1).checked_sub(1).and_then(|place| READERS.get(place));
        Self { written_as: reader.map(|&(format, _)| format), is_right: number & 1 != 0 }
    }

    pub fn number(self) -> u32 {
        (self.reader().map_or(0, |place| place as u32 + 1) << 1) | u32::from(self.is_right)
    }

    fn reader(self) -> Option<usize> {
        READERS.iter().position(|&(format, _)| Some(format) == self.written_as)
    }

    /// Whether it holds an earlier stage's keys and values.
    pub fn has_pairs(self) -> bool {
        matches!(self.written_as, Some(OutputFormat::SequenceFile | OutputFormat::Encoded(_)))
    }

    /// The settings of a job that would have no other input.
    pub fn settings(self, job: &Settings) -> Cow<'_, Settings> {
        let mut settings = Cow::Borrowed(job);
        if let Some(place) = self.reader() {
            settings.to_mut().set(names::INPUT_FORMAT, READERS[place].1);
            settings.to_mut().set(names::IGNORE_KEY, !self.has_pairs());
        }
        if let Some(command) = job.get(names::RIGHT_MAPPER).filter(|_| self.is_right) {
            settings.to_mut().set(names::MAPPER, command);
            settings.to_mut().remove(&chain::setting(Role::Mapper, 1));
        }
        settings
    }
}
