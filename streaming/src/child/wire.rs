//! How records are written to a command's stdin and read from its stdout.

use anyhow::{Result, bail, ensure};
use millrun::Settings;
use millrun::types::Buffer;
use millrun::writable::{Class, Encoding, PairCutter};

use super::lines::Lines;
use crate::record::{Sink, Writable, put_text};
use crate::role::Role;
use crate::separator::Separator;
use crate::{formats, names};

const MAX_RECORD_BYTES: usize = 512 << 20;

/// A value of `-io`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wire {
    Text,
    KeyOnlyText,
    Binary(Encoding),
}

impl Wire {
    pub fn into(role: Role, settings: &Settings) -> Result<Self> {
        Self::of(settings, Self::input_setting(role))
    }

    pub fn out_of(role: Role, settings: &Settings) -> Result<Self> {
        Self::of(settings, Self::output_setting(role))
    }

    pub fn input_setting(role: Role) -> &'static str {
        if role == Role::Mapper { names::MAP_INPUT } else { names::REDUCE_INPUT }
    }

    /// A combiner's records take the place of the mapper's, so they are of the same kind.
    pub fn output_setting(role: Role) -> &'static str {
        if role == Role::Reducer { names::REDUCE_OUTPUT } else { names::MAP_OUTPUT }
    }

    fn of(settings: &Settings, name: &str) -> Result<Self> {
        Ok(match settings.get(name).unwrap_or("text").trim().to_ascii_lowercase().as_str() {
            "text" => Self::Text,
            "keyonlytext" => Self::KeyOnlyText,
            "typedbytes" => Self::Binary(Encoding::TypedBytes),
            "rawbytes" => Self::Binary(Encoding::RawBytes),
            other => bail!(
                "-io or {name} is {other:?}, which Millrun does not know\n\
                 help: use text, keyonlytext, typedbytes or rawbytes"
            ),
        })
    }

    /// Of the keys and the values that are read this way.
    pub fn classes(self) -> [Class; 2] {
        match self {
            Self::Text => [Class::Text; 2],
            Self::KeyOnlyText => [Class::Text, Class::Null],
            Self::Binary(Encoding::TypedBytes) => [Class::TypedBytes; 2],
            Self::Binary(Encoding::RawBytes) => [Class::Bytes; 2],
        }
    }
}

pub enum Encoder {
    Pair {
        separator: Vec<u8>,
    },
    /// A pair, or only the key if it has no value.
    Line {
        separator: Vec<u8>,
    },
    Key,
    Value,
    Binary(Encoding),
}

impl Encoder {
    pub fn new(role: Role, settings: &Settings) -> Result<Self> {
        let pair = |name| Self::Pair { separator: settings.get(name).unwrap_or("\t").into() };
        Ok(match Wire::into(role, settings)? {
            Wire::Binary(encoding) => Self::Binary(encoding),
            Wire::KeyOnlyText => Self::Key,
            Wire::Text
                if role != Role::Mapper && settings.flag(names::EXACT_LINES)? == Some(true) =>
            {
                Self::Line {
                    separator: Separator::of(settings, names::MAP_OUTPUT_SEPARATOR).bytes().into(),
                }
            }
            Wire::Text if role != Role::Mapper => pair(names::REDUCE_INPUT_SEPARATOR),
            Wire::Text if formats::is_table(settings) => Self::Key,
            Wire::Text => match settings.flag(names::IGNORE_KEY)? {
                Some(true) => Self::Value,
                None if formats::is_plain_text(settings) => Self::Value,
                _ => pair(names::MAP_INPUT_SEPARATOR),
            },
        })
    }

    #[inline(always)]
    pub fn encode(&self, key: Writable, value: Writable, out: &mut Buffer) {
        match self {
            Self::Line { .. } if matches!(value, Writable::Null) => put_field(key, out),
            Self::Pair { separator } | Self::Line { separator } => {
                put_field(key, out);
                match separator[..] {
                    [byte] => out.put_array([byte]),
                    _ => out.put(separator),
                }
                put_field(value, out);
            }
            Self::Key => put_field(key, out),
            Self::Value => put_field(value, out),
            Self::Binary(encoding) => {
                encoding.put(key, out);
                return encoding.put(value, out);
            }
        }
        out.put_array([b'\n']);
    }
}

/// A command gets bytes as they are, not in the hex in which they print.
#[inline(always)]
fn put_field(field: Writable, out: &mut Buffer) {
    match field {
        Writable::Bytes(bytes) | Writable::TypedBytes(bytes) => out.put(bytes),
        _ => put_text(field, out),
    }
}

pub struct Decoder {
    form: Form,
    /// The number of bytes before the unused output.
    offset: u64,
}

enum Form {
    Lines(Box<Lines>),
    Binary(Encoding, PairCutter),
}

impl Decoder {
    pub fn new(role: Role, settings: &Settings) -> Result<Self> {
        let form = match Wire::out_of(role, settings)? {
            Wire::Text => Form::Lines(Lines::with_values(role, settings)?.into()),
            Wire::KeyOnlyText => Form::Lines(Lines::default().into()),
            Wire::Binary(encoding) => Form::Binary(encoding, PairCutter::new(encoding)),
        };
        Ok(Self { form, offset: 0 })
    }

    /// Passes each line on as it comes, without counting repeats.
    pub fn keep_order(&mut self) {
        if let Form::Lines(lines) = &mut self.form {
            lines.repeats = None;
        }
    }

    /// Each line is all key.
    pub fn of_lines() -> Self {
        Self { form: Form::Lines(Lines::default().into()), offset: 0 }
    }

    /// Passes on the whole records at the start of `bytes`, and returns their length.
    pub fn decode(&mut self, bytes: &[u8], sink: &mut impl Sink) -> Result<usize> {
        let mut used = 0;
        match &mut self.form {
            Form::Lines(lines) => used = lines.decode(bytes, sink)?,
            Form::Binary(encoding, cutter) => {
                while let Some(len) = (cutter.measure(&bytes[used..]))
                    .map_err(|fault| not_valid(*encoding, self.offset + used as u64, fault))?
                {
                    let (key, value) = cutter.open(&bytes[used..][..len]);
                    sink.put(key, value)?;
                    used += len;
                }
            }
        }
        self.offset += used as u64;
        ensure!(
            bytes.len() - used <= MAX_RECORD_BYTES,
            "the record at byte {} of its output is longer than the limit of {} MiB\n\
             help: end each line of text with a newline",
            self.offset,
            MAX_RECORD_BYTES >> 20
        );
        Ok(used)
    }

    /// Takes what is left when the output has ended.
    pub fn finish(&mut self, rest: &[u8], sink: &mut impl Sink) -> Result<()> {
        match &mut self.form {
            Form::Lines(lines) => lines.finish(rest, sink),
            _ if rest.is_empty() => Ok(()),
            Form::Binary(encoding, _) => Err(not_valid(*encoding, self.offset, "it is cut short")),
        }
    }
}

fn not_valid(encoding: Encoding, offset: u64, fault: impl std::fmt::Display) -> anyhow::Error {
    anyhow::anyhow!(
        "the pair at byte {offset} of its output is not valid {encoding}: {fault}\n\
         help: print messages on stderr; for a command that prints text, set {} or {} to text",
        names::MAP_OUTPUT,
        names::REDUCE_OUTPUT
    )
}
