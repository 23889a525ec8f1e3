//! Typed bytes: each value is a type code, then a big-endian payload.

use super::{Class, Writable, with_length, without_length};
use crate::scanner::MAX_RECORD_BYTES;
use crate::types::Buffer;

const BYTES: u8 = 0;
const BYTE: u8 = 1;
const BOOLEAN: u8 = 2;
const INT: u8 = 3;
const LONG: u8 = 4;
const FLOAT: u8 = 5;
const DOUBLE: u8 = 6;
const STRING: u8 = 7;
const VECTOR: u8 = 8;
const LIST: u8 = 9;
const MAP: u8 = 10;
/// The codes from here to `LAST_CUSTOM` are for applications, and frame bytes as `BYTES` does.
/// Hadoop uses this first one for a class name and a serialised value.
const WRITABLE: u8 = 50;
const LAST_CUSTOM: u8 = 200;
const END_OF_LIST: u8 = 255;

/// Printing recurses, so nesting is bounded.
const MAX_DEPTH: usize = 200;

impl Writable<'_> {
    /// What typed bytes hold, if that is a string, bytes, a number or a boolean. Vectors, lists,
    /// maps and all other classes are returned as they are.
    pub fn untyped(self) -> Self {
        let Self::TypedBytes([code, payload @ ..]) = self else { return self };
        let scalar = match *code {
            STRING => without_length(payload).map(Self::Text),
            BYTES | WRITABLE..=LAST_CUSTOM => Class::Bytes.deserialize(payload),
            BYTE => Class::Byte.deserialize(payload),
            BOOLEAN => Class::Boolean.deserialize(payload),
            INT => Class::Int.deserialize(payload),
            LONG => Class::Long.deserialize(payload),
            FLOAT => Class::Float.deserialize(payload),
            DOUBLE => Class::Double.deserialize(payload),
            _ => None,
        };
        scalar.unwrap_or(self)
    }
}

#[inline]
pub fn put(value: Writable, out: &mut Buffer) {
    let (code, payload) = match value {
        Writable::TypedBytes(encoded) => return out.put(encoded),
        Writable::Text(bytes) => (STRING, Writable::Bytes(bytes)),
        Writable::Bytes(_) => (BYTES, value),
        Writable::Boolean(_) => (BOOLEAN, value),
        Writable::Byte(_) => (BYTE, value),
        Writable::Int(number) | Writable::VInt(number) => (INT, Writable::Int(number)),
        Writable::Long(number) | Writable::VLong(number) => (LONG, Writable::Long(number)),
        Writable::Float(_) => (FLOAT, value),
        Writable::Double(_) => (DOUBLE, value),
        Writable::Null | Writable::Short(_) => {
            out.put_array([WRITABLE]);
            return with_length(out, |out| {
                with_length(out, |out| out.put(value.class().name().as_bytes()));
                value.serialize(out);
            });
        }
    };
    out.put_array([code]);
    payload.serialize(out);
}

/// Why bytes are not an encoded value.
#[derive(Debug, thiserror::Error)]
pub enum Malformed {
    #[error("{0} is not a type code")]
    Code(u8),
    #[error("it is nested more than {MAX_DEPTH} deep")]
    Depth,
    #[error("it claims {0} bytes, and the limit is {MAX_RECORD_BYTES}")]
    Length(usize),
}

/// Refuses at once what could only fail later, as text does when it is taken for a length.
#[inline]
pub fn stated_len(len: u32) -> Result<usize, Malformed> {
    let len = len as usize;
    if len > MAX_RECORD_BYTES { Err(Malformed::Length(len)) } else { Ok(len) }
}

/// Finds the end of a value whose bytes may arrive in pieces, looking at each only once.
#[derive(Default)]
pub struct Measure {
    len: usize,
    /// For each container that is open, the number of items that it still lacks. A list has none.
    open: Vec<Option<u64>>,
}

impl Measure {
    /// The length of the value at the start of `bytes`, or `None` if it needs more of them. After a
    /// length, it is ready for the next value.
    pub fn resume(&mut self, bytes: &[u8]) -> Result<Option<usize>, Malformed> {
        while self.len == 0 || !self.open.is_empty() {
            let Some([code, rest @ ..]) = bytes.get(self.len..) else { return Ok(None) };
            let count = rest.first_chunk().map(|count| u32::from_be_bytes(*count));
            let (payload, opens) = match (*code, count) {
                (END_OF_LIST, _) if self.open.last() == Some(&None) => {
                    self.open.pop();
                    (0, None)
                }
                (BYTE | BOOLEAN, _) => (1, None),
                (INT | FLOAT, _) => (4, None),
                (LONG | DOUBLE, _) => (8, None),
                (LIST, _) => (0, Some(None)),
                (BYTES | STRING | WRITABLE..=LAST_CUSTOM, Some(len)) => {
                    (4 + stated_len(len)?, None)
                }
                (VECTOR | MAP, Some(0)) => (4, None),
                (VECTOR, Some(count)) => (4, Some(Some(count.into()))),
                (MAP, Some(count)) => (4, Some(Some(2 * u64::from(count)))),
                (BYTES | STRING | VECTOR | MAP | WRITABLE..=LAST_CUSTOM, None) => return Ok(None),
                (code, _) => return Err(Malformed::Code(code)),
            };
            self.len += 1 + payload;
            match opens {
                Some(_) if self.open.len() == MAX_DEPTH => return Err(Malformed::Depth),
                Some(items) => self.open.push(items),
                None => self.end_item(),
            }
        }
        Ok((self.len <= bytes.len()).then(|| std::mem::take(&mut self.len)))
    }

    /// The last item of a vector or map also ends that container, which may be a last item too.
    fn end_item(&mut self) {
        while let Some(Some(lacking)) = self.open.last_mut() {
            *lacking -= 1;
            if *lacking > 0 {
                break;
            }
            self.open.pop();
        }
    }
}

fn value_len(bytes: &[u8]) -> Option<usize> {
    Measure::default().resume(bytes).ok()?
}

pub fn is_value(bytes: &[u8]) -> bool {
    value_len(bytes) == Some(bytes.len())
}

pub enum Container {
    Sequence,
    /// Keys and values take turns.
    Map,
}

/// The encoded items of a vector, list or map.
pub fn container(bytes: &[u8]) -> Option<(Container, Vec<&[u8]>)> {
    let (kind, mut rest) = match bytes {
        _ if !is_value(bytes) => return None,
        [VECTOR, _, _, _, _, items @ ..] | [LIST, items @ .., _] => (Container::Sequence, items),
        [MAP, _, _, _, _, items @ ..] => (Container::Map, items),
        _ => return None,
    };
    Some((kind, std::iter::from_fn(|| rest.split_off(..value_len(rest)?)).collect()))
}
