//! Verbs that copy, within a file system or between two.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{self, ErrorKind};

use anyhow::{Context, Result, anyhow, bail};
use millrun::store::{Change, Creating, Status, Upload};
use rayon::prelude::*;

use super::target::Target;
use crate::fs::call::{Call, Misuse};
use crate::fs::namespace::Namespace;
use crate::fs::place::{EXISTS, Entry, IS_DIR, NOT_DIR, Place};
use crate::fs::shell::{Shell, pour};

/// Files that are copied at once, unless `-t` says otherwise.
const THREADS: usize = 8;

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
    let threads = call.value("-t").map_or(Ok(THREADS), str::parse);
    let threads = threads.context(Misuse("-t takes a number".into()))?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.clamp(1, 256)).build()?;
    let mut sources = sources.into_iter().peekable();
    while sources.peek().is_some() {
        // Sources of one name go to one place, and so must take turns.
        let mut names = HashSet::new();
        let batch =
            std::iter::from_fn(|| sources.next_if(|it| names.insert(it.place.name().to_owned())));
        let trees: Vec<_> = batch.map(|source| Tree::prepare(source, &target)).collect();
        let copy = |tree: Tree| tree.copy_files(call).finish(call);
        for (source, errors) in pool.install(|| trees.into_par_iter().map(copy).collect::<Vec<_>>())
        {
            let last_step = errors.is_empty().then(|| then(&source).err()).flatten();
            errors.iter().chain(&last_step).for_each(|error| shell.report(error));
        }
    }
    Ok(())
}

/// One source, and all that is in it.
struct Tree {
    source: Place,
    /// Each with its copy's place. A directory comes after what it holds.
    files: Vec<(Entry, Place)>,
    dirs: Vec<(Entry, Place)>,
    errors: Vec<anyhow::Error>,
}

impl Tree {
    /// Creates the directories, and lists the files.
    fn prepare(source: Entry, target: &Target) -> Self {
        let (from, to) = (source.place.clone(), target.place_for(&source.place));
        let mut tree =
            Self { source: from, files: Vec::new(), dirs: Vec::new(), errors: Vec::new() };
        let outcome = check_apart(&tree.source, &to).and_then(|()| tree.add(source, to));
        tree.errors.extend(outcome.err());
        tree
    }

    fn add(&mut self, source: Entry, to: Place) -> Result<()> {
        if !source.status.is_dir {
            self.files.push((source, to));
            return Ok(());
        }
        let children = source.children()?;
        if to.look()?.is_some_and(|found| !found.status.is_dir) {
            return Err(to.error(NOT_DIR));
        }
        if children.is_empty() || !to.implies_directories() {
            to.ask(|system, dir| system.mkdir(dir, true))?;
        }
        for child in children {
            let place = to.join(child.place.name());
            let outcome = self.add(child, place);
            self.errors.extend(outcome.err());
        }
        self.dirs.push((source, to));
        Ok(())
    }

    fn copy_files(mut self, call: &Call) -> Self {
        let copy = |(source, to): &(Entry, Place)| {
            let mut sink = Sink::create(to, call.has("-f"))?;
            sink.add(source).and_then(|()| sink.finish())?;
            preserve(call, &source.status, to)
        };
        self.errors.par_extend(self.files.par_iter().filter_map(|file| copy(file).err()));
        self
    }

    fn finish(mut self, call: &Call) -> (Place, Vec<anyhow::Error>) {
        let preserved = self.dirs.iter().map(|(source, to)| preserve(call, &source.status, to));
        self.errors.extend(preserved.filter_map(Result::err));
        (self.source, self.errors)
    }
}

/// Links, and the stand-in for HDFS, give one place several names.
fn check_apart(from: &Place, to: &Place) -> Result<()> {
    let (source, target) = (from.identity(), to.identity());
    match target.path().strip_prefix(source.path()) {
        _ if source.store() != target.store() => Ok(()),
        Ok(rest) if rest.as_os_str().is_empty() => bail!("`{from}' to `{to}': are identical"),
        Ok(_) => bail!("`{from}' to `{to}': is a subdirectory of itself"),
        Err(_) => Ok(()),
    }
}

/// Does what `-p` asks for, as far as the file system has such attributes.
fn preserve(call: &Call, status: &Status, to: &Place) -> Result<()> {
    let changes = [
        Change::Owner { user: Some(status.owner.clone()), group: Some(status.group.clone()) },
        Change::Times { modified: Some(status.modified), accessed: Some(status.accessed) },
        Change::Mode(status.mode),
    ];
    changes.into_iter().filter(|_| call.has("-p")).try_for_each(|change| {
        let is_owner = matches!(change, Change::Owner { .. });
        to.ask(|system, path| match system.change(path, change) {
            // As with `cp -p`, someone who cannot give files away keeps them.
            Err(cause) if is_owner || cause.kind() == ErrorKind::Unsupported => Ok(()),
            outcome => outcome,
        })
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
        // On S3 the marker lists the parts, which is no data.
        let is_listing = |entry: &Entry| entry.status.len > 0 && entry.place.name() == "_SUCCESS";
        files
            .extend(entries.into_iter().filter(|entry| !entry.status.is_dir && !is_listing(entry)));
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
        Ok(Self {
            upload: place
                .ask(|system, path| system.create(path, Creating { overwrite, parents: true }))?,
            place,
        })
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
