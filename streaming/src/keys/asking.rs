//! A partitioner that is a command: it gets the number of reduces as its last argument, reads keys,
//! and prints a number for each.
//!
//! It may hold its answers back until its input ends, so it is run once for each bufferful.

use anyhow::{Context, Result, ensure};
use millrun::engine::{Batch, Collector};
use millrun::types::Buffer;

use crate::child::Pipe;
use crate::record::{Sink, Writable, excerpt, put_text};
use crate::step::Attempt;

/// What a batch needs to find each record.
const BYTES_PER_RECORD: usize = 16;

pub struct Asking<'t> {
    attempt: Attempt<'t>,
    command: Vec<u8>,
    /// Packed for the engine, and their keys as lines.
    records: Batch,
    keys: Buffer,
    memory_bytes: usize,
}

impl<'t> Asking<'t> {
    pub fn new(mut command: Vec<u8>, attempt: Attempt<'t>, memory_bytes: usize) -> Self {
        command.extend(format!(" {}", attempt.task.reduces()).bytes());
        Self { attempt, command, records: Batch::default(), keys: Buffer::default(), memory_bytes }
    }

    pub fn push(
        &mut self,
        key: Writable,
        packed: (&[u8], &[u8]),
        to: &mut Collector,
    ) -> Result<()> {
        let start = self.keys.len();
        put_text(key, &mut self.keys);
        ensure!(
            !self.keys[start..].contains(&b'\n'),
            "the key {} has a newline, so the partitioner cannot read it as a line",
            excerpt(&self.keys[start..])
        );
        self.keys.put_array([b'\n']);
        self.records.bytes.put(packed.0);
        let key_end = self.records.bytes.len();
        self.records.bytes.put(packed.1);
        self.records.seal(key_end);
        let bytes = self.records.bytes.len() + self.records.records() * BYTES_PER_RECORD;
        if bytes + self.keys.len() >= self.memory_bytes { self.flush(to) } else { Ok(()) }
    }

    pub fn flush(&mut self, collector: &mut Collector) -> Result<()> {
        let count = self.records.records();
        let Some(keys) = self.keys.strip_suffix(b"\n") else { return Ok(()) };
        let reduces = self.attempt.task.reduces();
        let mut answers = Answers { records: self.records.iter(), reduces, collector };
        let mut pipe = Pipe::of_lines("partitioner", &self.command, self.attempt, &mut answers)?;
        let fed = keys
            .split(|&byte| byte == b'\n')
            .try_for_each(|key| pipe.put_times(Writable::Text(key), Writable::Null, 1));
        pipe.finish(fed)?;
        let missing = { answers }.records.count();
        ensure!(
            missing == 0,
            "the partitioner printed {} lines for {count} keys\n{HELP}",
            count - missing
        );
        self.records.clear();
        self.keys.clear();
        Ok(())
    }
}

const HELP: &str = "help: print one number for each key, from 0 to one less than the last argument";

struct Answers<'a, 't, I> {
    records: I,
    reduces: u32,
    collector: &'a mut Collector<'t>,
}

impl<'r, I: Iterator<Item = (&'r [u8], &'r [u8])>> Sink for Answers<'_, '_, I> {
    fn put(&mut self, line: Writable, _: Writable) -> Result<()> {
        let Writable::Text(line) = line else { unreachable!("the pipe reads lines") };
        let number = str::from_utf8(line).ok().and_then(|text| text.trim().parse().ok());
        let partition = number.filter(|&number| number < self.reduces).with_context(|| {
            format!(
                "it printed {}, and the job has {} reduces\n{HELP}",
                excerpt(line),
                self.reduces
            )
        })?;
        let (key, payload) = (self.records.next())
            .with_context(|| format!("it printed more lines than it was given keys\n{HELP}"))?;
        self.collector.push(partition, key, payload)
    }
}
