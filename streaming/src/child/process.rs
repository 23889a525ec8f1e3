//! Moves bytes to and from a child on one thread. All three pipes are served whenever any is
//! waited for, so no order of reads and writes by the child can block it.

use std::io::{self, ErrorKind, PipeReader, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use millrun::{Task, sys};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio, ioctl_fionread};
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use super::reporter::Reporter;
use crate::names;

const READ_BYTES: usize = 128 << 10;

/// A child that moves less than this between waits, many times in a row, is given time to get
/// ahead. Otherwise each line of an unbuffered script would cost a wake-up.
const TRICKLE_BYTES: usize = 64 << 10;
const TRICKLES_BEFORE_NAP: u32 = 8;
const NAP: Duration = Duration::from_millis(1);

/// Takes the bytes that a child has printed.
pub trait Consumer {
    /// Returns how many of `bytes` it has used. The rest comes again, with more.
    fn consume(&mut self, bytes: &[u8]) -> Result<usize>;
}

pub struct Process<'t> {
    task: &'t Task,
    child: Child,
    stdin: Option<ChildStdin>,
    stdout: Option<ChildStdout>,
    stderr: Option<ChildStderr>,
    /// Reaches its end when the child exits. The other pipes may not, if it has children.
    exit_signal: Option<PipeReader>,
    exit: Option<Exit>,
    join_delay: Duration,
    reporter: Reporter<'t>,
    buffer: Vec<u8>,
    /// How much of `buffer` holds output that the consumer has not used.
    held: usize,
    /// Through all pipes, since the last wait.
    moved_bytes: usize,
    trickles: u32,
    pub left_input_unread: bool,
}

struct Exit {
    status: ExitStatus,
    at: Instant,
    /// What is left of the output that was in the pipe at that time.
    backlog: u64,
    has_later_output: bool,
}

impl<'t> Process<'t> {
    /// Takes over a child whose three standard streams are pipes.
    pub fn new(mut child: Child, task: &'t Task, join_delay: Duration) -> Result<Self> {
        let mut process = Self {
            task,
            stdin: child.stdin.take(),
            stdout: child.stdout.take(),
            stderr: child.stderr.take(),
            child,
            exit_signal: None,
            exit: None,
            join_delay,
            reporter: Reporter::new(task),
            buffer: Vec::new(),
            held: 0,
            moved_bytes: 0,
            trickles: 0,
            left_input_unread: false,
        };
        for pipe in [fd(&process.stdin), fd(&process.stdout)].into_iter().flatten() {
            sys::enlarge_pipe(pipe);
            ioctl_fionbio(pipe, true)?;
        }
        process.exit_signal = Some(watch(&process.child)?);
        Ok(process)
    }

    /// Writes `input`, or drops it if the child no longer reads.
    pub fn send(&mut self, mut input: &[u8], consumer: &mut impl Consumer) -> Result<()> {
        while !input.is_empty() {
            let Some(stdin) = &mut self.stdin else {
                self.left_input_unread = true;
                break;
            };
            match stdin.write(input) {
                Ok(len) => {
                    self.moved_bytes += len;
                    input = &input[len..];
                }
                Err(cause) if cause.kind() == ErrorKind::BrokenPipe => self.stdin = None,
                Err(cause) if is_temporary(&cause) => {}
                Err(cause) => return Err(cause).context("cannot write to its stdin"),
            }
            self.serve(!input.is_empty() && self.stdin.is_some(), consumer)?;
        }
        Ok(())
    }

    /// Closes the child's input and takes its output until it has ended.
    pub fn finish(&mut self, consumer: &mut impl Consumer) -> Result<()> {
        self.stdin = None;
        while self.stdout.is_some() || self.exit.is_none() {
            self.serve(true, consumer)?;
        }
        Ok(())
    }

    /// The output after the last that the consumer used.
    pub fn unused_output(&self) -> &[u8] {
        &self.buffer[..self.held]
    }

    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.exit.as_ref().map(|exit| exit.status)
    }

    /// Kills the child unless it has ended by itself, in which case its status is returned.
    pub fn stop(&mut self) -> Option<ExitStatus> {
        let own_status = self.child.try_wait().ok().flatten();
        if own_status.is_none() && self.child.kill().is_ok() {
            let _ = self.child.wait();
        }
        // Only what is there now: a process that the child left behind might write for ever.
        let mut backlog = self.stderr.as_ref().map_or(0, |pipe| ioctl_fionread(pipe).unwrap_or(0));
        while backlog > 0 && self.stderr.is_some() {
            backlog = backlog.saturating_sub(self.read_stderr() as u64);
        }
        self.stderr = None;
        self.reporter.finish();
        own_status
    }

    /// Serves each pipe that is ready, after waiting for one if `waits`.
    fn serve(&mut self, waits: bool, consumer: &mut impl Consumer) -> Result<()> {
        if waits {
            self.nap_if_trickling()?;
        }
        let patience =
            self.exit.as_ref().map(|exit| self.join_delay.saturating_sub(exit.at.elapsed()));
        let [_, has_output, has_errors, has_exited] = ready(
            [
                (fd(&self.stdin), PollFlags::OUT),
                (fd(&self.stdout), PollFlags::IN),
                (fd(&self.stderr), PollFlags::IN),
                (fd(&self.exit_signal), PollFlags::IN),
            ],
            if waits { patience } else { Some(Duration::ZERO) },
        )?;
        if has_exited {
            self.exit_signal = None;
            let backlog = self.stdout.as_ref().map_or(Ok(0), ioctl_fionread)?;
            let (status, at) = (self.child.wait()?, Instant::now());
            self.exit = Some(Exit { status, at, backlog, has_later_output: false });
        }
        if has_errors {
            self.read_stderr();
        }
        let had_backlog = self.exit.as_ref().is_some_and(|exit| exit.backlog > 0);
        if has_output {
            self.read_stdout(consumer)?;
        }
        if patience == Some(Duration::ZERO) && !had_backlog {
            self.abandon_descendants()?;
        }
        Ok(())
    }

    fn nap_if_trickling(&mut self) -> Result<()> {
        let is_trickle = std::mem::take(&mut self.moved_bytes) < TRICKLE_BYTES;
        self.trickles = if is_trickle { self.trickles.saturating_add(1) } else { 0 };
        if self.trickles >= TRICKLES_BEFORE_NAP {
            ready([(fd(&self.exit_signal), PollFlags::IN)], Some(NAP))?;
        }
        Ok(())
    }

    fn read_stdout(&mut self, consumer: &mut impl Consumer) -> Result<()> {
        let Some(stdout) = &mut self.stdout else { return Ok(()) };
        if self.buffer.len() < self.held + READ_BYTES {
            self.buffer.resize(self.held + READ_BYTES, 0);
        }
        let len = match stdout.read(&mut self.buffer[self.held..][..READ_BYTES]) {
            Err(cause) if is_temporary(&cause) => return Ok(()),
            outcome => outcome.context("cannot read its stdout")?,
        };
        if len == 0 {
            self.stdout = None;
            return Ok(());
        }
        if let Some(exit) = &mut self.exit {
            exit.has_later_output |= len as u64 > exit.backlog;
            exit.backlog = exit.backlog.saturating_sub(len as u64);
        }
        self.task.advance(0);
        self.moved_bytes += len;
        self.held += len;
        let used = consumer.consume(&self.buffer[..self.held])?;
        if used > 0 {
            self.buffer.copy_within(used..self.held, 0);
            self.held -= used;
        }
        Ok(())
    }

    /// Returns the number of bytes read. The pipe must be ready.
    fn read_stderr(&mut self) -> usize {
        let mut bytes = [0; TRICKLE_BYTES];
        match self.stderr.as_mut().map(|stderr| stderr.read(&mut bytes)) {
            Some(Ok(len @ 1..)) => {
                self.task.advance(0);
                self.moved_bytes += len;
                self.reporter.take(&bytes[..len]);
                return len;
            }
            Some(Err(cause)) if is_temporary(&cause) => {}
            _ => self.stderr = None,
        }
        0
    }

    /// Stops waiting for processes that have outlived the child and still hold its pipes.
    fn abandon_descendants(&mut self) -> Result<()> {
        self.stdin = None;
        if self.stdout.take().is_none() {
            return Ok(());
        }
        let delay = self.join_delay.as_millis();
        ensure!(
            self.exit.as_ref().is_none_or(|exit| !exit.has_later_output),
            "a process that it left behind printed records and had not ended after {delay} ms\n\
             help: make the command `wait` for its background processes, or raise {}",
            names::JOIN_DELAY_MS
        );
        eprintln!("warning: after {delay} ms, stopped waiting for a process left on stdout");
        self.task.count(names::ABANDONED_OUTPUTS, 1);
        Ok(())
    }
}

impl Drop for Process<'_> {
    fn drop(&mut self) {
        self.stop();
    }
}

fn fd(pipe: &Option<impl AsFd>) -> Option<BorrowedFd<'_>> {
    pipe.as_ref().map(AsFd::as_fd)
}

fn is_temporary(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

/// A pipe that is closed when `child` exits. The child is not reaped, so its id stays safe to kill.
fn watch(child: &Child) -> io::Result<PipeReader> {
    let (reader, writer) = io::pipe()?;
    let pid = Pid::from_child(child);
    std::thread::Builder::new().spawn(move || {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        let _ = rustix::io::retry_on_intr(|| waitid(WaitId::Pid(pid), options));
        drop(writer);
    })?;
    Ok(reader)
}

/// Waits until one of the pipes that are open is ready, and says which are.
fn ready<const N: usize>(
    pipes: [(Option<BorrowedFd>, PollFlags); N],
    timeout: Option<Duration>,
) -> Result<[bool; N]> {
    let open = pipes.iter().filter_map(|&(fd, flags)| Some(PollFd::from_borrowed_fd(fd?, flags)));
    let mut open: Vec<PollFd> = open.collect();
    match poll(&mut open, timeout.map(Timespec::try_from).transpose()?.as_ref()) {
        Ok(_) | Err(Errno::INTR) => {}
        Err(cause) => return Err(cause).context("cannot wait for its pipes"),
    }
    let mut events = open.iter().map(|pipe| !pipe.revents().is_empty());
    Ok(pipes.map(|(fd, _)| fd.is_some() && events.next() == Some(true)))
}
