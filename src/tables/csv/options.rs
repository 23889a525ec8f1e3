//! What a job says about its CSV files. Whatever it leaves open is found from each file.

use anyhow::{Result, bail};

use super::dialect::QUOTE;
use crate::model::Settings;
use crate::model::settings::*;
use crate::scanner::MAX_RECORD_BYTES;

const DEFAULT_MAX_QUOTED_BYTES: u64 = 4 << 20;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub separator: Option<u8>,
    pub has_header: Option<bool>,
    pub skip_lines: Option<u64>,
    pub skips_totals: Option<bool>,
    pub decimal_mark: Option<u8>,
    pub has_quotes: bool,
    pub max_quoted_bytes: usize,
}

impl Options {
    /// These options, except where `settings` say otherwise.
    pub fn under(self, settings: &Settings) -> Result<Self> {
        let max_quoted = settings.number(CSV_MAX_QUOTED_BYTES, 1..=MAX_RECORD_BYTES as u64)?;
        Ok(Self {
            separator: separator(settings, CSV_SEPARATOR)?.or(self.separator),
            has_header: settings.flag(CSV_HEADER)?.or(self.has_header),
            skip_lines: settings.number(CSV_SKIP_LINES, 0..=10_000)?,
            skips_totals: settings.flag(CSV_SKIP_TOTALS)?,
            decimal_mark: match settings.get(CSV_DECIMAL_MARK).map(str::trim) {
                None => None,
                Some("point" | ".") => Some(b'.'),
                Some("comma" | ",") => Some(b','),
                Some(other) => bail!("setting {CSV_DECIMAL_MARK} is {other:?}: use point or comma"),
            },
            has_quotes: settings.flag(CSV_QUOTES)?.unwrap_or(true),
            max_quoted_bytes: max_quoted.unwrap_or(DEFAULT_MAX_QUOTED_BYTES) as usize,
        })
    }
}

pub fn can_separate(byte: u8) -> bool {
    byte.is_ascii() && ![QUOTE, b'\n', b'\r'].contains(&byte)
}

pub fn separator(settings: &Settings, name: &str) -> Result<Option<u8>> {
    let Some(text) = settings.get(name) else { return Ok(None) };
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(Some(b'\t')),
        &[byte] if can_separate(byte) => Ok(Some(byte)),
        _ => bail!("setting {name} is {text:?}: use `tab`, or one ASCII character but a quote"),
    }
}
