//! What a job's settings say about its part files.

use std::fmt;
use std::str::FromStr;

use anyhow::Result;

use crate::codec::Compression;
use crate::model::{Settings, settings};
use crate::sequence::SequenceOptions;
use crate::tables::TableSpec;
use crate::writable::Encoding;

/// How records are laid out in a part file: the value of `mapreduce.job.outputformat.class`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OutputFormat {
    /// A line for each record.
    #[default]
    Text,
    SequenceFile,
    /// Keys and values in turn, as typed or raw bytes.
    Encoded(Encoding),
    /// Records are counted and dropped.
    Null,
    /// A JSON value on each line. This and the next two take [`Output::row`](super::Output::row)s.
    JsonLines,
    Csv,
    /// Needs the `parquet` feature, and [`Ready::columns`](crate::Ready::columns).
    Parquet,
}

impl OutputFormat {
    const NAMES: [(Self, &str); 8] = [
        (Self::Text, "Text"),
        (Self::SequenceFile, "SequenceFile"),
        (Self::Encoded(Encoding::TypedBytes), "TypedBytes"),
        (Self::Encoded(Encoding::RawBytes), "RawBytes"),
        (Self::Null, "Null"),
        (Self::JsonLines, "JsonLines"),
        (Self::Csv, "Csv"),
        (Self::Parquet, "Parquet"),
    ];

    pub(super) fn is_table(self) -> bool {
        matches!(self, Self::JsonLines | Self::Csv | Self::Parquet)
    }
}

/// Hadoop's class name without its package and its ending.
fn short_name(class: &str) -> &str {
    let class = class.trim();
    let name = match class.rsplit_once('.') {
        Some((package, name)) if package.starts_with("org.apache.hadoop.") => name,
        _ => class,
    };
    name.strip_suffix("OutputFormat").unwrap_or(name)
}

/// Takes Hadoop's class, with or without its package, or a short name such as `sequencefile`.
impl FromStr for OutputFormat {
    type Err = String;

    fn from_str(class: &str) -> Result<Self, String> {
        let named =
            Self::NAMES.iter().find(|(_, name)| name.eq_ignore_ascii_case(short_name(class)));
        named.map(|&(format, _)| format).ok_or_else(|| {
            let known = Self::NAMES.map(|(_, name)| name).join(", ");
            format!("Millrun has no such output format\nhelp: use one of {known}")
        })
    }
}

impl fmt::Display for OutputFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut names = Self::NAMES.iter().filter(|(format, _)| format == self);
        names.try_for_each(|(_, name)| f.write_str(name))
    }
}

/// Everything that shapes a part file. Make one while planning, to refuse bad settings early.
#[derive(Clone, Debug)]
pub struct OutputSpec {
    pub format: OutputFormat,
    /// Whether a task without records leaves no file.
    pub lazy: bool,
    /// Between a key and its value, in text.
    pub separator: Vec<u8>,
    /// Of the whole file, in any format but a SequenceFile and Parquet.
    pub compression: Option<Compression>,
    pub sequence: SequenceOptions,
    pub table: Option<TableSpec>,
}

impl OutputSpec {
    pub fn from_settings(settings: &Settings) -> Result<Self> {
        let lazy = settings.get(settings::OUTPUT_FORMAT).map(short_name) == Some("Lazy");
        let setting = if lazy { settings::LAZY_OUTPUT_FORMAT } else { settings::OUTPUT_FORMAT };
        Self::new(settings.parse(setting)?.unwrap_or_default(), lazy, settings)
    }

    /// For the output `name` inside this one, which may have a format of its own.
    pub fn of_named(&self, name: &str, settings: &Settings) -> Result<Self> {
        let format = settings.parse(&format!("{}{name}", settings::NAMED_OUTPUT_FORMAT_PREFIX))?;
        let columns = format!("{}{name}", settings::NAMED_OUTPUT_COLUMNS_PREFIX);
        match (format, settings.get(&columns)) {
            (None, None) => Ok(self.clone()),
            _ => Self::with_columns(format.unwrap_or(self.format), true, &columns, settings),
        }
    }

    /// Takes all but `format` and `lazy` from the settings.
    pub fn new(format: OutputFormat, lazy: bool, settings: &Settings) -> Result<Self> {
        Self::with_columns(format, lazy, settings::OUTPUT_COLUMNS, settings)
    }

    /// `columns` is the setting that names a table's.
    fn with_columns(
        format: OutputFormat,
        lazy: bool,
        columns: &str,
        settings: &Settings,
    ) -> Result<Self> {
        let table = TableSpec::new(format, columns, settings)?;
        let (compression, sequence) = match format {
            OutputFormat::SequenceFile => (None, SequenceOptions::of_output(settings)?),
            _ => (Compression::of_output(settings)?, SequenceOptions::default()),
        };
        let separator = settings.get(settings::OUTPUT_SEPARATOR).unwrap_or("\t").into();
        Ok(Self { format, lazy, separator, compression, sequence, table })
    }
}
