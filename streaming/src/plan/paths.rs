//! A job's input and output paths.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result, ensure};
use millrun::model::expansion::expand_value;
use millrun::model::{Location, settings};
use millrun::{Settings, store};

use super::Arguments;
use crate::names;

/// The paths that a setting names, which come before those of the options.
pub fn preset_inputs(arguments: &Arguments, settings: &Settings) -> Result<Vec<OsString>> {
    ensure!(arguments.has("input"), "the job has no input\nhelp: name it with -input PATH");
    Ok(settings.get(names::INPUT_DIR).map(|it| list(it.as_ref(), settings)).unwrap_or_default())
}

/// The paths in the value of an option.
pub fn list(value: &OsStr, settings: &Settings) -> Vec<OsString> {
    let list = expanded(value, names::INPUT_DIR, settings);
    split_list(&list, settings).into_iter().map(OsString::from).collect()
}

/// Commands are told the input paths through a setting.
pub fn note_inputs<'a>(
    paths: impl Iterator<Item = &'a OsString>,
    settings: &mut Settings,
) -> Result<()> {
    let uri =
        |path| Ok(Location::resolve(path, settings)?.uri().to_string_lossy().replace(',', "\\,"));
    let uris = paths.map(uri).collect::<Result<Vec<_>>>()?;
    settings.set(names::INPUT_DIR, uris.join(","));
    Ok(())
}

pub fn output(arguments: &Arguments, settings: &Settings) -> Result<Location> {
    let path = (arguments.first("output"))
        .context("the job has no output directory\nhelp: name a new one with -output DIR")?;
    kept_output(path, settings)
}

pub fn kept_output(path: impl AsRef<OsStr>, settings: &Settings) -> Result<Location> {
    Location::resolve(expanded(path.as_ref(), settings::OUTPUT_DIR, settings), settings)
}

/// Hadoop keeps the paths in settings, so they may refer to others.
fn expanded(path: &OsStr, name: &str, settings: &Settings) -> OsString {
    path.to_str().map_or(path.into(), |path| expand_value(path, name, settings).into())
}

/// Cuts at the commas outside braces, unless `list` is the name of a file.
fn split_list<'a>(list: &'a OsStr, settings: &Settings) -> Vec<&'a OsStr> {
    let exists = |whole: Location| store::of(&whole).stat(whole.path()).is_ok();
    if list.as_bytes().contains(&b',') && Location::resolve(list, settings).is_ok_and(exists) {
        return vec![list];
    }
    store::glob::split_at_commas(list.as_bytes()).into_iter().map(OsStr::from_bytes).collect()
}
