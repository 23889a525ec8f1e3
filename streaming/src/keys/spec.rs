//! Key specs such as `-k2,2nr`, which pick the parts of a key to sort or partition on.

use anyhow::{Context, Result};
use millrun::Settings;

use crate::separator::Separator;

/// A place in a key. Fields and bytes count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Position {
    field: usize,
    byte: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeySpec {
    start: Position,
    /// Field 0 is the end of the key, and byte 0 the end of its field.
    end: Position,
    pub numeric: bool,
    pub reverse: bool,
}

/// What a comparator's or a partitioner's options say.
#[derive(Debug, Default)]
pub struct KeyOptions {
    pub specs: Vec<KeySpec>,
    /// Words that Hadoop passes over in silence.
    pub ignored: Vec<String>,
}

impl KeyOptions {
    pub fn of(settings: &Settings, name: &str) -> Result<Self> {
        Self::parse(settings.get(name).unwrap_or_default()).with_context(|| format!("in {name}"))
    }

    pub fn parse(text: &str) -> Result<Self> {
        let mut options = Self::default();
        let mut whole = KeySpec::fields_up_to(0);
        let mut words = text.split_ascii_whitespace();
        while let Some(word) = words.next() {
            let spec = match word {
                "-n" | "-r" | "-nr" => {
                    whole.take_flags(&word[1..]);
                    continue;
                }
                "-k" => words.next(),
                _ => word.strip_prefix("-k"),
            };
            match spec {
                Some(spec) => options.specs.push(KeySpec::parse(spec).with_context(|| {
                    format!(
                        "-k{spec} is not a key spec\n\
                         help: write -kFIELD[.BYTE][,FIELD[.BYTE]][n][r], as in -k1,1 -k2,2nr"
                    )
                })?),
                None => options.ignored.push(word.to_owned()),
            }
        }
        for spec in options.specs.iter_mut().filter(|spec| !spec.numeric && !spec.reverse) {
            (spec.numeric, spec.reverse) = (whole.numeric, whole.reverse);
        }
        if options.specs.is_empty() && !text.is_empty() {
            options.specs.push(whole);
        }
        Ok(options)
    }
}

impl KeySpec {
    pub fn fields_up_to(last: usize) -> Self {
        let (start, end) = (Position { field: 1, byte: 1 }, Position { field: last, byte: 0 });
        Self { start, end, numeric: false, reverse: false }
    }

    /// What it selects, without how that sorts.
    pub fn place(&self) -> Self {
        Self { numeric: false, reverse: false, ..*self }
    }

    pub fn first_field(&self) -> usize {
        self.start.field
    }

    fn parse(text: &str) -> Option<Self> {
        let mut spec = Self::fields_up_to(0);
        let (start, end) = text.split_once(',').unwrap_or((text, "0"));
        spec.start = spec.parse_position(start, 1)?;
        spec.end = spec.parse_position(end, 0)?;
        Some(spec)
    }

    fn parse_position(&mut self, text: &str, default_byte: usize) -> Option<Position> {
        let numbers = text.trim_end_matches(['n', 'r']);
        self.take_flags(&text[numbers.len()..]);
        let number = |text: &str| text.parse::<u32>().ok().map(|number| number as usize);
        Some(match numbers.split_once('.') {
            Some((field, byte)) => Position { field: number(field)?, byte: number(byte)? },
            None => Position { field: number(numbers)?, byte: default_byte },
        })
    }

    fn take_flags(&mut self, flags: &str) {
        self.numeric |= flags.contains('n');
        self.reverse |= flags.contains('r');
    }

    /// The selected bytes, or `None` if the key ends before they start. As in Hadoop, a byte
    /// position may run past the end of its field.
    #[inline]
    pub fn select<'k>(&self, key: &'k [u8], separator: &Separator) -> Option<&'k [u8]> {
        let start = separator.field_start(key, self.start.field)? + self.start.byte;
        let start = start.checked_sub(1).filter(|&start| start < key.len())?;
        let end = match self.end {
            Position { field: 0, .. } => None,
            Position { field, byte: 0 } => separator.find_nth(key, field),
            Position { field, byte } => separator.field_start(key, field).map(|at| at + byte),
        };
        Some(&key[start..end.unwrap_or(key.len()).clamp(start, key.len())])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select(options: &str, separator: &str, key: &str) -> Option<String> {
        let spec = KeyOptions::parse(options).unwrap().specs[0];
        let selected = spec.select(key.as_bytes(), &Separator::new(separator))?;
        Some(String::from_utf8(selected.to_vec()).unwrap())
    }

    #[test]
    fn specs_select_fields_and_bytes() {
        for (options, expected) in [
            ("-k2,2", Some("cde")),
            ("-k 2", Some("cde,,f,")),
            ("-k1,2", Some("ab,cde")),
            ("-k2.2,2.3", Some("de")),
            ("-k1.2,1.5", Some("b,cd")),
            ("-k3,3", Some("")),
            ("-k2,1", Some("")),
            ("-k4,9", Some("f,")),
            ("-k5,5", None),
            ("-k6", None),
            ("-r", Some("ab,cde,,f,")),
        ] {
            assert_eq!(select(options, ",", "ab,cde,,f,").as_deref(), expected, "{options}");
        }
        assert_eq!(select("-k3,3", "::", "a::b::c::d").as_deref(), Some("c"));
    }

    #[test]
    fn outer_flags_reach_only_specs_without_their_own() {
        let specs = KeyOptions::parse("-k1,1 -nr -k2n,2").unwrap().specs;
        let flags: Vec<_> = specs.iter().map(|spec| (spec.numeric, spec.reverse)).collect();
        assert_eq!(flags, [(true, true), (true, false)]);
    }

    #[test]
    fn stray_words_are_ignored_and_broken_specs_refused() {
        let options = KeyOptions::parse("k1,1 -rn").unwrap();
        assert_eq!(options.specs, [KeySpec::fields_up_to(0)]);
        assert_eq!(options.ignored, ["k1,1", "-rn"]);
        for broken in ["-kx", "-k1,", "-k1,2,3", "-k1.,2", "-k1,1g"] {
            assert!(KeyOptions::parse(broken).is_err(), "{broken}");
        }
    }
}
