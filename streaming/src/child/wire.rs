//! How records are written to a command's stdin and read from its stdout.

use anyhow::{Result, ensure};
use millrun::Settings;
use millrun::types::Buffer;

use crate::formats::Input;
use crate::names;
use crate::record::{Sink, Writable};
use crate::role::Role;
use crate::separator::Separator;

const MAX_LINE_BYTES: usize = 512 << 20;

pub struct Encoder {
    /// None if the key is left out.
    separator: Option<Vec<u8>>,
}

impl Encoder {
    pub fn new(role: Role, settings: &Settings) -> Result<Self> {
        let (name, hides_key) = match role {
            Role::Mapper => (
                names::MAP_INPUT_SEPARATOR,
                settings.flag(names::IGNORE_KEY)?.unwrap_or(Input::of(settings)? == Input::Text),
            ),
            _ => (names::REDUCE_INPUT_SEPARATOR, false),
        };
        Ok(Self { separator: (!hides_key).then(|| settings.get(name).unwrap_or("\t").into()) })
    }

    #[inline(always)]
    pub fn encode(&self, key: Writable, value: Writable, out: &mut Buffer) -> Result<()> {
        if let Some(separator) = &self.separator {
            key.write_text(out);
            match separator[..] {
                [byte] => out.put_array([byte]),
                _ => out.put(separator),
            }
        }
        value.write_text(out);
        out.put_array([b'\n']);
        Ok(())
    }
}

pub struct Decoder {
    split: KeySplit,
    /// How much of the unused output is known to hold no line end.
    searched: usize,
    /// The number of bytes before the unused output.
    offset: u64,
}

/// Where a line's key ends.
struct KeySplit {
    separator: Separator,
    fields: usize,
    /// For a combiner: the separator in its input.
    echoed: Option<Separator>,
}

impl Decoder {
    pub fn new(role: Role, settings: &Settings) -> Result<Self> {
        Ok(Self { split: KeySplit::new(role, settings)?, searched: 0, offset: 0 })
    }

    /// Passes on the whole records at the start of `bytes`, and returns their length.
    pub fn decode(&mut self, bytes: &[u8], sink: &mut impl Sink) -> Result<usize> {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', &bytes[self.searched..]) {
            let end = self.searched + end;
            self.split.put(&bytes[start..end], sink)?;
            start = end + 1;
        }
        self.searched = bytes.len() - start;
        self.offset += start as u64;
        ensure!(
            self.searched <= MAX_LINE_BYTES,
            "the line at byte {} of its output is longer than the limit of {} MiB\n\
             help: end each record with a newline",
            self.offset,
            MAX_LINE_BYTES >> 20
        );
        Ok(start)
    }

    /// Takes what is left when the output has ended.
    pub fn finish(&mut self, rest: &[u8], sink: &mut impl Sink) -> Result<()> {
        if rest.is_empty() { Ok(()) } else { self.split.put(rest, sink) }
    }
}

impl KeySplit {
    fn new(role: Role, settings: &Settings) -> Result<Self> {
        let separator = |name| Separator::new(settings.get(name).unwrap_or("\t"));
        let side = |separator_name, fields_name| -> Result<Self> {
            let fields = settings.parse::<i32>(fields_name)?.unwrap_or(1).max(1) as usize;
            Ok(Self { separator: separator(separator_name), fields, echoed: None })
        };
        let map = side(names::MAP_OUTPUT_SEPARATOR, names::MAP_KEY_FIELDS)?;
        let reduce = side(names::REDUCE_OUTPUT_SEPARATOR, names::REDUCE_KEY_FIELDS)?;
        Ok(match role {
            Role::Mapper => map,
            Role::Reducer => reduce,
            // A combiner prints as a reducer does, but its keys must stay the map's keys.
            Role::Combiner => {
                let is_alike = map.separator.bytes() == reduce.separator.bytes();
                let fields = if is_alike { map.fields } else { reduce.fields };
                Self { fields, echoed: Some(separator(names::REDUCE_INPUT_SEPARATOR)), ..reduce }
            }
        })
    }

    /// CRLF ends a line as LF does. A CR anywhere else is data.
    #[inline(always)]
    fn put(&self, line: &[u8], sink: &mut impl Sink) -> Result<()> {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let (key, value) = match self.separator.find_nth(line, self.fields) {
            Some(at) => self.separator.cut(line, at),
            None => self.cut_short_line(line),
        };
        sink.put(Writable::Text(key), Writable::Text(value))
    }

    /// A line with too few fields is all key. But a combiner was given such a key with a separator
    /// and a value after it, and must be able to give it back.
    #[inline]
    fn cut_short_line<'a>(&self, line: &'a [u8]) -> (&'a [u8], &'a [u8]) {
        let Some(echoed) = &self.echoed else { return (line, &[]) };
        let cut = |separator: &Separator| {
            let at = (separator.find_nth(line, self.fields))
                .or_else(|| memchr::memmem::rfind(line, separator.bytes()));
            at.map(|at| separator.cut(line, at))
        };
        cut(&self.separator).or_else(|| cut(echoed)).unwrap_or((line, &[]))
    }
}
