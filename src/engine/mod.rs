//! A record's way from a mapper to a reducer, as bytes.
//!
//! A map pushes records into a [`Collector`], which sorts them in a [`SortBuffer`] and writes one
//! indexed file. A reduce reads its segment of each such file through a [`Merger`].

mod arena;
mod batch;
mod collector;
mod fold;
mod groups;
mod hot_keys;
pub mod index;
mod merge;
mod prefix;
mod record;
mod segment;
mod sort;
mod sort_buffer;
#[cfg(test)]
mod tests;
mod total_order;

pub use arena::release_arenas;
pub use batch::Batch;
pub use collector::{Collector, MAP_OUTPUT_FILE, memory_budget};
pub use fold::FoldTable;
pub use groups::{Groups, Sorted};
pub use merge::{Merger, fan_in};
pub use record::{Layout, Record, put_derived};
pub use segment::{DamagedSegment, is_empty};
pub use sort_buffer::{MAX_PARTITIONS, SortBuffer};
pub use total_order::{RangePartitioner, choose_boundaries};
