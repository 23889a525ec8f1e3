//! What a running task knows and reports.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, ensure};

use crate::input::{Glances, list_files};
use crate::model::{
    AttemptId, CacheFile, Counters, JobId, Location, Range, Settings, TaskKind, settings,
};
use crate::runner::protocol::{HotKey, JobContext, Progress};
use crate::trace::Tracer;

/// Counters travel with every heartbeat, so their number and their names are bounded.
const MAX_COUNTERS: usize = 2_000;
const MAX_NAME_BYTES: usize = 1_000;

/// One attempt at a map or reduce task: its settings, counters and cache files.
///
/// ```
/// use millrun::{Job, TextLines};
///
/// let job = Job::new("filter").read(TextLines).map_only_with(
///     |task| {
///         let banned = std::fs::read(task.cache_file("banned")?)?;
///         let limit: usize = task.settings().parse("filter.limit")?.unwrap_or(80);
///         Ok((banned, limit, task.counter("Filter", "Dropped")))
///     },
///     |(banned, limit, dropped), line, out| {
///         if line.len() > *limit || millrun::words(banned).any(|word| word == line) {
///             dropped.add(1);
///         } else {
///             out.line(line);
///         }
///         Ok(())
///     },
///     |_, _| Ok(()),
/// );
/// ```
pub struct Task {
    context: Arc<JobContext>,
    attempt: AttemptId,
    scratch_dir: PathBuf,
    output_dir: Option<Location>,
    /// Where cache files are, by name. A name that is not here is in `cache_dir`.
    pub(crate) cache: BTreeMap<String, PathBuf>,
    pub(crate) cache_dir: PathBuf,
    /// Whether it takes only a few records of each range, to sample keys.
    pub(crate) is_glancing: bool,
    pub(crate) glances: Glances,
    /// Whether its files are the job's output itself, and not a copy for the tracker to upload.
    pub(crate) writes_in_place: bool,
    /// The names of empty parts, if the job's commit is to create them.
    pub(crate) empty_parts: Option<Mutex<Vec<String>>>,
    counters: Mutex<CounterSet>,
    /// The length of each file that the engine has written, by name, or why it is not whole.
    pub(crate) written: Mutex<BTreeMap<String, std::io::Result<u64>>>,
    /// How many parts have been begun in each folder of the output, and in all of them.
    pub(crate) folder_parts: Mutex<(BTreeMap<String, u32>, u32)>,
    pub(crate) hot_keys: Mutex<Vec<HotKey>>,
    /// For `--sample`: the most records that a map reads, and who is shown what the task puts out.
    pub(crate) max_records: Option<u64>,
    pub(crate) tracer: Option<Tracer>,
    status: Mutex<String>,
    work_done: AtomicU64,
    work_total: AtomicU64,
    pulse: AtomicU64,
}

#[derive(Default)]
struct CounterSet {
    groups: BTreeMap<String, BTreeMap<String, Counter>>,
    len: usize,
    over_limit: bool,
}

/// A number that is added up over the job's successful tasks and printed at its end.
#[derive(Clone, Debug, Default)]
pub struct Counter(Arc<AtomicI64>);

impl Counter {
    /// `amount` may be negative.
    #[inline]
    pub fn add(&self, amount: i64) {
        self.0.fetch_add(amount, Relaxed);
    }
}

impl Task {
    /// The job's, with those that it names itself.
    pub fn settings(&self) -> &Settings {
        &self.context.settings
    }

    /// The task's number among the job's maps or reduces. It names the part file.
    pub fn index(&self) -> u32 {
        self.attempt.task.index
    }

    /// The number of reduce tasks in the job.
    pub fn reduces(&self) -> u32 {
        self.context.reduces
    }

    /// Looks a counter up. Keep the result if it is used for every record.
    pub fn counter(&self, group: &str, name: &str) -> Counter {
        let mut set = lock(&self.counters);
        if let Some(counter) = set.groups.get(group).and_then(|group| group.get(name)) {
            return counter.clone();
        }
        if set.len == MAX_COUNTERS || group.len() + name.len() > MAX_NAME_BYTES {
            set.over_limit = true;
            return Counter::default();
        }
        set.len += 1;
        set.groups.entry(group.into()).or_default().entry(name.into()).or_default().clone()
    }

    /// The path of a cache file, or of a file in the job's bundle.
    pub fn cache_file(&self, name: impl AsRef<Path>) -> Result<PathBuf> {
        let name = name.as_ref();
        let shipped = self.cache.iter().find_map(|(link, target)| {
            Some(target.iter().chain(name.strip_prefix(link).ok()?).collect())
        });
        let path: PathBuf = shipped.unwrap_or_else(|| self.cache_dir.join(name));
        ensure!(
            path.exists(),
            "the job has no cache file named {}\n\
             help: ship it with -files or `cache_file`, or put it in the bundle",
            name.display()
        );
        Ok(path)
    }

    /// Sets the line of text that a failure report shows for this task, and shows that it is not hung.
    pub fn set_status(&self, status: &str) {
        self.advance(0);
        status[..status.floor_char_boundary(MAX_NAME_BYTES)].clone_into(&mut lock(&self.status));
    }

    /// A directory for the attempt's output. Files in it join the job's output if the attempt wins.
    pub fn output_dir(&self) -> Result<&Path> {
        let dir = self.output_dir.as_ref().context("a sample of the input writes no output")?;
        // Not recursive: a missing parent means that the job has ended.
        match std::fs::create_dir(dir.path()) {
            Err(cause) if cause.kind() != std::io::ErrorKind::AlreadyExists => {
                Err(cause).with_context(|| format!("cannot create {dir}"))
            }
            _ => Ok(dir.path()),
        }
    }
}

/// What the engine and the built-in jobs use.
#[doc(hidden)]
impl Task {
    pub fn new(
        context: Arc<JobContext>,
        attempt: AttemptId,
        scratch_dir: PathBuf,
        output_dir: Option<Location>,
    ) -> Self {
        Self {
            context,
            attempt,
            scratch_dir,
            output_dir,
            cache: BTreeMap::new(),
            cache_dir: std::env::current_dir().unwrap_or_default(),
            is_glancing: false,
            glances: Glances::default(),
            writes_in_place: true,
            empty_parts: None,
            counters: Mutex::default(),
            written: Mutex::default(),
            folder_parts: Mutex::default(),
            hot_keys: Mutex::default(),
            max_records: None,
            tracer: None,
            status: Mutex::default(),
            work_done: AtomicU64::new(0),
            work_total: AtomicU64::new(0),
            pulse: AtomicU64::new(0),
        }
    }

    /// Stands in for a task on the client. It reads, and writes nothing.
    pub fn on_client(context: JobContext) -> Self {
        let attempt = JobId::default().task(TaskKind::Map, 0).attempt(0);
        Self::new(context.into(), attempt, PathBuf::new(), None)
    }

    pub fn context(&self) -> &JobContext {
        &self.context
    }

    pub fn attempt(&self) -> AttemptId {
        self.attempt
    }

    /// A task like this one that writes no output, and whose counters and progress go nowhere.
    pub(crate) fn stand_in(&self) -> Self {
        let task = Self::new(self.context.clone(), self.attempt, self.scratch_dir.clone(), None);
        Self { cache: self.cache.clone(), cache_dir: self.cache_dir.clone(), ..task }
    }

    /// A stand-in that reads a broadcast table, of which no record may be left out unlisted.
    pub fn for_side_input(&self) -> Self {
        let mut context = (*self.context).clone();
        context.settings.remove(settings::SKIP_CORRUPT);
        context.settings.remove(settings::QUARANTINE);
        Self { context: context.into(), ..self.stand_in() }
    }

    /// The whole of each file in the cache files whose names start with `prefix`.
    pub fn cached_ranges(&self, prefix: &str) -> Result<Vec<Range>> {
        let cached = self.context.cache.iter().filter(|file| file.name.starts_with(prefix));
        let locate = |file: &CacheFile| {
            // The client has no copies.
            if self.scratch_dir.as_os_str().is_empty() {
                return Ok(file.location.uri());
            }
            Ok(Location::parse(self.cache_file(&file.name)?)?.uri())
        };
        let files = list_files(&cached.map(locate).collect::<Result<Vec<_>>>()?, self.settings())?;
        Ok(files
            .into_iter()
            .map(|file| Range { start: 0, len: file.len, file: Some(file) })
            .collect())
    }

    /// Whether this stands in for a task while the client samples the input.
    pub(crate) fn is_sample(&self) -> bool {
        self.output_dir.is_none()
    }

    /// A private directory on the tracker's disk, for spills.
    pub fn scratch_dir(&self) -> &Path {
        &self.scratch_dir
    }

    pub fn count(&self, (group, name): (&str, &str), amount: u64) {
        self.counter(group, name).add(amount as i64);
    }

    /// Has a reduce's largest groups reported when it is done.
    pub fn set_hot_keys(&self, keys: Vec<HotKey>) {
        *lock(&self.hot_keys) = keys;
    }

    /// Sets the amount of work, in bytes or rows, that makes 100%.
    pub fn expect_work(&self, total: u64) {
        self.work_total.store(total, Relaxed);
    }

    /// Records `work`. Even none shows that the task is not hung.
    pub fn advance(&self, work: u64) {
        self.pulse.fetch_add(1, Relaxed);
        self.work_done.fetch_add(work, Relaxed);
    }

    pub fn work_done(&self) -> u64 {
        self.work_done.load(Relaxed)
    }

    pub fn progress(&self) -> Progress {
        let mut counters = Counters::default();
        for (group, members) in &lock(&self.counters).groups {
            for (name, counter) in members {
                counters.add((group, name), counter.0.load(Relaxed));
            }
        }
        let fraction = self.work_done() as f32 / self.work_total.load(Relaxed).max(1) as f32;
        let (status, pulse) = (lock(&self.status).clone(), self.pulse.load(Relaxed));
        Progress { fraction: fraction.min(1.0), status, counters, pulse }
    }

    pub(crate) fn check_counter_limits(&self) -> Result<()> {
        ensure!(
            !lock(&self.counters).over_limit,
            "a task may have {MAX_COUNTERS} counters, with up to {MAX_NAME_BYTES} bytes of group \
             and name\nhelp: to count by key, emit the keys instead"
        );
        Ok(())
    }
}

/// A panic in the job's code leaves these values whole, and its report still needs them.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Turns a panic into an error, so that callers can add where it happened.
pub(crate) fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_panic_of("the task", work)
}

pub(crate) fn catch_panic_of<T>(subject: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Err(anyhow::anyhow!("{subject} panicked: {text}"))
    })
}
