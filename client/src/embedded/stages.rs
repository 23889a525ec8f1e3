//! What a client has started, so that it can be resumed or cleared away.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Result, bail};
use millrun::model::{JobId, Location, settings};
use millrun_protocol::job::JobSpec;
use millrun_storage::{BlobId, Destination, files, stores};
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

const FILE_NAME: &str = "stages.json";

/// One job of a chain.
#[derive(Clone, Serialize, Deserialize)]
pub struct Stage {
    pub job: JobId,
    /// Where the chain's last stage writes.
    pub final_output: Location,
    pub is_last: bool,
    pub fingerprint: Option<Fingerprint>,
    pub staging_dir: Option<Location>,
}

impl Stage {
    /// A stage that has yet to be given its job id.
    pub fn new(final_output: Location, is_last: bool, fingerprint: Option<Fingerprint>) -> Self {
        Self { job: JobId::default(), final_output, is_last, fingerprint, staging_dir: None }
    }

    pub fn output(&self) -> Location {
        if self.is_last {
            self.final_output.clone()
        } else {
            self.final_output.hidden_sibling(format_args!("{}-output", self.job))
        }
    }

    pub fn destination(&self) -> Destination {
        Destination { output: self.output(), job: self.job }
    }

    /// Removes all that the job has written, but for a final output. It must have ended.
    pub fn remove_leftovers(&self) {
        let interim = (!self.is_last).then(|| self.output());
        let remove = |dir: &Location| match stores::open(dir)?.remove(dir.path(), true) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                bail!("cannot remove {dir}: {cause}")
            }
            _ => Ok(()),
        };
        let removed = block_in_place(|| {
            self.destination().committer()?.discard()?;
            interim.iter().chain(&self.staging_dir).try_for_each(remove)
        });
        removed.unwrap_or_else(|error| say!("warning: {error:#}"));
    }
}

/// None if the file is missing or damaged: the run then starts afresh.
pub fn load(dir: &Path) -> Vec<Stage> {
    let bytes = std::fs::read(dir.join(FILE_NAME)).unwrap_or_default();
    serde_json::from_slice(&bytes).unwrap_or_default()
}

pub fn save(dir: &Path, stages: &[Stage]) -> Result<()> {
    files::replace(&dir.join(FILE_NAME), &serde_json::to_vec(stages)?, false)
}

/// All that a job's output depends on, as far as Millrun can see.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fingerprint {
    program: BlobId,
    input: BlobId,
    settings: BlobId,
}

impl Fingerprint {
    pub fn of(spec: &JobSpec) -> Self {
        let brief = &spec.brief;
        let ranges = spec.splits.iter().flat_map(|split| &split.ranges);
        let files = ranges.filter(|range| range.start == 0).filter_map(|range| range.file.as_ref());
        let tags: Vec<_> = files.clone().map(|file| &file.tag).collect();
        let inputs: Vec<_> =
            files.map(|file| file.location.local_path().and_then(version)).collect();

        // A command such as "python3 /jobs/map.py" may name files that are not shipped.
        let words = brief.program.args.iter().flat_map(|arg| arg.to_str());
        let words = words.flat_map(|arg| arg.split(|it| " \t\n'\"=,;|&<()".contains(it)));
        let on_path: Vec<_> =
            std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
        let words = words
            .flat_map(|word| on_path.iter().map(move |dir| dir.join(word)).chain([word.into()]));
        let millrun = std::env::current_exe().unwrap_or_default();
        let known: BTreeSet<_> = inputs.iter().collect();
        let is_input = |path: &Path| known.contains(&version(path));
        let named = words.chain([millrun]).filter(|path| path.is_file() && !is_input(path));
        let named: Vec<_> = named.map(|path| version(&path)).collect();

        let ranges: Vec<_> = spec.splits.iter().map(|split| &split.ranges).collect();
        let is_local = |name| [settings::LOCAL_DIR, settings::LOCAL_SLOTS].contains(&name);
        let settings = brief.context.settings.iter().filter(|(name, _)| !is_local(*name));
        Self {
            program: digest(&(&brief.program, &brief.shipments, named)),
            input: digest(&(&inputs, tags)),
            settings: digest(&(settings.collect::<Vec<_>>(), ranges)),
        }
    }

    /// What differs, as the subject of "changed".
    pub fn difference(&self, other: &Self) -> Option<&'static str> {
        let parts = [
            (self.input != other.input, "the input has"),
            (self.program != other.program, "the program, its arguments or its files have"),
            (self.settings != other.settings, "the settings have"),
        ];
        parts.into_iter().find_map(|(differs, subject)| differs.then_some(subject))
    }
}

/// Changes whenever the file does: no program can set its change time.
fn version(path: &Path) -> Option<(u64, u64, i64, i64)> {
    path.metadata().ok().map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec()))
}

fn digest(value: &impl Serialize) -> BlobId {
    BlobId::of_bytes(&serde_json::to_vec(value).expect("the value is plain data"))
}
