//! A job's input and output paths.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result, ensure};
use millrun::model::expansion::expand_value;
use millrun::model::{Location, settings};
use millrun::{Settings, store};

use super::Arguments;
use crate::names;

/// The input paths. Commands are told them through a setting.
pub fn inputs(arguments: &Arguments, settings: &mut Settings) -> Result<Vec<OsString>> {
    ensure!(arguments.has("input"), "the job has no input\nhelp: name it with -input PATH");
    let lists = settings.get(names::INPUT_DIR).map(OsStr::new).into_iter();
    let mut paths = Vec::new();
    for list in lists.chain(arguments.all("input")) {
        let list = expanded(list, names::INPUT_DIR, settings);
        paths.extend(split_list(&list, settings).into_iter().map(OsString::from));
    }
    let uri =
        |path| Ok(Location::resolve(path, settings)?.uri().to_string_lossy().replace(',', "\\,"));
    let uris = paths.iter().map(uri).collect::<Result<Vec<_>>>()?;
    settings.set(names::INPUT_DIR, uris.join(","));
    Ok(paths)
}

pub fn output(arguments: &Arguments, settings: &Settings) -> Result<Location> {
    let path = (arguments.first("output"))
        .context("the job has no output directory\nhelp: name a new one with -output DIR")?;
    Location::resolve(expanded(path, settings::OUTPUT_DIR, settings), settings)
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
