//! Reads a SequenceFile, whole or in part.

use std::fmt::Display;
use std::io::{self, Read};

use anyhow::{Context, Result, anyhow};
use memchr::memmem::Finder;

use super::{SIGNATURE, SYNC_ESCAPE, SyncMarker};
use crate::codec::{Codec, Unpacker};
use crate::scanner::{Corrupt, MAX_RECORD_BYTES, Scanner, too_long};
use crate::writable::{Class, Writable, vint};

pub struct SequenceReader<R> {
    input: Fields<R>,
    header: Header,
    /// The reader stops at the first sync marker from here on.
    end: u64,
    ended: bool,
}

#[derive(Default)]
struct Header {
    class_names: [String; 2],
    codec: Option<Codec>,
    has_blocks: bool,
    sync: SyncMarker,
}

/// Takes the file's fields apart. Running out of bytes within one is an error.
struct Fields<R> {
    scanner: Scanner<R>,
    /// Where the header, record or block that is being read starts.
    item: u64,
}

/// Serialised keys or values, and the length of each.
#[derive(Default)]
struct Column {
    lengths: Vec<u8>,
    items: Vec<u8>,
}

impl<R: Read> SequenceReader<R> {
    /// Reads the header.
    pub fn new(source: R) -> Result<Self> {
        let mut input = Fields { scanner: Scanner::new(source, 0), item: 0 };
        let header = input.header()?;
        Ok(Self { input, header, end: u64::MAX, ended: false })
    }

    /// Keeps to the records after each sync marker that starts within `range`. The header's end
    /// counts as one. `reopen` gives the file from the range's start on.
    pub(crate) fn narrow(
        &mut self,
        range: std::ops::Range<u64>,
        reopen: impl FnOnce() -> Result<R>,
    ) -> Result<()> {
        self.end = range.end;
        self.ended = self.input.scanner.offset() >= range.end;
        if range.start > self.input.scanner.offset() {
            self.input.scanner = Scanner::new(reopen()?, range.start);
            let sync = [&SYNC_ESCAPE[..], &self.header.sync].concat();
            self.ended = !self.input.scanner.skip_to(&Finder::new(&sync), |_| range.end)?;
        }
        Ok(())
    }

    /// Where the latest record, or its block, starts.
    pub fn offset(&self) -> u64 {
        self.input.item
    }

    /// Gives `each` the keys and values. Fails if Millrun does not know their classes.
    pub fn read(&mut self, mut each: impl FnMut(Writable, Writable) -> Result<()>) -> Result<()> {
        let [keys, values] = self.header.class_names.each_ref().map(|name| {
            Class::named(name).with_context(|| {
                format!(
                    "the file holds {name}, which only Java can decode\n\
                     help: read the serialised bytes, with SequenceFileAsBinaryInputFormat or \
                     `SequenceFiles::AsBytes`"
                )
            })
        });
        let (keys, values) = (keys?, values?);
        let invalid = |class: Class| Corrupt::error(format_args!("not a valid {}", class.name()));
        self.read_serialized(|key, value| {
            let key = keys.deserialize(key).ok_or_else(|| invalid(keys))?;
            each(key, values.deserialize(value).ok_or_else(|| invalid(values))?)
        })
    }

    /// Gives `each` the keys and values as they are serialised, whatever their classes.
    pub fn read_serialized(
        &mut self,
        mut each: impl FnMut(&[u8], &[u8]) -> Result<()>,
    ) -> Result<()> {
        let (mut keys, mut values) = (Column::default(), Column::default());
        let mut unpacker = Unpacker::default();
        while self.reach_item()? {
            match self.header.codec {
                Some(codec) if self.header.has_blocks => {
                    let count = self.input.vint()?;
                    for column in [&mut keys, &mut values] {
                        decompress(&mut unpacker, codec, self.input.blob()?, &mut column.lengths)?;
                        decompress(&mut unpacker, codec, self.input.blob()?, &mut column.items)?;
                    }
                    read_block(count, &keys, &values, &mut each)?;
                }
                Some(codec) => {
                    let (key, value) = self.input.record()?;
                    decompress(&mut unpacker, codec, value, &mut values.items)?;
                    each(key, &values.items)?;
                }
                None => {
                    let (key, value) = self.input.record()?;
                    each(key, value)?;
                }
            }
        }
        Ok(())
    }

    /// Moves past any sync markers to the next record or block. False if the reader has no more.
    fn reach_item(&mut self) -> io::Result<bool> {
        let mut has_synced = false;
        while !self.ended && self.input.scanner.fill(1)? {
            self.input.item = self.input.scanner.offset();
            self.input.scanner.fill(SYNC_ESCAPE.len())?;
            let at_sync = self.input.scanner.unread().starts_with(&SYNC_ESCAPE);
            match (at_sync, self.header.has_blocks && !has_synced) {
                (false, false) => return Ok(true),
                // Checked even at the range's end: the next range would not find a damaged one.
                (true, _) if self.input.bytes(20)?[4..] == self.header.sync => has_synced = true,
                _ => return Err(self.input.corrupt("its sync marker is wrong")),
            }
            self.ended = self.input.item >= self.end;
        }
        if has_synced && self.header.has_blocks && !self.ended {
            return Err(self.input.corrupt("it is cut short"));
        }
        Ok(false)
    }
}

fn read_block(
    count: usize,
    keys: &Column,
    values: &Column,
    each: &mut impl FnMut(&[u8], &[u8]) -> Result<()>,
) -> Result<()> {
    fn take<'a>([lengths, items]: &mut [&'a [u8]; 2]) -> Option<&'a [u8]> {
        items.split_off(..usize::try_from(vint::take(lengths)?).ok()?)
    }
    let mismatch = || Corrupt::error("the lengths in the block do not add up");
    let [mut keys, mut values] = [keys, values].map(|c| [&c.lengths[..], &c.items[..]]);
    for _ in 0..count {
        let (key, value) = take(&mut keys).zip(take(&mut values)).ok_or_else(mismatch)?;
        each(key, value)?;
    }
    if keys.iter().chain(&values).any(|rest| !rest.is_empty()) {
        return Err(mismatch().into());
    }
    Ok(())
}

fn decompress(
    unpacker: &mut Unpacker,
    codec: Codec,
    compressed: &[u8],
    plain: &mut Vec<u8>,
) -> io::Result<()> {
    unpacker.unpack(codec, compressed, MAX_RECORD_BYTES + 1, plain)?;
    if plain.len() > MAX_RECORD_BYTES {
        let limit = MAX_RECORD_BYTES >> 20;
        return Err(Corrupt::error(format_args!("it expands beyond the limit of {limit} MiB")));
    }
    Ok(())
}

impl<R: Read> Fields<R> {
    fn header(&mut self) -> Result<Header> {
        self.scanner.fill(SIGNATURE.len())?;
        if !self.scanner.unread().starts_with(SIGNATURE) {
            let fault = "byte 0 does not start a SequenceFile of version 6";
            return Err(Corrupt::with_remedy(fault, "choose the input format that suits it").into());
        }
        self.scanner.take(SIGNATURE.len());
        let mut header = Header { class_names: [self.name()?, self.name()?], ..Header::default() };
        let is_compressed = self.bytes(1)? != [0];
        header.has_blocks = self.bytes(1)? != [0];
        if is_compressed {
            let name = self.name()?;
            let codec = name.parse().map_err(|cause| anyhow!("the file uses {name}: {cause}"))?;
            header.codec = Some(codec);
        } else if header.has_blocks {
            return Err(self.corrupt("it has blocks but no codec").into());
        }
        let metadata_entries = self.int()?;
        for _ in 0..2 * metadata_entries {
            self.blob()?;
        }
        header.sync.copy_from_slice(self.bytes(size_of::<SyncMarker>())?);
        Ok(header)
    }

    /// A key, and its value as it is stored.
    fn record(&mut self) -> io::Result<(&[u8], &[u8])> {
        let (len, key_len) = (self.int()?, self.int()?);
        if key_len > len {
            return Err(self.corrupt("its key is longer than the whole"));
        }
        Ok(self.bytes(len)?.split_at(key_len))
    }

    fn name(&mut self) -> io::Result<String> {
        Ok(String::from_utf8_lossy(self.blob()?).into_owned())
    }

    fn blob(&mut self) -> io::Result<&[u8]> {
        let len = self.vint()?;
        self.bytes(len)
    }

    fn vint(&mut self) -> io::Result<usize> {
        self.scanner.fill(1)?;
        let len = self.scanner.unread().first().map_or(1, |&first| vint::len(first));
        let number = vint::take(&mut self.bytes(len)?).and_then(|number| number.try_into().ok());
        number.ok_or_else(|| self.corrupt("a length is negative"))
    }

    fn int(&mut self) -> io::Result<usize> {
        Ok(self.bytes(4)?.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte)))
    }

    #[inline]
    fn bytes(&mut self, len: usize) -> io::Result<&[u8]> {
        if len > MAX_RECORD_BYTES {
            return Err(too_long(self.item));
        }
        if !self.scanner.fill(len)? {
            return Err(self.corrupt("it is cut short"));
        }
        Ok(self.scanner.take(len))
    }

    fn corrupt(&self, fault: impl Display) -> io::Error {
        Corrupt::error(format_args!("not valid SequenceFile data at byte {}: {fault}", self.item))
    }
}
