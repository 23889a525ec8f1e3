//! `--dry-run`: prints each stage's tasks, and each map's split and where it is stored.

use std::io::{Write, stdout};

use anyhow::Result;
use indicatif::HumanBytes;
use millrun::model::{Location, Split};
use millrun::runner::protocol::{Plan, StageOutline};
use millrun_protocol::job::Policy;
use millrun_protocol::report::{TrackerState, TrackerStatus};
use tokio::task::block_in_place;

use super::Subject;
use crate::embedded::Scratch;
use crate::master::Master;
use crate::render::{self, printable};
use crate::submit::graph::kept_outputs;
use crate::submit::journal::Journal;
use crate::submit::package::cache_parcels;

/// Fails where a real run would be refused.
pub async fn print(subject: Subject<'_>, cluster: Option<Master>) -> Result<()> {
    let mut trackers = None;
    if let Some(Master { link, .. }) = cluster {
        let mut all = link.call(|client, context| client.cluster_status(context)).await?.trackers;
        all.retain(|tracker| tracker.state == TrackerState::Healthy);
        let slots: u32 = all.iter().map(|tracker| tracker.slots).sum();
        writeln!(stdout(), "Cluster: {} trackers take tasks, in {slots} slots", all.len())?;
        trackers = Some(all);
    }
    let Subject { outline, first, .. } = &subject;
    for (stage, number) in outline.stages.iter().zip(0..) {
        let plan = subject.plan(number).await?;
        Policy::new(&plan.context.settings)?;
        // What a stage ships from an earlier one is not there yet.
        if stage.reads.is_empty() {
            block_in_place(|| cache_parcels(&plan.context.cache, subject.copies))?;
        }
        let is_last = outline.question.is_none() && number as usize + 1 == outline.stages.len();
        let output = stage.output.as_ref().or(is_last.then_some(&first.output));
        let title = subject.title(number).unwrap_or("Job".into());
        writeln!(stdout(), "{title}\n  {}", facts(stage, &plan, output).join("\n  "))?;
        if !plan.splits.is_empty() {
            let table = splits(&plan.splits, trackers.as_deref());
            writeln!(stdout(), "  {}", table.replace('\n', "\n  "))?;
        }
    }
    if let Some(question) = &outline.question {
        let (stage, name) = (question.stage + 1, printable(&question.name));
        writeln!(stdout(), "Further stages depend on the counter \"{name}\" of stage {stage}")?;
    }
    let mut journal = Journal::default();
    if subject.resume {
        journal = Journal::open(&first.output, &first.context.settings)?;
        journal
            .scratch
            .take()
            .filter(|_| journal.entries.is_empty())
            .into_iter()
            .for_each(Scratch::remove);
    }
    kept_outputs(outline, &first.output).try_for_each(|output| journal.check_usable(output))
}

fn facts(stage: &StageOutline, plan: &Plan, output: Option<&Location>) -> Vec<String> {
    let Plan { context, splits, .. } = plan;
    let mut facts = Vec::new();
    if stage.reads.is_empty() {
        facts.push(format!("maps: {}, on {}", splits.len(), size(splits)));
        facts.push(format!("reduces: {}", context.reduces));
    } else {
        let read: Vec<_> = stage.reads.iter().map(|stage| (stage + 1).to_string()).collect();
        facts.push(format!("tasks: known once these stages have run: {}", read.join(", ")));
    }
    facts.extend(context.cache.iter().map(|it| format!("ships: {} as {}", it.location, it.name)));
    let output = output.map_or("for later stages".into(), Location::to_string);
    facts.push(format!("output: {output}"));
    facts.iter().map(|fact| printable(fact).to_string()).collect()
}

fn size(splits: &[Split]) -> String {
    let total = splits.iter().map(Split::size).sum();
    let has_files = splits.iter().flat_map(|it| &it.ranges).any(|range| range.file.is_some());
    if has_files || total == 0 { HumanBytes(total).to_string() } else { format!("{total} rows") }
}

/// A split's further ranges have rows of their own.
fn splits(splits: &[Split], trackers: Option<&[TrackerStatus]>) -> String {
    let rows = splits.iter().enumerate().flat_map(|(map, split)| {
        let mut ranges = split.ranges.iter().map(ToString::to_string);
        let (size, place) = (size(std::slice::from_ref(split)), locality(split, trackers));
        let first = [map.to_string(), size, place, ranges.next().unwrap_or_default()];
        [first].into_iter().chain(ranges.map(|range| ["".into(), "".into(), "".into(), range]))
    });
    render::table([">MAP", ">SIZE", "LOCALITY", "INPUT"], rows)
}

/// Where the split is stored and, on a cluster, how near to it the nearest tracker is.
fn locality(Split { hosts, racks, .. }: &Split, trackers: Option<&[TrackerStatus]>) -> String {
    let places = [&hosts[..], racks].concat().join(",");
    match trackers {
        _ if places.is_empty() => "anywhere".into(),
        None => places,
        Some(all) if all.iter().any(|it| hosts.contains(&it.name)) => format!("node: {places}"),
        Some(all) if all.iter().any(|it| racks.contains(&it.rack)) => format!("rack: {places}"),
        Some(_) => format!("remote: {places}"),
    }
}
