//! Verbs that add, move and remove names.

use anyhow::{Result, anyhow};

use super::target::Target;
use crate::fs::call::Call;
use crate::fs::glob;
use crate::fs::place::{EXISTS, Entry, NOT_DIR};
use crate::fs::shell::Shell;

pub fn mkdir(shell: &mut Shell, call: &Call) -> Result<()> {
    shell.each(call.operands, |shell, text| {
        let place = shell.names.place(text)?;
        match place.look()? {
            Some(found) if !found.status.is_dir => return Err(place.error(NOT_DIR)),
            Some(_) if call.has("-p") || shell.names.is_ready_made(&place) => return Ok(()),
            Some(_) => return Err(place.error(EXISTS)),
            None if !call.has("-p") && !place.implies_directories() => {
                drop(place.parent().existing()?)
            }
            None => {}
        }
        place.ask(|system, dir| system.mkdir(dir, true))
    })
}

pub fn mv(shell: &mut Shell, call: &Call) -> Result<()> {
    let (sources, target) = Target::split(call);
    let sources = shell.expand(sources)?;
    let target = Target::new(&shell.names, target, sources.len(), false)?;
    shell.each(sources, |_, Entry { place: from, .. }| {
        let to = target.place_for(&from);
        if !from.shares_system_with(&to) {
            return Err(from.error("Does not match target filesystem"));
        }
        if to.look()?.is_some() {
            return Err(to.error(EXISTS));
        }
        if to.path.starts_with(&from.path) {
            return Err(anyhow!("`{from}' to `{to}': is a subdirectory of itself"));
        }
        from.ask(|system, path| system.rename(path, &to.path, false))
    })
}

pub fn rm(shell: &mut Shell, call: &Call) -> Result<()> {
    let recursive = call.has("-r") || call.has("-R");
    let is_missing = |text| glob::expand(&shell.names, text).is_ok_and(|found| found.is_empty());
    let patterns: Vec<_> =
        call.operands.iter().filter(|text| !(call.has("-f") && is_missing(text))).collect();
    shell.each_match(&patterns, |shell, entry| {
        if !recursive {
            entry.check_is_file()?;
        }
        // What `-rm -r $DIR/` comes to when the variable is not set.
        if entry.place.path.parent().is_none() {
            return Err(entry.place.error("The root cannot be removed"));
        }
        entry.place.ask(|system, path| system.remove(path, recursive))?;
        shell.print_about("Deleted ", &entry.place)
    })
}

pub fn rmdir(shell: &mut Shell, call: &Call) -> Result<()> {
    shell.each_match(call.operands, |_, dir| {
        if !dir.status.is_dir {
            Err(dir.place.error(NOT_DIR))
        } else if dir.children()?.is_empty() {
            dir.place.ask(|system, path| system.remove(path, false))
        } else if call.has("--ignore-fail-on-non-empty") {
            Ok(())
        } else {
            Err(dir.place.error("Directory is not empty"))
        }
    })
}
