//! The names of streaming's settings and counters. `millrun::model::settings` has the engine's.

use millrun::model::counters::Name;

macro_rules! settings {
    ($($constant:ident = $name:literal;)*) => {
        $(pub const $constant: &str = $name;)*

        /// Every name above, for catching misspellings.
        pub const ALL: &[&str] = &[$($name),*];
    };
}

settings! {
    MAPPER = "stream.map.streamprocessor";
    COMBINER = "stream.combine.streamprocessor";
    REDUCER = "stream.reduce.streamprocessor";
    MAPPER_CLASS = "mapred.mapper.class";
    COMBINER_CLASS = "mapred.combiner.class";
    REDUCER_CLASS = "mapred.reducer.class";

    MAP_INPUT = "stream.map.input";
    MAP_OUTPUT = "stream.map.output";
    REDUCE_INPUT = "stream.reduce.input";
    REDUCE_OUTPUT = "stream.reduce.output";
    IGNORE_KEY = "stream.map.input.ignoreKey";
    MAP_INPUT_SEPARATOR = "stream.map.input.field.separator";
    MAP_OUTPUT_SEPARATOR = "stream.map.output.field.separator";
    REDUCE_INPUT_SEPARATOR = "stream.reduce.input.field.separator";
    REDUCE_OUTPUT_SEPARATOR = "stream.reduce.output.field.separator";
    MAP_KEY_FIELDS = "stream.num.map.output.key.fields";
    REDUCE_KEY_FIELDS = "stream.num.reduce.output.key.fields";

    NON_ZERO_EXIT_FAILS = "stream.non.zero.exit.is.failure";
    JOIN_DELAY_MS = "stream.joindelay.milli";
    REPORTER_PREFIX = "stream.stderr.reporter.prefix";
    TRUNCATE_LIMIT = "stream.jobconf.truncate.limit";
    MAP_DEBUG_SCRIPT = "mapreduce.map.debug.script";
    REDUCE_DEBUG_SCRIPT = "mapreduce.reduce.debug.script";
    CHILD_ENV = "mapred.child.env";
    MAP_ENV = "mapreduce.map.env";
    REDUCE_ENV = "mapreduce.reduce.env";

    PARTITIONER = "mapred.partitioner.class";
    PARTITIONER_OPTIONS = "mapreduce.partition.keypartitioner.options";
    PARTITION_FIELDS = "num.key.fields.for.partition";
    COMPARATOR = "mapreduce.job.output.key.comparator.class";
    COMPARATOR_OPTIONS = "mapreduce.partition.keycomparator.options";
    GROUP_COMPARATOR = "mapreduce.job.output.group.comparator.class";
    COMBINER_GROUP_COMPARATOR = "mapreduce.job.combiner.group.comparator.class";
    KEY_FIELD_SEPARATOR = "mapreduce.map.output.key.field.separator";

    PARTITIONER_COMMAND = "millrun.streaming.partitioner.streamprocessor";
    EXACT_LINES = "millrun.streaming.exact.lines";
    NAMED_OUTPUTS = "millrun.streaming.named.outputs";
    FOLDER_COLUMNS = "millrun.streaming.folder.columns";
    JOIN = "millrun.streaming.join";
    JOIN_BROADCAST = "millrun.streaming.join.broadcast";
    RIGHT_MAPPER = "millrun.streaming.join.right.streamprocessor";
    IS_SAMPLE = "millrun.stage.is.sample";
    ROUND = "millrun.stage.round";

    MAX_UNIQUE_VALUES = "aggregate.max.num.unique.values";
    SELECTION_SEPARATOR = "mapreduce.fieldsel.data.field.separator";
    MAP_SELECTION = "mapreduce.fieldsel.map.output.key.value.fields.spec";
    REDUCE_SELECTION = "mapreduce.fieldsel.reduce.output.key.value.fields.spec";

    INPUT_DIR = "mapreduce.input.fileinputformat.inputdir";
    INPUT_FORMAT = "mapred.input.format.class";
    RECORD_READER = "stream.recordreader.class";
    OLD_OUTPUT_FORMAT = "mapred.output.format.class";
    WORKING_DIR = "mapreduce.job.working.dir";
    QUEUE = "mapreduce.job.queuename";
    BLOCK_SIZE = "fs.local.block.size";
    CACHE_FILES = "mapreduce.job.cache.files";
    CACHE_ARCHIVES = "mapreduce.job.cache.archives";
}

/// Followed by the name of a variable from `-cmdenv`.
pub const COMMAND_ENV_PREFIX: &str = "millrun.streaming.env.";

/// Followed by a role and a number, as in `mapper.1.streamprocessor`. That ending marks every
/// setting that holds an encoded command, so that reports can mask its secrets.
pub const FOLLOWER_PREFIX: &str = "millrun.streaming.after.";

const GROUP: &str = "Streaming";
pub const COMBINER_RUNS: Name = (GROUP, "Combiner runs");
pub const BAD_REPORTS: Name = (GROUP, "Malformed reporter lines");
pub const UNREAD_INPUTS: Name = (GROUP, "Commands that left input unread");
pub const IGNORED_FAILURES: Name = (GROUP, "Command failures ignored");
pub const ABANDONED_OUTPUTS: Name = (GROUP, "Commands that left a process on stdout");

/// The name in `known` that is fewest edits from `given`, if that is at most `edits`. Case is free.
pub fn nearest<'a>(
    given: &str,
    known: impl Iterator<Item = &'a str>,
    edits: usize,
) -> Option<&'a str> {
    let given = given.to_lowercase();
    let candidates = known.filter(|name| name.len().abs_diff(given.len()) <= edits);
    let distances =
        candidates.map(|name| (strsim::osa_distance(&name.to_lowercase(), &given), name));
    distances.min().filter(|&(distance, _)| distance <= edits).map(|(_, name)| name)
}
