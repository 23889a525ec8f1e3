//! Files that outlive a task: a job's input and output, and what is shipped with the job.

pub mod archive;
mod blobs;
pub mod commit;
pub mod files;
pub mod parallel;
mod posix;
mod serve;
pub mod stores;

pub use blobs::{BlobId, BlobStore};
pub use commit::{AttemptFiles, Committer, Destination, Manifest};
pub use posix::Posix;
pub use serve::{Gatekeeper, serve};
