//! What flows between the steps of a task.

use anyhow::Result;
use millrun::types::Buffer;

#[derive(Clone, Copy, Debug)]
pub enum Writable<'a> {
    Null,
    Text(&'a [u8]),
    Long(i64),
}

impl<'a> Writable<'a> {
    #[inline(always)]
    pub fn write_text(self, out: &mut Buffer) {
        match self {
            Self::Null => out.put(b"(null)"),
            Self::Text(text) => out.put(text),
            Self::Long(number) => millrun::Text::write_text(&number, out),
        }
    }
}

/// Takes records, in order.
pub trait Sink {
    fn put(&mut self, key: Writable, value: Writable) -> Result<()>;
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

/// The start of `bytes`, quoted for a message.
pub fn excerpt(bytes: &[u8]) -> String {
    const MAX_BYTES: usize = 100;
    let more = if bytes.len() > MAX_BYTES { "..." } else { "" };
    format!("{:?}{more}", String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_BYTES)]))
}
