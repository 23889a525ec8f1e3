//! What differs for a tracker in a container of YARN's.

use std::fs::File;
use std::path::PathBuf;

use millrun::model::AttemptId;
use millrun_protocol::heartbeat::{Log, TrackerId};
use millrun_storage::BlobId;

pub struct Container {
    /// By which the master knows which container this is.
    pub id: TrackerId,
    /// Where the NodeManager has put shipped files, each under its id.
    pub blob_dir: PathBuf,
    /// Where YARN collects logs.
    pub log_dir: PathBuf,
}

impl Container {
    pub(crate) fn blob(&self, blob: BlobId) -> Option<File> {
        File::open(self.blob_dir.join(blob.to_string())).ok()
    }

    pub(crate) fn keep_log(&self, attempt: AttemptId, log: &Log) {
        let path = self.log_dir.join(format!("{attempt}.log"));
        if !log.text.is_empty()
            && let Err(cause) = std::fs::write(&path, &log.text)
        {
            log::warn!("cannot write {}: {cause}", path.display());
        }
    }
}
