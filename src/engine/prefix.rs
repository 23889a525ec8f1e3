//! A key's first bytes as an integer, which decides most comparisons without touching the key.

/// The top `width` bytes hold the key's start, zero-filled. The four bits below them hold its
/// length, or `width + 1` if there is more. Prefixes order as their keys do, and equal ones mean
/// equal keys unless [`is_cut`].
///
/// `padded` starts with the key's `len` bytes and is at least 16 bytes long. `width` is at most 14.
#[inline(always)]
pub fn prefix(padded: &[u8], len: usize, width: usize) -> u128 {
    let bytes = u128::from_be_bytes(*padded.first_chunk().expect("buffers are padded"));
    let length = len.min(width + 1);
    bytes & TOP_BYTES[len.min(width)] | (length as u128) << (124 - 8 * width)
}

/// Whether the key goes on past its prefix.
#[inline(always)]
pub fn is_cut(prefix: u128, width: usize) -> bool {
    (prefix >> (124 - 8 * width)) as usize & 15 == width + 1
}

const TOP_BYTES: [u128; 16] = {
    let mut masks = [0; 16];
    let mut len = 0;
    while len < 16 {
        masks[len] = !(u128::MAX >> (8 * len));
        len += 1;
    }
    masks
};

/// How many of their first `limit` bytes two keys share. Each goes on for 16 bytes after those.
#[inline(always)]
pub fn shared_len(a: &[u8], b: &[u8], limit: usize) -> usize {
    let load = |padded: &[u8]| u128::from_le_bytes(*padded.first_chunk().expect("it is padded"));
    let mut at = 0;
    while at < limit {
        let differing = load(&a[at..]) ^ load(&b[at..]);
        if differing != 0 {
            return limit.min(at + differing.trailing_zeros() as usize / 8);
        }
        at += 16;
    }
    limit
}
