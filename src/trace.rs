//! Shows each record that a task's steps put out, for `--sample` and for the test harness.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::types::Buffer;
use crate::{Task, Text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Phase {
    Map,
    Combine,
    Reduce,
}

/// A record as people read it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Traced {
    pub phase: Phase,
    /// Of a named output, with a slash at its end. Otherwise empty.
    pub folder: String,
    pub text: String,
}

pub(crate) type Tracer = Box<dyn Fn(Traced) + Send + Sync>;

/// Appends a line of JSON for each record at once, so that a task that dies has shown its last.
pub(crate) fn to_file(path: &Path) -> Result<Tracer> {
    let file = File::options().create(true).append(true).open(path);
    let file = file.with_context(|| format!("cannot write {}", path.display()))?;
    Ok(Box::new(move |record| {
        let line = serde_json::to_string(&record).expect("it is plain data") + "\n";
        (&file).write_all(line.as_bytes()).expect("cannot write the sample's records");
    }))
}

#[doc(hidden)]
impl Task {
    #[inline(always)]
    pub fn is_traced(&self) -> bool {
        self.tracer.is_some()
    }

    /// Shows the record that `describe` writes, if the task is traced.
    #[inline(always)]
    pub fn trace(&self, phase: Phase, folder: &str, describe: impl FnOnce(&mut Buffer)) {
        if let Some(tracer) = &self.tracer {
            show(tracer, phase, folder, describe);
        }
    }
}

#[cold]
#[inline(never)]
fn show(tracer: &Tracer, phase: Phase, folder: &str, describe: impl FnOnce(&mut Buffer)) {
    let mut text = Buffer::default();
    describe(&mut text);
    tracer(Traced { phase, folder: folder.into(), text: String::from_utf8_lossy(&text).into() });
}

pub fn put_pair(key: impl Text, value: impl Text, text: &mut Buffer) {
    key.write_text(text);
    put_value(text, |text| value.write_text(text));
}

/// Writes a tab and what `describe` writes, unless that is nothing.
pub(crate) fn put_value(text: &mut Buffer, describe: impl FnOnce(&mut Buffer)) {
    let mut value = Buffer::default();
    describe(&mut value);
    if !value.is_empty() {
        text.put(b"\t");
        text.put(&value);
    }
}
