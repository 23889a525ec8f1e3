//! `-reducer aggregate`: a key such as `LongValueSum:sacks` names the function for its values.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use millrun::types::Buffer;
use millrun::{Settings, Text};

use super::{Builtin, parse};
use crate::record::{Sink, Writable, excerpt, text_of};
use crate::role::Role;
use crate::{java, names};

const WHOLE: &str = "a whole number";

/// Whole numbers have 128 bits, so that a sum of 64-bit ones cannot wrap.
#[derive(Clone)]
enum Total {
    LongSum(i128),
    LongMax(i128),
    LongMin(i128),
    DoubleSum(f64),
    StringMax(Option<Vec<u8>>),
    StringMin(Option<Vec<u8>>),
    Unique(BTreeMap<Vec<u8>, i128>),
    Histogram(BTreeMap<Vec<u8>, i128>),
}

const FUNCTIONS: [(&str, Total); 8] = [
    ("LongValueSum", Total::LongSum(0)),
    ("LongValueMax", Total::LongMax(i128::MIN)),
    ("LongValueMin", Total::LongMin(i128::MAX)),
    ("DoubleValueSum", Total::DoubleSum(0.0)),
    ("StringValueMax", Total::StringMax(None)),
    ("StringValueMin", Total::StringMin(None)),
    ("UniqValueCount", Total::Unique(BTreeMap::new())),
    ("ValueHistogram", Total::Histogram(BTreeMap::new())),
];

pub struct Aggregate {
    role: Role,
    /// `UniqValueCount` takes no more values once it has more than this.
    max_unique: usize,
    key: Vec<u8>,
    /// Where the name starts in `key`, after the function and its colon.
    name_start: usize,
    total: Option<Total>,
    scratch: Buffer,
}

impl Aggregate {
    pub fn new(role: Role, settings: &Settings) -> Result<Self> {
        let max_unique = settings.parse(names::MAX_UNIQUE_VALUES)?.unwrap_or(usize::MAX);
        let (key, scratch) = Default::default();
        Ok(Self { role, max_unique, key, name_start: 0, total: None, scratch })
    }

    fn start(&mut self) -> Result<Total> {
        let function = memchr::memchr(b':', &self.key).map(|colon| &self.key[..colon]);
        let is_named =
            |name: &str| function.is_some_and(|f| f.eq_ignore_ascii_case(name.as_bytes()));
        let found = FUNCTIONS.into_iter().find(|(name, _)| is_named(name));
        let (name, total) = found.with_context(|| {
            format!(
                "the key {} names no aggregate function\n\
                 help: start each key with one of these and a colon: {}",
                excerpt(&self.key),
                FUNCTIONS.map(|(name, _)| name).join(", ")
            )
        })?;
        self.name_start = name.len() + 1;
        Ok(total)
    }
}

impl Builtin for Aggregate {
    fn put(&mut self, key: Writable, value: Writable, sink: &mut dyn Sink) -> Result<()> {
        if *text_of(key, &mut self.scratch) != *self.key {
            self.finish(sink)?;
            text_of(key, &mut self.scratch).clone_into(&mut self.key);
        }
        let total = match &mut self.total {
            Some(total) => total,
            None => {
                let total = self.start()?;
                self.total.insert(total)
            }
        };
        if matches!(total, Total::Unique(values) if values.len() > self.max_unique) {
            return Ok(());
        }
        (total.add(text_of(value, &mut self.scratch)))
            .with_context(|| format!("cannot aggregate {}", excerpt(&self.key)))
    }

    fn finish(&mut self, sink: &mut dyn Sink) -> Result<()> {
        let Some(total) = self.total.take() else { return Ok(()) };
        let is_final = self.role == Role::Reducer;
        let key = Writable::Text(&self.key[if is_final { self.name_start } else { 0 }..]);
        let out = &mut self.scratch;
        let mut put = |value: &dyn Text| {
            out.clear();
            value.write_text(out);
            sink.put(key, Writable::Text(out))
        };
        match total {
            Total::LongSum(number) | Total::LongMax(number) | Total::LongMin(number) => {
                put(&number)
            }
            Total::DoubleSum(sum) => put(&Writable::Double(sum)),
            Total::StringMax(text) | Total::StringMin(text) => put(&text.unwrap_or_default()),
            Total::Unique(counts) if is_final => put(&counts.len()),
            Total::Unique(counts) => counts.keys().try_for_each(|value| put(value)),
            Total::Histogram(counts) if is_final => put(&summary(counts.into_values().collect())),
            Total::Histogram(counts) => counts.iter().try_for_each(|entry| put(&entry)),
        }
    }
}

impl Total {
    fn add(&mut self, value: &[u8]) -> Result<()> {
        let keep_if = |kept: &mut Option<Vec<u8>>, order| {
            if kept.as_ref().is_none_or(|kept| java::compare_strings(value, kept) == order) {
                value.clone_into(kept.get_or_insert_default());
            }
        };
        match self {
            Self::LongSum(sum) => add_to(sum, parse(value, WHOLE)?)?,
            Self::LongMax(most) => *most = parse::<i128>(value, WHOLE)?.max(*most),
            Self::LongMin(least) => *least = parse::<i128>(value, WHOLE)?.min(*least),
            Self::DoubleSum(sum) => *sum += parse_double(value)?,
            Self::StringMax(kept) => keep_if(kept, std::cmp::Ordering::Greater),
            Self::StringMin(kept) => keep_if(kept, std::cmp::Ordering::Less),
            Self::Unique(counts) => count(counts, value, 1)?,
            Self::Histogram(counts) => match memchr::memrchr(b'\t', value) {
                Some(tab) => count(counts, &value[..tab], parse(&value[tab + 1..], WHOLE)?)?,
                None => count(counts, value, 1)?,
            },
        }
        Ok(())
    }
}

fn add_to(sum: &mut i128, number: i128) -> Result<()> {
    *sum = sum.checked_add(number).context("the sum does not fit in 128 bits")?;
    Ok(())
}

fn count(counts: &mut BTreeMap<Vec<u8>, i128>, value: &[u8], times: i128) -> Result<()> {
    match counts.get_mut(value) {
        Some(count) => add_to(count, times),
        None => add_to(counts.entry(value.to_vec()).or_default(), times),
    }
}

/// Java allows blanks around a number, and a letter for its type after it.
fn parse_double(text: &[u8]) -> Result<f64> {
    match text.trim_ascii() {
        [number @ .., b'd' | b'D' | b'f' | b'F']
            if number.last().is_some_and(u8::is_ascii_digit) =>
        {
            parse(number, "a number")
        }
        number => parse(number, "a number"),
    }
}

/// How many counts there are, then their least, median, greatest, mean and standard deviation.
fn summary(mut counts: Vec<i128>) -> impl Text {
    counts.sort_unstable();
    let len = counts.len();
    let mean = counts.iter().map(|&count| count as f64).sum::<f64>() / len as f64;
    let squares: f64 = counts.iter().map(|&count| (count as f64 - mean).powi(2)).sum();
    let deviation = Writable::Double((squares / len as f64).sqrt());
    (len, counts[0], counts[len / 2], counts[len - 1], Writable::Double(mean), deviation)
}
