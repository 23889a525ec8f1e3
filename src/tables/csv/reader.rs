//! Reads a range's rows. It owns those that start after its first byte, up to and including its end.

use anyhow::{Context, Error, Result};

use super::cutter::Cells;
use super::layout::Layout;
use super::totals::{self, TAIL_BYTES};
use super::{CsvRow, SEPARATOR_HELP, boundary};
use crate::Task;
use crate::input::{LineReader, Range, Stream};
use crate::model::settings::{CSV_QUOTES, CSV_SKIP_LINES, CSV_SKIP_TOTALS};
use crate::scanner::{MAX_RECORD_BYTES, Scanner};
use crate::tables::malformed::{Position, Quarantine, malformed};
use crate::task::catch_panic;

const BLANK_ROWS: (&str, &str) = ("Tables", "Blank rows left out");
const TITLE_ROWS: (&str, &str) = ("Tables", "Title rows left out");
const TOTAL_ROWS: (&str, &str) = ("Tables", "Rows of totals left out");

#[inline]
pub fn read(
    range: &Range,
    layout: &Layout,
    task: &Task,
    mut each: impl FnMut(CsvRow<'_>) -> Result<()>,
) -> Result<()> {
    let file = range.input_file()?;
    // A sample need only be the same each time, so it takes the next line for a record.
    let guesses = task.is_glancing && range.start > layout.data_start;
    let mut input = open(range, layout, guesses, task).with_context(|| file.location.clone())?;
    let end = if file.codec().is_some() { u64::MAX } else { range.end() };
    let mut quarantine = Quarantine::new(range, task)?.admitting_all(guesses);
    let (mut cells, dialect) = (Cells::default(), layout.dialect);
    let (mut offset, mut blank_rows, mut is_last) = (0, 0, false);
    let outcome = catch_panic(|| {
        loop {
            offset = input.offset();
            let unread = input.unread();
            if offset > end || (is_last && unread.is_empty()) {
                return Ok(());
            }
            let cut = cells.cut(unread, is_last, &dialect).map_err(|it| it.error(&dialect))?;
            let Some(len) = cut else {
                // Doubling, or a long record would be cut again for each read.
                let wanted = (2 * unread.len()).min(MAX_RECORD_BYTES).max(unread.len() + 1);
                is_last = !input.fill(wanted)?;
                continue;
            };
            let (record, tail) = unread.split_at(len);
            let has_label = tail.len() < TAIL_BYTES
                && layout.skips_totals != Some(false)
                && totals::has_label(record, &cells);
            if has_label && !is_last {
                is_last = !input.fill(len + TAIL_BYTES)?;
                continue;
            }
            let is_total = has_label && totals::ends_table(tail, layout);
            let outcome = match layout.skips_totals {
                _ if Cells::is_blank(record, &dialect) => {
                    blank_rows += u64::from(len > 0);
                    Ok(())
                }
                None if is_total => Err(perhaps_totals()),
                Some(true) if is_total => {
                    task.count(TOTAL_ROWS, 1);
                    Ok(())
                }
                _ => row(record, &cells, layout).and_then(&mut each),
            };
            outcome.or_else(|error| quarantine.admit(error, Position::Byte(offset), record))?;
            input.take(unread.len().min(len + 1));
        }
    });
    let title_rows = if range.start == 0 { layout.title_rows as u64 } else { 0 };
    for (counter, rows) in [(BLANK_ROWS, blank_rows), (TITLE_ROWS, title_rows)] {
        if rows > 0 {
            task.count(counter, rows);
        }
    }
    match outcome {
        // The maps will meet the error again, unless it came of a wrong guess.
        Err(_) if guesses => {}
        _ => outcome.with_context(|| input.source().place(offset).of_line())?,
    }
    quarantine.finish()
}

/// The stream, at the range's first record.
fn open<'a>(
    range: &'a Range,
    layout: &Layout,
    guesses: bool,
    task: &'a Task,
) -> Result<Scanner<Stream<'a>>> {
    let mut input = Scanner::new(Stream::open_at(range.start, range, task)?, range.start);
    if guesses {
        let mut lines = LineReader::from(input);
        lines.skip_line()?;
        return Ok(lines.into_scanner());
    }
    let first = match range.start {
        start if start == 0 || start < layout.data_start => layout.data_start,
        _ => boundary::first_record(range, layout.data_start, &layout.dialect, task)?,
    };
    while input.offset() < first && input.fill(1)? {
        input.take((input.unread().len() as u64).min(first - input.offset()) as usize);
    }
    Ok(input)
}

#[inline(always)]
fn row<'a>(record: &'a [u8], cells: &'a Cells, layout: &'a Layout) -> Result<CsvRow<'a>> {
    let is_plain = !cells.has_quote && !layout.dialect.is_padded;
    let row = CsvRow { text: cells.text(record), ends: &cells.ends, is_plain, layout };
    let is_sound = cells.fault.is_none()
        && row.width() == layout.len
        && (layout.width..layout.len).all(|index| row.cell(index).trim_ascii().is_empty());
    if !is_sound {
        return Err(fault(cells, layout));
    }
    Ok(CsvRow { ends: &cells.ends[..layout.width], ..row })
}

#[cold]
fn perhaps_totals() -> Error {
    malformed(format_args!(
        "the table's last row could hold the totals of the others\n\
         help: if it does, pass -D {CSV_SKIP_TOTALS}=true; if it is data, pass \
         -D {CSV_SKIP_TOTALS}=false"
    ))
}

#[cold]
fn fault(cells: &Cells, layout: &Layout) -> Error {
    malformed(match (cells.fault, cells.ends.len()) {
        (Some(fault), _) => format!(
            "{fault}\nhelp: if quotes are plain text in this file, pass -D {CSV_QUOTES}=false"
        ),
        (None, len) if len == layout.len => {
            "the row has a value in a column without a name\nhelp: name it in the header".into()
        }
        (None, len) => format!(
            "the row has {}, and the table has {}\n\
             help: a cell that holds the separator needs quotes; {SEPARATOR_HELP}\n\
             help: to leave out lines above the table, pass -D {CSV_SKIP_LINES}=N",
            layout.describe_cells(len),
            layout.len
        ),
    })
}
