//! Reads a bzip2 file from the middle.
//!
//! Its blocks are independent. Each starts with a 48-bit mark, at any bit, and a checksum; another
//! mark ends the stream. So a block can be cut out between two marks and wrapped as a stream of its
//! own. A mark can also turn up by chance inside a block, which only decoding reveals.

use std::io::{self, BufRead, Cursor, ErrorKind, Read};
use std::ops::Range;

use super::Codec;
use crate::scanner::Scanner;

const BLOCK_MARK: u64 = 0x3141_5926_5359;
const END_MARK: u64 = 0x1772_4538_5090;
const MARK_BITS: usize = 48;
const CHECKSUM_BITS: usize = 32;

/// 900,000 symbols of at most 20 bits, and their tables.
const MAX_BLOCK_BYTES: usize = 3 << 20;

/// How many marks may prove to be inside one block before it counts as damaged.
const MAX_CHANCE_MARKS: usize = 8;

enum Next {
    /// Anything: the reader has started in mid-file.
    Unknown,
    StreamHeader,
    Mark,
    Nothing,
}

/// The decoded bytes from the first block at or after an offset, to the end of the file.
pub struct Bzip2Blocks<R> {
    input: Scanner<R>,
    /// How far into the first unread byte the reader stands.
    bit: usize,
    next: Next,
    /// Of the stream's blocks so far, if the reader has seen them all.
    stream_checksum: Option<u32>,
    block: Cursor<Vec<u8>>,
    /// The offset of the next block's data. It counts from the offset at which the reader started.
    decoded_end: u64,
    range: Range<u64>,
    owned: Range<u64>,
}

impl<R: Read> Bzip2Blocks<R> {
    /// `source` stands at `offset`, which is at or before `range`.
    pub fn new(source: R, offset: u64, range: Range<u64>) -> Self {
        Self {
            input: Scanner::new(source, offset),
            bit: 0,
            next: if offset == 0 { Next::StreamHeader } else { Next::Unknown },
            stream_checksum: None,
            block: Cursor::default(),
            decoded_end: offset,
            range,
            owned: u64::MAX..u64::MAX,
        }
    }

    /// Where the data lies of the blocks that start within the range. Until the reader has come to
    /// an edge, that is `u64::MAX`.
    pub fn owned(&self) -> Range<u64> {
        self.owned.clone()
    }

    fn step(&mut self) -> io::Result<()> {
        match self.next {
            Next::Unknown => self.search(),
            Next::StreamHeader => self.read_stream_header(),
            Next::Mark => self.read_marked(),
            Next::Nothing => Ok(()),
        }
    }

    /// Tries the next mark. One that does not decode is either a chance one, or damage that the
    /// range before this one reports, since its last record always leads into the next block.
    fn search(&mut self) -> io::Result<()> {
        let found = self.find_mark(self.bit)?;
        self.advance_to(found.unwrap_or(8 * self.input.unread().len().min(MAX_BLOCK_BYTES)));
        if self.input.offset() >= self.range.end || !self.input.fill(1)? {
            self.next = Next::Nothing;
        } else if found.is_some() {
            match self.bits(self.bit, MARK_BITS)? == Some(BLOCK_MARK) && self.read_block()? {
                true => self.next = Next::Mark,
                false => self.advance_to(self.bit + 1),
            }
        }
        Ok(())
    }

    fn read_stream_header(&mut self) -> io::Result<()> {
        self.input.fill(4)?;
        match self.input.unread() {
            [] => self.next = Next::Nothing,
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => {
                self.input.take(4);
                (self.next, self.stream_checksum) = (Next::Mark, Some(0));
            }
            _ => return Err(self.damaged("no stream starts there")),
        }
        Ok(())
    }

    fn read_marked(&mut self) -> io::Result<()> {
        let mark = self.bits(self.bit, MARK_BITS)?;
        match (mark, self.checksum()?) {
            (_, None) => Err(self.cut_short()),
            (Some(BLOCK_MARK), _) if self.read_block()? => Ok(()),
            (Some(END_MARK), stored) if self.stream_checksum.or(stored) == stored => {
                self.advance_to((self.bit + MARK_BITS + CHECKSUM_BITS).next_multiple_of(8));
                self.next = Next::StreamHeader;
                Ok(())
            }
            (Some(END_MARK), _) => Err(self.damaged("a block of the stream is missing")),
            _ => Err(self.damaged("the block there is damaged or cut short")),
        }
    }

    /// Decodes the block at which the reader stands, and moves past it. False if there is none.
    fn read_block(&mut self) -> io::Result<bool> {
        let Some(checksum) = self.checksum()? else { return Ok(false) };
        let mut end = self.bit;
        for _ in 0..=MAX_CHANCE_MARKS {
            let Some(mark) = self.find_mark(end + 1)? else { break };
            end = mark;
            let stream = wrap(self.input.unread(), self.bit..end, checksum);
            self.block.set_position(0);
            self.block.get_mut().clear();
            if bzip2::bufread::BzDecoder::new(&stream[..]).read_to_end(self.block.get_mut()).is_ok()
            {
                self.note_block(checksum);
                self.advance_to(end);
                return Ok(true);
            }
            self.block.get_mut().clear();
        }
        Ok(false)
    }

    fn note_block(&mut self, checksum: u32) {
        if self.input.offset() >= self.range.start {
            self.owned.start = self.owned.start.min(self.decoded_end);
        }
        if self.input.offset() >= self.range.end {
            self.owned.end = self.owned.end.min(self.decoded_end);
        }
        self.decoded_end += self.block.get_ref().len() as u64;
        self.stream_checksum = self.stream_checksum.map(|sum| sum.rotate_left(1) ^ checksum);
    }

    /// The first unread bit, from `from` on, at which either mark starts.
    fn find_mark(&mut self, from: usize) -> io::Result<Option<usize>> {
        for byte in from / 8..MAX_BLOCK_BYTES {
            let Some(word) = self.word(byte)? else { break };
            for shift in 0..8 {
                let is_mark = matches!(word << shift >> (64 - MARK_BITS), BLOCK_MARK | END_MARK);
                if is_mark && 8 * byte + shift >= from {
                    return Ok(Some(8 * byte + shift));
                }
            }
        }
        Ok(None)
    }

    /// Eight unread bytes. A mark never lacks them, as its checksum follows.
    #[inline(always)]
    fn word(&mut self, at: usize) -> io::Result<Option<u64>> {
        self.input.fill(at + 8)?;
        let bytes = self.input.unread().get(at..).and_then(<[u8]>::first_chunk);
        Ok(bytes.map(|bytes| u64::from_be_bytes(*bytes)))
    }

    fn bits(&mut self, at: usize, count: usize) -> io::Result<Option<u64>> {
        let end = (at + count).div_ceil(8);
        let whole = self.input.fill(end)?;
        Ok(whole.then(|| {
            let bytes = &self.input.unread()[at / 8..end];
            let word = bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
            word >> (8 * end - at - count) & ((1 << count) - 1)
        }))
    }

    /// The one after the mark at which the reader stands.
    fn checksum(&mut self) -> io::Result<Option<u32>> {
        Ok(self.bits(self.bit + MARK_BITS, CHECKSUM_BITS)?.map(|bits| bits as u32))
    }

    fn advance_to(&mut self, bit: usize) {
        self.input.take(bit / 8);
        self.bit = bit % 8;
    }

    fn cut_short(&self) -> io::Error {
        Codec::Bzip2.damaged(self.input.offset(), ErrorKind::UnexpectedEof.into())
    }

    fn damaged(&self, fault: &str) -> io::Error {
        Codec::Bzip2.damaged(self.input.offset(), io::Error::other(fault))
    }
}

impl<R: Read> Read for Bzip2Blocks<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.block.fill_buf()?.is_empty() && !matches!(self.next, Next::Nothing) {
            self.step()?;
        }
        self.block.read(buffer)
    }
}

/// A stream whose only block is the `bits` of `bytes`, which start in the first byte. At least two
/// more bytes follow them.
fn wrap(bytes: &[u8], bits: Range<usize>, checksum: u32) -> Vec<u8> {
    let shifted =
        |at: usize| (u16::from_be_bytes([bytes[at], bytes[at + 1]]) << bits.start >> 8) as u8;
    let (whole, spare) = (bits.len() / 8, bits.len() % 8);
    let mut stream = b"BZh9".to_vec();
    stream.extend((0..whole).map(shifted));
    let last_bits = u128::from(shifted(whole)) >> (8 - spare);
    let tail =
        (last_bits << MARK_BITS | u128::from(END_MARK)) << CHECKSUM_BITS | u128::from(checksum);
    let tail_bits = spare + MARK_BITS + CHECKSUM_BITS;
    stream.extend(&(tail << (128 - tail_bits)).to_be_bytes()[..tail_bits.div_ceil(8)]);
    stream
}
