//! Finds the words of a line 64 bytes at a time.

use crate::sys::{first_16, white_space_mask};

/// The runs of bytes between ASCII white space: blank, tab, LF, vertical tab, form feed and CR.
///
/// ```
/// let words: Vec<&[u8]> = millrun::words(b" to be,\tor ").collect();
/// assert_eq!(words, [&b"to"[..], b"be,", b"or"]);
/// ```
#[inline(always)]
pub fn words(text: &[u8]) -> Words<'_> {
    let spaces = spaces(text, 0);
    Words { text, base: 0, edges: spaces ^ (spaces << 1 | 1) }
}

/// The iterator that [`words`] returns.
pub struct Words<'a> {
    text: &'a [u8],
    base: usize,
    /// One bit for each of the 64 bytes from `base` at which a word starts or has just ended.
    edges: u64,
}

impl Words<'_> {
    /// `in_word` says whether the edge that is looked for ends a word.
    #[inline(always)]
    fn next_edge(&mut self, in_word: bool) -> Option<usize> {
        while self.edges == 0 {
            self.base += 64;
            if self.base > self.text.len() {
                return None;
            }
            let spaces = spaces(self.text, self.base);
            self.edges = spaces ^ (spaces << 1 | u64::from(!in_word));
        }
        let edge = self.base + self.edges.trailing_zeros() as usize;
        self.edges &= self.edges - 1;
        Some(edge)
    }
}

impl<'a> Iterator for Words<'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        let start = self.next_edge(false)?;
        let end = self.next_edge(true)?;
        self.text.get(start..end)
    }
}

/// One bit for each of the 64 bytes from `base` that is white space or past the end.
#[inline(always)]
fn spaces(text: &[u8], base: usize) -> u64 {
    let Some(last) = text.len().checked_sub(64) else { return spaces_of_short(text) };
    // Near the end, reads the last 64 bytes instead and drops those that were seen already.
    let at = base.min(last);
    let (lanes, _) = text[at..][..64].as_chunks();
    let mask = lanes.iter().rfold(0, |mask, lane| mask << 16 | u64::from(white_space_mask(lane)));
    !(!mask).unbounded_shr((base - at) as u32)
}

/// The same for a text of under 64 bytes.
#[inline]
fn spaces_of_short(text: &[u8]) -> u64 {
    let Some(last) = text.len().checked_sub(16) else {
        return u64::MAX << text.len() | u64::from(white_space_mask(&first_16(text)));
    };
    let mut mask = 0;
    for lane in 0..4 {
        let wanted = 16 * lane;
        let at = wanted.min(last);
        let bytes = text[at..].first_chunk().expect("`at` is at most `last`");
        let bits = (0xffff_0000 | u64::from(white_space_mask(bytes))) >> (wanted - at).min(16);
        mask |= (bits & 0xffff) << (16 * lane);
    }
    mask
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded(2_000))]

        #[test]
        fn words_match_a_plain_split(text in "([a\0é]{0,70}[ \t\x0b\x0c]{0,2}| {60,70}){0,5}") {
            let expected = text.split([' ', '\t', '\x0b', '\x0c']).filter(|word| !word.is_empty());
            prop_assert!(super::words(text.as_bytes()).eq(expected.map(str::as_bytes)));
        }
    }
}
