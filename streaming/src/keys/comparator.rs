//! Hadoop's `KeyFieldBasedComparator`, as bytes that sort the way it compares.

use anyhow::Result;
use millrun::Settings;
use millrun::types::Buffer;

use super::spec::{KeyOptions, KeySpec};
use crate::classes::Classes;
use crate::names;
use crate::separator::Separator;

/// The first byte of a spec's encoding.
const MISSING: u8 = 0;
const NEGATIVE: u8 = 1;
const ZERO: u8 = 2;
const POSITIVE: u8 = 3;
const TEXT: u8 = 1;

/// Each with whether it reads key specs.
pub const COMPARATORS: Classes<bool> = Classes {
    place: "comparator",
    known: &[("KeyFieldBasedComparator", true), ("Text$Comparator", false)],
};

pub struct FieldOrder {
    specs: Vec<KeySpec>,
    separator: Separator,
}

impl FieldOrder {
    /// None if keys sort in their own order.
    pub fn of(settings: &Settings) -> Result<Option<Self>> {
        let Some(class) = settings.get(names::COMPARATOR) else { return Ok(None) };
        if !COMPARATORS.get(class)? {
            return Ok(None);
        }
        let specs = KeyOptions::of(settings, names::COMPARATOR_OPTIONS)?.specs;
        let separator = Separator::of(settings, names::KEY_FIELD_SEPARATOR);
        Ok((!specs.is_empty()).then_some(Self { specs, separator }))
    }

    /// Drops the specs after `first`, or returns false if it does not start with those.
    pub fn keep_only(&mut self, first: &[KeySpec]) -> bool {
        self.specs.truncate(first.len());
        self.specs.iter().map(KeySpec::place).eq(first.iter().map(KeySpec::place))
    }

    /// Appends what `key` sorts by. No such encoding is the start of another.
    pub fn encode(&self, key: &[u8], out: &mut Buffer) {
        for spec in &self.specs {
            let start = out.len();
            match spec.select(key, &self.separator) {
                None => out.put_array([MISSING]),
                Some(field) if spec.numeric => put_number(field, out),
                Some(field) => put_text(field, out),
            }
            if spec.reverse {
                invert_from(start, out);
            }
        }
    }
}

fn put_text(mut text: &[u8], out: &mut Buffer) {
    out.put_array([TEXT]);
    while let Some(nul) = memchr::memchr(0, text) {
        out.put(&text[..=nul]);
        out.put_array([1]);
        text = &text[nul + 1..];
    }
    out.put(text);
    out.put_array([0, 0]);
}

/// Reads `-?DIGITS.DIGITS` up to the first other byte, exactly and at any length.
fn put_number(text: &[u8], out: &mut Buffer) {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let mut whole = leading_digits(unsigned);
    let mut fraction = unsigned[whole.len()..].strip_prefix(b".").map_or(&[][..], leading_digits);
    while let [b'0', rest @ ..] = whole {
        whole = rest;
    }
    while let [rest @ .., b'0'] = fraction {
        fraction = rest;
    }
    if whole.is_empty() && fraction.is_empty() {
        return out.put_array([ZERO]);
    }
    let is_negative = unsigned.len() < text.len();
    out.put_array([if is_negative { NEGATIVE } else { POSITIVE }]);
    let magnitude = out.len();
    out.put_array([whole.len().min(255) as u8]);
    if whole.len() >= 255 {
        out.put_array((whole.len() as u32).to_be_bytes());
    }
    out.put(whole);
    out.put(fraction);
    out.put_array([0]);
    if is_negative {
        invert_from(magnitude, out);
    }
}

fn leading_digits(text: &[u8]) -> &[u8] {
    &text[..text.iter().take_while(|byte| byte.is_ascii_digit()).count()]
}

fn invert_from(start: usize, out: &mut Buffer) {
    out.as_mut_slice()[start..].iter_mut().for_each(|byte| *byte = !*byte);
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks that the keys of each inner list tie, and that the lists ascend.
    fn assert_ascending(options: &str, ranks: &[&[&str]]) {
        let specs = KeyOptions::parse(options).unwrap().specs;
        let order = FieldOrder { specs, separator: Separator::new(",") };
        let encode = |key: &str| {
            let mut out = Buffer::default();
            order.encode(key.as_bytes(), &mut out);
            out.to_vec()
        };
        let keys = || (0..).zip(ranks).flat_map(|(rank, keys)| keys.iter().map(move |k| (rank, k)));
        for ((a_rank, a), (b_rank, b)) in keys().flat_map(|a| keys().map(move |b| (a, b))) {
            assert_eq!(encode(a).cmp(&encode(b)), i32::cmp(&a_rank, &b_rank), "{a:?} and {b:?}");
        }
    }

    #[test]
    fn numbers_sort_by_value_at_any_length() {
        let (long, longer) = ("9".repeat(255), "1".repeat(256));
        let mut ranks: Vec<&[&str]> = vec![
            &["-10"],
            &["-1.55"],
            &["-1.5", "-01.50"],
            &["-1"],
            &["0", "-0", "0.0", "x", "+5", " 5"],
            &[".5", "0.5"],
            &["7", "007", "7.", "7e3"],
            &["10"],
        ];
        let huge = [[long.as_str()], [longer.as_str()]];
        ranks.extend(huge.iter().map(|keys| &keys[..]));
        assert_ascending("-n", &ranks);
        ranks.reverse();
        assert_ascending("-nr", &ranks);
    }

    #[test]
    fn a_later_spec_only_breaks_ties() {
        let ranks: [&[&str]; 6] =
            [&["a,b"], &["a,a\0"], &["a,a"], &["a", "a,"], &["a\0,z"], &["a\x01,z"]];
        assert_ascending("-k1,1 -k2,2r", &ranks);
    }
}
