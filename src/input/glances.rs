//! Opens the places that a sample will read several at a time, since a server takes long to start.

use std::io::Read;
use std::sync::Mutex;
use std::thread;

use crate::model::{InputFile, Location, Range};
use crate::task::lock;

type Opened = (Location, u64, Box<dyn Read + Send>);

#[derive(Default)]
pub struct Glances(Mutex<Vec<Opened>>);

impl Glances {
    /// How many to open at once.
    pub const AT_ONCE: usize = 16;

    /// Replaces those opened before. One that fails is left for its reader to open and report.
    pub fn open<'a>(&self, ranges: impl Iterator<Item = &'a Range>) {
        let places = ranges.filter_map(|range| Some((range.file.as_ref()?, range.start)));
        let open = |file: &InputFile, start| {
            Some((file.location.clone(), start, file.open(start..start).ok()?))
        };
        *lock(&self.0) = thread::scope(|scope| {
            let opening: Vec<_> = (places.filter(|(file, _)| !file.location.is_local()))
                .map(|(file, start)| scope.spawn(move || open(file, start)))
                .collect();
            opening.into_iter().filter_map(|thread| thread.join().ok()?).collect()
        });
    }

    pub fn take(&self, file: &InputFile, position: u64) -> Option<Box<dyn Read + Send>> {
        let mut opened = lock(&self.0);
        let at = opened.iter().position(|it| it.0 == file.location && it.1 == position)?;
        Some(opened.swap_remove(at).2)
    }
}
