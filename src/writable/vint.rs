//! Hadoop's variable-length integers. A small number is its own byte. For any other, the first
//! byte gives the sign and the count of the big-endian bytes that follow.

use crate::types::Buffer;

const LEAST_SMALL: i64 = -112;
const NEGATIVE_BASE: i64 = -120;

#[inline]
pub fn put(number: i64, out: &mut Buffer) {
    if (LEAST_SMALL..=127).contains(&number) {
        return out.put_array([number as u8]);
    }
    let (magnitude, base) =
        if number < 0 { (!number, NEGATIVE_BASE) } else { (number, LEAST_SMALL) };
    let zero_bytes = magnitude.leading_zeros() as usize / 8;
    out.put_array([(base - (8 - zero_bytes as i64)) as u8]);
    out.put(&magnitude.to_be_bytes()[zero_bytes..]);
}

/// The length of the number that starts with `first`.
#[inline]
pub fn len(first: u8) -> usize {
    match i64::from(first as i8) {
        LEAST_SMALL.. => 1,
        first @ NEGATIVE_BASE.. => (LEAST_SMALL - first) as usize + 1,
        first => (NEGATIVE_BASE - first) as usize + 1,
    }
}

/// Reads a number off the front of `bytes`.
#[inline]
pub fn take(bytes: &mut &[u8]) -> Option<i64> {
    let (&first, rest) = bytes.split_off(..len(*bytes.first()?))?.split_first()?;
    let magnitude = || rest.iter().fold(0, |sum, &byte| sum << 8 | i64::from(byte));
    Some(match i64::from(first as i8) {
        small @ LEAST_SMALL.. => small,
        NEGATIVE_BASE.. => magnitude(),
        _ => !magnitude(),
    })
}
