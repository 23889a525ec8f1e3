//! Finds a counter by the name that is printed, or by that of Hadoop's constant.

use millrun::model::Counters;
use millrun::model::counters::{self, Name};

/// Those whose constant is not their printed name in capitals.
const CONSTANTS: [(&str, Name); 7] = [
    ("TOTAL_LAUNCHED_MAPS", counters::LAUNCHED_MAPS),
    ("TOTAL_LAUNCHED_REDUCES", counters::LAUNCHED_REDUCES),
    ("NUM_FAILED_MAPS", counters::FAILED_MAPS),
    ("NUM_FAILED_REDUCES", counters::FAILED_REDUCES),
    ("DATA_LOCAL_MAPS", counters::NODE_LOCAL_MAPS),
    ("RACK_LOCAL_MAPS", counters::RACK_LOCAL_MAPS),
    ("OTHER_LOCAL_MAPS", counters::REMOTE_MAPS),
];

/// A counter that nothing has added to is 0, as in Hadoop.
pub fn find(all: &Counters, group: &str, name: &str) -> i64 {
    let is_hadoops = |counter: (&str, &str)| {
        let is_built_in =
            counter.0 == counters::MAP_INPUT_RECORDS.0 || counter.0.starts_with("File ");
        group.starts_with("org.apache.hadoop.")
            && (is_built_in && counter.1.to_uppercase().replace(' ', "_") == name
                || CONSTANTS.contains(&(name, counter)))
    };
    let found = all.iter().find(|&(counter, _)| counter == (group, name) || is_hadoops(counter));
    found.map(|(_, value)| value).unwrap_or_else(|| {
        say!(
            "warning: the job has no counter {name:?} in group {group:?}; `job status` lists them"
        );
        0
    })
}
