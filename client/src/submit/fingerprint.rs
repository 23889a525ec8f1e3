//! Tells whether a stage is still what an earlier run made of it.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Result, anyhow};
use millrun::model::settings::*;
use millrun::model::{Location, Settings};
use millrun::runner::protocol::StageOutline;
use millrun_protocol::job::{Form, JobSpec, Shipment};
use millrun_storage::BlobId;
use serde::{Deserialize, Serialize};

use super::package::Package;
use crate::render::printable;

/// Settings about where and how patiently tasks run, which a user may change to get past a failure.
const HARMLESS: &[&str] = &[
    FAILURES_PER_TRACKER,
    JOB_PRIORITY,
    LOCAL_DIR,
    LOCAL_SLOTS,
    MAP_ATTEMPTS,
    MAP_MEMORY_MB,
    MAP_SPECULATIVE,
    REDUCE_ATTEMPTS,
    REDUCE_MEMORY_MB,
    REDUCE_SPECULATIVE,
    RESUME_DESPITE_CHANGES,
    SHUFFLE_TIMEOUT_MS,
    TASK_TIMEOUT_MS,
];

/// Has the paths of files in the client's copy of a bundle. What they hold is compared instead.
const CACHE_LIST: &str = "mapreduce.job.cache.files";

/// Every stage's entry in the journal has them.
pub const MAX_NAMED_FILES: usize = 50;

/// All that a stage's output depends on, as far as Millrun can see, but for the stages before it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fingerprint {
    /// Its place in the pipeline, and the files that it reads.
    input: BlobId,
    program: BlobId,
    /// The files among what `program` covers, so that a change can be named.
    files: BTreeMap<String, BlobId>,
    settings: BlobId,
    /// Those of [`HARMLESS`] that a job takes in when it is submitted.
    policy: BlobId,
}

/// Has the subject of "changed", and a remark that names the files.
#[derive(Debug, thiserror::Error)]
#[error(
    "cannot resume: {0} changed since the earlier run{1}\nhelp: leave out --resume to start afresh"
)]
pub struct Changed(&'static str, String);

impl Fingerprint {
    /// It is the same whether or not the `interim` outputs that the stage reads are still there.
    pub fn of(
        spec: &JobSpec,
        package: &Package,
        outline: &StageOutline,
        given: &Settings,
        interim: &[Location],
    ) -> Self {
        let brief = &spec.brief;
        let is_interim = |file: &Location| {
            interim
                .iter()
                .any(|dir| dir.store() == file.store() && file.path().starts_with(dir.path()))
        };
        let of_splits: Vec<_> = spec.splits.iter().map(|split| split.ranges).collect();
        let ranges = of_splits.iter().flatten();
        let files = ranges.filter(|range| range.start == 0).filter_map(|range| range.file.as_ref());
        let mut files: Vec<_> = files.filter(|file| !is_interim(&file.location)).collect();
        // Tasks may be numbered by the size of their splits, which the interim outputs bear on.
        files.sort_by_key(|file| &file.location);
        let files = files.into_iter();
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
        let named: Vec<_> = named.map(|path| (version(&path), path)).collect();

        let is_own = |shipment: &&Shipment| match &shipment.form {
            Form::File(name) | Form::Archive(name) => {
                !brief.context.cache.iter().any(|it| it.name == *name && is_interim(&it.location))
            }
            Form::Bundle => true,
        };
        let shipments: Vec<_> = brief.shipments.iter().filter(is_own).collect();
        let shipped = shipments.iter().map(|shipment| match &shipment.form {
            Form::File(name) | Form::Archive(name) => (name.clone(), shipment.blob),
            Form::Bundle => ("the bundle".into(), shipment.blob),
        });
        let unshipped =
            named.iter().map(|(version, path)| (path.display().to_string(), digest(version)));
        let files =
            shipped.chain(package.scripts.clone()).chain(unshipped).take(MAX_NAMED_FILES).collect();
        let named: Vec<_> = named.iter().map(|(version, _)| version).collect();
        // What is planned from interim outputs cannot be compared, but it follows from what is given.
        let ranges: Vec<_> = of_splits.iter().filter(|_| interim.is_empty()).collect();
        let settings = if interim.is_empty() { &brief.context.settings } else { given };
        let settings =
            settings.iter().filter(|(name, _)| !HARMLESS.contains(name) && *name != CACHE_LIST);
        Self {
            input: digest(&(&outline.name, &outline.reads, &brief.output, &inputs, tags)),
            program: digest(&(&brief.program, shipments, named)),
            files,
            settings: digest(&(settings.collect::<Vec<_>>(), ranges)),
            policy: digest(&brief.policy),
        }
    }

    /// Why a job that was submitted for this is no job for `other`.
    pub fn difference(&self, other: &Self) -> Option<Changed> {
        let parts = [
            (self.program != other.program, "the program, its arguments or its files have"),
            (self.input != other.input, "the input has"),
            (self.settings != other.settings || self.policy != other.policy, "the settings have"),
        ];
        let subject =
            parts.into_iter().find_map(|(differs, subject)| differs.then_some(subject))?;
        let is_changed =
            |name: &&String| other.files.get(*name).is_some_and(|now| *now != self.files[*name]);
        let names: Vec<_> =
            self.files.keys().filter(is_changed).map(|it| printable(it).to_string()).collect();
        let remark =
            if names.is_empty() { String::new() } else { format!(" ({})", names.join(", ")) };
        Some(Changed(subject, remark))
    }

    /// Refuses a finished stage's output for `other`. A user who has mended a later stage `trusts`
    /// that this one is as it was.
    pub fn check_finished(&self, other: &Self, trusts: bool) -> Result<()> {
        if self.input != other.input {
            return Err(Changed("the input has", String::new()).into());
        }
        match (Self { policy: other.policy, ..self.clone() }).difference(other) {
            Some(changed) if !trusts => Err(anyhow!(
                "{changed}\nhelp: if only stages that have not finished are affected, add \
                 -D {RESUME_DESPITE_CHANGES}=true"
            )),
            _ => Ok(()),
        }
    }
}

/// Changes whenever the file does: no program can set its change time.
fn version(path: &Path) -> Option<(u64, u64, i64, i64)> {
    path.metadata().ok().map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec()))
}

fn digest(value: &impl Serialize) -> BlobId {
    BlobId::of_bytes(&serde_json::to_vec(value).expect("the value is plain data"))
}
