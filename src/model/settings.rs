//! A job's settings, under Hadoop's names.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use anyhow::{Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

pub const JOB_NAME: &str = "mapreduce.job.name";
pub const JOB_PRIORITY: &str = "mapreduce.job.priority";
pub const QUEUE: &str = "mapreduce.job.queuename";
pub const POOL: &str = "mapred.fairscheduler.pool";
pub const MAPS: &str = "mapreduce.job.maps";
pub const REDUCES: &str = "mapreduce.job.reduces";
pub const MAP_ATTEMPTS: &str = "mapreduce.map.maxattempts";
pub const REDUCE_ATTEMPTS: &str = "mapreduce.reduce.maxattempts";
pub const MAP_FAILURES_PERCENT: &str = "mapreduce.map.failures.maxpercent";
pub const REDUCE_FAILURES_PERCENT: &str = "mapreduce.reduce.failures.maxpercent";
pub const MAP_SPECULATIVE: &str = "mapreduce.map.speculative";
pub const REDUCE_SPECULATIVE: &str = "mapreduce.reduce.speculative";
pub const MAP_MEMORY_MB: &str = "mapreduce.map.memory.mb";
pub const REDUCE_MEMORY_MB: &str = "mapreduce.reduce.memory.mb";
pub const TASK_TIMEOUT_MS: &str = "mapreduce.task.timeout";
pub const FAILURES_PER_TRACKER: &str = "mapreduce.job.maxtaskfailures.per.tracker";
pub const SHUFFLE_TIMEOUT_MS: &str = "mapreduce.reduce.shuffle.read.timeout";
pub const SLOW_START: &str = "mapreduce.job.reduce.slowstart.completedmaps";
pub const COMPRESS_SHUFFLE: &str = "mapreduce.map.output.compress";
pub const SORT_MB: &str = "mapreduce.task.io.sort.mb";
pub const JOIN_MB: &str = "millrun.join.memory.mb";
pub const SORT_FACTOR: &str = "mapreduce.task.io.sort.factor";
pub const SPLIT_MIN_BYTES: &str = "mapreduce.input.fileinputformat.split.minsize";
pub const SPLIT_MAX_BYTES: &str = "mapreduce.input.fileinputformat.split.maxsize";
pub const RECURSIVE_INPUT: &str = "mapreduce.input.fileinputformat.input.dir.recursive";
pub const IGNORE_SUBDIRS: &str =
    "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs";
pub const RECORD_DELIMITER: &str = "textinputformat.record.delimiter";
pub const MAX_LINE_BYTES: &str = "mapreduce.input.linerecordreader.line.maxlength";
pub const KEY_SEPARATOR: &str = "mapreduce.input.keyvaluelinerecordreader.key.value.separator";
pub const LINES_PER_MAP: &str = "mapreduce.input.lineinputformat.linespermap";
pub const XML_BEGIN: &str = "stream.recordreader.begin";
pub const XML_END: &str = "stream.recordreader.end";
pub const XML_SLOW_MATCH: &str = "stream.recordreader.slowmatch";
pub const SKIP_CORRUPT: &str = "millrun.input.skip.corrupt";
pub const CHECK_TEXT: &str = "millrun.input.check.text";
pub const QUARANTINE: &str = "millrun.input.quarantine";
pub const INPUT_COLUMNS: &str = "millrun.input.columns";
pub const INPUT_LINES: &str = "millrun.input.lines";
pub const FIRST_FILE_COLUMNS: &str = "millrun.input.first.file.columns";
pub const CSV_SEPARATOR: &str = "millrun.input.csv.separator";
pub const CSV_HEADER: &str = "millrun.input.csv.header";
pub const CSV_SKIP_LINES: &str = "millrun.input.csv.skip.lines";
pub const CSV_SKIP_TOTALS: &str = "millrun.input.csv.skip.totals";
pub const CSV_DECIMAL_MARK: &str = "millrun.input.csv.decimal.mark";
pub const CSV_QUOTES: &str = "millrun.input.csv.quotes";
pub const CSV_MAX_QUOTED_BYTES: &str = "millrun.input.csv.max.quoted.bytes";
pub const OUTPUT_COLUMNS: &str = "millrun.output.columns";
pub const NAMED_OUTPUT_COLUMNS_PREFIX: &str = "millrun.output.columns.";
pub const OUTPUT_CSV_SEPARATOR: &str = "millrun.output.csv.separator";
pub const OUTPUT_CSV_HEADER: &str = "millrun.output.csv.header";
pub const OUTPUT_FORMAT: &str = "mapreduce.job.outputformat.class";
pub const LAZY_OUTPUT_FORMAT: &str = "mapreduce.output.lazyoutputformat.outputformat";
/// Followed by the name of an output.
pub const NAMED_OUTPUT_FORMAT_PREFIX: &str = "millrun.output.format.";
pub const OUTPUT_KEY_CLASS: &str = "mapreduce.job.output.key.class";
pub const OUTPUT_VALUE_CLASS: &str = "mapreduce.job.output.value.class";
pub const COMPRESS_OUTPUT: &str = "mapreduce.output.fileoutputformat.compress";
pub const OUTPUT_CODEC: &str = "mapreduce.output.fileoutputformat.compress.codec";
pub const OUTPUT_COMPRESSION_TYPE: &str = "mapreduce.output.fileoutputformat.compress.type";
pub const SEQUENCE_BLOCK_BYTES: &str = "io.seqfile.compress.blocksize";
pub const ZLIB_LEVEL: &str = "zlib.compress.level";
pub const BZIP2_BLOCK_SIZE: &str = "bzip2.compress.blocksize";
pub const ZSTD_LEVEL: &str = "io.compression.codec.zstd.level";
pub const OUTPUT_DIR: &str = "mapreduce.output.fileoutputformat.outputdir";
pub const OUTPUT_SEPARATOR: &str = "mapreduce.output.textoutputformat.separator";
pub const DEFAULT_FS: &str = "fs.defaultFS";
pub const USER_NAME: &str = "mapreduce.job.user.name";
pub const STAGING_DIR: &str = "mapreduce.jobtracker.staging.root.dir";
pub const LOCAL_DIR: &str = "mapreduce.cluster.local.dir";
pub const LOCAL_SLOTS: &str = "mapreduce.local.map.tasks.maximum";
pub const RESUME_DESPITE_CHANGES: &str = "millrun.resume.despite.changes";
pub const BACKGROUND: &str = "millrun.job.background";
pub const SLOW_JOB_MS: &str = "millrun.job.slow.ms";
pub const FRAMEWORK: &str = "mapreduce.framework.name";
pub const MAP_CORES: &str = "mapreduce.map.cpu.vcores";
pub const REDUCE_CORES: &str = "mapreduce.reduce.cpu.vcores";
pub const JOB_TAGS: &str = "mapreduce.job.tags";
pub const HDFS_SERVERS: &str = "mapreduce.job.hdfs-servers";
pub const UBER: &str = "mapreduce.job.ubertask.enable";
pub const UBER_MAPS: &str = "mapreduce.job.ubertask.maxmaps";
pub const UBER_BYTES: &str = "mapreduce.job.ubertask.maxbytes";
pub const YARN_STAGING_DIR: &str = "yarn.app.mapreduce.am.staging-dir";
pub const YARN_MASTER_MB: &str = "yarn.app.mapreduce.am.resource.mb";
pub const YARN_MASTER_CORES: &str = "yarn.app.mapreduce.am.resource.cpu-vcores";
pub const YARN_MASTER_ATTEMPTS: &str = "mapreduce.am.max-attempts";
pub const LOCALITY_WAIT_MS: &str = "millrun.locality.wait.ms";

/// Hadoop 1's name for a setting, and today's.
pub const OLD_NAMES: &[(&str, &str)] = &[
    ("fs.default.name", DEFAULT_FS),
    ("io.sort.factor", SORT_FACTOR),
    ("io.sort.mb", SORT_MB),
    ("job.local.dir", "mapreduce.job.local.dir"),
    ("key.value.separator.in.input.line", KEY_SEPARATOR),
    ("map.input.file", "mapreduce.map.input.file"),
    ("map.input.length", "mapreduce.map.input.length"),
    ("map.input.start", "mapreduce.map.input.start"),
    ("map.output.key.field.separator", "mapreduce.map.output.key.field.separator"),
    ("map.output.key.value.fields.spec", "mapreduce.fieldsel.map.output.key.value.fields.spec"),
    ("mapred.cache.archives", "mapreduce.job.cache.archives"),
    ("mapred.cache.files", "mapreduce.job.cache.files"),
    ("mapred.cache.localArchives", "mapreduce.job.cache.local.archives"),
    ("mapred.cache.localFiles", "mapreduce.job.cache.local.files"),
    ("mapred.compress.map.output", COMPRESS_SHUFFLE),
    ("mapred.data.field.separator", "mapreduce.fieldsel.data.field.separator"),
    ("mapred.input.dir", "mapreduce.input.fileinputformat.inputdir"),
    ("mapred.input.dir.recursive", RECURSIVE_INPUT),
    ("mapred.input.pathFilter.class", "mapreduce.input.pathFilter.class"),
    ("mapred.job.id", "mapreduce.job.id"),
    ("mapred.job.map.memory.mb", MAP_MEMORY_MB),
    ("mapred.job.name", JOB_NAME),
    ("mapred.job.priority", JOB_PRIORITY),
    ("mapred.job.queue.name", QUEUE),
    ("mapred.job.reduce.memory.mb", REDUCE_MEMORY_MB),
    ("mapred.line.input.format.linespermap", LINES_PER_MAP),
    ("mapred.linerecordreader.maxlength", MAX_LINE_BYTES),
    ("mapred.local.dir", LOCAL_DIR),
    ("mapred.map.child.env", "mapreduce.map.env"),
    ("mapred.map.max.attempts", MAP_ATTEMPTS),
    ("mapred.map.task.debug.script", "mapreduce.map.debug.script"),
    ("mapred.map.tasks", MAPS),
    ("mapred.map.tasks.speculative.execution", MAP_SPECULATIVE),
    ("mapred.max.map.failures.percent", MAP_FAILURES_PERCENT),
    ("mapred.max.reduce.failures.percent", REDUCE_FAILURES_PERCENT),
    ("mapred.max.split.size", SPLIT_MAX_BYTES),
    ("mapred.max.tracker.failures", FAILURES_PER_TRACKER),
    ("mapred.min.split.size", SPLIT_MIN_BYTES),
    ("mapred.output.compress", COMPRESS_OUTPUT),
    ("mapred.output.compression.codec", OUTPUT_CODEC),
    ("mapred.output.compression.type", OUTPUT_COMPRESSION_TYPE),
    ("mapred.output.dir", OUTPUT_DIR),
    ("mapred.output.key.class", OUTPUT_KEY_CLASS),
    ("mapred.output.key.comparator.class", "mapreduce.job.output.key.comparator.class"),
    ("mapred.output.value.class", OUTPUT_VALUE_CLASS),
    ("mapred.output.value.groupfn.class", "mapreduce.job.output.group.comparator.class"),
    ("mapred.reduce.child.env", "mapreduce.reduce.env"),
    ("mapred.reduce.max.attempts", REDUCE_ATTEMPTS),
    ("mapred.reduce.slowstart.completed.maps", SLOW_START),
    ("mapred.reduce.task.debug.script", "mapreduce.reduce.debug.script"),
    ("mapred.reduce.tasks", REDUCES),
    ("mapred.reduce.tasks.speculative.execution", REDUCE_SPECULATIVE),
    ("mapred.shuffle.read.timeout", SHUFFLE_TIMEOUT_MS),
    ("mapred.skip.map.max.skip.records", "mapreduce.map.skip.maxrecords"),
    ("mapred.skip.reduce.max.skip.groups", "mapreduce.reduce.skip.maxgroups"),
    ("mapred.task.id", "mapreduce.task.attempt.id"),
    ("mapred.task.is.map", "mapreduce.task.ismap"),
    ("mapred.task.partition", "mapreduce.task.partition"),
    ("mapred.task.timeout", TASK_TIMEOUT_MS),
    ("mapred.text.key.comparator.options", "mapreduce.partition.keycomparator.options"),
    ("mapred.text.key.partitioner.options", "mapreduce.partition.keypartitioner.options"),
    ("mapred.textoutputformat.separator", OUTPUT_SEPARATOR),
    ("mapred.tip.id", "mapreduce.task.id"),
    ("mapred.work.output.dir", "mapreduce.task.output.dir"),
    ("mapred.working.dir", "mapreduce.job.working.dir"),
    (
        "reduce.output.key.value.fields.spec",
        "mapreduce.fieldsel.reduce.output.key.value.fields.spec",
    ),
    ("user.name", USER_NAME),
];

/// Named text values that reach every task. Hadoop's old and new name for a setting are one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings(BTreeMap<String, String>);

impl Settings {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(current_name(name)).map(String::as_str)
    }

    /// The value as a `T`, or an error that names the setting.
    pub fn parse<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        let parse = |text: &str| {
            text.trim().parse().map_err(|cause| anyhow!("setting {name} is {text:?}: {cause}"))
        };
        self.get(name).map(parse).transpose()
    }

    /// A whole number within `allowed`.
    pub fn number(
        &self,
        name: &str,
        allowed: std::ops::RangeInclusive<u64>,
    ) -> Result<Option<u64>> {
        let value = self.parse(name)?;
        if let Some(value) = value {
            let (least, most) = (allowed.start(), allowed.end());
            ensure!(allowed.contains(&value), "setting {name} is {value}: use {least} to {most}");
        }
        Ok(value)
    }

    /// `true` or `false`, in any case.
    pub fn flag(&self, name: &str) -> Result<Option<bool>> {
        let parse = |text: &str| {
            let value = text.trim().to_ascii_lowercase().parse();
            value.map_err(|_| anyhow!("setting {name} is {text:?}: use true or false"))
        };
        self.get(name).map(parse).transpose()
    }

    pub fn set(&mut self, name: &str, value: impl Display) {
        self.0.insert(current_name(name).to_owned(), value.to_string());
    }

    pub fn remove(&mut self, name: &str) -> Option<String> {
        self.0.remove(current_name(name))
    }

    /// Adds `stronger`, whose values win.
    pub fn overlay(&mut self, stronger: &Self) {
        self.0.extend(stronger.0.clone());
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }
}

fn current_name(name: &str) -> &str {
    OLD_NAMES.iter().find(|(old, _)| *old == name).map_or(name, |(_, new)| new)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_of_a_settings_two_names_wins() {
        let mut settings = Settings::default();
        settings.set(REDUCES, 2);
        settings.set("mapred.reduce.tasks", 3);
        assert_eq!(settings.get(REDUCES), Some("3"));
        assert_eq!(settings.get("mapred.reduce.tasks"), Some("3"));
    }

    #[test]
    fn a_bad_value_names_its_setting() {
        let mut settings = Settings::default();
        settings.set(SORT_MB, "lots");
        assert!(settings.number(SORT_MB, 1..=9).unwrap_err().to_string().contains(SORT_MB));
    }
}
