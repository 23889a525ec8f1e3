//! Streaming's own options, as they were typed.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Error, Result, anyhow};

use super::warn;
use crate::names::nearest;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Takes {
    Nothing,
    /// One value. If the option is repeated, the first counts.
    One,
    /// One value each time.
    Each,
    /// All values up to the next option, each time.
    Many,
}

const OPTIONS: &[(&str, Takes)] = &[
    ("additionalconfspec", Takes::Each),
    ("aftermapper", Takes::Each),
    ("afterreducer", Takes::Each),
    ("background", Takes::Nothing),
    ("broadcast", Takes::Many),
    ("cacheArchive", Takes::Many),
    ("cacheFile", Takes::Many),
    ("cmdenv", Takes::Each),
    ("combiner", Takes::One),
    ("conf", Takes::Each),
    ("debug", Takes::Nothing),
    ("dfs", Takes::One),
    ("file", Takes::Many),
    ("folderby", Takes::One),
    ("groupby", Takes::One),
    ("h", Takes::Nothing),
    ("help", Takes::Nothing),
    ("info", Takes::Nothing),
    ("input", Takes::Many),
    ("inputformat", Takes::One),
    ("inputreader", Takes::One),
    ("io", Takes::One),
    ("jobconf", Takes::Each),
    ("join", Takes::One),
    ("lazyOutput", Takes::Nothing),
    ("libjars", Takes::Each),
    ("mapdebug", Takes::One),
    ("mapper", Takes::One),
    ("namedoutputs", Takes::Nothing),
    ("numReduceTasks", Takes::One),
    ("output", Takes::One),
    ("outputformat", Takes::One),
    ("partitioner", Takes::One),
    ("reducedebug", Takes::One),
    ("reducer", Takes::One),
    ("rightinput", Takes::Many),
    ("rightmapper", Takes::One),
    ("sortby", Takes::One),
    ("stagefiles", Takes::Many),
    ("tokenCacheFile", Takes::One),
    ("totalorder", Takes::Nothing),
    ("verbose", Takes::Nothing),
];

/// Each value with its option's name, in order. An option without values has an empty one.
pub struct Arguments<'a>(Vec<(&'static str, &'a OsStr)>);

impl<'a> Arguments<'a> {
    pub fn parse(args: &'a [OsString]) -> Result<Self> {
        let mut args = args.iter().map(OsString::as_os_str).peekable();
        args.next_if(|first| first.eq_ignore_ascii_case("streamjob"));
        let mut given = Vec::new();
        while let Some(arg) = args.next() {
            let (name, takes) = option(arg).ok_or_else(|| unexpected(arg, given.last()))?;
            if takes == Takes::Nothing {
                given.push((name, OsStr::new("")));
                continue;
            }
            let value = args.next_if(|value| option(value).is_none());
            given.push((name, unquoted(value.with_context(|| format!("-{name} needs a value"))?)));
            while let Some(value) =
                args.next_if(|value| takes == Takes::Many && !value.as_bytes().starts_with(b"-"))
            {
                given.push((name, unquoted(value)));
            }
        }
        Ok(Self(given))
    }

    pub fn takes_value(name: &str) -> bool {
        !OPTIONS.contains(&(name, Takes::Nothing))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &'a OsStr)> {
        self.0.iter().copied()
    }

    pub fn wants_help(&self) -> bool {
        ["h", "help", "info"].iter().any(|name| self.has(name))
    }

    pub fn has(&self, name: &str) -> bool {
        self.first(name).is_some()
    }

    pub fn first(&self, name: &str) -> Option<&'a OsStr> {
        self.all(name).next()
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &'a OsStr> {
        debug_assert!(OPTIONS.iter().any(|&(known, _)| known == name), "no option -{name}");
        self.0.iter().filter(move |&&(given, _)| given == name).map(|&(_, value)| value)
    }

    pub fn text(&self, name: &str) -> Result<Option<&'a str>> {
        Ok(self.texts(name)?.first().copied())
    }

    pub fn texts(&self, name: &str) -> Result<Vec<&'a str>> {
        let text = |value: &'a OsStr| {
            value.to_str().with_context(|| format!("-{name} needs a value in UTF-8, not {value:?}"))
        };
        self.all(name).map(text).collect()
    }

    /// The values of an option that takes `NAME=VALUE`. Any other is passed over, with a warning.
    pub fn pairs(&self, name: &str) -> Result<Vec<(&'a str, &'a str)>> {
        let pair = |text: &'a str| {
            let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
            if pair.is_none() {
                warn(format_args!("-{name} {text:?} has no effect\nhelp: write NAME=VALUE"));
            }
            pair
        };
        Ok(self.texts(name)?.into_iter().filter_map(pair).collect())
    }

    /// The options that count once but were given different values.
    pub fn repeated(&self) -> impl Iterator<Item = &'static str> {
        let differs = |name| self.all(name).any(|value| Some(value) != self.first(name));
        let single = OPTIONS.iter().filter(|&&(_, takes)| takes == Takes::One);
        single.map(|&(name, _)| name).filter(move |name| differs(name))
    }
}

fn option(arg: &OsStr) -> Option<(&'static str, Takes)> {
    let name = arg.to_str()?.strip_prefix('-')?;
    let name = name.strip_prefix('-').unwrap_or(name);
    OPTIONS.iter().copied().find(|&(known, _)| known == name)
}

/// Hadoop drops a pair of double quotes around a whole value, and launch scripts rely on it.
fn unquoted(value: &OsStr) -> &OsStr {
    match value.as_bytes() {
        [b'"', inner @ .., b'"'] if !inner.contains(&b'"') => OsStr::from_bytes(inner),
        _ => value,
    }
}

fn unexpected(arg: &OsStr, previous: Option<&(&str, &OsStr)>) -> Error {
    let text = arg.to_string_lossy();
    // Word processors turn a hyphen into a dash.
    let name = text.trim_start_matches(['-', '–', '—']);
    let known = OPTIONS.iter().map(|&(known, _)| known).chain(["files", "archives", "D"]);
    let meant = nearest(name, known, name.len() / 4).filter(|_| name.len() < text.len());
    let help = match (meant, previous) {
        (Some(known), _) => format!("did you mean -{known}?"),
        _ if text.trim().is_empty() => "look for a blank after a \\ that ends a line".into(),
        (_, Some((role @ ("mapper" | "combiner" | "reducer"), command))) => {
            format!("quote the whole command, as in -{role} '{} {text}'", command.display())
        }
        _ => "`millrun streaming -help` lists the options".into(),
    };
    anyhow!("unexpected argument {text:?}\nhelp: {help}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(line: &str) -> Vec<OsString> {
        line.split(' ').map(OsString::from).collect()
    }

    #[test]
    fn options_take_one_value_or_many() {
        let args = split(r#"streamjob -input a b --mapper "m" -input c -mapper n -lazyOutput"#);
        let arguments = Arguments::parse(&args).unwrap();
        assert_eq!(arguments.texts("input").unwrap(), ["a", "b", "c"]);
        assert_eq!(arguments.text("mapper").unwrap(), Some("m"));
        assert_eq!(arguments.repeated().collect::<Vec<_>>(), ["mapper"]);
        assert!(arguments.has("lazyOutput") && !arguments.has("verbose"));
    }

    #[test]
    fn a_slip_gets_its_own_advice() {
        for (line, advice) in [
            ("-input a -numreducetasks 2", "did you mean -numReduceTasks?"),
            ("–input a", "did you mean -input?"),
            ("-mapper python3 map.py", "-mapper 'python3 map.py'"),
            ("-mapper wc -l", "-mapper 'wc -l'"),
            ("-mapper -reducer cat", "-mapper needs a value"),
            ("-output a b", "lists the options"),
        ] {
            let error = Arguments::parse(&split(line)).err().unwrap().to_string();
            assert!(error.contains(advice), "{line}: {error}");
        }
    }
}
