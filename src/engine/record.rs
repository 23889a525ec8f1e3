//! The bytes of one record, which are the same in memory and on disk: the lengths of its sort key
//! and its payload as varints, then the two.

use crate::types::{Buffer, take_varint};

pub const MAX_RECORD_BYTES: usize = 1 << 30;

/// The longest that the two lengths can be.
pub const MAX_HEADER_BYTES: usize = 10;

/// Where a record's parts lie, counted from its first byte.
#[derive(Clone, Copy, Default)]
pub struct Shape {
    pub key: usize,
    pub payload: usize,
    pub end: usize,
}

impl Shape {
    /// Reads the header at the start of `padded`. Damaged bytes give a shape that is too long.
    #[inline(always)]
    pub fn of(padded: &[u8]) -> Self {
        let (header, key_len, payload_len) = match *padded {
            [key, payload, ..] if (key | payload) < 0x80 => (2, key.into(), payload.into()),
            _ => long_header(padded),
        };
        Self { key: header, payload: header + key_len, end: header + key_len + payload_len }
    }

    #[inline(always)]
    pub fn key_len(self) -> usize {
        self.payload - self.key
    }

    /// All bytes from the sort key on, and the key's length.
    #[inline(always)]
    pub fn padded_key(record: &[u8]) -> (&[u8], usize) {
        let shape = Self::of(record);
        (&record[shape.key..], shape.key_len())
    }

    /// The sort key and the payload.
    #[inline(always)]
    pub fn pair(record: &[u8]) -> (&[u8], &[u8]) {
        let shape = Self::of(record);
        (&record[shape.key..shape.payload], &record[shape.payload..shape.end])
    }
}

/// The length of a header, and the two lengths in it.
#[inline(never)]
fn long_header(padded: &[u8]) -> (usize, usize, usize) {
    let mut rest = padded;
    let mut len = || take_varint(&mut rest).map_or(u32::MAX, |len| len as u32) as usize;
    let (key_len, payload_len) = (len(), len());
    (padded.len() - rest.len(), key_len, payload_len)
}

/// Writes a header at the start of `out` and returns its length.
#[inline(always)]
pub fn write_header(key_len: usize, payload_len: usize, out: &mut [u8]) -> usize {
    if (key_len | payload_len) < 0x80 {
        out[..2].copy_from_slice(&[key_len as u8, payload_len as u8]);
        return 2;
    }
    let mut at = 0;
    for mut len in [key_len, payload_len] {
        while len >= 0x80 {
            out[at] = len as u8 | 0x80;
            len >>= 7;
            at += 1;
        }
        out[at] = len as u8;
        at += 1;
    }
    at
}

/// How a job's emitted keys relate to its sort keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// The emitted key is the sort key and the group key; the payload is the value.
    Plain,
    /// The sort key is the group key, more bytes to sort by, then the emitted key. The payload
    /// says where the first ends and the last starts, then holds the value.
    Derived,
}

/// A record as the reduce side sees it.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub group: &'a [u8],
    pub key: &'a [u8],
    pub value: &'a [u8],
}

impl Layout {
    #[inline(always)]
    pub fn open<'a>(self, (sort_key, mut payload): (&'a [u8], &'a [u8])) -> Record<'a> {
        if self == Self::Plain {
            return Record { group: sort_key, key: sort_key, value: payload };
        }
        let mut place = || take_varint(&mut payload).unwrap_or(0) as usize;
        let (group_end, key_start) = (place(), place());
        Record { group: &sort_key[..group_end], key: &sort_key[key_start..], value: payload }
    }
}

/// Lays a record out as [`Layout::Derived`] in `out`, and returns its sort key and payload.
///
/// No group key may be the start of another, and likewise for `order`; otherwise the bytes that
/// follow them would take part in their comparison.
#[inline]
pub fn put_derived<'a>(record: Record, order: &[u8], out: &'a mut Buffer) -> (&'a [u8], &'a [u8]) {
    out.clear();
    out.put(record.group);
    out.put(order);
    out.put(record.key);
    let sort_key_len = out.len();
    out.put_varint(record.group.len() as u64);
    out.put_varint((record.group.len() + order.len()) as u64);
    out.put(record.value);
    out.split_at(sort_key_len)
}
