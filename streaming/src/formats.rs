//! The input and output formats that a job's settings name.

use anyhow::Result;
use millrun::input::NamedFormat;
use millrun::model::settings::{LAZY_OUTPUT_FORMAT, OUTPUT_FORMAT};
use millrun::{OutputFormat, Settings};

use crate::classes::Classes;
use crate::names;

pub const TEXT: &str = "TextInputFormat";

pub fn input_format(settings: &Settings) -> Result<NamedFormat> {
    let formats = Classes { place: "input format", known: NamedFormat::CLASSES };
    let class = settings.get(names::INPUT_FORMAT).unwrap_or(TEXT);
    formats.get(with_ending(class).unwrap_or(class))?(settings)
}

/// The class of a short name such as `csv`, as `-outputformat` takes them.
fn with_ending(short: &str) -> Option<&'static str> {
    let is_named = |class: &&str| {
        class.strip_suffix("InputFormat").is_some_and(|it| it.eq_ignore_ascii_case(short.trim()))
    };
    NamedFormat::CLASSES.iter().map(|&(class, _)| class).find(is_named)
}

/// Whether the format's records are all key.
pub fn is_table(settings: &Settings) -> bool {
    matches!(input_format(settings), Ok(NamedFormat::Table(_)))
}

/// Whether the format is the one whose keys a mapper is spared.
pub fn is_plain_text(settings: &Settings) -> bool {
    matches!(input_format(settings), Ok(NamedFormat::Text))
}

/// Refuses an unknown output format with advice on what comes nearest.
pub fn check_output_format(settings: &Settings) -> Result<()> {
    const FORMATS: Classes<()> = Classes {
        place: "output format",
        known: &[
            ("TextOutputFormat", ()),
            ("SequenceFileOutputFormat", ()),
            ("NullOutputFormat", ()),
            ("TypedBytesOutputFormat", ()),
            ("RawBytesOutputFormat", ()),
            ("JsonLinesOutputFormat", ()),
            ("CsvOutputFormat", ()),
            ("ParquetOutputFormat", ()),
        ],
    };
    match settings.get(LAZY_OUTPUT_FORMAT).or(settings.get(OUTPUT_FORMAT)) {
        Some(class) if class.parse::<OutputFormat>().is_err() => Err(FORMATS.unknown(class)),
        _ => Ok(()),
    }
}
