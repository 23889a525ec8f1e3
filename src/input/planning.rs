//! Chooses splits and the number of reduces. Both follow from the input and the settings alone,
//! never from the machine, so that a job writes the same bytes everywhere.

use std::cell::RefCell;
use std::ffi::OsString;
use std::fmt::Display;

use anyhow::{Result, ensure};

use super::list_files;
use crate::Task;
use crate::engine::MAX_PARTITIONS;
use crate::model::{InputFile, Range, Settings, Split, settings};
use crate::runner::protocol::JobContext;

const MIB: u64 = 1 << 20;

/// Even a modest input is cut into this many pieces, to keep a laptop's cores busy.
const PIECES: u64 = 8;

/// A large input is cut into this many, for a server's cores, of no less than this size.
const FINE_PIECES: u64 = 32;
const FINE_BYTES: u64 = 32 * MIB;

/// The JobTracker keeps every task in memory.
const MAX_SPLITS: u64 = 2_000_000;

/// What opening a file costs, in bytes that could be read in the same time.
const FILE_COST: u64 = 8 << 10;

/// What an [`InputFormat`](super::InputFormat) is given to compute its splits.
pub struct Planning<'a> {
    pub(crate) paths: &'a [OsString],
    pub(crate) settings: &'a Settings,
    /// Whether the job has a combiner, which does the more good the larger its split is.
    pub(crate) combines: bool,
    for_tasks: RefCell<Settings>,
}

impl<'a> Planning<'a> {
    #[doc(hidden)]
    pub fn new(paths: &'a [OsString], settings: &'a Settings) -> Self {
        Self { paths, settings, combines: false, for_tasks: RefCell::default() }
    }

    /// What the format has told the tasks, to be added to the job's settings.
    #[doc(hidden)]
    pub fn into_settings(self) -> Settings {
        self.for_tasks.into_inner()
    }

    /// Gives the tasks a setting, for what only a look at the whole input shows.
    pub fn tell_tasks(&self, name: &str, value: impl Display) {
        self.for_tasks.borrow_mut().set(name, value);
    }

    /// Stands in for a task while a format looks into its files.
    pub(crate) fn task(&self) -> Task {
        Task::on_client(JobContext { settings: self.settings.clone(), ..JobContext::default() })
    }

    pub fn settings(&self) -> &Settings {
        self.settings
    }

    /// The files that the input's paths name, in input order.
    pub fn files(&self) -> Result<Vec<InputFile>> {
        ensure!(!self.paths.is_empty(), "the job has no input path");
        list_files(self.paths, self.settings)
    }

    /// Cuts large files into equal splits, or along their blocks, and gathers small neighbours into one.
    pub fn even_splits(&self, can_split: impl Fn(&InputFile) -> bool) -> Result<Vec<Split>> {
        let files = self.files()?;
        let (size, is_exact) = self.split_size(files.iter().map(|it| it.len + FILE_COST).sum())?;
        let mut splits: Vec<Split> = Vec::new();
        let mut room = 0;
        for file in files {
            let step = match file.block_bytes {
                _ if !can_split(&file) => u64::MAX,
                _ if is_exact => size,
                0 => file.len.div_ceil(file.len.div_ceil(size).max(1)).max(1),
                // Whole blocks, or equal parts of one.
                block => block.div_ceil(block.div_ceil(size)),
            };
            let pieces = file.len.div_ceil(step).max(1);
            Self::check_split_count(splits.len() as u64 + pieces)?;
            for start in (0..pieces).map(|piece| piece * step) {
                let len = step.min(file.len - start);
                let range = Range { file: Some(file.clone()), start, len };
                match splits.last_mut() {
                    Some(last) if pieces == 1 && len + FILE_COST <= room => last.ranges.push(range),
                    _ => {
                        splits.push(Split::new(vec![range]));
                        room = size;
                    }
                }
                room = room.saturating_sub(len + FILE_COST);
            }
        }
        Self::warn_of_unsplit(&splits, size);
        Ok(splits)
    }

    /// Hadoop's combined splits: each takes files, or pieces of them, until it has the maximum
    /// split size. Without that setting there is one.
    pub fn combined_splits(&self, can_split: impl Fn(&InputFile) -> bool) -> Result<Vec<Split>> {
        let most = self.settings.number(settings::SPLIT_MAX_BYTES, 0..=i64::MAX as u64)?;
        let most = most.filter(|&most| most > 0).unwrap_or(u64::MAX);
        let (mut splits, mut ranges, mut size) = (Vec::new(), Vec::new(), 0);
        for file in self.files()? {
            let mut start = 0;
            loop {
                let len = match file.len - start {
                    left if left <= most || !can_split(&file) => left,
                    // Two halves, and not a full piece and a scrap.
                    left => most.min(left / 2),
                };
                ranges.push(Range { file: Some(file.clone()), start, len });
                (start, size) = (start + len, size + len);
                if size >= most {
                    splits.push(Split::new(std::mem::take(&mut ranges)));
                    Self::check_split_count(splits.len() as u64)?;
                    size = 0;
                }
                if start == file.len {
                    break;
                }
            }
        }
        splits.extend((!ranges.is_empty()).then(|| Split::new(ranges)));
        Self::warn_of_unsplit(&splits, most);
        Ok(splits)
    }

    /// Says so on stderr if a compressed file keeps the job from having splits of `size` bytes.
    pub fn warn_of_unsplit(splits: &[Split], size: u64) {
        if let Some(warning) = unsplit_warning(splits, size) {
            eprintln!("warning: {warning}");
        }
    }

    /// Refuses a job with more maps than the JobTracker takes. Call it before making the splits.
    pub fn check_split_count(splits: u64) -> Result<()> {
        ensure!(
            splits <= MAX_SPLITS,
            "the job would have more than {MAX_SPLITS} maps\nhelp: raise {}",
            settings::SPLIT_MIN_BYTES
        );
        Ok(())
    }

    /// Also whether the settings ask for it, so that it holds in every file system.
    fn split_size(&self, total: u64) -> Result<(u64, bool)> {
        let number = |name, least| self.settings.number(name, least..=i64::MAX as u64);
        let most = number(settings::SPLIT_MAX_BYTES, 1)?;
        let maps = number(settings::MAPS, 1)?;
        let wanted = match maps {
            Some(maps) => total.div_ceil(maps),
            None => most.unwrap_or(default_split_bytes(total, self.combines)),
        };
        let least = number(settings::SPLIT_MIN_BYTES, 0)?.unwrap_or(0);
        let size = wanted.min(most.unwrap_or(u64::MAX)).max(least).max(1);
        Ok((size, maps.or(most).is_some() || size == least))
    }
}

pub(super) fn default_split_bytes(total: u64, combines: bool) -> u64 {
    // A little over an even share, so that files of nearly one size are cut alike.
    let share = |pieces| total / pieces / 16 * 17;
    let most = if combines { u64::MAX } else { share(FINE_PIECES).max(FINE_BYTES) };
    share(PIECES).min(most).clamp(4 * MIB, 128 * MIB)
}

pub(super) fn unsplit_warning(splits: &[Split], size: u64) -> Option<String> {
    let total: u64 = splits.iter().map(Split::size).sum();
    let files = splits.iter().flat_map(|split| &split.ranges).flat_map(|range| &range.file);
    let largest = files.filter(|file| !file.is_seekable()).max_by_key(|file| file.len)?;
    // Among many files of its size, one leaves work enough for the other slots.
    let holds_job_up = largest.len > size.saturating_add(size / 2).max(total / (2 * PIECES));
    holds_job_up.then_some(format!(
        "one map has to read all of {}, because {} data cannot be split\n\
         help: to read it in parallel, store it as several files, uncompressed or as bzip2",
        largest.location,
        largest.codec()?
    ))
}

/// The start and length of each of `pieces` nearly equal parts of `len`.
pub(super) fn cut_evenly(len: u64, pieces: u64) -> impl Iterator<Item = (u64, u64)> {
    let edge = move |piece| (u128::from(len) * u128::from(piece) / u128::from(pieces)) as u64;
    (0..pieces).map(move |piece| (edge(piece), edge(piece + 1) - edge(piece)))
}

/// The number of reduces that the settings ask for.
pub fn reduces_setting(settings: &Settings) -> Result<Option<u32>> {
    Ok(settings.number(settings::REDUCES, 0..=MAX_PARTITIONS.into())?.map(|number| number as u32))
}

pub fn default_reduces(input_bytes: u64) -> u32 {
    let share = input_bytes.div_ceil(PIECES).clamp(8 * MIB, 256 * MIB);
    input_bytes.div_ceil(share).clamp(1, 2_000) as u32
}
