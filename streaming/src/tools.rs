//! What `millrun streaming` does without a job: help, `dumptb` and `loadtb`.

use std::ffi::OsString;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use millrun::codec::Compression;
use millrun::input::{NamedFormat, Range, list_files};
use millrun::model::{GenericOptions, JobId, Location, TaskKind};
use millrun::runner::protocol::JobContext;
use millrun::sequence::{SequenceOptions, SequenceWriter};
use millrun::store::Creating;
use millrun::types::Buffer;
use millrun::writable::{Class, Encoding, PairReader};
use millrun::{Codec, InputFormat, Settings, Task};

use crate::plan::Arguments;

const USAGE: &str = include_str!("usage.txt");
const WRITE_BYTES: usize = 128 << 10;

/// Does what `args`, the whole command line, ask for. Returns `None` if that is to run a job.
pub fn run_tool(args: &[OsString], mut settings: Settings) -> Option<ExitCode> {
    let GenericOptions { settings: given, rest, .. } =
        GenericOptions::extract(args.to_vec()).ok()?;
    settings.overlay(&given);
    let Some((first, operands)) = rest.split_first() else {
        eprint!("{USAGE}");
        return Some(ExitCode::FAILURE);
    };
    let outcome = if first.eq_ignore_ascii_case("dumptb") {
        dump(operands, settings)
    } else if first.eq_ignore_ascii_case("loadtb") {
        load(operands, &settings)
    } else if Arguments::parse(&rest).is_ok_and(|arguments| arguments.wants_help()) {
        io::stdout().write_all(USAGE.as_bytes()).map_err(Into::into)
    } else {
        return None;
    };
    let Err(error) = outcome else { return Some(ExitCode::SUCCESS) };
    // A reader such as `head` has had enough.
    if error.downcast_ref::<io::Error>().is_none_or(|cause| cause.kind() != ErrorKind::BrokenPipe) {
        eprintln!("error: {error:#}");
    }
    Some(ExitCode::FAILURE)
}

fn dump(patterns: &[OsString], settings: Settings) -> Result<()> {
    ensure!(!patterns.is_empty(), "dumptb needs a file, a directory or a glob");
    let files = list_files(patterns, &settings)?;
    let context = JobContext { settings, ..JobContext::default() };
    let attempt = JobId::default().task(TaskKind::Map, 0).attempt(0);
    let task = Task::new(context.into(), attempt, Default::default(), None);

    let (mut stdout, mut pairs) = (io::stdout().lock(), Buffer::default());
    for file in files {
        let whole = Range { start: 0, len: file.len, file: Some(file) };
        NamedFormat::Auto.read(&whole, &task, |(key, value)| {
            Encoding::TypedBytes.put(key, &mut pairs);
            Encoding::TypedBytes.put(value, &mut pairs);
            if pairs.len() >= WRITE_BYTES {
                stdout.write_all(&pairs)?;
                pairs.clear();
            }
            Ok(())
        })?;
    }
    stdout.write_all(&pairs)?;
    Ok(stdout.flush()?)
}

fn load(operands: &[OsString], settings: &Settings) -> Result<()> {
    let [path] = operands else { bail!("loadtb needs the name of one new file") };
    let location = Location::resolve(path, settings)?;
    let (system, path) = (millrun::store::served(&location), location.path());
    ensure!(
        system.stat(path).is_err(),
        "{location} already exists\nhelp: remove it, or name a new file"
    );
    let cannot_write = || format!("cannot write {location}");
    let file = system.create(path, Creating { overwrite: false, parents: true });
    let mut file = file.with_context(cannot_write)?;

    let options = SequenceOptions {
        classes: [Some(Class::TypedBytes); 2],
        compression: Some(Compression::new(Codec::Deflate, settings)?),
        block_bytes: None,
    };
    let mut writer = SequenceWriter::new(&mut file, options);
    let mut pairs = PairReader::new(io::stdin().lock(), Encoding::TypedBytes);
    while let Some((key, value)) = pairs.next_pair().context("cannot read stdin")? {
        writer.write(key, value).with_context(cannot_write)?;
    }
    writer.finish().with_context(cannot_write)?;
    file.finish().and_then(|()| system.sync(path)).with_context(cannot_write)
}
