//! The bits of Java's behaviour that show in a job's output.

use std::cmp::Ordering;

use crate::record::Writable;

/// Folds `bytes` into a hash as Hadoop does, with each byte signed.
#[inline(always)]
pub fn hash_bytes(seed: i32, bytes: &[u8]) -> i32 {
    let step = |hash: i32, &byte: &u8| hash.wrapping_mul(31).wrapping_add((byte as i8).into());
    // Four bytes at a time, since only the first multiplication waits for the hash so far.
    let (quads, rest) = bytes.as_chunks::<4>();
    let quad = |hash: i32, quad: &[u8; 4]| {
        hash.wrapping_mul(31i32.pow(4)).wrapping_add(quad.iter().fold(0, step))
    };
    rest.iter().fold(quads.iter().fold(seed, quad), step)
}

/// The `hashCode` of Hadoop's class.
pub fn hash_writable(field: Writable) -> i32 {
    match field {
        Writable::Null => 0,
        Writable::Text(bytes) | Writable::Bytes(bytes) | Writable::TypedBytes(bytes) => {
            hash_bytes(1, bytes)
        }
        Writable::Boolean(flag) => (!flag).into(),
        Writable::Byte(number) => number.into(),
        Writable::Short(number) => number.into(),
        Writable::Int(number) | Writable::VInt(number) => number,
        Writable::Long(number) | Writable::VLong(number) => number as i32,
        Writable::Float(number) => number.to_bits() as i32,
        Writable::Double(number) => number.to_bits() as i32,
    }
}

/// `String.compareTo` on UTF-8. In UTF-16, U+E000 to U+FFFF follow the characters above them.
pub fn compare_strings(a: &[u8], b: &[u8]) -> Ordering {
    let rank = |&byte: &u8| (matches!(byte, 0xee | 0xef), byte);
    a.iter().map(rank).cmp(b.iter().map(rank))
}

/// `String.hashCode`.
pub fn hash_string(text: &str) -> i32 {
    text.encode_utf16().fold(0, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
}

/// `text` after a trip through a Java string, which replaces what is not UTF-8.
pub fn decode<'a>(text: &'a [u8], scratch: &'a mut String) -> &'a str {
    if let Ok(valid) = str::from_utf8(text) {
        return valid;
    }
    scratch.clear();
    let mut rest = text;
    while let Some(chunk) = rest.utf8_chunks().next() {
        scratch.push_str(chunk.valid());
        rest = &rest[chunk.valid().len()..];
        // Java takes an encoded surrogate for one error, where Rust sees one in each byte.
        let invalid = match rest {
            [] => break,
            [0xed, 0xa0..=0xbf, 0x80..=0xbf, ..] => 3,
            [0xed, 0xa0..=0xbf, ..] => 2,
            _ => chunk.invalid().len(),
        };
        scratch.push(char::REPLACEMENT_CHARACTER);
        rest = &rest[invalid..];
    }
    scratch
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_are_javas() {
        assert_eq!(hash_string("hello"), 99_162_322);
        assert_eq!(hash_bytes(0, b"hello"), 99_162_322);
        assert_eq!(hash_bytes(1, b"\xff"), 30);
        assert_eq!(hash_string("😀"), 0xd83d * 31 + 0xde00);
    }

    #[test]
    fn each_broken_sequence_becomes_one_replacement() {
        let mut scratch = String::new();
        assert_eq!(
            decode(b"a\xff\xe6\xbcb\xed\xa0\x80c", &mut scratch),
            "a\u{fffd}\u{fffd}b\u{fffd}c"
        );
    }
}
