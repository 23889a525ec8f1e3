//! Finds columns by the names that a job gives them.

use std::num::NonZeroUsize;

use anyhow::{Error, Result, anyhow, ensure};

/// A column of a CSV file. Text converts to a number if it is one, and otherwise to a name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Column {
    /// Counted from 1.
    Number(NonZeroUsize),
    Name(String),
}

impl Column {
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Name(name) => Some(name),
            Self::Number(_) => None,
        }
    }
}

impl From<&str> for Column {
    fn from(text: &str) -> Self {
        text.parse().map_or_else(|_| Self::Name(text.into()), Self::Number)
    }
}

/// Whether two names differ only as `unit_price` and `Unit Price` do.
pub fn are_alike(one: &str, other: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        let counts = |it: &char| !it.is_whitespace() && !matches!(it, '_' | '-');
        name.chars().filter(counts).flat_map(char::to_lowercase)
    }
    letters(one).eq(letters(other))
}

/// Where the column is that has the name `wanted` or, failing that, a name like it.
pub fn find(names: &[impl AsRef<str>], wanted: &str) -> Result<Option<usize>> {
    let tests: [fn(&str, &str) -> bool; 2] = [str::eq, are_alike];
    for is_match in tests {
        let mut found = (0..names.len()).filter(|&at| is_match(names[at].as_ref(), wanted));
        if let Some(first) = found.next() {
            ensure!(
                found.next().is_none(),
                "several columns are named {wanted:?}\nhelp: give each a name of its own"
            );
            return Ok(Some(first));
        }
    }
    Ok(None)
}

/// For each of `names`, the one of a struct's `fields` that it fills.
pub fn match_fields(
    names: &[impl AsRef<str>],
    fields: &'static [&'static str],
) -> Result<Vec<Option<&'static str>>> {
    let mut matched = vec![None; names.len()];
    for &field in fields {
        match find(names, field)? {
            Some(at) if matched[at].is_none() || names[at].as_ref() == field => {
                matched[at] = Some(field);
            }
            _ => {}
        }
    }
    match fields.first() {
        Some(field) if matched.iter().all(Option::is_none) => Err(missing(names, field)),
        _ => Ok(matched),
    }
}

pub fn missing(names: &[impl AsRef<str>], wanted: &str) -> Error {
    anyhow!("there is no column {wanted:?}\nhelp: the columns are {}", listed(names))
}

/// The first few, for a message.
pub fn listed(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 30;
    let shown = names.iter().take(SHOWN).map(|name| super::excerpt(name.as_ref().as_bytes()));
    shown.collect::<Vec<_>>().join(", ") + if names.len() > SHOWN { ", ..." } else { "" }
}
