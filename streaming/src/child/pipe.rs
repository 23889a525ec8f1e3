//! Passes records through a command, and explains how it ended.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Context, Error, Result};
use millrun::types::Buffer;
use millrun::{Settings, Task};

use super::launch::launch;
use super::process::{Consumer, Process};
use super::wire::{Decoder, Encoder};
use crate::names;
use crate::record::{Sink, Writable};
use crate::role::{Role, stored_command};
use crate::step::Attempt;

const WRITE_BYTES: usize = 128 << 10;
const DEFAULT_JOIN_DELAY_MS: u64 = 5_000;

/// What the settings say about talking to a command.
pub struct Protocol {
    encoder: Encoder,
    decoder: Decoder,
    exit_status_matters: bool,
    join_delay: Duration,
}

impl Protocol {
    pub fn new(role: Role, settings: &Settings) -> Result<Self> {
        let delay = settings.number(names::JOIN_DELAY_MS, 0..=u32::MAX.into())?;
        let delay = delay.filter(|&delay| delay > 0).unwrap_or(DEFAULT_JOIN_DELAY_MS);
        Ok(Self {
            encoder: Encoder::new(role, settings)?,
            decoder: Decoder::new(role, settings)?,
            exit_status_matters: settings.flag(names::NON_ZERO_EXIT_FAILS)?.unwrap_or(true),
            join_delay: Duration::from_millis(delay),
        })
    }
}

pub struct Pipe<'a, S> {
    task: &'a Task,
    /// Such as "the mapper `cat`".
    description: String,
    process: Process<'a>,
    encoder: Encoder,
    input: Buffer,
    output: Output<'a, S>,
    exit_status_matters: bool,
}

struct Output<'a, S> {
    decoder: Decoder,
    sink: &'a mut S,
    /// Hadoop throws away what a reducer prints if it has had no record.
    is_wanted: bool,
}

impl<S: Sink> Consumer for Output<'_, S> {
    fn consume(&mut self, bytes: &[u8]) -> Result<usize> {
        if self.is_wanted { self.decoder.decode(bytes, self.sink) } else { Ok(bytes.len()) }
    }
}

impl<'a, S: Sink> Pipe<'a, S> {
    pub fn start(
        role: Role,
        command: &[u8],
        attempt: Attempt<'a>,
        sink: &'a mut S,
    ) -> Result<Self> {
        let mut protocol = Protocol::new(role, attempt.settings)?;
        if attempt.task.is_traced() {
            protocol.decoder.keep_order();
        }
        // A replay captures the role's own command, and none that follows it.
        let is_own = [role.command_setting(), names::RIGHT_MAPPER].into_iter().any(|name| {
            stored_command(attempt.task.settings(), name).is_some_and(|own| own == command)
        });
        let own_role = is_own.then_some(role);
        let mut pipe = Self::over(role.name(), own_role, protocol, command, attempt, sink)?;
        pipe.output.is_wanted = role != Role::Reducer;
        Ok(pipe)
    }

    /// For a command that reads keys and prints lines, whatever the settings say of records.
    pub fn of_lines(
        place: &str,
        command: &[u8],
        attempt: Attempt<'a>,
        sink: &'a mut S,
    ) -> Result<Self> {
        let (encoder, decoder) = (Encoder::Key, Decoder::of_lines());
        let protocol =
            Protocol { encoder, decoder, ..Protocol::new(Role::Combiner, attempt.settings)? };
        Self::over(place, None, protocol, command, attempt, sink)
    }

    fn over(
        place: &str,
        role: Option<Role>,
        protocol: Protocol,
        command: &[u8],
        attempt: Attempt<'a>,
        sink: &'a mut S,
    ) -> Result<Self> {
        let Protocol { encoder, decoder, exit_status_matters, join_delay } = protocol;
        let task = attempt.task;
        let description = format!("the {place} `{}`", String::from_utf8_lossy(command));
        task.set_status(&format!("running {description}"));
        let process = launch(role, command, attempt)
            .and_then(|child| Process::new(child, task, join_delay))
            .with_context(|| format!("cannot start {description}"))?;
        let output = Output { decoder, sink, is_wanted: true };
        let input = Buffer::default();
        Ok(Self { task, description, process, encoder, input, output, exit_status_matters })
    }

    #[inline(always)]
    pub fn put_times(&mut self, key: Writable, value: Writable, mut times: u64) -> Result<()> {
        while times > 0 {
            let start = self.input.len();
            self.encoder.encode(key, value, &mut self.input);
            times -= 1;
            if times > 0 {
                times -= self.repeat_from(start, times);
            }
            if self.input.len() >= WRITE_BYTES {
                self.flush()?;
            }
        }
        Ok(())
    }

    /// Appends up to `wanted` copies of the record at `start`, and returns how many.
    fn repeat_from(&mut self, start: usize, wanted: u64) -> u64 {
        let len = self.input.len() - start;
        let copies = wanted.min((WRITE_BYTES / len) as u64);
        self.input.resize(start + len * (1 + copies as usize));
        let run = &mut self.input.as_mut_slice()[start..];
        let mut filled = len;
        while filled < run.len() {
            run.copy_within(..filled.min(run.len() - filled), filled);
            filled *= 2;
        }
        copies
    }

    #[inline(never)]
    fn flush(&mut self) -> Result<()> {
        self.output.is_wanted |= !self.input.is_empty();
        let sent = self.process.send(&self.input, &mut self.output);
        self.input.clear();
        sent?;
        self.check_exit()
    }

    fn check_exit(&self) -> Result<()> {
        match self.process.exit_status() {
            Some(status) if self.is_failure(status) => {
                Err(Failed(format!("{} {}", self.description, describe(status))).into())
            }
            _ => Ok(()),
        }
    }

    fn is_failure(&self, status: ExitStatus) -> bool {
        self.exit_status_matters && !status.success()
    }

    /// Waits for the command's last records or, if `fed` is an error, stops it.
    pub fn finish(mut self, fed: Result<()>) -> Result<()> {
        let outcome = fed.and_then(|()| self.drain());
        let status = self.process.stop();
        let description = &self.description;
        match (outcome, status) {
            (Err(error), _) if error.is::<Failed>() => Err(error.downcast::<Failed>()?.into()),
            (Err(error), status) => Err(self.explain(error, status)),
            (Ok(()), status) => {
                if let Some(status) = status.filter(|status| !status.success()) {
                    eprintln!("warning: ignoring that {description} {}", describe(status));
                    self.task.count(names::IGNORED_FAILURES, 1);
                }
                if self.process.left_input_unread {
                    self.task.count(names::UNREAD_INPUTS, 1);
                }
                Ok(())
            }
        }
    }

    fn drain(&mut self) -> Result<()> {
        self.flush()?;
        self.process.finish(&mut self.output)?;
        self.check_exit()?;
        self.output.decoder.finish(self.process.unused_output(), self.output.sink)
    }

    /// Says what became of the command when the task failed for another reason.
    fn explain(&self, error: Error, own_status: Option<ExitStatus>) -> Error {
        let description = &self.description;
        error.context(match own_status {
            None => format!("Millrun sent SIGKILL to {description}, because of this error"),
            Some(status) if status.success() => format!("{description} ended, but the task failed"),
            Some(status) => format!("{description} ended ({status}), and the task failed"),
        })
    }
}

/// Unwinds the loop that feeds a command which has failed. [`Pipe::finish`] drops what the loop adds.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Failed(String);

fn describe(status: ExitStatus) -> String {
    const SIGKILL: i32 = 9;
    const OUT_OF_MEMORY: &str =
        "\nhelp: the kernel does that when memory runs out; see `dmesg` on the task's host";
    match status.code() {
        Some(code) => {
            let help = match code {
                126 => "\nhelp: a shell exits so when a program is not executable",
                127 => {
                    "\nhelp: a shell exits so when it cannot find a program; ship it with -files"
                }
                137 => {
                    "\nhelp: a shell exits so when a program gets SIGKILL, often for want of memory"
                }
                _ => "",
            };
            format!("failed with exit code {code}{help}")
        }
        None => {
            let signal = status.to_string().replacen("signal: ", "signal ", 1);
            let help = if status.signal() == Some(SIGKILL) { OUT_OF_MEMORY } else { "" };
            format!("was ended by {signal}, which Millrun did not send{help}")
        }
    }
}
