//! Apache Parquet. The library decodes and encodes pages; rows are put together and taken apart
//! here, which spares a job the build of Arrow.

mod assemble;
mod leaf;
mod meaning;
mod reader;
mod source;
mod store;
mod writer;

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use parquet::file::metadata::ParquetMetaData;
use serde::Deserialize;

use self::reader::Selection;
use self::source::Source;
pub(super) use self::writer::{ParquetWriter, compression};
use super::datum::Datum;
use super::last_file::LastFile;
use super::malformed::{is_quarantining, malformed};
use super::names;
use super::typed::{Table, typed_constructors};
use crate::Task;
use crate::input::{InputFile, InputFormat, Planning, Range, Split};
use crate::model::settings::FIRST_FILE_COLUMNS;
use crate::scanner::Corrupt;

/// Parquet files, split by row group. Only the columns that the job asks for are read: a struct's
/// fields, or those named in [`columns`](Self::columns).
///
/// Dates and times come as ISO 8601 text, and a decimal as a float or as its exact text.
///
/// ```
/// use millrun::Job;
/// use millrun::tables::Parquet;
///
/// #[derive(serde::Deserialize)]
/// struct Trip {
///     day: String,
///     fare: Option<f64>,
/// }
///
/// let job = Job::new("fares").read(Parquet::new().of::<Trip>()).map_only(|trip, out| {
///     out.emit(trip.day, trip.fare.unwrap_or(0.0));
///     Ok(())
/// });
/// ```
#[derive(Clone, Default)]
pub struct Parquet {
    columns: Vec<String>,
    /// Those of the struct that each row fills.
    fields: &'static [&'static str],
    is_in_first_files_order: bool,
    metadata: LastFile<ParquetMetaData>,
}

typed_constructors!(Parquet);

/// A row of a [`Parquet`] file.
#[derive(Clone, Copy)]
pub struct ParquetRow<'a>(&'a Datum<'a>);

impl<'a> ParquetRow<'a> {
    /// The row as a struct or a map, by name, or as a tuple, in the order of the columns.
    pub fn deserialize<T: Deserialize<'a>>(&self) -> Result<T> {
        T::deserialize(self.0).map_err(malformed)
    }

    pub(super) fn cells(self) -> impl Iterator<Item = (Cow<'a, str>, &'a Datum<'a>)> {
        let cells = if let Datum::Object(cells) = self.0 { &cells[..] } else { &[] };
        cells.iter().map(|(name, value)| (name.text(), value))
    }
}

impl Parquet {
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads these columns, in this order, and refuses a file that lacks one.
    pub fn columns(self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { columns: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// Whether every file must have the first one's columns, for a job that goes by position.
    pub(super) fn in_first_files_order(self, is_in_first_files_order: bool) -> Self {
        Self { is_in_first_files_order, ..self }
    }

    fn open(&self, file: &InputFile, task: &Task) -> Result<(Arc<ParquetMetaData>, Selection)> {
        let metadata = self.metadata.get(file, || Source::new(file).metadata())?;
        let chosen = self.choose(&column_names(&metadata), task)?;
        Selection::new(&metadata, chosen).map(|selection| (metadata, selection))
    }

    fn choose(&self, names: &[&str], task: &Task) -> Result<Vec<(String, usize)>> {
        let first_files = task.settings().get(FIRST_FILE_COLUMNS);
        let mut wanted = Cow::from(&self.columns);
        if let Some(list) = first_files.filter(|_| self.is_in_first_files_order) {
            wanted = serde_json::from_str::<Vec<String>>(list)?.into();
            ensure!(
                wanted.len() == names.len(),
                "it has the columns {}, but the first file has {}\nhelp: name the columns to read",
                names::listed(names),
                names::listed(&wanted)
            );
        }
        if !wanted.is_empty() {
            let place = |name| names::find(names, name)?.ok_or_else(|| names::missing(names, name));
            return wanted.iter().map(|name| Ok((name.clone(), place(name)?))).collect();
        }
        let fields = names::match_fields(names, self.fields)?.into_iter().zip(names).zip(0..);
        let chosen = fields.filter(|((field, _), _)| field.is_some() || self.fields.is_empty());
        Ok(chosen.map(|((field, name), place)| (field.unwrap_or(name).into(), place)).collect())
    }
}

fn column_names(metadata: &ParquetMetaData) -> Vec<&str> {
    metadata.file_metadata().schema().get_fields().iter().map(|field| field.name()).collect()
}

impl InputFormat for Parquet {
    type Record<'a> = ParquetRow<'a>;

    fn can_split(&self, _file: &InputFile) -> bool {
        true
    }

    fn splits(&self, planning: &Planning) -> Result<Vec<Split>> {
        is_quarantining(planning.settings())?;
        let splits = planning.even_splits(|_| true)?;
        // The first sound file is refused now if the tasks would refuse it.
        let ranges = splits.iter().flat_map(|split| &split.ranges).filter(|it| it.start == 0);
        for file in ranges.flat_map(|range| &range.file) {
            match self.open(file, &planning.task()) {
                Ok((metadata, _)) if self.is_in_first_files_order => {
                    let names = serde_json::to_string(&column_names(&metadata))?;
                    planning.tell_tasks(FIRST_FILE_COLUMNS, names);
                }
                Ok(_) => {}
                Err(error) if Corrupt::behind(&error).is_some() => continue,
                Err(error) => return Err(error.context(file.location.clone())),
            }
            break;
        }
        Ok(splits)
    }

    #[inline]
    fn read(
        &self,
        range: &Range,
        task: &Task,
        each: impl FnMut(ParquetRow<'_>) -> Result<()>,
    ) -> Result<()> {
        let file = range.input_file()?;
        let (metadata, selection) = self.open(file, task).with_context(|| file.location.clone())?;
        reader::read(range, &metadata, &selection, task, each)
    }
}

impl Table for Parquet {
    fn filling(self, fields: &'static [&'static str]) -> Self {
        Self { fields, ..self }
    }

    #[inline]
    fn decode<'a, T: Deserialize<'a>>(row: ParquetRow<'a>) -> Result<T> {
        row.deserialize()
    }
}
