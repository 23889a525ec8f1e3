//! Finds segments in the map output that this tracker holds.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use millrun::engine::index::Window;
use millrun::model::AttemptId;
use millrun::runner::protocol::Segment;
use millrun_protocol::job::JobBrief;
use millrun_protocol::locations::MapAttempt;

use crate::disks::Disks;
use crate::site::lock;

/// Reduces start in order, so one read of an index serves this many of them.
const WINDOW_PARTITIONS: usize = 64;

/// For one job: 24 MB.
const MAX_ENTRIES: usize = 1 << 20;

/// A part of each map's index. A file that has gone since is missed by the reduce that opens it.
#[derive(Default)]
pub struct Indexes(Mutex<HashMap<MapAttempt, Arc<(PathBuf, Window)>>>);

impl Indexes {
    /// `map` is one of `held`. Blocks.
    pub fn find(
        &self,
        disks: &Disks,
        job: &JobBrief,
        (map, held): (MapAttempt, usize),
        partition: u32,
    ) -> Result<Segment, String> {
        let id = map.of(job.id);
        let read = || {
            let width = (MAX_ENTRIES / held).clamp(1, WINDOW_PARTITIONS) as u32;
            let first = partition - partition % width;
            let (path, file) = disks.open_map_output(id)?;
            let window = Window::read(&file, first..job.context.reduces.min(first + width))?;
            let index = Arc::new((path, window));
            lock(&self.0).insert(map, index.clone());
            Ok(index)
        };
        let known = lock(&self.0).get(&map).filter(|index| index.1.has(partition)).cloned();
        let segment = known.map_or_else(read, Ok).and_then(|index| {
            let (path, window) = &*index;
            Ok(Segment {
                path: path.clone(),
                extent: window.extent(partition)?,
                producer: Some(id),
            })
        });
        segment.map_err(|cause| unreadable(id, &cause))
    }
}

pub fn unreadable(map: AttemptId, cause: &io::Error) -> String {
    format!("cannot read the output of {map}: {cause}")
}
