//! `--sample N`: runs every stage here, one task at a time, on the first records of its files, and
//! prints what each phase puts out. All that it writes is in one temporary directory.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use millrun::engine::is_empty;
use millrun::model::counters::MAP_INPUT_RECORDS;
use millrun::model::{Counters, JobId, Location, Split, TaskKind};
use millrun::runner::ExitStatus;
use millrun::runner::protocol::{Assignment, Plan, Sample, TaskInput};
use millrun::trace::{Phase, Traced};
use millrun_protocol::job::{JobBrief, Policy};
use millrun_storage::files;
use millrun_tasktracker::Workshop;
use tokio::task::block_in_place;

use super::Subject;
use crate::render::printable;
use crate::submit::package::cache_parcels;

/// Of each phase, unless the sample is larger.
const SHOWN_RECORDS: u64 = 100;
const SHOWN_BYTES: usize = 300;

pub async fn run(mut subject: Subject<'_>, records: u64) -> Result<()> {
    let root = subject.copies.new_dir()?;
    let mut counters: Vec<Counters> = Vec::new();
    loop {
        for stage in counters.len() as u32..subject.outline.stages.len() as u32 {
            subject.title(stage).iter().try_for_each(|title| writeln!(stdout(), "{title}"))?;
            let plan = subject.plan(stage).await?;
            let mut run = Run::open(&subject, &plan, &root, stage).await?;
            let outcome = run.all_tasks(&plan.splits, &root, records).await;
            // What came before a failure may explain it.
            if subject.outline.stages[stage as usize].is_sample {
                writeln!(stdout(), "It samples keys, to choose the ranges of the total order")?;
            } else {
                run.print(records.max(SHOWN_RECORDS), outcome.is_ok())?;
            }
            outcome.map_err(|error| ExitStatus { code: 1, error })?;
            subject.request.outputs.insert(stage, run.output);
            counters.push(run.counters);
        }
        let Some(question) = &subject.outline.question else { return Ok(()) };
        let answer = counters[question.stage as usize].get((&question.group, &question.name));
        subject.request.answers.push(answer);
        subject.outline = subject.planner.outline(subject.request.clone()).await?;
    }
}

/// One stage.
struct Run {
    workshop: Workshop,
    dir: PathBuf,
    output: Location,
    trace_file: PathBuf,
    counters: Counters,
}

impl Run {
    async fn open(subject: &Subject<'_>, plan: &Plan, root: &Path, stage: u32) -> Result<Self> {
        let dir = root.join(stage.to_string());
        let output = Location::local_root().with_path(dir.join("output"));
        files::create_private_dir(output.path())?;
        let cached = block_in_place(|| cache_parcels(&plan.context.cache, subject.copies))?;
        let parcels = || subject.package.parcel.iter().chain(&cached);
        let brief = JobBrief {
            id: JobId { epoch: 0, number: stage + 1 },
            policy: Policy::new(&plan.context.settings)?,
            context: plan.context.clone(),
            output: output.clone(),
            program: subject.package.program.clone(),
            shipments: parcels().map(|parcel| parcel.shipment.clone()).collect(),
            staging_root: None,
        };
        let by_blob: BTreeMap<_, _> = parcels().map(|it| (it.shipment.blob, &it.file)).collect();
        let open_blob = |blob| {
            std::io::Seek::rewind(&mut { by_blob[&blob] })?;
            Ok(by_blob[&blob].try_clone()?)
        };
        let workshop = Workshop::open(brief.into(), &dir, open_blob).await?;
        let trace_file = dir.join("trace");
        files::replace(&trace_file, b"", false)?;
        Ok(Self { workshop, dir, output, trace_file, counters: Counters::default() })
    }

    /// Each of the job's inputs gives `records`. What is in `root` comes from the sample already.
    async fn all_tasks(&mut self, splits: &[Split], root: &Path, records: u64) -> Result<()> {
        let mut in_order: Vec<_> = splits.iter().zip(0..).collect();
        in_order.sort_by_key(|(split, _)| split.place);
        let (mut wanted, mut maps) = (BTreeMap::new(), Vec::new());
        for (split, index) in in_order {
            let mut files = split.ranges.iter().flat_map(|range| &range.file);
            let is_interim = files.any(|file| file.location.path().starts_with(root));
            let wanted = wanted.entry((split.source, is_interim));
            let wanted = wanted.or_insert(if is_interim { u64::MAX } else { records });
            if *wanted > 0 {
                let before = self.counters.get(MAP_INPUT_RECORDS);
                let input = TaskInput::Map(split.clone());
                maps.push(self.task(TaskKind::Map, index, input, *wanted).await?);
                *wanted =
                    wanted.saturating_sub((self.counters.get(MAP_INPUT_RECORDS) - before) as u64);
            }
        }
        for reduce in 0..self.workshop.brief.context.reduces {
            let segments = maps.iter().map(|map| Workshop::segment(map, reduce));
            let segments = segments.collect::<Result<Vec<_>>>()?;
            // A job may have thousands of reduces, and a sample reaches few.
            if reduce == 0 || !segments.iter().all(|segment| is_empty(segment.extent)) {
                self.task(TaskKind::Reduce, reduce, TaskInput::Reduce(segments), u64::MAX).await?;
            }
        }
        files::replace(self.output.join("_SUCCESS").path(), b"", false)
    }

    /// Returns its scratch directory.
    async fn task(
        &mut self,
        kind: TaskKind,
        index: u32,
        input: TaskInput,
        max_records: u64,
    ) -> Result<PathBuf> {
        let name = match &input {
            TaskInput::Map(split) => format!("map {index}, on {split},"),
            TaskInput::Reduce(_) => format!("reduce {index}"),
        };
        let attempt = self.workshop.brief.id.task(kind, index).attempt(0);
        let assignment = Assignment {
            job_output: self.output.clone(),
            output_dir: self.output.clone(),
            sample: Some(Sample { max_records, trace_file: self.trace_file.clone() }),
            ..self.workshop.assign(attempt, &self.dir.join(attempt.to_string()), input)?
        };
        let scratch_dir = assignment.scratch_dir.clone();
        let (outcome, log) = self.workshop.run(assignment).await;
        if !log.text.is_empty() {
            say!("--- {} printed:\n{}", printable(&name), printable(log.text.trim_end()));
        }
        let failed = |error| anyhow!("{}", printable(&format!("{name} failed: {error:#}")));
        self.counters.merge(&outcome.map_err(failed)?.counters);
        Ok(scratch_dir)
    }

    fn print(&self, most: u64, is_whole: bool) -> Result<()> {
        let mut phases: BTreeMap<_, (u64, Vec<String>)> = BTreeMap::new();
        let has_reduced = is_whole && self.workshop.brief.context.reduces > 0;
        for phase in [Phase::Map].into_iter().chain(has_reduced.then_some(Phase::Reduce)) {
            phases.entry((phase, String::new())).or_default();
        }
        for line in BufReader::new(File::open(&self.trace_file)?).lines() {
            let Traced { phase, folder, mut text } =
                serde_json::from_str(&line?).context("cannot read the sample's records")?;
            let (count, shown) = phases.entry((phase, folder)).or_default();
            *count += 1;
            if text.len() > SHOWN_BYTES {
                text.replace_range(text.floor_char_boundary(SHOWN_BYTES).., "…");
            }
            shown.extend((*count <= most).then_some(text));
        }
        let mut out = stdout().lock();
        if is_whole {
            writeln!(out, "input: {}", counted(self.counters.get(MAP_INPUT_RECORDS) as u64))?;
        }
        for ((phase, folder), (count, shown)) in phases {
            let phase = ["map", "combine", "reduce"][phase as usize];
            let to = if folder.is_empty() { "" } else { " to " };
            writeln!(out, "{phase}{to}{}: {}", printable(&folder), counted(count))?;
            for text in shown {
                writeln!(out, "  {}", printable(&text.replace('\n', "\\n")))?;
            }
            if count > most {
                writeln!(out, "  … and {} more", count - most)?;
            }
        }
        Ok(())
    }
}

fn counted(records: u64) -> String {
    format!("{records} record{}", if records == 1 { "" } else { "s" })
}
