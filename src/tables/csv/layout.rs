//! Where a file's table is: its header, its first row and its columns. Where the first rows allow
//! two readings, the job stops and says which setting decides.

use std::collections::HashSet;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::Csv;
use super::dialect::Dialect;
use super::options::Options;
use super::sample::{Sample, SampleRow};
use crate::Task;
use crate::input::InputFile;
use crate::model::settings::{CSV_HEADER, CSV_SKIP_LINES};
use crate::tables::names::{self, Column};

pub struct Layout {
    pub dialect: Dialect,
    pub skips_totals: Option<bool>,
    pub decimal_mark: Option<u8>,
    /// The offset of the first row of data.
    pub data_start: u64,
    /// The number of cells in each row.
    pub len: usize,
    /// The same, without the empty columns that a spreadsheet leaves at the right.
    pub width: usize,
    /// As in the file, without spaces around them. Empty if there is no header.
    pub header: Vec<Vec<u8>>,
    /// A name of its own for each column, which is that of its field if it fills one.
    pub keys: Vec<String>,
    /// Where the columns are that the job needs.
    pub positions: Vec<usize>,
    /// The rows above the header.
    pub title_rows: usize,
}

impl Layout {
    pub fn of(file: &InputFile, format: &Csv, task: &Task) -> Result<Self> {
        let options = format.options.under(task.settings())?;
        Sample::of(file, &options, task)
            .and_then(|sample| Self::of_sample(&sample, format, &options))
            .with_context(|| file.location.clone())
    }

    fn of_sample(sample: &Sample, format: &Csv, options: &Options) -> Result<Self> {
        let (len, _) = sample.usual_len();
        let mut layout = Self {
            dialect: sample.dialect,
            skips_totals: options.skips_totals,
            decimal_mark: options.decimal_mark,
            data_start: sample.start,
            len,
            width: len,
            header: Vec::new(),
            keys: Vec::new(),
            positions: Vec::new(),
            title_rows: 0,
        };
        if sample.rows.is_empty() {
            return Ok(layout);
        }
        let needed = format.needs.iter().filter_map(Column::name);
        let wanted: Vec<&str> = needed.chain(format.fields.iter().copied()).collect();
        let mut names = Vec::new();
        if options.has_header != Some(false) {
            let at = if options.skip_lines.is_some() { 0 } else { find_header(sample, &wanted)? };
            names = layout.take_header(&sample.rows, at)?;
            ensure!(
                options.has_header.is_some() || !wanted.is_empty() || !has_number(&names),
                "line {} could be a header or a row of data\n\
                 help: say which with -D {CSV_HEADER}=true or -D {CSV_HEADER}=false",
                sample.rows[at].line
            );
            layout.keys = keys(&names, format.fields)?;
        } else {
            if let (None, Some(at)) = (options.skip_lines, after_title(&sample.rows)) {
                return Err(perhaps_title(&sample.rows, at));
            }
            layout.keys = keys(&vec![String::new(); len], &[])?;
        }
        let positions = format.needs.iter().map(|column| layout.position(column, &names));
        layout.positions = positions.collect::<Result<_>>()?;
        Ok(layout)
    }

    fn take_header(&mut self, rows: &[SampleRow], at: usize) -> Result<Vec<String>> {
        let header = &rows[at];
        ensure!(header.is_sound, "the header, in line {}, has a misplaced quote", header.line);
        (self.data_start, self.len, self.title_rows) = (header.end, header.cells.len(), at);
        let whole_rows = rows[at..].iter().filter(|row| row.cells.len() == self.len);
        self.width = whole_rows.map(SampleRow::extent).max().unwrap_or(0).max(1);
        self.header = header.cells[..self.width].iter().map(|it| it.trim_ascii().into()).collect();
        Ok(self.header.iter().map(|name| String::from_utf8_lossy(name).into()).collect())
    }

    fn position(&self, column: &Column, names: &[String]) -> Result<usize> {
        match column {
            Column::Number(number) => self.position_of_number(number.get(), names),
            Column::Name(name) if names.is_empty() => {
                bail!("there is no column {name:?} without a header\nhelp: give its number")
            }
            Column::Name(name) => {
                names::find(names, name)?.ok_or_else(|| names::missing(names, name))
            }
        }
    }

    /// A number is a column's place or, as a year may be, its name.
    fn position_of_number(&self, number: usize, names: &[String]) -> Result<usize> {
        let name = number.to_string();
        let place = (number <= self.width).then(|| number - 1);
        let named = if names.contains(&name) { names::find(names, &name)? } else { None };
        match (place, named) {
            (Some(place), Some(named)) if place != named => bail!(
                "{number} could be the place of the column {:?} or the name of column {}\n\
                 help: give the name of the one you mean, with _ before a number, as in _{number}",
                names[place],
                named + 1
            ),
            (Some(at), _) | (_, Some(at)) => Ok(at),
            (None, None) => bail!(
                "there is no column {number}: the rows have {}\nhelp: {}",
                self.describe_cells(self.width),
                match names {
                    _ if self.width == 1 => super::SEPARATOR_HELP.into(),
                    [] => format!("if that is a name in a header, pass -D {CSV_HEADER}=true"),
                    _ => format!("the columns are {}", names::listed(names)),
                }
            ),
        }
    }

    pub fn describe_cells(&self, count: usize) -> String {
        match count {
            1 => "one cell".into(),
            _ => format!("{count} cells, separated by {:?}", self.dialect.separator as char),
        }
    }
}

/// The rows that reach further right than all above them. A header is one, since titles are short.
fn widening(rows: &[SampleRow]) -> impl Iterator<Item = usize> {
    let mut widest = 0;
    (0..rows.len()).filter(move |&at| {
        let extent = rows[at].extent();
        let is_wider = at == 0 || extent > widest;
        widest = widest.max(extent);
        is_wider
    })
}

/// The row that follows some short rows and a blank one.
fn after_title(rows: &[SampleRow]) -> Option<usize> {
    widening(rows).skip(1).filter(|&at| rows[at].follows_blank).last()
}

fn find_header(sample: &Sample, wanted: &[&str]) -> Result<usize> {
    let rows = &sample.rows;
    let matches = |at: usize| {
        let cells = || rows[at].cells.iter().map(|cell| String::from_utf8_lossy(cell));
        wanted.iter().filter(|name| cells().any(|cell| names::are_alike(&cell, name))).count()
    };
    let most = widening(rows).map(matches).max().unwrap_or(0);
    let mut best = widening(rows).filter(|&at| most > 0 && matches(at) == most);
    if let Some(first) = best.next() {
        return match best.next() {
            _ if is_table(&rows[..first]) => Err(perhaps_title(rows, first)),
            // The first may be a title that is also a column's name.
            Some(second) if !is_table(&rows[..second]) => Err(perhaps_title(rows, second)),
            _ => Ok(first),
        };
    }
    // A row with too many cells is malformed, and says nothing about the header.
    let (len, _) = sample.usual_len();
    let widest = widening(rows).filter(|&at| rows[at].cells.len() <= len).last().unwrap_or(0);
    match widest {
        0 => Ok(0),
        _ if after_title(rows) == Some(widest) && are_only_titles(rows, widest) => Ok(widest),
        _ => Err(perhaps_title(rows, widest)),
    }
}

fn is_table(rows: &[SampleRow]) -> bool {
    rows.iter().filter(|row| row.filled() > 1).count() > 1
}

/// Whether their shape alone shows that the rows above `at` are neither a header nor data: no two
/// have one length, as a table's rows do, and none could head the rows below.
fn are_only_titles(rows: &[SampleRow], at: usize) -> bool {
    let (above, mut lens) = (&rows[..at], HashSet::new());
    let could_head = |row: &SampleRow| row.filled() > 1 && row.cells.len() == rows[at].cells.len();
    !is_table(above) && above.iter().all(|row| lens.insert(row.cells.len()) && !could_head(row))
}

fn perhaps_title(rows: &[SampleRow], at: usize) -> anyhow::Error {
    anyhow!(
        "line {} has fewer cells filled than line {}, so it could be a title\n\
         help: if it is, pass -D {CSV_SKIP_LINES}={}; if it is part of the table, pass \
         -D {CSV_SKIP_LINES}=0",
        rows[0].line,
        rows[at].line,
        rows[at].line - 1
    )
}

fn has_number(names: &[String]) -> bool {
    names.iter().any(|name| name.parse::<f64>().is_ok_and(f64::is_finite))
}

fn keys(names: &[String], fields: &'static [&'static str]) -> Result<Vec<String>> {
    let mut taken = HashSet::new();
    let fields = names::match_fields(names, fields)?;
    let keys = names.iter().zip(fields).zip(1..).map(|((name, field), number)| {
        let mut key = field.unwrap_or(name).to_owned();
        if key.is_empty() {
            key = format!("column{number}");
        }
        while !taken.insert(key.clone()) {
            key = format!("{key}_{number}");
        }
        key
    });
    Ok(keys.collect())
}
