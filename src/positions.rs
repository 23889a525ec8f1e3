//! Finds a separator in a line.

/// Where `byte` occurs in `text`, from the left.
///
/// ```
/// assert!(millrun::positions(b'\t', b"a\tb\t").eq([1, 3]));
/// ```
#[inline(always)]
pub fn positions(byte: u8, text: &[u8]) -> impl Iterator<Item = usize> {
    memchr::memchr_iter(byte, text)
}
