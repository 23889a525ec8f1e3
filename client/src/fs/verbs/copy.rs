//! Verbs that copy, within a file system or between two.

use std::ffi::OsString;
use std::io::{self, ErrorKind};

use anyhow::{Result, anyhow, bail};

use super::target::Target;
use crate::fs::call::Call;
use crate::fs::namespace::Namespace;
use crate::fs::place::{EXISTS, Entry, IS_DIR, NOT_DIR, Place};
use crate::fs::shell::{Shell, pour};
use crate::fs::system::{Change, Status, Upload};

pub fn cp(shell: &mut Shell, call: &Call) -> Result<()> {
    let names = shell.names.clone();
    transfer(shell, call, &names, &names, |_| Ok(()))
}

pub fn get(shell: &mut Shell, call: &Call) -> Result<()> {
    let names = shell.names.clone();
    transfer(shell, call, &names, &names.with_local_default(), |_| Ok(()))
}

pub fn put(shell: &mut Shell, call: &Call) -> Result<()> {
    let names = shell.names.clone();
    match Target::split(call) {
        (sources, target) if is_stdin(sources) => {
            let to = Target::new(&names, target, 1, call.has("-f"))?.place;
            let mut sink = Sink::create(&to, call.has("-f"))?;
            sink.add_stdin()?;
            sink.finish()
        }
        _ => transfer(shell, call, &names.with_local_default(), &names, |_| Ok(())),
    }
}

pub fn move_from_local(shell: &mut Shell, call: &Call) -> Result<()> {
    let names = shell.names.clone();
    transfer(shell, call, &names.with_local_default(), &names, |source| {
        source.ask(|system, path| system.remove(path, true))
    })
}

/// Calls `then` for each source that was copied whole.
fn transfer(
    shell: &mut Shell,
    call: &Call,
    source_names: &Namespace,
    target_names: &Namespace,
    then: impl Fn(&Place) -> Result<()>,
) -> Result<()> {
    let (sources, target) = Target::split(call);
    let sources = shell.expand_in(source_names, sources)?;
    let target = Target::new(target_names, target, sources.len(), call.has("-f"))?;
    shell.each(sources, |shell, source| {
        let (from, to) = (&source.place, target.place_for(&source.place));
        check_apart(from, &to)?;
        let had_failed = std::mem::take(&mut shell.has_failed);
        let outcome = copy(shell, call, &source, &to);
        let is_whole = !shell.has_failed;
        shell.has_failed |= had_failed;
        outcome.and_then(|()| if is_whole { then(from) } else { Ok(()) })
    })
}

/// Links, and the stand-in for HDFS, give one place several names.
fn check_apart(from: &Place, to: &Place) -> Result<()> {
    let identity = |place: &Place| place.system.identity(&place.path);
    match identity(to).strip_prefix(identity(from)) {
        Ok(rest) if rest.as_os_str().is_empty() => bail!("`{from}' to `{to}': are identical"),
        Ok(_) => bail!("`{from}' to `{to}': is a subdirectory of itself"),
        Err(_) => Ok(()),
    }
}

fn copy(shell: &mut Shell, call: &Call, source: &Entry, to: &Place) -> Result<()> {
    if source.status.is_dir {
        let children = source.children()?;
        if to.look()?.is_some_and(|found| !found.status.is_dir) {
            return Err(to.error(NOT_DIR));
        }
        to.ask(|system, dir| system.mkdir(dir))?;
        shell.each(children, |shell, it| copy(shell, call, &it, &to.join(it.place.name())))?;
    } else {
        let mut sink = Sink::create(to, call.has("-f"))?;
        sink.add(source)?;
        sink.finish()?;
    }
    if call.has("-p") { preserve(&source.status, to) } else { Ok(()) }
}

fn preserve(status: &Status, to: &Place) -> Result<()> {
    to.ask(|system, path| {
        let (user, group) = (Some(status.owner.as_str()), Some(status.group.as_str()));
        match system.change(path, Change::Owner { user, group }) {
            // As with `cp -p`, someone who cannot give files away keeps them.
            Err(cause) if cause.kind() == ErrorKind::PermissionDenied => {}
            outcome => outcome?,
        }
        let (modified, accessed) = (Some(status.modified), Some(status.accessed));
        system.change(path, Change::Times { modified, accessed })?;
        system.change(path, Change::Mode(status.mode))
    })
}

pub fn getmerge(shell: &mut Shell, call: &Call) -> Result<()> {
    let (sources, target) = Target::split(call);
    let to = shell.names.with_local_default().place(target)?;
    if to.look()?.is_some_and(|found| found.status.is_dir) {
        return Err(to.error(IS_DIR));
    }
    let mut files = Vec::new();
    shell.each_match(sources, |_, source| {
        let entries = if source.status.is_dir { source.children()? } else { vec![source] };
        files.extend(entries.into_iter().filter(|entry| !entry.status.is_dir));
        Ok(())
    })?;
    if shell.has_failed {
        return Ok(());
    }
    let mut sink = Sink::create(&to, true)?;
    for file in files {
        sink.add(&file)?;
        if call.has("-nl") && !(file.status.len == 0 && call.has("-skip-empty-file")) {
            sink.write(b"\n")?;
        }
    }
    sink.finish()
}

pub fn append(shell: &mut Shell, call: &Call) -> Result<()> {
    let (sources, target) = Target::split(call);
    let to = shell.names.place(target)?;
    let patterns = if is_stdin(sources) { &[] } else { sources };
    let files = shell.expand_in(&shell.names.with_local_default(), patterns)?;
    files.iter().try_for_each(|it| it.check_is_file().and(check_apart(&it.place, &to)))?;
    if shell.has_failed {
        return Ok(());
    }
    let mut sink = match to.look()? {
        Some(_) => Sink { upload: to.ask(|system, path| system.append(path))?, place: &to },
        None => Sink::create(&to, false)?,
    };
    if is_stdin(sources) {
        sink.add_stdin()?;
    }
    files.iter().try_for_each(|file| sink.add(file))?;
    sink.finish()
}

fn is_stdin(sources: &[OsString]) -> bool {
    sources == ["-"]
}

/// A file that is being written, and that errors name.
pub struct Sink<'a> {
    upload: Box<dyn Upload>,
    place: &'a Place,
}

impl<'a> Sink<'a> {
    pub fn create(place: &'a Place, overwrite: bool) -> Result<Self> {
        if place.look()?.is_some_and(|found| found.status.is_dir || !overwrite) {
            return Err(place.error(EXISTS));
        }
        Ok(Self { upload: place.ask(|system, path| system.create(path, overwrite))?, place })
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.upload.write_all(bytes).map_err(|cause| self.place.io_error(cause))
    }

    fn add(&mut self, file: &Entry) -> Result<()> {
        pour(file.open(0)?, |cause| file.place.io_error(cause), |bytes| self.write(bytes)).map(drop)
    }

    fn add_stdin(&mut self) -> Result<()> {
        let unreadable = |cause| anyhow!("Cannot read stdin: {cause}");
        pour(io::stdin().lock(), unreadable, |bytes| self.write(bytes)).map(drop)
    }

    pub fn finish(self) -> Result<()> {
        self.upload.finish().map_err(|cause| self.place.io_error(cause))
    }
}
