//! Moves map output to the reduces. The bytes carry their own checksums, which the reader checks.

mod fetch;

use std::fs::File;
use std::path::PathBuf;

use millrun::engine::index;
use millrun::model::AttemptId;
use millrun::runner::protocol::Extent;

pub use self::fetch::{Fetch, Lost};
use crate::disks::Disks;

/// Finds one partition of a map's output on this tracker, or says why it cannot be read.
pub fn find(
    disks: &Disks,
    map: AttemptId,
    partition: u32,
) -> Result<(PathBuf, File, Extent), String> {
    (disks.open_map_output(map))
        .and_then(|(path, file)| index::read(&file, partition).map(|extent| (path, file, extent)))
        .map_err(|cause| format!("cannot read the output of {map}: {cause}"))
}
