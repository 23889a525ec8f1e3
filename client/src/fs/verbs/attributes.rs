//! Verbs that change permissions, owners, times and lengths.

use std::ffi::{OsStr, OsString};
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use millrun::store::{Change, Status};

use super::copy::Sink;
use crate::fs::call::{Call, Misuse};
use crate::fs::place::{Entry, NOT_FOUND, Place};
use crate::fs::shell::Shell;
use crate::fs::{glob, mode};

pub fn chmod(shell: &mut Shell, call: &Call) -> Result<()> {
    let (text, paths) = call.split_first("mode", |it| mode::apply(it, 0, false).map(|_| it))?;
    change_all(shell, call, paths, |status| {
        Change::Mode(mode::apply(text, status.mode, status.is_dir).unwrap_or(status.mode))
    })
}

pub fn chown(shell: &mut Shell, call: &Call) -> Result<()> {
    let (owners, paths) = call.split_first("owner", Some)?;
    let (user, group) = owners.split_once(':').unwrap_or((owners, ""));
    let [user, group] = [user, group].map(|name| Some(name).filter(|it| !it.is_empty()));
    change_all(shell, call, paths, |_| Change::Owner {
        user: user.map(Into::into),
        group: group.map(Into::into),
    })
}

pub fn chgrp(shell: &mut Shell, call: &Call) -> Result<()> {
    let (group, paths) = call.split_first("group", Some)?;
    change_all(shell, call, paths, |_| Change::Owner { user: None, group: Some(group.into()) })
}

/// With `-R`, links within a tree are left alone, so that the change stays in the tree.
fn change_all(
    shell: &mut Shell,
    call: &Call,
    paths: &[OsString],
    change: impl Fn(&Status) -> Change,
) -> Result<()> {
    shell.each_match(paths, |shell, top| {
        shell.walk(&top, &mut |_, Entry { place, status }| {
            if status.is_link && place.path != top.place.path {
                return Ok(false);
            }
            apply(place, change(status)).map(|()| call.has("-R"))
        })
    })
}

pub fn setrep(shell: &mut Shell, call: &Call) -> Result<()> {
    let (copies, paths) =
        call.split_first("number of copies", |it| it.parse().ok().filter(|&n: &u32| n > 0))?;
    shell.each_match(paths, |shell, top| {
        shell.walk(&top, &mut |shell, Entry { place, status }| {
            if !status.is_dir {
                apply(place, Change::Replication(copies))?;
                shell.print_about(format_args!("Replication {copies} set: "), place)?;
            }
            Ok(true)
        })
    })
}

pub fn truncate(shell: &mut Shell, call: &Call) -> Result<()> {
    let (len, paths) = call.split_first("length", |it| it.parse().ok())?;
    shell.each_match(paths, |shell, file| {
        file.check_is_file()?;
        if len > file.status.len {
            bail!(Misuse(format!("`{}' has only {} bytes", file.place, file.status.len)));
        }
        apply(&file.place, Change::Length(len))?;
        shell.print(format_args!("Truncated {} to length: {len}", file.place))
    })
}

pub fn touch(shell: &mut Shell, call: &Call) -> Result<()> {
    let time = match call.value("-t") {
        None => SystemTime::now(),
        Some(text) => (DateTime::strptime("%Y%m%d:%H%M%S", text))
            .and_then(|time| time.to_zoned_datetime(TimeZone::system()))
            .and_then(|time| time.timestamp().try_into())
            .context(Misuse(format!("{text:?} is not a time such as 20240131:235959")))?,
    };
    let both = call.has("-a") == call.has("-m");
    let [modified, accessed] = ["-m", "-a"].map(|flag| (both || call.has(flag)).then_some(time));
    shell.each(call.operands, |shell, text| {
        let files = matches_or_new(shell, text, !call.has("-c"))?;
        shell.each(files, |_, file| apply(&file.place, Change::Times { modified, accessed }))
    })
}

pub fn touchz(shell: &mut Shell, call: &Call) -> Result<()> {
    shell.each(call.operands, |shell, text| {
        let files = matches_or_new(shell, text, true)?;
        shell.each(files, |_, file| {
            file.check_is_file()?;
            if file.status.len > 0 {
                return Err(file.place.error("Not a zero-length file"));
            }
            apply(&file.place, Change::Times { modified: Some(SystemTime::now()), accessed: None })
        })
    })
}

/// What `text` matches or else, if `may_create`, a new empty file of that name.
fn matches_or_new(shell: &Shell, text: &OsStr, may_create: bool) -> Result<Vec<Entry>> {
    let matches = glob::expand(&shell.names, text)?;
    if !matches.is_empty() || !may_create {
        return Ok(matches);
    }
    let place = shell.names.place(text)?;
    if !place.implies_directories() {
        place.parent().look()?.ok_or_else(|| place.error(NOT_FOUND))?;
    }
    Sink::create(&place, false)?.finish()?;
    Ok(vec![place.existing()?])
}

fn apply(place: &Place, change: Change) -> Result<()> {
    place.ask(|system, path| system.change(path, change))
}
