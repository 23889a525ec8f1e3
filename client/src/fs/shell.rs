//! What every verb needs: names, stdout, and a way to report a failure and go on.

use std::ffi::OsStr;
use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Read, StdoutLock, Write};
use std::os::unix::ffi::OsStrExt;

use anyhow::{Error, Result, anyhow};

use super::call::Misuse;
use super::glob;
use super::namespace::Namespace;
use super::place::{Entry, NOT_FOUND, Place};
use crate::render::printable;

pub const BUFFER_BYTES: usize = 256 << 10;

/// Ends a verb, whatever paths it has left.
#[derive(Debug, thiserror::Error)]
#[error("Unable to write to output stream: {0}")]
pub struct StdoutFailed(io::Error);

impl StdoutFailed {
    /// Whether a reader such as `head` has seen enough.
    pub fn is_unread(&self) -> bool {
        self.0.kind() == ErrorKind::BrokenPipe
    }
}

pub struct Shell {
    pub names: Namespace,
    pub has_failed: bool,
    verb: &'static str,
    stdout: BufWriter<StdoutLock<'static>>,
}

impl Shell {
    pub fn new(names: Namespace, verb: &'static str) -> Self {
        let stdout = BufWriter::with_capacity(BUFFER_BYTES, io::stdout().lock());
        Self { names, has_failed: false, verb, stdout }
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        Ok(self.stdout.write_all(bytes).map_err(StdoutFailed)?)
    }

    pub fn flush(&mut self) -> Result<()> {
        Ok(self.stdout.flush().map_err(StdoutFailed)?)
    }

    pub fn print(&mut self, line: impl Display) -> Result<()> {
        self.write(format!("{line}\n").as_bytes())
    }

    /// Prints a line that ends in a path, whose bytes are kept as they are.
    pub fn print_about(&mut self, start: impl Display, place: &Place) -> Result<()> {
        self.write(&[start.to_string().as_bytes(), place.shown().as_bytes(), b"\n"].concat())
    }

    pub fn report(&mut self, error: &Error) {
        // Only for the order of the lines. The last flush reports a failure.
        let _ = self.flush();
        say!("{}: {error:#}", self.verb);
        self.has_failed = true;
    }

    /// Does `act` for each of `items`, and reports those that fail.
    pub fn each<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut act: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        for item in items {
            match act(self, item) {
                Err(error) if !error.is::<StdoutFailed>() && !error.is::<Misuse>() => {
                    self.report(&error)
                }
                outcome => outcome?,
            }
        }
        Ok(())
    }

    /// What `patterns` match among `names`. Those that match nothing are reported.
    pub fn expand_in(
        &mut self,
        names: &Namespace,
        patterns: &[impl AsRef<OsStr>],
    ) -> Result<Vec<Entry>> {
        let mut found = Vec::new();
        self.each(patterns.iter().map(AsRef::as_ref), |_, pattern| {
            let matches = glob::expand(names, pattern)?;
            if matches.is_empty() {
                return Err(anyhow!("`{}': {NOT_FOUND}", printable(&pattern.to_string_lossy())));
            }
            found.extend(matches);
            Ok(())
        })?;
        Ok(found)
    }

    pub fn expand(&mut self, patterns: &[impl AsRef<OsStr>]) -> Result<Vec<Entry>> {
        self.expand_in(&self.names.clone(), patterns)
    }

    pub fn each_match(
        &mut self,
        patterns: &[impl AsRef<OsStr>],
        act: impl FnMut(&mut Self, Entry) -> Result<()>,
    ) -> Result<()> {
        let matches = self.expand(patterns)?;
        self.each(matches, act)
    }

    /// Visits `entry` and, wherever `visit` returns true for a directory, what is in that.
    pub fn walk(
        &mut self,
        entry: &Entry,
        visit: &mut impl FnMut(&mut Self, &Entry) -> Result<bool>,
    ) -> Result<()> {
        if visit(self, entry)? && entry.status.is_dir {
            self.each(entry.children()?, |shell, child| shell.walk(&child, visit))?;
        }
        Ok(())
    }
}

/// Gives `write` all that `source` has, and returns how many bytes that was.
pub fn pour(
    mut source: impl Read,
    read_error: impl Fn(io::Error) -> Error,
    mut write: impl FnMut(&[u8]) -> Result<()>,
) -> Result<u64> {
    let (mut buffer, mut total) = (vec![0; BUFFER_BYTES], 0);
    loop {
        match source.read(&mut buffer) {
            Ok(0) => return Ok(total),
            Ok(len) => {
                write(&buffer[..len])?;
                total += len as u64;
            }
            Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
            Err(cause) => return Err(read_error(cause)),
        }
    }
}
