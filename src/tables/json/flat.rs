//! Finds fields in the commonest kind of line, an object of scalars, faster than a full parser can.
//! Any other line, valid or not, is left to that parser.

use std::ops::Range;

use crate::sys::byte_mask;

/// `None` unless `line` is such an object, and has none of `names` twice. `spans` start empty.
#[inline]
pub fn pick(line: &[u8], names: &[String], spans: &mut [Range<usize>]) -> Option<()> {
    // Without a branch, so that it is done on many bytes at once.
    let least = line.iter().fold(u8::MAX, |least, &byte| least.min(byte));
    (least >= b' ').then_some(())?;
    let mut at = after(line, 0, b'{')?;
    loop {
        let name_start = after(line, at, b'"')?;
        let name_end = next_mark(line, name_start).filter(|&end| line[end] == b'"')?;
        at = after(line, name_end + 1, b':')?;
        let start = at + usize::from(*line.get(at)? == b' ');
        at = match line.get(start..)? {
            [b'"', ..] => string_end(line, start + 1)?,
            [b't', b'r', b'u', b'e', ..] | [b'n', b'u', b'l', b'l', ..] => start + 4,
            [b'f', b'a', b'l', b's', b'e', ..] => start + 5,
            _ => number_end(line, start)?,
        };
        for (name, span) in names.iter().zip(&mut *spans) {
            if name.as_bytes() == &line[name_start..name_end] {
                (std::mem::replace(span, start..at).end == 0).then_some(())?;
            }
        }
        match line[at..] {
            [b',', ..] => at += 1,
            [b'}'] => return Some(()),
            _ => return None,
        }
    }
}

/// The place after `mark`, which must be at `at` or one space later.
#[inline(always)]
fn after(line: &[u8], at: usize, mark: u8) -> Option<usize> {
    match *line.get(at..)? {
        [first, ..] if first == mark => Some(at + 1),
        [b' ', second, ..] if second == mark => Some(at + 2),
        _ => None,
    }
}

/// The next quote or backslash.
#[inline(always)]
fn next_mark(line: &[u8], mut at: usize) -> Option<usize> {
    while let Some(block) = line[at..].first_chunk() {
        match byte_mask(block, b'"') | byte_mask(block, b'\\') {
            0 => at += block.len(),
            marks => return Some(at + marks.trailing_zeros() as usize),
        }
    }
    (at..line.len()).find(|&at| matches!(line[at], b'"' | b'\\'))
}

#[inline(always)]
fn string_end(line: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at = next_mark(line, at)?;
        at += match &line[at..] {
            [b'"', ..] => return Some(at + 1),
            [_, b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [_, b'u', rest @ ..] if rest.get(..4)?.iter().all(u8::is_ascii_hexdigit) => 6,
            _ => return None,
        };
    }
}

/// Of a number without an exponent.
#[inline(always)]
fn number_end(line: &[u8], start: usize) -> Option<usize> {
    let digits_end = |from: usize| {
        (from..line.len()).find(|&at| !line[at].is_ascii_digit()).filter(|&end| end > from)
    };
    let first = start + usize::from(*line.get(start)? == b'-');
    let end = digits_end(first).filter(|&end| line[first] != b'0' || end == first + 1)?;
    if line[end] == b'.' { digits_end(end + 1) } else { Some(end) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    const FIELD: &str = r#" ?"(a|b|c|\\u0061)" ?: ?("(x|x{17}|é|\\[n"\\]|\\u00e9){0,3}"|-?[01]{1,2}(\.0)?|true|false|null)"#;

    proptest! {
        #![proptest_config(seeded(5_000))]

        #[test]
        fn whatever_it_takes_the_full_parser_reads_alike(
            fields in prop::collection::vec(FIELD, 0..4),
            (place, removed, added) in (any::<prop::sample::Index>(), 0..2usize, r#"[\\",:{}\t.0eu -]?"#),
        ) {
            let mut line: Vec<_> = format!("{{{}}}", fields.join(",")).chars().collect();
            let at = place.index(line.len());
            line.splice(at..at + removed, added.chars());
            let (line, names) = (String::from_iter(line), ["a".into(), "b".into()]);
            let (mut found, mut expected) = ([0..0, 0..0], [0..0, 0..0]);
            if pick(line.as_bytes(), &names, &mut found).is_some() {
                prop_assert!(super::super::pick(&line, &names, &mut expected).is_ok());
                prop_assert_eq!(found, expected);
            }
        }
    }

    #[test]
    fn it_takes_what_python_and_serde_write() {
        for line in [r#"{"a": "x\n\u00e9", "b": -0.5}"#, r#"{"b":null,"a":10}"#] {
            assert!(pick(line.as_bytes(), &["a".into()], &mut [const { 0..0 }; 1]).is_some());
        }
    }
}
