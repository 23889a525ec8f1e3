//! Files that outlive a task: a job's output, and what is shipped with the job.

pub mod archive;
mod blobs;
mod commit;
pub mod files;

pub use blobs::{BlobId, BlobStore};
pub use commit::{AttemptFiles, Committer, Manifest};
