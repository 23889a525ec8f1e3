//! Reads a command's stderr: `reporter:` lines set counters and status, and the rest is the log.

use std::io::Write;

use millrun::Task;

use crate::names;

/// A longer line cannot be a report, so it is logged without waiting for its end.
const MAX_LINE_BYTES: usize = 16 << 10;

pub struct Reporter<'t> {
    task: &'t Task,
    prefix: &'t str,
    unfinished: Vec<u8>,
    /// Whether the start of the current line has been logged already.
    in_long_line: bool,
    log: Vec<u8>,
}

impl<'t> Reporter<'t> {
    pub fn new(task: &'t Task) -> Self {
        let prefix = task.settings().get(names::REPORTER_PREFIX).unwrap_or("reporter:");
        Self { task, prefix, unfinished: Vec::new(), in_long_line: false, log: Vec::new() }
    }

    pub fn take(&mut self, mut bytes: &[u8]) {
        // A lone CR ends a line too, so a progress bar does not hide the report that follows it.
        while let Some(end) = memchr::memchr2(b'\n', b'\r', bytes) {
            let line;
            (line, bytes) = bytes.split_at(end + 1);
            self.unfinished.extend_from_slice(line);
            self.end_line();
        }
        self.unfinished.extend_from_slice(bytes);
        if self.unfinished.len() > MAX_LINE_BYTES {
            self.log.append(&mut self.unfinished);
            self.in_long_line = true;
        }
        // A full disk under the log is no reason to fail the task.
        let _ = std::io::stderr().write_all(&self.log);
        self.log.clear();
    }

    pub fn finish(&mut self) {
        if self.in_long_line || !self.unfinished.is_empty() {
            self.take(b"\n");
        }
    }

    fn end_line(&mut self) {
        let is_whole = !std::mem::take(&mut self.in_long_line);
        match self.unfinished.strip_prefix(self.prefix.as_bytes()).filter(|_| is_whole) {
            Some(report) if self.obey(&String::from_utf8_lossy(report)).is_some() => {}
            Some(_) => {
                self.task.count(names::BAD_REPORTS, 1);
                self.log.extend(b"warning: expected counter:GROUP,NAME,INTEGER or status:TEXT in ");
                self.log.extend(&self.unfinished);
            }
            None => self.log.extend(&self.unfinished),
        }
        self.unfinished.clear();
    }

    fn obey(&self, report: &str) -> Option<()> {
        if let Some(status) = report.strip_prefix("status:") {
            self.task.set_status(status.trim());
            return Some(());
        }
        let increment = report.strip_prefix("counter:")?.trim().trim_end_matches(',');
        let (group, rest) = increment.split_once(',')?;
        let (name, amount) = rest.split_once(',')?;
        let amount = amount.parse().ok()?;
        self.task.counter(group, name).add(amount);
        Some(())
    }
}
