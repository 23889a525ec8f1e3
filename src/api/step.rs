//! One job among a program's stages, and how it is planned.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};

use anyhow::{Result, bail, ensure};

use super::source::Source;
use super::stage::Stage;
use crate::engine::{fan_in, memory_budget};
use crate::input::{Planning, Split, default_reduces, locate, reduces_setting};
use crate::model::{CacheFile, CacheKind, Location, Settings, settings};
use crate::output::OutputSpec;
use crate::runner::for_stage;
use crate::runner::protocol::{JobContext, Plan, PlanRequest};
use crate::{Input, Job, Task};

pub struct Step {
    job: Job,
    pub stage: Box<dyn Stage>,
    /// The stages that it waits for.
    pub reads: Vec<u32>,
    /// For one that is not the last, and whose output is kept.
    pub output: Option<OsString>,
    settings: Settings,
    cache: Vec<String>,
}

impl Step {
    /// `inputs` go to each source that has none of its own.
    pub fn new(
        mut job: Job,
        stage: Box<dyn Stage>,
        inputs: Vec<Input>,
        output: Option<OsString>,
        settings: Settings,
        cache: Vec<String>,
    ) -> Result<Self> {
        let mut takers = job.sources.iter_mut().filter(|it| it.inputs.is_empty()).peekable();
        if let (None, Some(unread)) = (takers.peek(), inputs.first()) {
            bail!(
                "nothing would read the input {}\n\
                 help: a job's inputs go to each `read` that has no `from`",
                unread
                    .path()
                    .map_or("from an earlier stage".as_ref(), OsString::as_os_str)
                    .display()
            );
        }
        takers.for_each(|source| source.inputs.clone_from(&inputs));
        let all = job.sources.iter_mut().flat_map(|Source { inputs, shipped, .. }| {
            inputs.iter_mut().chain(shipped.iter_mut().map(|it| &mut it.input))
        });
        let reads: BTreeSet<u32> = all.filter_map(Input::release).collect();
        Ok(Self { job, stage, reads: reads.into_iter().collect(), output, settings, cache })
    }

    pub fn name(&self) -> &str {
        &self.job.name
    }

    pub fn plan(&self, request: PlanRequest, output: &OsStr, is_last: bool) -> Result<Plan> {
        let mut settings = Settings::default();
        settings.set(settings::JOB_NAME, &self.job.name);
        settings.overlay(&self.settings);
        let mut inputs = self.job.sources.iter().flat_map(|source| {
            source.inputs.iter().chain(source.shipped.iter().map(|it| &it.input))
        });
        let reads_files = self.reads.is_empty() || inputs.any(|input| input.path().is_some());
        let is_kept = is_last || self.output.is_some();
        settings.overlay(&for_stage(request.settings.clone(), reads_files, is_kept));
        // Refused now, and not when the maps have run.
        OutputSpec::from_settings(&settings)?;
        let output = Location::resolve(output, &settings)?;
        // Refused here, and not by each task.
        memory_budget(&settings).and(fan_in(&settings))?;
        let splits = self.splits(&request, &mut settings)?;
        let reduces = self.reduces(&splits, &settings)?;
        settings.set(settings::REDUCES, reduces);
        let mut cache = request.cache.clone();
        for path in &self.cache {
            cache.push(CacheFile::parse(path, CacheKind::Plain)?);
        }
        for shipped in self.job.sources.iter().flat_map(|source| &source.shipped) {
            shipped.add_to(&mut cache, &request, &settings)?;
        }

        let PlanRequest { stage, answers, bundle_dir, cache_copies, .. } = request;
        let mut context =
            JobContext { stage, answers, settings, reduces, cache, boundaries: Vec::new() };
        let task = sampling_task(&context, bundle_dir, &cache_copies);
        context.boundaries = self.stage.boundaries(&task, &self.job.sources, &splits)?;
        Ok(Plan { context, splits, output })
    }

    fn splits(&self, request: &PlanRequest, settings: &mut Settings) -> Result<Vec<Split>> {
        let mut splits = Vec::new();
        for (source, number) in self.job.sources.iter().zip(0..) {
            let paths = source.inputs.iter().map(|input| input.paths(request));
            let paths = paths.collect::<Result<Vec<_>>>()?.concat();
            // The stages that it reads have written nothing.
            if paths.is_empty() && !source.inputs.is_empty() {
                continue;
            }
            let mut planning = Planning::new(&paths, settings);
            planning.combines = self.stage.has_combiner();
            for split in source.format.splits(&planning)? {
                splits.push(Split { source: number, place: splits.len() as u32, ..split });
            }
            let learnt = planning.into_settings();
            settings.overlay(&learnt);
        }
        locate(&mut splits);
        Ok(splits)
    }

    fn reduces(&self, splits: &[Split], settings: &Settings) -> Result<u32> {
        if !self.stage.has_reducer() {
            return Ok(0);
        }
        let by_size = || default_reduces(splits.iter().map(Split::size).sum());
        let reduces = reduces_setting(settings)?.unwrap_or_else(by_size);
        ensure!(reduces > 0, "this job has a reducer, so it needs at least one reduce task");
        Ok(reduces)
    }
}

/// Stands in for a task while the client samples the input. It sees the client's cache files.
fn sampling_task(
    context: &JobContext,
    bundle_dir: Option<Location>,
    copies: &BTreeMap<String, Location>,
) -> Task {
    let mut task = Task::on_client(context.clone());
    let cache = context.cache.iter().map(|file| (&file.name, &file.location)).chain(copies);
    task.cache =
        cache.filter_map(|(name, at)| Some((name.clone(), at.local_path()?.into()))).collect();
    task.is_glancing = true;
    if let Some(dir) = bundle_dir {
        task.cache_dir = dir.path().into();
    }
    task
}
