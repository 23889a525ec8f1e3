//! What a task does with a record that it cannot use: it fails or, on request, sets it aside.

use std::borrow::Cow;
use std::fmt::Display;

use anyhow::{Error, Result, anyhow};
use serde::Serialize;

use crate::input::Range;
use crate::model::Settings;
use crate::model::settings::QUARANTINE;
use crate::output::OutputSpec;
use crate::{Output, OutputFormat, Task};

/// Hidden, so that a job that reads the output does not take it for input.
const FOLDER: &str = "_quarantine";
const QUARANTINED: (&str, &str) = ("Tables", "Malformed records, set aside in _quarantine");

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Malformed(String);

/// The error for a record of a table that the job cannot use. It fails the job, with the record's
/// file and position. Under `-D millrun.input.quarantine=true`, the record is counted and listed in
/// the output's `_quarantine` folder instead.
///
/// A mapper should return it before it emits anything for the record.
///
/// ```
/// use millrun::Job;
/// use millrun::tables::{Csv, malformed};
///
/// let job = Job::new("ages").read(Csv::new().of::<(String, u32)>()).map_only(|(name, age), out| {
///     if age > 150 {
///         return Err(malformed(format_args!("nobody is {age} years old")));
///     }
///     out.emit(name, age);
///     Ok(())
/// });
/// ```
#[cold]
pub fn malformed(cause: impl Display) -> Error {
    Malformed(format!("{cause:#}")).into()
}

pub fn is_quarantining(settings: &Settings) -> Result<bool> {
    Ok(settings.flag(QUARANTINE)? == Some(true))
}

/// Where a record is in its file.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Position {
    Byte(u64),
    /// Counted from 1.
    #[cfg(feature = "parquet")]
    Row(u64),
}

#[derive(Serialize)]
struct Entry<'a> {
    file: String,
    #[serde(flatten)]
    position: Position,
    error: &'a str,
    record: Cow<'a, str>,
    /// The exact bytes of a record that is not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    hex: Option<String>,
}

/// Takes the malformed records of one range.
pub struct Quarantine<'a> {
    range: &'a Range,
    task: &'a Task,
    is_on: bool,
    output: Option<Output<'a>>,
}

impl<'a> Quarantine<'a> {
    pub fn new(range: &'a Range, task: &'a Task) -> Result<Self> {
        Ok(Self { range, task, is_on: is_quarantining(task.settings())?, output: None })
    }

    /// For a sample that may have started in mid-record, and writes nothing.
    pub fn admitting_all(self, admits_all: bool) -> Self {
        Self { is_on: self.is_on || admits_all, ..self }
    }

    /// Sets `record` aside if `error` says that it is malformed, and the job asks for that.
    #[cold]
    pub fn admit(&mut self, error: Error, position: Position, record: &[u8]) -> Result<()> {
        if !error.is::<Malformed>() {
            return Err(error);
        }
        if !self.is_on {
            return Err(anyhow!(
                "{error:#}\nhelp: to set such records aside and go on, pass -D {QUARANTINE}=true"
            ));
        }
        let output = match &mut self.output {
            Some(output) => output,
            none => {
                let spec = OutputSpec::new(OutputFormat::JsonLines, true, &Settings::default())?;
                none.insert(Output::create_named(self.task, FOLDER, spec)?)
            }
        };
        let error = format!("{error:#}");
        output.row(&Entry {
            file: self.range.input_file()?.location.to_string(),
            position,
            error: error.split_once("\nhelp: ").map_or(&*error, |(cause, _)| cause),
            record: String::from_utf8_lossy(record),
            hex: str::from_utf8(record).is_err().then(|| super::hex(record)),
        });
        self.task.count(QUARANTINED, 1);
        output.check()
    }

    pub fn finish(self) -> Result<()> {
        self.output.map_or(Ok(()), Output::finish)
    }
}
