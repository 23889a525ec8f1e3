//! An inner join. A key's values arrive in input order, so its left rows come before its right ones.

use std::ffi::OsString;
use std::num::NonZeroUsize;

use millrun::{Counter, Emitter, Job, Output, Ready, Result, Task, TextLines, Values, ensure};

use crate::columns::column;

const MAX_LEFT_BYTES: usize = 256 << 20;

/// Whether it is a left row, and its columns other than the key, each after a tab.
type Row<'a> = (bool, &'a [u8]);

/// A path and a key column.
type Table = (OsString, NonZeroUsize);

pub fn job((left, left_key): Table, (right, right_key): Table) -> Ready {
    Job::new("join")
        .read(TextLines)
        .from([left])
        .map_with(move |_| Ok(Side::new(true, left_key)), Side::map, |side, _| side.check())
        .read(TextLines)
        .from([right])
        .map_with(move |_| Ok(Side::new(false, right_key)), Side::map, |side, _| side.check())
        .reduce_with(Joiner::new, Joiner::reduce, |_, _| Ok(()))
}

struct Side {
    is_left: bool,
    key: NonZeroUsize,
    others: Vec<u8>,
    /// Whether there are lines, and each has a comma or a semicolon but no tab.
    is_csv: Option<bool>,
}

impl Side {
    fn new(is_left: bool, key: NonZeroUsize) -> Self {
        Self { is_left, key, others: Vec::new(), is_csv: None }
    }

    fn map(&mut self, line: &[u8], out: &mut Emitter<&[u8], Row>) -> Result<()> {
        if line.is_empty() {
            return Ok(());
        }
        let key = column(line, self.key)?;
        if self.is_csv != Some(false) {
            self.is_csv = Some(key.len() == line.len() && line.iter().any(|it| b",;".contains(it)));
        }
        self.others.clear();
        if key.start > 0 {
            self.others.push(b'\t');
            self.others.extend_from_slice(&line[..key.start - 1]);
        }
        self.others.extend_from_slice(&line[key.end..]);
        out.emit(&line[key], (self.is_left, &self.others));
        Ok(())
    }

    /// Whole lines would be taken for keys, and quietly match nothing.
    fn check(self) -> Result<()> {
        ensure!(
            self.is_csv != Some(true),
            "the lines have commas or semicolons, and no tabs\nhelp: columns are separated by tabs"
        );
        Ok(())
    }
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
