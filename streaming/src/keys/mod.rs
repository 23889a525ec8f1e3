//! Where a key goes, and how it sorts.

mod asking;
mod coding;
mod comparator;
mod partitioner;
pub mod ranges;
mod spec;

pub use asking::Asking;
pub use coding::Coding;
pub use comparator::{COMPARATORS, FieldOrder};
pub use partitioner::{PARTITIONERS, Partitioner, TOTAL_ORDER};
pub use ranges::{RangeKey, Sampling};
pub use spec::KeyOptions;
