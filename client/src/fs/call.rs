//! A verb's description, and its command line.

use std::ffi::{OsStr, OsString};
use std::ops::RangeInclusive;

use anyhow::{Context, Result, ensure};

use super::shell::Shell;

/// A mistake on the command line, as opposed to a failure on some path.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Misuse(pub String);

pub struct Verb {
    pub name: &'static str,
    /// Both the help and the grammar: `[-x]` is a flag and `[-x VALUE]` an option. They come first.
    pub usage: &'static str,
    pub summary: &'static str,
    pub operands: RangeInclusive<usize>,
    pub run: fn(&mut Shell, &Call) -> Result<()>,
}

pub struct Call<'a> {
    /// A flag has an empty value.
    options: Vec<(&'a str, &'a str)>,
    pub operands: &'a [OsString],
}

impl Verb {
    /// Options end at the first operand.
    pub fn parse<'a>(&self, mut args: &'a [OsString]) -> Result<Call<'a>> {
        let mut options = Vec::new();
        while let [first, rest @ ..] = args
            && let Some(option) = first.to_str().filter(|it| it.starts_with('-') && it.len() > 1)
        {
            if self.usage.contains(&format!("[{option}]")) {
                options.push((option, ""));
                args = rest;
            } else if self.usage.contains(&format!("[{option} ")) {
                let value = rest.first().and_then(|value| value.to_str());
                options.push((option, value.context(Misuse(format!("{option} needs a value")))?));
                args = &rest[1..];
            } else if option == "--" {
                args = rest;
                break;
            } else {
                // As in `-chmod -w x` and `-find -name x`.
                let is_operand = self.usage.contains("MODE") || self.usage.contains("EXPRESSION");
                ensure!(is_operand, Misuse(format!("Illegal option {option}")));
                break;
            }
        }
        let (least, most, given) = (*self.operands.start(), *self.operands.end(), args.len());
        let miscount = |what, limit| Misuse(format!("{what}: expected {limit} but got {given}"));
        ensure!(given >= least, miscount("Not enough arguments", least));
        ensure!(given <= most, miscount("Too many arguments", most));
        ensure!(!args.iter().any(|arg| arg.is_empty()), Misuse("An argument is empty".into()));
        Ok(Call { options, operands: args })
    }
}

impl<'a> Call<'a> {
    pub fn has(&self, flag: &str) -> bool {
        self.value(flag).is_some()
    }

    pub fn value(&self, option: &str) -> Option<&'a str> {
        self.options.iter().rfind(|&&(given, _)| given == option).map(|&(_, value)| value)
    }

    /// The same call with one more flag, for the old verbs that imply one.
    pub fn with(&self, flag: &'a str) -> Self {
        Self { options: [&self.options[..], &[(flag, "")]].concat(), operands: self.operands }
    }

    /// The first operand as `parse` reads it, and the others.
    pub fn split_first<T>(
        &self,
        what: &str,
        parse: impl FnOnce(&'a str) -> Option<T>,
    ) -> Result<(T, &'a [OsString])> {
        let (first, rest) = self.operands.split_first().context(Misuse(format!("No {what}")))?;
        let value = first.to_str().and_then(parse);
        Ok((value.context(Misuse(format!("{first:?} is not a valid {what}")))?, rest))
    }

    /// The operands, or the home directory if there are none.
    pub fn paths_or_home(&self) -> Vec<&'a OsStr> {
        let home = self.operands.is_empty().then_some(OsStr::new("."));
        self.operands.iter().map(OsString::as_os_str).chain(home).collect()
    }
}
