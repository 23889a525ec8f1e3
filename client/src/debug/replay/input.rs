//! Makes a reduce's input again, since trackers drop map output when a job ends.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result, bail};
use futures::{StreamExt, TryStreamExt, stream};
use millrun::model::{TaskId, TaskKind};
use millrun::runner::protocol::{Extent, Segment, TaskInput};
use millrun_storage::files;
use millrun_tasktracker::Workshop;
use tokio::task::block_in_place;

use crate::daemons;
use crate::debug::case::Case;
use crate::render::printable;

/// Runs every map, and keeps only the reduce's partition of each. A later replay finds the result.
pub async fn of_reduce(reduce: TaskId, case: &Case, workshop: &Workshop) -> Result<Vec<Segment>> {
    let dir = case.dir.join(format!("input-of-{reduce}"));
    let list = dir.join("segments.json");
    if let Some(segments) = fs::read(&list).ok().and_then(|it| serde_json::from_slice(&it).ok()) {
        return Ok(segments);
    }
    files::remove_tree(&dir)?;
    let splits = &case.spec.splits;
    say!("Running the job's maps again, {} in all, for the reduce's input", splits.len());
    let mut maps: Vec<u32> = (0..splits.len() as u32).collect();
    maps.sort_by_key(|&map| splits.place(map));
    let segments = stream::iter(maps).map(|map| partition_of(map, reduce, case, workshop, &dir));
    let segments: Vec<_> = segments.buffered(daemons::cores() as usize).try_collect().await?;
    let segments: Vec<Segment> = segments.into_iter().flatten().collect();
    files::create_private_dir(&dir)?;
    files::replace(&list, &serde_json::to_vec(&segments)?, false)?;
    Ok(segments)
}

/// `None` if the map fails, and the job tolerates that.
async fn partition_of(
    map: u32,
    reduce: TaskId,
    case: &Case,
    workshop: &Workshop,
    dir: &Path,
) -> Result<Option<Segment>> {
    let (task, policy) = (reduce.job.task(TaskKind::Map, map), &case.spec.brief.policy.maps);
    let split = case.spec.splits.get(map);
    let mut trouble = String::new();
    for attempt in (0..policy.max_attempts).map(|number| task.attempt(number)) {
        let attempt_dir = dir.join(attempt.to_string());
        let assignment = workshop.assign(attempt, &attempt_dir, TaskInput::Map(split.clone()))?;
        let scratch_dir = assignment.scratch_dir.clone();
        let (outcome, log) = workshop.run(assignment).await;
        let kept = outcome.map(|_| {
            let segment = Workshop::segment(&scratch_dir, reduce.index)?;
            block_in_place(|| copy(&segment, &dir.join(task.to_string())))
                .with_context(|| format!("cannot write in {}", dir.display()))
        });
        files::remove_tree(&attempt_dir)?;
        match kept {
            Ok(segment) => return segment.map(Some),
            Err(error) => trouble = format!("{task} fails here: {error:#}\n{}", log.text),
        }
    }
    let trouble = printable(trouble.trim_end());
    if policy.failures_percent == 0 {
        bail!("cannot make the reduce's input again, since {trouble}");
    }
    say!("warning: going without a map, as the job may have: {trouble}");
    Ok(None)
}

fn copy(Segment { path, extent, .. }: &Segment, to: &Path) -> io::Result<Segment> {
    let mut from = File::open(path)?;
    from.seek(SeekFrom::Start(extent.offset))?;
    io::copy(&mut from.take(extent.len), &mut File::create(to)?)?;
    Ok(Segment { path: to.into(), extent: Extent { offset: 0, ..*extent }, producer: None })
}
