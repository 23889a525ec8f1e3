//! Hadoop's input formats, chosen by name when the job runs.

use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result};

use super::text::{delimiter, read_text};
use super::{
    EncodedPairs, InputFile, InputFormat, KeyValueLines, NLines, Planning, Range, SequenceFiles,
    Split, WholeFiles, XmlRecords,
};
use crate::model::{Settings, settings};
use crate::tables::TableLines;
use crate::writable::{Encoding, Writable};
use crate::{Task, sequence};

/// An input format whose records are the keys and values that Hadoop gives a mapper.
#[derive(Clone, Debug)]
pub enum NamedFormat {
    /// A line's offset, and the line.
    Text,
    KeyValueText,
    /// A line's offset, and the line.
    NLine(NLines),
    /// [`Text`](Self::Text), in [`Planning::combined_splits`].
    CombineText,
    /// [`SequenceFiles::AsWritables`], in [`Planning::combined_splits`].
    CombineSequenceFile,
    SequenceFile(SequenceFiles),
    /// A SequenceFile if the file starts as one, and otherwise text.
    Auto,
    /// The record, and an empty value.
    Xml(XmlRecords),
    /// The file's path and its contents, both as text.
    WholeFile,
    Encoded(Encoding),
    /// A record of JSON Lines, CSV or Parquet as a line, and a null value.
    Table(TableLines),
}

/// Makes a format from the job's settings.
type Create = fn(&Settings) -> Result<NamedFormat>;

impl NamedFormat {
    /// Each format's Java class, without its package. Hadoop itself lacks the last six.
    pub const CLASSES: &[(&str, Create)] = &[
        ("TextInputFormat", |_| Ok(Self::Text)),
        ("KeyValueTextInputFormat", |_| Ok(Self::KeyValueText)),
        ("NLineInputFormat", |settings| {
            let lines = settings.number(settings::LINES_PER_MAP, 1..=i32::MAX as u64)?;
            Ok(Self::NLine(NLines(lines.unwrap_or(1))))
        }),
        ("CombineTextInputFormat", |_| Ok(Self::CombineText)),
        ("CombineSequenceFileInputFormat", |_| Ok(Self::CombineSequenceFile)),
        ("SequenceFileInputFormat", |_| Ok(Self::SequenceFile(SequenceFiles::AsWritables))),
        ("SequenceFileAsTextInputFormat", |_| Ok(Self::SequenceFile(SequenceFiles::AsText))),
        ("SequenceFileAsBinaryInputFormat", |_| Ok(Self::SequenceFile(SequenceFiles::AsBytes))),
        ("AutoInputFormat", |_| Ok(Self::Auto)),
        ("StreamXmlRecordReader", |settings| XmlRecords::from_settings(settings).map(Self::Xml)),
        ("WholeFileInputFormat", |_| Ok(Self::WholeFile)),
        ("TypedBytesInputFormat", |_| Ok(Self::Encoded(Encoding::TypedBytes))),
        ("RawBytesInputFormat", |_| Ok(Self::Encoded(Encoding::RawBytes))),
        ("JsonLinesInputFormat", |settings| TableLines::of_json_lines(settings).map(Self::Table)),
        ("CsvInputFormat", |settings| TableLines::of_csv(settings).map(Self::Table)),
        ("ParquetInputFormat", |settings| TableLines::of_parquet(settings).map(Self::Table)),
    ];

    /// The format of one of [`CLASSES`](Self::CLASSES).
    pub fn new(class: &str, settings: &Settings) -> Result<Self> {
        let (_, create) =
            Self::CLASSES.iter().find(|(name, _)| *name == class).with_context(|| {
                let known: Vec<_> = Self::CLASSES.iter().map(|&(name, _)| name).collect();
                format!("there is no input format {class}\nhelp: use one of {}", known.join(", "))
            })?;
        create(settings)
    }

    /// Whether [`splits`](InputFormat::splits) are part of the format. Any other may be cut
    /// wherever [`can_split`](InputFormat::can_split) allows.
    pub fn has_own_splits(&self) -> bool {
        matches!(
            self,
            Self::NLine(_) | Self::CombineText | Self::CombineSequenceFile | Self::Table(_)
        )
    }
}

impl InputFormat for NamedFormat {
    type Record<'a> = (Writable<'a>, Writable<'a>);

    fn can_split(&self, file: &InputFile) -> bool {
        match self {
            Self::Text | Self::KeyValueText | Self::CombineText | Self::Auto => file.is_seekable(),
            Self::CombineSequenceFile | Self::SequenceFile(_) => true,
            Self::Xml(records) => records.can_split(file),
            Self::Table(table) => table.can_split(file),
            Self::NLine(_) | Self::WholeFile | Self::Encoded(_) => false,
        }
    }

    fn splits(&self, planning: &Planning) -> Result<Vec<Split>> {
        let can_split = |file: &InputFile| self.can_split(file);
        match self {
            Self::NLine(lines) => lines.splits(planning),
            Self::Table(table) => table.splits(planning),
            Self::CombineText | Self::CombineSequenceFile => planning.combined_splits(can_split),
            _ => planning.even_splits(can_split),
        }
    }

    #[inline]
    fn read(
        &self,
        range: &Range,
        task: &Task,
        mut each: impl FnMut(Self::Record<'_>) -> Result<()>,
    ) -> Result<()> {
        use Writable::{Long, Text};
        match self {
            Self::CombineSequenceFile => SequenceFiles::AsWritables.read(range, task, each),
            Self::Auto if range.input_file()?.head()?.starts_with(sequence::SIGNATURE) => {
                SequenceFiles::AsWritables.read(range, task, each)
            }
            Self::Text | Self::CombineText | Self::Auto => {
                read_text(range, task, delimiter(task.settings()), |span, line| {
                    each((Long(span.start as i64), Text(line)))
                })
            }
            Self::KeyValueText => {
                KeyValueLines.read(range, task, |(key, value)| each((Text(key), Text(value))))
            }
            Self::NLine(lines) => lines.read_with_offsets(range, task, |offset, line| {
                each((Long(offset as i64), Text(line)))
            }),
            Self::SequenceFile(files) => files.read(range, task, each),
            Self::Xml(records) => records.read(range, task, |xml| each((Text(xml), Text(b"")))),
            Self::WholeFile => WholeFiles.read(range, task, |(file, contents)| {
                let name = file.local_path().map_or_else(|| file.uri(), Into::into);
                each((Text(name.as_bytes()), Text(contents)))
            }),
            Self::Table(table) => {
                table.read(range, task, |line| each((Text(line), Writable::Null)))
            }
            Self::Encoded(encoding) => EncodedPairs(*encoding).read(range, task, each),
        }
    }
}
