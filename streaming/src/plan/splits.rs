//! Hadoop's splits, which decide what each part of a map-only job holds.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;

use anyhow::Result;
use millrun::engine::{Portion, windows};
use millrun::input::{InputFile, NamedFormat, Planning, Range, Split, locate};
use millrun::model::settings;
use millrun::sequence::SYNC_INTERVAL;
use millrun::{InputFormat, Settings};

use crate::source::Source;
use crate::{formats, names};

/// Hadoop's defaults.
const DEFAULT_MAPS: i64 = 2;
const DEFAULT_BLOCK_BYTES: u64 = 32 << 20;

/// Unless maps were asked for, smaller splits would gain nothing worth a warning.
const NOTABLE_BYTES: u64 = 1 << 20;

/// The splits in the order of their tasks: the largest first.
pub fn splits(inputs: &[(Source, Vec<OsString>)], settings: &mut Settings) -> Result<Vec<Split>> {
    let mut splits = Vec::new();
    for (source, paths) in inputs {
        let format = formats::input_format(&source.settings(settings))?;
        let planning = Planning::new(paths, settings);
        let own = if format.has_own_splits() {
            format.splits(&planning)?
        } else {
            by_size(&format, &planning)?
        };
        splits.extend(own.into_iter().map(|split| Split { source: source.number(), ..split }));
        let learnt = planning.into_settings();
        settings.overlay(&learnt);
    }
    splits.iter_mut().zip(0..).for_each(|(split, place)| split.place = place);
    locate(&mut splits);
    splits.sort_by_key(|split| Reverse(split.size()));
    Ok(splits)
}

/// Windows on `splits` for a total order's sample. A command is told its file, so each has a map.
pub fn sample(mut splits: Vec<Split>, reduces: u32, settings: &Settings) -> Result<Vec<Split>> {
    splits.retain(|_| reduces > 1);
    splits.sort_by_key(|split| split.place);
    let sources = BTreeSet::from_iter(splits.iter().map(|split| split.source));
    let format_of = |it| Ok((it, formats::input_format(&Source::numbered(it).settings(settings))?));
    let formats = sources.into_iter().map(format_of).collect::<Result<BTreeMap<_, _>>>()?;
    let can_split = |source: u32, file: &InputFile| formats[&source].can_split(file);
    let mut sample: Vec<Split> = Vec::new();
    for (source, Portion { range, .. }) in windows(&splits, reduces, 1, can_split) {
        let place = sample.len() as u32;
        match sample.last_mut() {
            Some(last) if last.source == source && last.ranges[0].file == range.file => {
                last.ranges.push(range)
            }
            _ => sample.push(Split { source, place, ..Split::new(vec![range]) }),
        }
    }
    locate(&mut sample);
    Ok(sample)
}

fn by_size(format: &NamedFormat, planning: &Planning) -> Result<Vec<Split>> {
    let (files, settings) = (planning.files()?, planning.settings());
    let total = files.iter().map(|file| file.len).sum();
    let size = split_size(total, 0, format, settings)?;
    let mut splits = Vec::new();
    for file in files {
        let size = split_size(total, file.block_bytes, format, settings)?;
        let size = if format.can_split(&file) { size } else { u64::MAX };
        Planning::check_split_count(splits.len() as u64 + file.len / size)?;
        cut(file, size, &mut splits);
    }
    let least = if settings.get(settings::MAPS).is_some() { 0 } else { NOTABLE_BYTES };
    Planning::warn_of_unsplit(&splits, size.max(least));
    Ok(splits)
}

/// `own_block` is zero for a file that is not stored in blocks.
fn split_size(
    total: u64,
    own_block: u64,
    format: &NamedFormat,
    settings: &Settings,
) -> Result<u64> {
    let positive = |name, default| {
        anyhow::Ok(settings.parse::<i64>(name)?.unwrap_or(default).max(1).unsigned_abs())
    };
    let goal = total / positive(settings::MAPS, DEFAULT_MAPS)?;
    let block = settings.number(names::BLOCK_SIZE, 1..=u64::MAX)?.unwrap_or(DEFAULT_BLOCK_BYTES);
    let block = if own_block > 0 { own_block } else { block };
    let floor = if matches!(format, NamedFormat::SequenceFile(_)) { SYNC_INTERVAL } else { 1 };
    Ok(goal.min(block).max(positive(settings::SPLIT_MIN_BYTES, 1)?).max(floor as u64))
}

/// The last piece may be a tenth larger than `size`. An empty file is one piece.
fn cut(file: InputFile, size: u64, splits: &mut Vec<Split>) {
    let mut start = 0;
    loop {
        let left = file.len - start;
        let len = if left as f64 / size as f64 > 1.1 { size } else { left };
        splits.push(Split::new(vec![Range { file: Some(file.clone()), start, len }]));
        start += len;
        if start == file.len {
            return;
        }
    }
}
