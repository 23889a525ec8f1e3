//! Rewrites the paths on a streaming command line, so that they mean what they do to `hadoop fs`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;
use millrun::Settings;
use millrun::store::glob::split_at_commas;

use crate::fs::{DEFAULT_FS, Namespace, hadoop_user};

/// What an argument holds.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Holds {
    /// One path or, if `is_list`, several. Unless `is_local`, one without a scheme is in the
    /// default file system.
    Paths { is_list: bool, is_local: bool },
    /// The URI of the default file system.
    DefaultFs,
    /// `NAME=VALUE`.
    Setting,
}

const PATH: Holds = Holds::Paths { is_list: false, is_local: false };
const LIST: Holds = Holds::Paths { is_list: true, is_local: false };
const LOCAL_LIST: Holds = Holds::Paths { is_list: true, is_local: true };

/// The settings that hold paths, by their current names.
const PATH_SETTINGS: [(&str, Holds); 5] = [
    ("mapreduce.input.fileinputformat.inputdir", LIST),
    ("mapreduce.job.cache.archives", LIST),
    ("mapreduce.job.cache.files", LIST),
    ("tmparchives", LOCAL_LIST),
    ("tmpfiles", LOCAL_LIST),
];

/// An argument, cut before the part that may have to change.
struct Value<'a> {
    start: &'a [u8],
    text: &'a OsStr,
    holds: Option<Holds>,
}

pub fn translate(mut names: Namespace, args: &[OsString]) -> Result<Vec<OsString>> {
    let values = classify(args);
    for value in values.iter().filter(|value| value.holds == Some(Holds::DefaultFs)) {
        names.set_default(value.text)?;
    }
    let mut translated = vec![
        // Tells `hadoop fs` in a task whose home to use.
        format!("-Dmapreduce.job.user.name={}", hadoop_user().display()).into(),
        // Overrides a `-conf` file that names the old HDFS.
        format!("-D{}=file:///", DEFAULT_FS[0]).into(),
    ];
    for Value { start, text, holds } in values {
        let text = match holds {
            Some(Holds::Paths { is_local: true, .. }) if !text.to_string_lossy().contains(":/") => {
                text.into()
            }
            Some(Holds::Paths { is_list, is_local: true }) => {
                paths(&names.with_local_default(), text, is_list)?
            }
            Some(Holds::Paths { is_list, is_local: false }) => paths(&names, text, is_list)?,
            Some(Holds::DefaultFs) => "file:///".into(),
            _ => text.into(),
        };
        translated.push([OsStr::from_bytes(start), &text].into_iter().collect());
    }
    Ok(translated)
}

/// An option's values are the arguments up to the next one that starts with `-`.
fn classify(args: &[OsString]) -> Vec<Value<'_>> {
    let mut option = None;
    let mut values = Vec::new();
    for arg in args {
        let bytes = arg.as_bytes();
        let (value_start, holds) = match bytes {
            [b'-', b'D', _, ..] => {
                option = None;
                (2, Some(Holds::Setting))
            }
            _ if bytes.starts_with(b"--files=") => (8, Some(LOCAL_LIST)),
            _ if bytes.starts_with(b"--archives=") => (11, Some(LOCAL_LIST)),
            [b'-', b'-', name @ ..] | [b'-', name @ ..] => {
                option = value_of(name);
                (0, None)
            }
            _ if option.is_none()
                && matches!(&*bytes.to_ascii_lowercase(), b"dumptb" | b"loadtb") =>
            {
                option = Some(PATH);
                (0, None)
            }
            // Such an option has one value, and `dumptb` may follow it.
            _ if matches!(option, Some(Holds::Setting | Holds::DefaultFs)) => (0, option.take()),
            _ => (0, option),
        };
        let (value_start, holds) = match (holds, memchr::memchr(b'=', bytes)) {
            (Some(Holds::Setting), Some(equals)) => {
                (equals + 1, setting(&String::from_utf8_lossy(&bytes[value_start..equals])))
            }
            _ => (value_start, holds),
        };
        let (start, text) = bytes.split_at(value_start);
        values.push(Value { start, text: OsStr::from_bytes(text), holds });
    }
    values
}

fn value_of(option: &[u8]) -> Option<Holds> {
    match option {
        b"input" | b"cacheFile" | b"cacheArchive" => Some(LIST),
        b"output" => Some(PATH),
        b"files" | b"archives" => Some(LOCAL_LIST),
        b"fs" | b"dfs" => Some(Holds::DefaultFs),
        b"D" | b"jobconf" => Some(Holds::Setting),
        _ => None,
    }
}

fn setting(name: &str) -> Option<Holds> {
    // `Settings` knows the old names.
    let mut given = Settings::default();
    given.set(name.trim(), "");
    let known = DEFAULT_FS.map(|name| (name, Holds::DefaultFs)).into_iter().chain(PATH_SETTINGS);
    known.into_iter().find(|(name, _)| given.get(name).is_some()).map(|(_, holds)| holds)
}

fn paths(names: &Namespace, text: &OsStr, is_list: bool) -> Result<OsString> {
    let in_job = |text: &[u8]| -> Result<OsString> {
        if text.is_empty() {
            return Ok(OsString::new());
        }
        Ok(names.place(OsStr::from_bytes(text))?.name_in_jobs())
    };
    // Streaming drops a pair of double quotes around a whole value.
    let text = text.as_bytes();
    let text = text.strip_prefix(b"\"").and_then(|it| it.strip_suffix(b"\"")).unwrap_or(text);
    let whole = in_job(text)?;
    if !is_list || Path::new(&whole).exists() {
        return Ok(whole);
    }
    let paths = split_at_commas(text).into_iter().map(|path| {
        let meant = in_job(path)?;
        let typed = Path::new(OsStr::from_bytes(path));
        if typed.exists() && !Path::new(&meant).exists() {
            say!(
                "warning: {} is on the local disk, but not in HDFS\n\
                 help: copy it there with `hadoop fs -put`, or name it with a file:/// URI",
                typed.display()
            );
        }
        Ok(meant)
    });
    Ok(paths.collect::<Result<Vec<_>>>()?.join(",".as_ref()))
}
