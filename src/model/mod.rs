//! Plain data that every part of Millrun speaks of.

#[cfg(feature = "conf-files")]
pub mod conf_file;
pub mod counters;
pub mod expansion;
mod ids;
mod location;
mod options;
pub mod settings;
mod split;

pub use counters::Counters;
pub use ids::{AttemptId, JobId, TaskId, TaskKind};
pub use location::{Location, Store, split_uri};
pub use options::{CacheFile, CacheKind, GenericOptions, Trial};
pub use settings::Settings;
pub use split::{InputFile, Range, Split};
