//! An inner join. A key's values arrive in input order, so its left rows come before its right ones.

use std::ffi::OsString;

use millrun::tables::{Column, CsvRow};
use millrun::{Counter, Emitter, Job, Output, Ready, Result, Task, Values, ensure};

use crate::columns::table;

const MAX_LEFT_BYTES: usize = 256 << 20;

/// Whether it is a left row, and its columns other than the key, each after a tab.
type Row<'a> = (bool, &'a [u8]);

/// A path and a key column.
type Table = (OsString, Column);

pub fn job((left, left_key): Table, (right, right_key): Table) -> Ready {
    Job::new("join")
        .read(table([left_key]).same_columns())
        .from([left])
        .map_with(|_| Ok(Vec::new()), |others, row, out| map(true, row, others, out), |_, _| Ok(()))
        .read(table([right_key]).same_columns())
        .from([right])
        .map_with(
            |_| Ok(Vec::new()),
            |others, row, out| map(false, row, others, out),
            |_, _| Ok(()),
        )
        .reduce_with(Joiner::new, Joiner::reduce, |_, _| Ok(()))
}

#[inline(always)]
fn map(
    is_left: bool,
    row: CsvRow,
    others: &mut Vec<u8>,
    out: &mut Emitter<&[u8], Row>,
) -> Result<()> {
    let key = row.position(0);
    others.clear();
    for cells in [0..key, key + 1..row.width()] {
        if !cells.is_empty() {
            others.push(b'\t');
            others.extend_from_slice(&row.joined(cells, b'\t'));
        }
    }
    out.emit(&row.joined(key..key + 1, b'\t'), (is_left, others));
    Ok(())
}

struct Joiner {
    unmatched: Counter,
    /// The key's left rows, each after a copy of the key, and where each ends.
    left_rows: Vec<u8>,
    ends: Vec<usize>,
    line: Vec<u8>,
}

impl Joiner {
    fn new(task: &Task) -> Result<Self> {
        let unmatched = task.counter("Join", "Right rows without a match");
        Ok(Self { unmatched, left_rows: Vec::new(), ends: Vec::new(), line: Vec::new() })
    }

    fn reduce(&mut self, key: &[u8], mut rows: Values<Row>, out: &mut Output) -> Result<()> {
        self.left_rows.clear();
        self.ends.clear();
        while let Some((is_left, others)) = rows.next() {
            if is_left {
                self.keep(key, others)?;
                continue;
            }
            if self.ends.is_empty() {
                self.unmatched.add(1);
            }
            let mut start = 0;
            for &end in &self.ends {
                self.line.clear();
                self.line.extend_from_slice(&self.left_rows[start..end]);
                self.line.extend_from_slice(others);
                out.line(&self.line);
                start = end;
            }
        }
        Ok(())
    }

    fn keep(&mut self, key: &[u8], others: &[u8]) -> Result<()> {
        self.left_rows.extend_from_slice(key);
        self.left_rows.extend_from_slice(others);
        self.ends.push(self.left_rows.len());
        ensure!(
            self.left_rows.len() + size_of_val(&self.ends[..]) <= MAX_LEFT_BYTES,
            "the left table has over {} MiB of rows with the key \"{}\"\n\
             help: give the table with fewer rows for each key first",
            MAX_LEFT_BYTES >> 20,
            key.escape_ascii()
        );
        Ok(())
    }
}
