//! Sorts CSV by one column. Rows with equal keys keep their order.

use millrun::tables::{Column, Csv};
use millrun::{Emitter, Job, Output, Ready, Values};

pub fn job(key: Column) -> Ready {
    Job::new("sort-csv")
        .read(Csv::new().needs([key]).same_columns())
        .map(|row, out: &mut Emitter<&[u8], &[u8]>| {
            let line = row.joined(0..row.width(), b',');
            // A row of empty cells must not become a blank one.
            let is_blank = line.iter().all(|byte| b", \t".contains(byte));
            let line = if is_blank { all_quoted(&line).into() } else { line };
            out.emit(row.cell(row.position(0)), &line);
            Ok(())
        })
        .total_order()
        .reduce_with(
            |task| Ok(Csv::input_header(task)),
            |header, _, mut lines: Values<&[u8]>, out| {
                start(header, out);
                while let Some(line) = lines.next() {
                    out.line(line);
                }
                Ok(())
            },
            |mut header, out| {
                start(&mut header, out);
                Ok(())
            },
        )
}

/// Writes the header, if the part lacks it yet.
fn start(header: &mut Option<Vec<u8>>, out: &mut Output) {
    if let Some(header) = header.take() {
        out.line(header);
    }
}

fn all_quoted(blank: &[u8]) -> Vec<u8> {
    format!("\"{}\"", String::from_utf8_lossy(blank).replace(',', "\",\"")).into()
}
