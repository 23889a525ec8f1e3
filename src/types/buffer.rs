//! A byte buffer tuned for many short appends.

use std::ops::Deref;

use crate::sys::copy_short;

/// Bytes that can be read past the end of a padded buffer, so that any key loads as one integer.
pub const PADDING: usize = 16;

/// A growing run of bytes that is always followed by [`PADDING`] readable ones.
pub struct Buffer {
    storage: Vec<u8>,
    len: usize,
}

impl Default for Buffer {
    fn default() -> Self {
        Self { storage: vec![0; PADDING], len: 0 }
    }
}

impl Buffer {
    #[inline(always)]
    pub fn put(&mut self, bytes: &[u8]) {
        let len = self.len + bytes.len();
        // One test, where `spare` would need several.
        let room =
            self.storage.get_mut(self.len..).and_then(<[u8]>::first_chunk_mut::<{ 2 * PADDING }>);
        match room.and_then(|room| room.first_chunk_mut()) {
            Some(short) if bytes.len() <= PADDING => copy_short(bytes, short),
            _ => self.spare(bytes.len())[..bytes.len()].copy_from_slice(bytes),
        }
        self.len = len;
    }

    #[inline(always)]
    pub fn put_array<const N: usize>(&mut self, bytes: [u8; N]) {
        let len = self.len + N;
        self.spare(N)[..N].copy_from_slice(&bytes);
        self.len = len;
    }

    /// Seven bits a byte, lowest first; the top bit says that more follow.
    #[inline(always)]
    pub fn put_varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.put_array([value as u8 | 0x80]);
            value >>= 7;
        }
        self.put_array([value as u8]);
    }

    /// Sets the length. Bytes that this uncovers hold leftovers, to be overwritten.
    #[inline]
    pub fn resize(&mut self, len: usize) {
        self.spare(len.saturating_sub(self.len));
        self.len = len;
    }

    #[inline]
    pub fn clear(&mut self) {
        self.len = 0;
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub fn as_mut_slice(&mut self) -> &mut [u8] {
        &mut self.storage[..self.len]
    }

    /// The contents and the padding after them.
    #[inline(always)]
    pub fn padded(&self) -> &[u8] {
        &self.storage
    }

    /// Room for `len` more bytes and the padding.
    #[inline(always)]
    fn spare(&mut self, len: usize) -> &mut [u8] {
        let end = self.len + len + PADDING;
        if end > self.storage.len() {
            self.grow(end);
        }
        &mut self.storage[self.len..end]
    }

    #[cold]
    fn grow(&mut self, needed: usize) {
        // `Vec` doubles its allocation; only the part that is filled here takes up memory.
        self.storage.resize(needed + needed.min(64 << 10) + PADDING, 0);
    }
}

/// Copies to the start of `padded`, and may overwrite the [`PADDING`] that follows.
#[inline(always)]
pub fn copy_padded(from: &[u8], padded: &mut [u8]) {
    match padded.first_chunk_mut() {
        Some(short) if from.len() <= PADDING => copy_short(from, short),
        _ => padded[..from.len()].copy_from_slice(from),
    }
}

/// Reads what [`Buffer::put_varint`] wrote off the front of `bytes`.
#[inline(always)]
pub fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let first = *bytes.split_off_first()?;
    if first < 0x80 {
        return Some(first.into());
    }
    let mut value = u64::from(first & 0x7f);
    for shift in (7..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        &self.storage[..self.len]
    }
}

impl std::io::Write for Buffer {
    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    /// Not `put`: a serializer's pieces have lengths that the compiler knows, and one wide load
    /// would have to wait for the narrow stores that made them.
    #[inline(always)]
    fn write_all(&mut self, bytes: &[u8]) -> std::io::Result<()> {
        let len = self.len + bytes.len();
        self.spare(bytes.len())[..bytes.len()].copy_from_slice(bytes);
        self.len = len;
        Ok(())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn appends_of_every_length_match_a_plain_vector() {
        let (mut buffer, mut plain) = (Buffer::default(), Vec::new());
        for len in (0..70).chain((0..70).rev()) {
            let bytes: Vec<u8> = (1..=len).collect();
            buffer.put(&bytes);
            plain.extend(bytes);
            assert_eq!(*buffer, plain);
            assert!(buffer.padded().len() >= plain.len() + PADDING);
        }
    }
}
