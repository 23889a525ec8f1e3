//! The options that every job takes, wherever they stand on its command line.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Location, Settings, settings};

/// A file for the distributed cache. Tasks find it in their working directory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CacheFile {
    pub location: Location,
    pub name: String,
    pub kind: CacheKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CacheKind {
    /// A file or a directory, as it is.
    Plain,
    /// A zip or tar file, unpacked into a directory.
    Archive,
}

impl CacheFile {
    /// Parses `PATH` or `PATH#NAME`.
    pub fn parse(text: &str, kind: CacheKind) -> Result<Self> {
        Self::locate(text, kind, |path| Location::parse(path))
    }

    /// As [`Self::parse`], for a path that may be in the default file system.
    pub fn resolve(text: &str, kind: CacheKind, settings: &Settings) -> Result<Self> {
        Self::locate(text, kind, |path| Location::resolve(path, settings))
    }

    fn locate(text: &str, kind: CacheKind, at: impl Fn(&str) -> Result<Location>) -> Result<Self> {
        let whole = at(text)?;
        let (location, name) = match text.rsplit_once('#') {
            Some((path, name)) if !whole.local_path().is_some_and(Path::exists) => {
                (at(path)?, Some(name))
            }
            _ => (whole, None),
        };
        let name = name.or(location.path().file_name().and_then(OsStr::to_str)).unwrap_or_default();
        ensure!(
            !matches!(name, "" | "." | "..") && !name.contains('/'),
            "cannot ship {text}: {name:?} is not a plain file name\nhelp: name it, as in PATH#NAME"
        );
        Ok(Self { name: name.to_owned(), location, kind })
    }
}

/// A run that writes no output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trial {
    DryRun,
    /// On this many records of each input.
    Sample(u64),
}

#[derive(Debug, Default)]
pub struct GenericOptions {
    pub settings: Settings,
    pub cache: Vec<CacheFile>,
    pub jobtracker: Option<String>,
    pub secret_file: Option<PathBuf>,
    pub resume: bool,
    /// Where to write the job's page.
    pub report: Option<PathBuf>,
    pub detach: bool,
    pub trial: Option<Trial>,
    /// What is left for the job itself.
    pub rest: Vec<OsString>,
}

impl GenericOptions {
    /// Takes the generic options out of `args`. Everything from `--` on is left alone.
    pub fn extract(args: impl IntoIterator<Item = OsString>) -> Result<Self> {
        let mut options = Self::default();
        let mut args = args.into_iter();
        while let Some(arg) = args.next() {
            let text = arg.to_str().unwrap_or_default();
            let (flag, attached) = match text.split_once('=') {
                Some(_) if text.starts_with("-D") => ("-D", Some(&text[2..])),
                Some((flag, value)) if flag.starts_with("--") => (flag, Some(value)),
                _ => (text, None),
            };
            let mut value = || match attached {
                Some(value) => Ok(value.to_owned()),
                None => (args.next().and_then(|value| value.into_string().ok()))
                    .with_context(|| format!("{flag} needs a value in UTF-8")),
            };
            match flag {
                "-D" => {
                    let setting = value()?;
                    let (name, value) = (setting.split_once('='))
                        .with_context(|| format!("-D takes NAME=VALUE, not {setting:?}"))?;
                    options.settings.set(name.trim(), value);
                }
                "-files" | "--files" => options.ship(&value()?, CacheKind::Plain)?,
                "-archives" | "--archives" => options.ship(&value()?, CacheKind::Archive)?,
                "-fs" | "--fs" => options.settings.set(settings::DEFAULT_FS, value()?),
                "-jt" | "--jobtracker" => options.jobtracker = Some(value()?),
                "--secret-file" => options.secret_file = Some(value()?.into()),
                "--report" => options.report = Some(value()?.into()),
                "--resume" => options.resume = true,
                "--detach" => options.detach = true,
                "--dry-run" => options.try_out(Trial::DryRun)?,
                "--sample" => {
                    let records = value()?.parse().ok().filter(|&records| records > 0);
                    let records = records.context("--sample takes a number of records, from 1")?;
                    options.try_out(Trial::Sample(records))?
                }
                "--" => options.rest.extend([arg].into_iter().chain(args.by_ref())),
                _ => options.rest.push(arg),
            }
        }
        Ok(options)
    }

    fn try_out(&mut self, trial: Trial) -> Result<()> {
        ensure!(self.trial.replace(trial).is_none(), "give only one of --dry-run and --sample");
        Ok(())
    }

    fn ship(&mut self, list: &str, kind: CacheKind) -> Result<()> {
        for text in list.split(',').filter(|text| !text.is_empty()) {
            self.cache.push(CacheFile::parse(text, kind)?);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_found_anywhere_before_a_double_dash() {
        let line = "in -D a=1=2 -Db=3 --jobtracker=h:1 -files /x/y#z out -- -D c=4";
        let options = GenericOptions::extract(line.split(' ').map(OsString::from)).unwrap();
        assert_eq!(options.settings.iter().collect::<Vec<_>>(), [("a", "1=2"), ("b", "3")]);
        assert_eq!(options.jobtracker.as_deref(), Some("h:1"));
        assert_eq!(options.cache[0].name, "z");
        assert_eq!(options.rest, ["in", "out", "--", "-D", "c=4"]);
    }
}
