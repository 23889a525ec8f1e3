//! Recognises the row of totals that a spreadsheet puts below a table.

use super::cutter::Cells;
use super::layout::Layout;
use super::row::cell;

/// Totals are looked for only where less than this follows them in the file.
pub const TAIL_BYTES: usize = 16 << 10;

const LABELS: [&str; 4] = ["total", "totals", "grand total", "grand totals"];

/// Whether the first cell that holds something is a label of totals, and another follows it.
pub fn has_label(record: &[u8], cells: &Cells) -> bool {
    filled(record, cells, cells.ends.len() - 1).next().is_some_and(|label| {
        let label = label.strip_suffix(b":").unwrap_or(label);
        LABELS.iter().any(|it| it.as_bytes().eq_ignore_ascii_case(label))
    })
}

/// Whether `tail`, the rest of the file from a row's line end, has only notes before it ends or
/// has a blank row. A note fills one cell, or does not have the table's number of them.
pub fn ends_table(mut tail: &[u8], layout: &Layout) -> bool {
    let mut cells = Cells::default();
    loop {
        // Python on Windows ends lines with two CRs and an LF.
        let endings: [&[u8]; 4] = [b"\r\r\n", b"\r\n", b"\r", b"\n"];
        tail = endings.iter().find_map(|&it| tail.strip_prefix(it)).unwrap_or(tail);
        let Ok(Some(len)) = cells.cut(tail, true, &layout.dialect) else { return false };
        let record;
        (record, tail) = tail.split_at(len);
        if Cells::is_blank(record, &layout.dialect) {
            return true;
        }
        if cells.ends.len() == layout.len && filled(record, &cells, layout.len).count() > 1 {
            return false;
        }
    }
}

/// Those of the first `count` cells that hold something.
fn filled<'a>(record: &'a [u8], cells: &'a Cells, count: usize) -> impl Iterator<Item = &'a [u8]> {
    let cell = move |index| cell(cells.text(record), &cells.ends, index, false).trim_ascii();
    (0..count).map(cell).filter(|cell| !cell.is_empty())
}
