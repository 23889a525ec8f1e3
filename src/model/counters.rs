//! Counter totals, and the names of those that Millrun keeps itself.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A counter's group and name.
pub type Name = (&'static str, &'static str);

const FRAMEWORK: &str = "Map-Reduce Framework";
pub const MAP_INPUT_RECORDS: Name = (FRAMEWORK, "Map input records");
pub const MAP_OUTPUT_RECORDS: Name = (FRAMEWORK, "Map output records");
pub const MAP_OUTPUT_BYTES: Name = (FRAMEWORK, "Map output materialized bytes");
pub const COMBINE_INPUT_RECORDS: Name = (FRAMEWORK, "Combine input records");
pub const COMBINE_OUTPUT_RECORDS: Name = (FRAMEWORK, "Combine output records");
pub const SPILLED_RECORDS: Name = (FRAMEWORK, "Spilled Records");
pub const SHUFFLE_BYTES: Name = (FRAMEWORK, "Reduce shuffle bytes");
pub const REMOTE_SHUFFLE_BYTES: Name = (FRAMEWORK, "Reduce shuffle bytes from other trackers");
pub const PREFETCHED_SHUFFLE_BYTES: Name = (FRAMEWORK, "Reduce shuffle bytes prefetched");
pub const WIRE_SHUFFLE_BYTES: Name = (FRAMEWORK, "Reduce shuffle bytes on the wire");
pub const REDUCE_INPUT_GROUPS: Name = (FRAMEWORK, "Reduce input groups");
pub const REDUCE_INPUT_RECORDS: Name = (FRAMEWORK, "Reduce input records");
pub const REDUCE_OUTPUT_RECORDS: Name = (FRAMEWORK, "Reduce output records");
pub const BYTES_READ: Name = ("File Input Format Counters", "Bytes Read");
pub const BYTES_WRITTEN: Name = ("File Output Format Counters", "Bytes Written");

const JOB: &str = "Job Counters";
pub const LAUNCHED_MAPS: Name = (JOB, "Launched map tasks");
pub const LAUNCHED_REDUCES: Name = (JOB, "Launched reduce tasks");
pub const FAILED_MAPS: Name = (JOB, "Failed map tasks");
pub const FAILED_REDUCES: Name = (JOB, "Failed reduce tasks");
pub const NODE_LOCAL_MAPS: Name = (JOB, "Data-local map tasks");
pub const RACK_LOCAL_MAPS: Name = (JOB, "Rack-local map tasks");
pub const REMOTE_MAPS: Name = (JOB, "Other local map tasks");

/// Values by group, then by name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters(pub BTreeMap<String, BTreeMap<String, i64>>);

impl Counters {
    pub fn get(&self, (group, name): (&str, &str)) -> i64 {
        self.0.get(group).and_then(|group| group.get(name)).copied().unwrap_or(0)
    }

    /// Wraps on overflow, so that [`Self::subtract`] always undoes [`Self::merge`].
    pub fn add(&mut self, (group, name): (&str, &str), amount: i64) {
        match self.0.get_mut(group).and_then(|group| group.get_mut(name)) {
            Some(value) => *value = value.wrapping_add(amount),
            None => drop(self.0.entry(group.into()).or_default().insert(name.into(), amount)),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        other.iter().for_each(|(name, amount)| self.add(name, amount));
    }

    pub fn subtract(&mut self, other: &Self) {
        other.iter().for_each(|(name, amount)| self.add(name, amount.wrapping_neg()));
    }

    pub fn iter(&self) -> impl Iterator<Item = ((&str, &str), i64)> {
        self.0.iter().flat_map(|(group, counters)| {
            counters.iter().map(move |(name, &value)| ((group.as_str(), name.as_str()), value))
        })
    }
}
