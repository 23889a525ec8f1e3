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
mod join;
mod merge;
mod portion;
mod prefix;
mod radix;
mod record;
mod relay;
mod run;
mod sample;
mod segment;
mod sort;
mod sort_buffer;
#[cfg(test)]
mod tests;
mod total_order;
mod window;

pub use arena::{Arena, release_large_arenas};
pub use batch::Batch;
pub use collector::{Collector, MAP_OUTPUT_FILE, memory_budget};
pub use fold::FoldTable;
pub use groups::{Groups, Sorted};
pub use join::{Pairing, RowTable, Unmatched};
pub use merge::{Merger, fan_in};
pub use portion::{Portion, read_records};
pub use record::{Layout, Record, put_derived};
pub use sample::{COARSE, KeySample, MAX_SAMPLED_KEY_BYTES, windows};
pub use segment::{DamagedSegment, is_empty};
pub use sort_buffer::{MAX_PARTITIONS, SortBuffer};
pub use total_order::RangePartitioner;
