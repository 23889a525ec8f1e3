//! Tables of separated cells, as RFC 4180 describes them and as spreadsheets save them.

mod boundary;
mod cutter;
mod deserialize;
mod dialect;
mod layout;
mod numbers;
mod options;
mod reader;
mod row;
mod sample;
mod totals;
mod writer;

use std::convert::Infallible;

use anyhow::{Result, ensure};
use serde::Deserialize;

use self::layout::Layout;
use self::options::Options;
pub use self::row::{CsvRow, quoted};
pub(super) use self::writer::{CsvRows, CsvStyle};
use super::last_file::LastFile;
use super::typed::{Table, typed_constructors};
use super::{Column, names};
use crate::Task;
use crate::input::{InputFile, InputFormat, Planning, Range, Split};
use crate::model::settings::FIRST_FILE_COLUMNS;
use crate::store::ask_all;

const SEPARATOR_HELP: &str =
    "if the separator is another, name it, as in -D 'millrun.input.csv.separator=;'";

/// How many files the client looks into together, since each may wait for a server.
const FILES_AT_ONCE: usize = 256;

/// CSV and other separated values. Each file's first rows show its separator (a comma, semicolon,
/// tab or bar) and its header; blank rows, and titles above the header, are left out.
///
/// A quoted cell may hold line ends, and an uncompressed file is split all the same.
///
/// ```
/// use millrun::tables::Csv;
/// use millrun::{Emitter, Job};
///
/// let job = Job::new("cities")
///     .read(Csv::new().needs(["city"]))
///     .map(|row, out: &mut Emitter<&[u8], ()>| {
///         out.emit(row.cell(row.position(0)), ());
///         Ok(())
///     })
///     .reduce(|city, rows, out| {
///         out.emit(city, rows.count());
///         Ok(())
///     });
/// ```
#[derive(Clone, Default)]
pub struct Csv {
    options: Options,
    needs: Vec<Column>,
    /// Those of the struct that each row fills.
    fields: &'static [&'static str],
    has_one_layout: bool,
    layout: LastFile<Layout>,
}

typed_constructors!(Csv);

impl Csv {
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the separator. Panics unless it is ASCII, and neither a quote nor a line end.
    pub fn separator(self, separator: u8) -> Self {
        assert!(options::can_separate(separator), "{:?} cannot separate cells", separator as char);
        Self { options: Options { separator: Some(separator), ..self.options }, ..self }
    }

    /// Says whether the files have a header. Otherwise they must, and it must not look like data.
    pub fn header(self, has_header: bool) -> Self {
        Self { options: Options { has_header: Some(has_header), ..self.options }, ..self }
    }

    /// Refuses a file that lacks one of `columns`. [`CsvRow::position`] says where each is.
    pub fn needs(self, columns: impl IntoIterator<Item: Into<Column>>) -> Self {
        Self { needs: columns.into_iter().map(Into::into).collect(), ..self }
    }

    /// Refuses files whose columns differ, for a job that passes whole rows on. Its tasks can then
    /// ask for the [`input_header`](Self::input_header).
    pub fn same_columns(self) -> Self {
        Self { has_one_layout: true, ..self }
    }

    /// The header of input that has the [`same_columns`](Self::same_columns), with commas.
    pub fn input_header(task: &Task) -> Option<Vec<u8>> {
        let escaped = task.settings().get(FIRST_FILE_COLUMNS)?;
        Some(percent_encoding::percent_decode_str(escaped).collect())
    }

    /// Refuses the first file now if the tasks would, and perhaps any that differs from it.
    fn check_files(&self, splits: &[Split], planning: &Planning) -> Result<()> {
        let task = planning.task();
        let ranges = splits.iter().flat_map(|split| &split.ranges).filter(|it| it.start == 0);
        let mut first: Option<(&InputFile, Layout)> = None;
        let files = Vec::from_iter(ranges.flat_map(|range| &range.file));
        let look = |file: &&InputFile| Ok::<_, Infallible>(Layout::of(file, self, &task));
        let at_once = if self.has_one_layout { FILES_AT_ONCE } else { 1 };
        let layouts = files.chunks(at_once).flat_map(|files| ask_all(files, look)).flatten();
        for (&file, layout) in files.iter().zip(layouts) {
            let layout = match layout {
                Ok(layout) if !layout.keys.is_empty() => layout,
                // Corrupt input is the tasks' to report or to skip.
                Err(error) if crate::scanner::Corrupt::behind(&error).is_none() => {
                    return Err(error);
                }
                _ => continue,
            };
            let Some((other, expected)) = &first else {
                first = Some((file, layout));
                if self.has_one_layout { continue } else { return Ok(()) }
            };
            let mut pairs = layout.keys.iter().zip(&expected.keys);
            ensure!(
                layout.width == expected.width && pairs.all(|(a, b)| names::are_alike(a, b)),
                "{} has the columns {}, but {} has {}\n\
                 help: give the job files with the same columns in the same order",
                file.location,
                names::listed(&layout.keys),
                other.location,
                names::listed(&expected.keys)
            );
        }
        if let Some((_, layout)) = first.filter(|(_, layout)| !layout.header.is_empty()) {
            let line = row::join(layout.header.iter().map(Vec::as_slice), b',', Vec::new());
            const ESCAPED: &percent_encoding::AsciiSet = &percent_encoding::CONTROLS.add(b'%');
            planning
                .tell_tasks(FIRST_FILE_COLUMNS, percent_encoding::percent_encode(&line, ESCAPED));
        }
        Ok(())
    }
}

impl InputFormat for Csv {
    type Record<'a> = CsvRow<'a>;

    fn can_split(&self, file: &InputFile) -> bool {
        file.codec().is_none()
    }

    fn splits(&self, planning: &Planning) -> Result<Vec<Split>> {
        super::malformed::is_quarantining(planning.settings())?;
        let splits = planning.even_splits(|file| self.can_split(file))?;
        self.check_files(&splits, planning)?;
        Ok(splits)
    }

    #[inline]
    fn read(
        &self,
        range: &Range,
        task: &Task,
        each: impl FnMut(CsvRow<'_>) -> Result<()>,
    ) -> Result<()> {
        let file = range.input_file()?;
        reader::read(range, &*self.layout.get(file, || Layout::of(file, self, task))?, task, each)
    }
}

impl Table for Csv {
    fn filling(self, fields: &'static [&'static str]) -> Self {
        Self { fields, ..self }
    }

    #[inline]
    fn decode<'a, T: Deserialize<'a>>(row: CsvRow<'a>) -> Result<T> {
        row.deserialize()
    }
}
