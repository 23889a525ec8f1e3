//! What a client has started, so that it can be resumed or cleared away.

use std::collections::BTreeMap;
use std::io::ErrorKind;

use anyhow::{Result, anyhow, bail};
use millrun::model::{Counters, JobId, Location, Settings};
use millrun::runner::protocol::Outline;
use millrun_storage::commit::check_absent;
use millrun_storage::{Destination, files, stores};
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

use super::fingerprint::Fingerprint;
use super::graph::{check_apart, kept_outputs};
use crate::embedded::Scratch;

const FILE_NAME: &str = "stages.json";

/// The job of one stage.
#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub job: JobId,
    pub output: Location,
    /// Whether the output is only there for later stages.
    pub is_interim: bool,
    /// Whether a later stage reads the same records again.
    pub is_sample: bool,
    pub staging_dir: Option<Location>,
    /// None in a run that cannot be resumed.
    pub fingerprint: Option<Fingerprint>,
    /// Once the job has succeeded.
    pub counters: Option<Counters>,
}

impl Entry {
    pub fn destination(&self) -> Destination {
        Destination { output: self.output.clone(), job: self.job }
    }

    /// Removes all that the job has written, but for an output that is kept. It must have ended.
    pub fn remove_leftovers(&self) {
        // The mark goes first, so that half an output is never taken for a whole one.
        let interim = self.is_interim.then(|| [self.output.join("_SUCCESS"), self.output.clone()]);
        let remove = |dir: &Location| match stores::open(dir)?.remove(dir.path(), true) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                bail!("cannot remove {dir}: {cause}")
            }
            _ => Ok(()),
        };
        let removed = block_in_place(|| {
            self.destination().committer()?.discard()?;
            interim.iter().flatten().chain(&self.staging_dir).try_for_each(remove)
        });
        removed.unwrap_or_else(|error| say!("warning: {error:#}"));
    }
}

#[derive(Default)]
pub struct Journal {
    /// By stage: this run's, and the rest of the run before it.
    pub entries: BTreeMap<u32, Entry>,
    /// Where it is kept. A lone job on a cluster needs none, since it outlives its client.
    pub scratch: Option<Scratch>,
}

impl Journal {
    /// Starts empty if the file is missing or damaged.
    pub fn open(output: &Location, settings: &Settings) -> Result<Self> {
        let scratch = Scratch::lock(output, settings)?;
        let bytes = std::fs::read(scratch.main().join(FILE_NAME)).unwrap_or_default();
        Ok(Self {
            entries: serde_json::from_slice(&bytes).unwrap_or_default(),
            scratch: Some(scratch),
        })
    }

    pub fn record(&mut self, stage: u32, entry: Entry) -> Result<()> {
        self.entries.insert(stage, entry);
        let Some(scratch) = &self.scratch else { return Ok(()) };
        files::replace(&scratch.main().join(FILE_NAME), &serde_json::to_vec(&self.entries)?, false)
    }

    fn writer_of(&self, output: &Location) -> Option<&Entry> {
        self.entries.values().find(|entry| entry.output == *output && !entry.is_interim)
    }

    /// Refuses an output that is taken, unless by one of these stages.
    pub fn check_usable(&self, output: &Location) -> Result<()> {
        match self.writer_of(output) {
            Some(_) => Ok(()),
            None => block_in_place(|| check_absent(output)),
        }
    }

    /// Refuses a pipeline that could not start afresh, while the earlier run can still be resumed.
    pub fn check_replaceable(&self, outline: &Outline, last: &Location) -> Result<()> {
        // The outline does not reach past a loop yet, but the earlier run may have.
        let later = self.entries.values().filter(|it| !it.is_interim && outline.question.is_some());
        kept_outputs(outline, last).try_for_each(|output| check_apart(output, outline, last))?;
        for output in kept_outputs(outline, last).chain(later.map(|entry| &entry.output)) {
            let Some(entry) = self.writer_of(output) else {
                self.check_usable(output)?;
                continue;
            };
            // Clearing removes what an unfinished job has claimed.
            let mark = output.join("_SUCCESS");
            if entry.counters.is_some() || block_in_place(|| check_absent(&mark)).is_err() {
                block_in_place(|| check_absent(output)).map_err(|error| {
                    anyhow!(
                        "{error:#}\nhelp: or add --resume, to carry on with the run that wrote it"
                    )
                })?;
            }
        }
        Ok(())
    }

    /// Forgets all stages and removes their files. Their jobs must have ended.
    pub fn clear(&mut self) -> Result<()> {
        std::mem::take(&mut self.entries).values().for_each(Entry::remove_leftovers);
        self.scratch.iter().try_for_each(Scratch::clear)
    }

    pub fn finished_stages(&self) -> usize {
        self.entries.values().filter(|entry| entry.counters.is_some()).count()
    }
}
