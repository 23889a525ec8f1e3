//! The loop that answers Millrun's requests.

use std::fs;
use std::io::{self, BufRead, BufReader, ErrorKind, Lines, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Error, Result};

use super::Program;
use super::protocol::{
    Assignment, ENV_RUNNER, Failure, GREETING, JobContext, OutputFile, PlanRequest, Planned, Reply,
    Request, TaskInput,
};
use crate::engine::{DamagedSegment, Merger, release_large_arenas};
use crate::model::settings::OUTPUT_DIR;
use crate::task::{catch_panic, catch_panic_of, lock};
use crate::{Task, sys, trace};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

/// Wraps an error from [`Program::plan`] to choose the client's exit status.
#[derive(Debug, thiserror::Error)]
#[error("{error:#}")]
pub struct ExitStatus {
    pub code: u8,
    pub error: Error,
}

/// One lock for both, so that no progress report follows its task's result.
struct Umbilical {
    socket: UnixStream,
    running: Option<Arc<Task>>,
}

impl Umbilical {
    fn send(&mut self, reply: &Reply) -> Result<()> {
        let mut line = serde_json::to_vec(reply)?;
        line.push(b'\n');
        Ok(self.socket.write_all(&line)?)
    }
}

/// The process ends when Millrun closes its socket.
pub struct Server {
    requests: Lines<BufReader<UnixStream>>,
    /// A request that the program could not yet serve.
    postponed: Option<Request>,
    umbilical: Arc<Mutex<Umbilical>>,
    context: JobContext,
    shared: Option<Arc<JobContext>>,
}

impl Server {
    pub(super) fn start() -> Result<Self> {
        sys::keep_freed_memory();
        let task_file = PathBuf::from(std::env::var_os(ENV_RUNNER).unwrap_or_default());
        let mut socket = match task_file.is_absolute() {
            true => super::alone::stand_in_for_tracker(&task_file)?,
            false => UnixStream::from(sys::take_stdin()?),
        };
        // `black_box` keeps the greeting in one piece in the executable, where the client looks for it.
        (socket.write_all(std::hint::black_box(GREETING).as_bytes()))
            .context("MILLRUN_RUNNER is set, but Millrun did not start this program")?;
        let requests = BufReader::new(socket.try_clone()?).lines();
        end_with(socket.try_clone()?);
        let umbilical = Arc::new(Mutex::new(Umbilical { socket, running: None }));
        report_progress(umbilical.clone());
        Ok(Self {
            requests,
            postponed: None,
            umbilical,
            context: JobContext::default(),
            shared: None,
        })
    }

    pub fn serve(&mut self, program: &mut dyn Program) -> ! {
        loop {
            self.serve_until_answered(program, usize::MAX);
        }
    }

    /// Returns the answers to the program's questions as soon as there are more than `known`.
    pub fn serve_until_answered(&mut self, program: &mut dyn Program, known: usize) -> Vec<i64> {
        self.try_to_serve(program, known).unwrap_or_else(|error| {
            eprintln!("error: {error:#}");
            std::process::exit(1)
        })
    }

    fn try_to_serve(&mut self, program: &mut dyn Program, known: usize) -> Result<Vec<i64>> {
        loop {
            let request = match self.postponed.take() {
                Some(request) => request,
                None => {
                    let Some(Ok(line)) = self.requests.next() else { sys::exit_with_descendants() };
                    serde_json::from_str(&line).context("cannot follow Millrun's request")?
                }
            };
            if let Request::Outline(PlanRequest { answers, .. })
            | Request::Plan(PlanRequest { answers, .. })
            | Request::Start(JobContext { answers, .. }) = &request
                && answers.len() > known
            {
                let answers = answers.clone();
                self.postponed = Some(request);
                return Ok(answers);
            }
            self.reply_to(request, program)?;
        }
    }

    fn reply_to(&mut self, request: Request, program: &mut dyn Program) -> Result<()> {
        let reply = match request {
            Request::Outline(request) => catch_panic_of("the planner", || program.outline(request))
                .map(Planned::Outline)
                .map(Reply::Planned),
            Request::Plan(request) => catch_panic_of("the planner", || program.plan(request))
                .map(Planned::Stage)
                .map(Reply::Planned),
            Request::Start(context) => {
                self.context = context;
                return Ok(());
            }
            Request::Run(assignment) => {
                let context = self.shared.get_or_insert_with(|| {
                    self.context.settings.set(OUTPUT_DIR, assignment.job_output.uri().display());
                    Arc::new(std::mem::take(&mut self.context))
                });
                catch_panic(|| run_task(program, context.clone(), assignment, &self.umbilical))
            }
        };
        // What the task printed belongs in its own log, not in the next task's.
        io::stdout().flush()?;
        let mut umbilical = lock(&self.umbilical);
        let task = umbilical.running.take();
        if let (Some(task), Err(_)) = (task, &reply) {
            umbilical.send(&Reply::Progress(task.progress()))?;
        }
        umbilical.send(&reply.unwrap_or_else(|error| Reply::Failed(Failure::from(&error))))
    }
}

/// Notices even in mid-task that Millrun has gone.
fn end_with(socket: UnixStream) {
    thread::spawn(move || {
        sys::wait_for_hangup(&socket);
        sys::exit_with_descendants()
    });
}

fn report_progress(umbilical: Arc<Mutex<Umbilical>>) {
    thread::spawn(move || {
        loop {
            thread::sleep(PROGRESS_INTERVAL);
            let mut umbilical = lock(&umbilical);
            if let Some(progress) = umbilical.running.as_ref().map(|task| task.progress()) {
                // A closed socket is for `end_with` to deal with.
                let _ = umbilical.send(&Reply::Progress(progress));
            }
        }
    });
}

fn run_task(
    program: &mut dyn Program,
    context: Arc<JobContext>,
    assignment: Assignment,
    umbilical: &Mutex<Umbilical>,
) -> Result<Reply> {
    let Assignment { attempt, work_dir, scratch_dir, output_dir, writes_in_place, input, .. } =
        assignment;
    std::env::set_current_dir(&work_dir).context("cannot enter the task's working directory")?;
    let mut task = Task::new(context, attempt, scratch_dir, Some(output_dir.clone()));
    task.writes_in_place = writes_in_place;
    task.empty_parts = writes_in_place.then(Mutex::default);
    if let Some(sample) = assignment.sample {
        task.max_records = Some(sample.max_records);
        task.tracer = Some(trace::to_file(&sample.trace_file)?);
    }
    let task = Arc::new(task);
    lock(umbilical).running = Some(task.clone());
    match input {
        TaskInput::Map(split) => {
            task.expect_work(split.size());
            program.map(&task, &split)?;
        }
        TaskInput::Reduce(segments) => {
            release_large_arenas();
            task.expect_work(segments.iter().map(|segment| segment.extent.len).sum());
            program.reduce(&task, Merger::of_reduce(&task, segments)?)?;
        }
    }
    task.check_counter_limits()?;
    let mut files = Vec::new();
    if output_dir.path().exists() {
        list_files(output_dir.path(), "", &mut files)
            .with_context(|| format!("cannot list the output in {output_dir}"))?;
    }
    for (name, len) in std::mem::take(&mut *lock(&task.written)) {
        let file = OutputFile { name, len: len? };
        anyhow::ensure!(
            files.contains(&file),
            "{} has gone or changed while the task wrote it\nhelp: leave a task's own files alone",
            output_dir.join(&file.name)
        );
    }
    for name in task.empty_parts.iter().flat_map(|names| std::mem::take(&mut *lock(names))) {
        anyhow::ensure!(
            files.iter().all(|file| file.name != name),
            "the task wrote a file named {name}, as its part is\nhelp: give that file another name"
        );
        files.push(OutputFile { name, len: 0 });
    }
    let hot_keys = std::mem::take(&mut *lock(&task.hot_keys));
    Ok(Reply::Done { counters: task.progress().counters, files, hot_keys })
}

/// Lists everything under `dir`, whoever wrote it.
fn list_files(dir: &Path, prefix: &str, files: &mut Vec<OutputFile>) -> Result<()> {
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        let name = entry.file_name();
        let name = name.to_str().with_context(|| format!("the name {name:?} is not UTF-8"))?;
        let name = format!("{prefix}{name}");
        let kind = entry.file_type()?;
        if kind.is_dir() {
            list_files(&entry.path(), &format!("{name}/"), files)?;
        } else {
            anyhow::ensure!(kind.is_file(), "{name} is not a regular file");
            files.push(OutputFile { name, len: entry.metadata()?.len() });
        }
    }
    Ok(())
}

impl From<&Error> for Failure {
    fn from(error: &Error) -> Self {
        let mut message = format!("{error:#}");
        message.truncate(message.floor_char_boundary(16 << 10));
        let mut io_errors = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
        Self {
            message,
            damaged: error.downcast_ref::<DamagedSegment>().and_then(|damage| damage.producer),
            out_of_space: io_errors.any(|cause| {
                matches!(cause.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
            }),
            exit_code: error.downcast_ref::<ExitStatus>().map(|status| status.code),
        }
    }
}
