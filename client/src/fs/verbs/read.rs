//! Verbs that print what files hold.

use std::io::{BufRead, BufReader, Read};
use std::time::Duration;

use anyhow::{Context, Result};
use millrun::codec::Decoder;
use millrun::sequence::{SIGNATURE, SequenceReader};
use millrun::types::Buffer;
use millrun::{Codec, Text};

use crate::fs::call::{Call, Misuse};
use crate::fs::place::Entry;
use crate::fs::shell::{BUFFER_BYTES, Shell, StdoutFailed, pour};

/// What `-head` and `-tail` print.
const GLIMPSE_BYTES: u64 = 1024;

pub fn cat(shell: &mut Shell, call: &Call) -> Result<()> {
    shell.each_match(call.operands, |shell, file| print(shell, &file, file.open(0)?).map(drop))
}

pub fn head(shell: &mut Shell, call: &Call) -> Result<()> {
    shell.each_match(call.operands, |shell, file| {
        print(shell, &file, file.open(0)?.take(GLIMPSE_BYTES)).map(drop)
    })
}

pub fn tail(shell: &mut Shell, call: &Call) -> Result<()> {
    let pause = call.value("-s").unwrap_or("1000").parse().ok().map(Duration::from_millis);
    let pause = pause.context(Misuse("-s takes a number of milliseconds".into()))?;
    shell.each_match(call.operands, |shell, file| {
        let mut offset = file.status.len.saturating_sub(GLIMPSE_BYTES);
        loop {
            offset += print(shell, &file, file.open(offset)?)?;
            if !call.has("-f") {
                return Ok(());
            }
            shell.flush()?;
            std::thread::sleep(pause);
        }
    })
}

pub fn text(shell: &mut Shell, call: &Call) -> Result<()> {
    shell.each_match(call.operands, |shell, file| {
        let place = &file.place;
        let mut source = BufReader::with_capacity(BUFFER_BYTES, file.open(0)?);
        let head = source.fill_buf().map_err(|cause| place.io_error(cause))?;
        match Codec::of_signature(head).or(Codec::of_path(&place.path)) {
            _ if head.is_empty() => Ok(()),
            _ if head.starts_with(SIGNATURE) => print_records(shell, source).map_err(|error| {
                if error.is::<StdoutFailed>() { error } else { place.error(format!("{error:#}")) }
            }),
            _ if head.starts_with(b"Obj\x01") => Err(place.error("Millrun cannot decode Avro")),
            Some(codec) => {
                let decoder = Decoder::new(codec, source).map_err(|cause| place.io_error(cause))?;
                print(shell, &file, decoder).map(drop)
            }
            None => print(shell, &file, source).map(drop),
        }
    })
}

fn print(shell: &mut Shell, file: &Entry, source: impl Read) -> Result<u64> {
    pour(source, |cause| file.place.io_error(cause), |bytes| shell.write(bytes))
}

fn print_records(shell: &mut Shell, source: impl Read) -> Result<()> {
    let mut line = Buffer::default();
    SequenceReader::new(source)?.read(|key, value| {
        line.clear();
        key.write_text(&mut line);
        line.put(b"\t");
        value.write_text(&mut line);
        line.put(b"\n");
        shell.write(&line)
    })
}
