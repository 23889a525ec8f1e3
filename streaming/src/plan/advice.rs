//! Warns of settings that do not do what they seem to, and refuses those that cannot be honoured.

use anyhow::{Result, bail};
use millrun::Settings;
use millrun::input::Split;
use millrun::model::settings::{self, OLD_NAMES};

use super::{Arguments, warn};
use crate::classes::simple_name;
use crate::keys::{COMPARATORS, KeyOptions, TOTAL_ORDER};
use crate::names::{self, nearest};

/// Settings that name Java code which would change the output, each with what to use instead.
const JAVA_ONLY: &[(&str, &str)] = &[
    ("mapreduce.input.pathFilter.class", "choose the files with a glob in -input"),
    ("mapreduce.job.inputformat.class", "use -inputformat"),
    ("mapreduce.job.map.class", "use -mapper"),
    ("mapreduce.job.partitioner.class", "use -partitioner"),
    ("mapreduce.job.reduce.class", "use -reducer"),
    ("stream.io.identifier.resolver.class", "use -io text, keyonlytext, typedbytes or rawbytes"),
];

const ATTEMPTS_FAIL: &str = "an attempt that fails on a record is retried whole";
const SEE_STDERR: &str = "a failed task's stderr is shown, and `millrun job logs` has the rest";

/// Settings without effect, each with its harmless value and what to know.
const WITHOUT_EFFECT: &[(&str, &str, &str)] = &[
    (names::INPUT_FORMAT, "", "use -inputformat"),
    (names::OLD_OUTPUT_FORMAT, "", "use -outputformat"),
    ("mapred.output.committer.class", "", "Millrun commits the output itself"),
    ("stream.map.output.reader.class", "", "use -io"),
    ("stream.reduce.output.reader.class", "", "use -io"),
    (names::MAP_DEBUG_SCRIPT, "", SEE_STDERR),
    (names::REDUCE_DEBUG_SCRIPT, "", SEE_STDERR),
    ("mapreduce.fileoutputcommitter.marksuccessfuljobs", "true", "_SUCCESS is always written"),
    ("mapreduce.map.skip.maxrecords", "0", ATTEMPTS_FAIL),
    ("mapreduce.reduce.skip.maxgroups", "0", ATTEMPTS_FAIL),
    ("mapreduce.totalorderpartitioner.path", "", "Millrun samples the keys itself"),
    ("mapreduce.output.basename", "part", "a streaming job's parts are named part-NNNNN"),
];

const SEPARATORS: &[&str] = &[
    names::MAP_INPUT_SEPARATOR,
    names::MAP_OUTPUT_SEPARATOR,
    names::REDUCE_INPUT_SEPARATOR,
    names::REDUCE_OUTPUT_SEPARATOR,
    names::KEY_FIELD_SEPARATOR,
    names::SELECTION_SEPARATOR,
    settings::KEY_SEPARATOR,
    settings::OUTPUT_SEPARATOR,
    settings::RECORD_DELIMITER,
];

const FLAGS: &[&str] = &[
    names::IGNORE_KEY,
    names::NON_ZERO_EXIT_FAILS,
    settings::COMPRESS_OUTPUT,
    settings::IGNORE_SUBDIRS,
    settings::MAP_SPECULATIVE,
    settings::RECURSIVE_INPUT,
    settings::REDUCE_SPECULATIVE,
];

/// Hadoop's settings that resemble one which Millrun reads.
const LOOKALIKES: &[&str] = &[
    "mapred.map.output.compression.codec",
    "mapred.mapoutput.key.class",
    "mapred.mapoutput.value.class",
    "mapreduce.am.max-attempts",
    "mapreduce.job.tags",
    "mapreduce.map.output.key.class",
    "mapreduce.map.output.value.class",
];

/// From this much input on, a single reducer is worth a note.
const LARGE_INPUT_BYTES: u64 = 32 << 20;

/// Looks at the settings as the user wrote them.
pub fn review_given(arguments: &Arguments, given: &Settings) -> Result<()> {
    for (name, remedy) in JAVA_ONLY {
        if let Some(class) = given.get(name) {
            bail!(
                "setting {name} names the Java class {class}, and Millrun runs no Java\nhelp: {remedy}"
            );
        }
    }
    for option in arguments.repeated() {
        warn(format_args!("-{option} is given more than once; as in Hadoop, the first counts"));
    }
    for option in ["mapdebug", "reducedebug"].into_iter().filter(|option| arguments.has(option)) {
        warn(format_args!("-{option} has no effect\nhelp: {SEE_STDERR}"));
    }
    for (name, harmless, fact) in WITHOUT_EFFECT {
        if given.get(name).is_some_and(|value| !value.trim().eq_ignore_ascii_case(harmless)) {
            warn(format_args!("setting {name} has no effect\nhelp: {fact}"));
        }
    }
    for (name, _) in given.iter() {
        if let Some(meant) = misspelt(name) {
            warn(format_args!("Millrun reads no setting {name}\nhelp: did you mean {meant}?"));
        }
    }
    for name in SEPARATORS {
        if let Some(value) = given.get(name).filter(|value| looks_escaped(value)) {
            warn(format_args!(
                "setting {name} is the {} characters {value}; as in Hadoop, \\ is no escape\n\
                 help: in bash, write $'{value}'",
                value.chars().count()
            ));
        }
    }
    Ok(())
}

/// Drops the values that Hadoop passes over: empty ones, and flags that are neither true nor false.
pub fn drop_void_values(given: &mut Settings) {
    for name in FLAGS {
        if let Err(error) = given.flag(name) {
            warn(format_args!("{error}; as in Hadoop, the default applies"));
            given.remove(name);
        }
    }
    let empty = given.iter().filter(|(_, value)| value.is_empty());
    for name in empty.map(|(name, _)| name.to_owned()).collect::<Vec<_>>() {
        if SEPARATORS.contains(&name.as_str()) {
            warn(format_args!(
                "setting {name} is empty, so, as in Hadoop, the default applies\n\
                 help: for lines without a tab at their end, set {} to keyonlytext",
                names::REDUCE_OUTPUT
            ));
        }
        given.remove(&name);
    }
}

fn misspelt(name: &str) -> Option<&'static str> {
    let engine = OLD_NAMES.iter().flat_map(|&(old, new)| [old, new]);
    let others = {
        use settings::*;
        [
            RECORD_DELIMITER,
            SKIP_CORRUPT,
            QUARANTINE,
            INPUT_COLUMNS,
            INPUT_LINES,
            CSV_SEPARATOR,
            CSV_HEADER,
            CSV_SKIP_LINES,
            CSV_QUOTES,
            OUTPUT_COLUMNS,
            OUTPUT_CSV_SEPARATOR,
            OUTPUT_CSV_HEADER,
        ]
    };
    let known = || engine.clone().chain(others).chain(names::ALL.iter().copied());
    let is_real = known().chain(LOOKALIKES.iter().copied()).any(|known| known == name);
    nearest(name, known(), name.len() / 8).filter(|_| !is_real)
}

fn looks_escaped(value: &str) -> bool {
    matches!(value.as_bytes(), [b'\\', b't' | b'n' | b'r' | b'u' | b'x' | b'0'..=b'9', ..])
}

/// Looks at the settings that the tasks will get.
pub fn review_job(settings: &Settings, splits: &[Split], reduces: u32) -> Result<()> {
    if settings.get(settings::SPLIT_MAX_BYTES).is_some()
        && !settings.get(names::INPUT_FORMAT).is_some_and(|class| class.contains("Combine"))
        && !crate::formats::is_table(settings)
    {
        warn(format_args!(
            "as in Hadoop Streaming, {} has no effect on this input format\n\
             help: for smaller splits, raise {}",
            settings::SPLIT_MAX_BYTES,
            settings::MAPS
        ));
    }
    if reduces > 0 {
        review_keys(settings)?;
    }
    let input_bytes: u64 = splits.iter().map(Split::size).sum();
    if reduces == 1 && input_bytes >= LARGE_INPUT_BYTES {
        super::say(format!(
            "note: a single reducer gets all that the maps make of {} MiB of input\n\
             help: to reduce in parallel, pass -numReduceTasks N",
            input_bytes >> 20
        ));
    }
    Ok(())
}

fn review_keys(settings: &Settings) -> Result<()> {
    let class = |name| settings.get(name).map(|class| simple_name(class.trim()));
    for name in [names::GROUP_COMPARATOR, names::COMBINER_GROUP_COMPARATOR] {
        let Some(class) = settings.get(name) else { continue };
        if COMPARATORS.get(class)? {
            warn(format_args!(
                "as in Hadoop Streaming, setting {name} has no effect\n\
                 help: partition with KeyFieldBasedPartitioner, and let the reducer compare fields"
            ));
        }
    }
    for (name, place, needed) in [
        (names::COMPARATOR_OPTIONS, names::COMPARATOR, "KeyFieldBasedComparator"),
        (names::PARTITIONER_OPTIONS, names::PARTITIONER, "KeyFieldBasedPartitioner"),
        (names::PARTITION_FIELDS, names::PARTITIONER, "KeyFieldBasedPartitioner"),
    ] {
        let Some(value) = settings.get(name) else { continue };
        let groups_ranges = name == names::PARTITIONER_OPTIONS && class(place) == Some(TOTAL_ORDER);
        if class(place) != Some(needed) && !groups_ranges {
            warn(format_args!(
                "setting {name} has no effect without its class\n\
                 help: add -D {place}=org.apache.hadoop.mapred.lib.{needed}"
            ));
        } else if name != names::PARTITION_FIELDS
            && let Ok(options) = KeyOptions::parse(value)
        {
            review_key_options(name, &options, settings)?;
        }
    }
    Ok(())
}

fn review_key_options(name: &str, options: &KeyOptions, settings: &Settings) -> Result<()> {
    for word in &options.ignored {
        warn(format_args!(
            "as in Hadoop, {word:?} in {name} is ignored\n\
             help: the options are -n, -r, -nr and key specs such as -k2,2nr"
        ));
    }
    let separator = |name| settings.get(name).unwrap_or("\t");
    let key_fields = settings.parse::<i32>(names::MAP_KEY_FIELDS)?.unwrap_or(1).max(1) as usize;
    let last_used = options.specs.iter().map(|spec| spec.first_field()).max().unwrap_or(0);
    if last_used > key_fields
        && separator(names::KEY_FIELD_SEPARATOR) == separator(names::MAP_OUTPUT_SEPARATOR)
        && settings.get(names::MAPPER).is_some()
    {
        warn(format_args!(
            "{name} uses field {last_used}, but a key ends after field {key_fields}\n\
             help: pass -D {}={last_used}",
            names::MAP_KEY_FIELDS
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_near_misses_count_as_misspelt() {
        assert_eq!(misspelt("mapred.reduce.task"), Some("mapred.reduce.tasks"));
        assert_eq!(misspelt("stream.num.map.output.key.field"), Some(names::MAP_KEY_FIELDS));
        assert_eq!(misspelt("stream.map.input.ignorekey"), Some(names::IGNORE_KEY));
        for name in [names::MAP_KEY_FIELDS, "mapreduce.map.java.opts", "mapreduce.job.tags", "my.k"]
        {
            assert_eq!(misspelt(name), None, "{name}");
        }
    }
}
