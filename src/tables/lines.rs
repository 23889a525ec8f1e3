//! Tables as lines, for streaming jobs.

use anyhow::{Result, bail, ensure};

use super::datum::Datum;
use super::{Column, Csv, CsvRow, JsonLines, JsonRow, malformed};
use crate::Task;
use crate::input::{InputFile, InputFormat, Planning, Range, Split};
use crate::model::Settings;
use crate::model::settings::{INPUT_COLUMNS, INPUT_LINES};

/// Each record of a table as one line: a JSON object or, if `millrun.input.lines` is `tsv`, its
/// cells with tabs between them. `millrun.input.columns` chooses the columns and their order.
#[derive(Clone)]
pub struct TableLines {
    source: Source,
    /// Empty for all.
    columns: Vec<String>,
    has_tabs: bool,
}

#[derive(Clone)]
enum Source {
    Csv(Csv),
    JsonLines(JsonLines),
    #[cfg(feature = "parquet")]
    Parquet(super::Parquet),
}

/// Runs `$body` on the source's format, whichever it is.
macro_rules! with_format {
    ($source:expr, |$format:ident| $body:expr) => {
        match $source {
            Source::Csv($format) => $body,
            Source::JsonLines($format) => $body,
            #[cfg(feature = "parquet")]
            Source::Parquet($format) => $body,
        }
    };
}

impl std::fmt::Debug for TableLines {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TableLines").field("columns", &self.columns).finish_non_exhaustive()
    }
}

impl TableLines {
    pub fn of_csv(settings: &Settings) -> Result<Self> {
        Self::new(settings, |columns, has_tabs| {
            let is_number = |column: &String| Column::from(&**column).name().is_none();
            let csv = Csv::new().needs(columns.iter().map(String::as_str));
            // Columns that go by position mean the same only if the files agree.
            let goes_by_position =
                columns.iter().any(is_number) || (has_tabs && columns.is_empty());
            Ok(Source::Csv(if goes_by_position { csv.same_columns() } else { csv }))
        })
    }

    pub fn of_json_lines(settings: &Settings) -> Result<Self> {
        Self::new(settings, |columns, has_tabs| {
            ensure!(
                !has_tabs || !columns.is_empty(),
                "the fields of JSON have no fixed order\nhelp: list them in -D {INPUT_COLUMNS}=A,B"
            );
            Ok(Source::JsonLines(JsonLines::new().fields(columns)))
        })
    }

    #[cfg(feature = "parquet")]
    pub fn of_parquet(settings: &Settings) -> Result<Self> {
        Self::new(settings, |columns, has_tabs| {
            let parquet = super::Parquet::new().columns(columns);
            Ok(Source::Parquet(parquet.in_first_files_order(has_tabs && columns.is_empty())))
        })
    }

    #[cfg(not(feature = "parquet"))]
    pub fn of_parquet(_settings: &Settings) -> Result<Self> {
        Err(super::without_parquet())
    }

    fn new(
        settings: &Settings,
        source: impl Fn(&[String], bool) -> Result<Source>,
    ) -> Result<Self> {
        let columns = settings.parse::<super::Columns>(INPUT_COLUMNS)?;
        let columns = columns.map(|columns| columns.names).unwrap_or_default();
        let has_tabs = match settings.get(INPUT_LINES).map(str::trim) {
            None | Some("json") => false,
            Some("tsv") => true,
            Some(other) => bail!("setting {INPUT_LINES} is {other:?}: use json or tsv"),
        };
        Ok(Self { source: source(&columns, has_tabs)?, columns, has_tabs })
    }

    fn put_csv(&self, row: CsvRow, line: &mut Line) -> Result<()> {
        let count = if self.columns.is_empty() { row.width() } else { self.columns.len() };
        (0..count).try_for_each(|nth| {
            let index = if self.columns.is_empty() { nth } else { row.position(nth) };
            let is_named = self.columns.get(nth).filter(|name| name.parse::<usize>().is_err());
            let name = is_named.map_or(row.name(index), |name| name);
            if self.has_tabs {
                return line.put_cell(name, row.cell(index));
            }
            let text = str::from_utf8(row.cell(index)).map_err(|_| {
                malformed(format_args!(
                    "column {name:?} is not UTF-8, as JSON must be\n\
                     help: save the file as UTF-8, or pass -D {INPUT_LINES}=tsv"
                ))
            })?;
            line.put(name, &Datum::Text(text.into()))
        })
    }

    fn put_json(&self, row: JsonRow, line: &mut Line) -> Result<()> {
        self.columns.iter().enumerate().try_for_each(|(nth, name)| {
            line.put(
                name,
                &Datum::from_checked_json(row.json(nth).unwrap_or("null")).map_err(malformed)?,
            )
        })
    }
}

struct Line {
    text: Vec<u8>,
    has_tabs: bool,
}

impl Line {
    /// The line of the cells that `put` gives it.
    fn of(&mut self, put: impl FnOnce(&mut Self) -> Result<()>) -> Result<&[u8]> {
        self.text.clear();
        put(self)?;
        // Each cell follows a separator, and the first needs none.
        if self.has_tabs {
            return Ok(self.text.get(1..).unwrap_or_default());
        }
        self.text.splice(..self.text.len().min(1), *b"{");
        self.text.push(b'}');
        Ok(&self.text)
    }

    fn put(&mut self, name: &str, value: &Datum) -> Result<()> {
        if self.has_tabs {
            return self.put_cell(name, value.text().as_bytes());
        }
        self.text.push(b',');
        Datum::Text(name.into()).put_json(&mut self.text);
        self.text.push(b':');
        value.put_json(&mut self.text);
        Ok(())
    }

    fn put_cell(&mut self, name: &str, cell: &[u8]) -> Result<()> {
        if memchr::memchr3(b'\t', b'\n', b'\r', cell).is_some() {
            return Err(malformed(format_args!(
                "column {name:?} holds a tab or a line end, which a line of cells cannot\n\
                 help: leave the column out of {INPUT_COLUMNS}, or pass -D {INPUT_LINES}=json"
            )));
        }
        self.text.push(b'\t');
        self.text.extend_from_slice(cell);
        Ok(())
    }
}

impl InputFormat for TableLines {
    type Record<'a> = &'a [u8];

    fn can_split(&self, file: &InputFile) -> bool {
        with_format!(&self.source, |format| format.can_split(file))
    }

    fn splits(&self, planning: &Planning) -> Result<Vec<Split>> {
        with_format!(&self.source, |format| format.splits(planning))
    }

    fn read(
        &self,
        range: &Range,
        task: &Task,
        mut each: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut line = Line { text: Vec::new(), has_tabs: self.has_tabs };
        match &self.source {
            Source::Csv(csv) => {
                csv.read(range, task, |row| each(line.of(|it| self.put_csv(row, it))?))
            }
            Source::JsonLines(json) => {
                json.read(range, task, |row| match self.columns.is_empty() {
                    true => each(row.line().as_bytes()),
                    false => each(line.of(|it| self.put_json(row, it))?),
                })
            }
            #[cfg(feature = "parquet")]
            Source::Parquet(parquet) => parquet.read(range, task, |row| {
                each(line.of(|it| row.cells().try_for_each(|(name, cell)| it.put(&name, cell)))?)
            }),
        }
    }
}
