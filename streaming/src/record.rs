//! What flows between the steps of a task.

use anyhow::Result;
use millrun::trace::{self, Phase};
use millrun::types::Buffer;
pub use millrun::writable::Writable;
use millrun::{Output, Task, Text};

/// Takes records, in order.
pub trait Sink {
    fn put(&mut self, key: Writable, value: Writable) -> Result<()>;

    /// Takes one record `times` over.
    #[inline(always)]
    fn put_times(&mut self, key: Writable, value: Writable, times: u64) -> Result<()> {
        (0..times).try_for_each(|_| self.put(key, value))
    }
}

impl Sink for &mut dyn Sink {
    fn put(&mut self, key: Writable, value: Writable) -> Result<()> {
        (**self).put(key, value)
    }

    fn put_times(&mut self, key: Writable, value: Writable, times: u64) -> Result<()> {
        (**self).put_times(key, value, times)
    }
}

impl Sink for Output<'_> {
    #[inline(always)]
    fn put(&mut self, key: Writable, value: Writable) -> Result<()> {
        match (key, value) {
            (Writable::Text(key), Writable::Text(value)) => self.emit(key, value),
            _ => self.write(key, value),
        }
        self.check()
    }
}

/// Appends `field` as it prints, without a call if it is text.
#[inline(always)]
pub fn put_text(field: Writable, out: &mut Buffer) {
    match field {
        Writable::Text(text) => out.put(text),
        _ => field.write_text(out),
    }
}

/// `field` as it prints.
#[inline(always)]
pub fn text_of<'a>(field: Writable<'a>, scratch: &'a mut Buffer) -> &'a [u8] {
    if let Writable::Text(text) = field {
        return text;
    }
    scratch.clear();
    field.write_text(scratch);
    scratch
}

/// Shows a record of a sample.
#[inline(always)]
pub fn trace(task: &Task, phase: Phase, key: Writable, value: Writable) {
    task.trace(phase, "", |text| trace::put_pair(key, value, text));
}

/// The start of `bytes`, quoted for a message.
pub fn excerpt(bytes: &[u8]) -> String {
    const MAX_BYTES: usize = 100;
    let more = if bytes.len() > MAX_BYTES { "..." } else { "" };
    format!("{:?}{more}", String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_BYTES)]))
}
