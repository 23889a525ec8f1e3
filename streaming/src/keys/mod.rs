//! Where a key goes, and how it sorts.

mod coding;
mod comparator;
mod partitioner;
mod spec;

pub use coding::Coding;
pub use comparator::{COMPARATORS, FieldOrder};
pub use partitioner::Partitioner;
pub use spec::KeyOptions;
