//! Streams in which encoded keys and values take turns.

use std::fmt;
use std::io::{self, Read};

use super::typed_bytes::{self, Malformed, Measure, stated_len};
use super::{Writable, with_length};
use crate::scanner::{Corrupt, Scanner};
use crate::types::Buffer;

/// The binary forms in which Hadoop Streaming talks to a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// A type code, then the value. Read as [`Writable::TypedBytes`].
    TypedBytes,
    /// A length in four bytes, then that many. Read as [`Writable::Bytes`].
    RawBytes,
}

impl Encoding {
    /// Appends `value`. Under raw bytes, any class but bytes is framed in its serialised form.
    #[inline]
    pub fn put(self, value: Writable, out: &mut Buffer) {
        match (self, value) {
            (Self::TypedBytes, _) => typed_bytes::put(value, out),
            (Self::RawBytes, Writable::Bytes(_) | Writable::TypedBytes(_)) => value.serialize(out),
            (Self::RawBytes, _) => with_length(out, |out| value.serialize(out)),
        }
    }

    fn writable(self, encoded: &[u8]) -> Writable<'_> {
        match self {
            Self::TypedBytes => Writable::TypedBytes(encoded),
            Self::RawBytes => Writable::Bytes(&encoded[4..]),
        }
    }
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TypedBytes => "typedbytes",
            Self::RawBytes => "rawbytes",
        })
    }
}

/// Finds the pairs in bytes that arrive in pieces.
pub struct PairCutter {
    encoding: Encoding,
    /// Of the pair that is being measured, or was last.
    key_len: usize,
    has_key: bool,
    typed: Measure,
}

impl PairCutter {
    pub fn new(encoding: Encoding) -> Self {
        Self { encoding, key_len: 0, has_key: false, typed: Measure::default() }
    }

    /// The length of the pair at the start of `bytes`. After `None`, call again with more of them.
    #[inline]
    pub fn measure(&mut self, bytes: &[u8]) -> Result<Option<usize>, Malformed> {
        if !self.has_key {
            let Some(len) = self.measure_item(bytes)? else { return Ok(None) };
            self.key_len = len;
        }
        let value_len = self.measure_item(&bytes[self.key_len..])?;
        self.has_key = value_len.is_none();
        Ok(value_len.map(|len| self.key_len + len))
    }

    /// The key and the value of the pair that has just been measured.
    #[inline]
    pub fn open<'a>(&self, pair: &'a [u8]) -> (Writable<'a>, Writable<'a>) {
        let (key, value) = pair.split_at(self.key_len);
        (self.encoding.writable(key), self.encoding.writable(value))
    }

    #[inline]
    fn measure_item(&mut self, bytes: &[u8]) -> Result<Option<usize>, Malformed> {
        match (self.encoding, bytes.first_chunk()) {
            (Encoding::TypedBytes, _) => self.typed.resume(bytes),
            (Encoding::RawBytes, None) => Ok(None),
            (Encoding::RawBytes, Some(len)) => {
                Ok(Some(4 + stated_len(u32::from_be_bytes(*len))?)
                    .filter(|&len| len <= bytes.len()))
            }
        }
    }
}

/// Reads keys and values. A stream that ends within a pair is an error.
pub struct PairReader<R> {
    input: Scanner<R>,
    cutter: PairCutter,
}

impl<R: Read> PairReader<R> {
    pub fn new(source: R, encoding: Encoding) -> Self {
        Self { input: Scanner::new(source, 0), cutter: PairCutter::new(encoding) }
    }

    /// The offset at which the next pair starts.
    pub fn offset(&self) -> u64 {
        self.input.offset()
    }

    pub fn next_pair(&mut self) -> io::Result<Option<(Writable<'_>, Writable<'_>)>> {
        loop {
            match self.cutter.measure(self.input.unread()).map_err(|fault| self.corrupt(fault))? {
                Some(len) => return Ok(Some(self.cutter.open(self.input.take(len)))),
                None if self.input.read_more()? => {}
                None if self.input.unread().is_empty() => return Ok(None),
                None => return Err(self.corrupt("it is cut short")),
            }
        }
    }

    fn corrupt(&self, fault: impl fmt::Display) -> io::Error {
        let (offset, encoding) = (self.offset(), self.cutter.encoding);
        Corrupt::error(format_args!("the pair at byte {offset} is not valid {encoding}: {fault}"))
    }
}
