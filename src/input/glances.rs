//! Opens the places that a sample will read, or a split's small files, several at a time, since a
//! server takes long to start.

use std::convert::Infallible;
use std::io::Read;
use std::sync::Mutex;

use crate::model::{InputFile, Location, Range};
use crate::store::ask_all;
use crate::task::lock;

/// Each is fetched ahead, and waits in memory for its turn.
const SMALL_FILE_BYTES: u64 = 2 << 20;

type Opened = (Location, u64, Box<dyn Read + Send>);

#[derive(Default)]
pub struct Glances(Mutex<Vec<Opened>>);

impl Glances {
    /// How many to open at once.
    pub const AT_ONCE: usize = 16;

    /// Replaces those opened before. One that fails is left for its reader to open and report.
    pub fn open<'a>(&self, ranges: impl Iterator<Item = &'a Range>, is_glancing: bool) {
        let is_brief = |range: &&Range| is_glancing || range.len <= SMALL_FILE_BYTES;
        let places = ranges.filter(is_brief).filter_map(|range| {
            let file = range.file.as_ref().filter(|file| !file.location.is_local())?;
            Some((file, range.start..if is_glancing { range.start } else { range.end() }))
        });
        let Ok(opened) = ask_all(&Vec::from_iter(places), |(file, expected)| {
            let reader = file.open(expected.clone()).ok();
            Ok::<_, Infallible>(reader.map(|it| (file.location.clone(), expected.start, it)))
        });
        *lock(&self.0) = opened.into_iter().flatten().collect();
    }

    pub fn take(&self, file: &InputFile, position: u64) -> Option<Box<dyn Read + Send>> {
        let mut opened = lock(&self.0);
        let at = opened.iter().position(|it| it.0 == file.location && it.1 == position)?;
        Some(opened.swap_remove(at).2)
    }
}
