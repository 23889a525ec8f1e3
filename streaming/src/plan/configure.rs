//! Turns options into the settings that they stand for.

use std::path::Path;

use anyhow::{Context, Result, bail};
use millrun::Settings;
use millrun::input::reduces_setting;
use millrun::model::conf_file;
use millrun::model::expansion::expand;
use millrun::model::{Location, settings};

use super::{Arguments, warn};
use crate::classes::{Classes, simple_name};
use crate::{formats, names};

const WIRES: [&str; 4] =
    [names::MAP_INPUT, names::MAP_OUTPUT, names::REDUCE_INPUT, names::REDUCE_OUTPUT];

/// Each with the input format that reads as it does.
const READERS: Classes<&str> = Classes {
    place: "record reader",
    known: &[
        ("StreamXmlRecordReader", "StreamXmlRecordReader"),
        ("StreamLineRecordReader", "KeyValueTextInputFormat"),
        ("KeyValueLineRecordReader", "KeyValueTextInputFormat"),
        ("LineRecordReader", "KeyValueTextInputFormat"),
    ],
};

/// What the user set: `-jobconf` beats `defined`, which beats `-conf`.
pub fn given_settings(arguments: &Arguments, defined: &Settings) -> Result<Settings> {
    let files = arguments.all("conf").chain(arguments.all("additionalconfspec"));
    let local = |text| {
        let file = Location::parse(text)?;
        file.local_path().map(Path::to_owned).with_context(|| format!("-conf {file} is not local"))
    };
    let mut settings = conf_file::read_all(files.map(local).collect::<Result<Vec<_>>>()?)?;
    settings.overlay(defined);
    for (name, value) in arguments.pairs("jobconf")? {
        settings.set(name.trim(), value);
    }
    Ok(settings)
}

/// Adds what the options say, apart from commands, paths and shipped files.
pub fn apply_options(arguments: &Arguments, mut settings: Settings) -> Result<Settings> {
    for (name, value) in arguments.pairs("cmdenv")? {
        let is_assignment = |word: &str| word.starts_with(char::is_uppercase) && word.contains('=');
        if value.split(' ').skip(1).any(is_assignment) {
            warn(format_args!(
                "all of {value:?} becomes ${name}, where Hadoop would cut it at the blanks\n\
                 help: give each variable its own -cmdenv"
            ));
        }
        settings.set(&format!("{}{name}", names::COMMAND_ENV_PREFIX), value);
    }
    for (option, targets) in [
        ("dfs", &[settings::DEFAULT_FS][..]),
        ("io", &WIRES),
        ("numReduceTasks", &[settings::REDUCES]),
        ("partitioner", &[names::PARTITIONER]),
        ("outputformat", &[settings::OUTPUT_FORMAT]),
        ("mapdebug", &[names::MAP_DEBUG_SCRIPT]),
        ("reducedebug", &[names::REDUCE_DEBUG_SCRIPT]),
    ] {
        if let Some(value) = arguments.text(option)? {
            targets.iter().for_each(|name| settings.set(name, value));
        }
    }
    set_input_format(arguments, &mut settings)?;
    if arguments.has("background") {
        settings.set(settings::BACKGROUND, true);
    }
    if arguments.has("lazyOutput") {
        let format = settings.remove(settings::OUTPUT_FORMAT);
        settings.set(settings::LAZY_OUTPUT_FORMAT, format.as_deref().unwrap_or("TextOutputFormat"));
        settings.set(settings::OUTPUT_FORMAT, "LazyOutputFormat");
    }
    let work_dir = std::env::current_dir().context("cannot find the current directory")?;
    for (name, default) in [
        (settings::JOB_NAME, "streamjob".to_owned()),
        (names::WORKING_DIR, format!("file:{}", work_dir.display())),
        (names::QUEUE, "default".to_owned()),
        (settings::USER_NAME, millrun::sys::user_name()),
    ] {
        if settings.get(name).is_none() {
            settings.set(name, default);
        }
    }
    Ok(expand(&settings))
}

/// Settles the number of reduces.
pub fn reduces(arguments: &Arguments, settings: &mut Settings) -> Result<u32> {
    let reduces = match arguments.first("reducer") {
        Some(reducer) if reducer == "NONE" => 0,
        _ => reduces_setting(settings)?.unwrap_or(1),
    };
    settings.set(settings::REDUCES, reduces);
    Ok(reduces)
}

fn set_input_format(arguments: &Arguments, settings: &mut Settings) -> Result<()> {
    let mut format = arguments.text("inputformat")?;
    // The formats that give way to a record reader.
    let takes_reader = format.is_none_or(|class| {
        let yielding = ["StreamInputFormat", "KeyValueTextInputFormat", "SequenceFileInputFormat"];
        yielding.contains(&simple_name(class))
    });
    match arguments.text("inputreader")? {
        Some(spec) if takes_reader => {
            let mut parts = spec.split(',');
            settings.set(names::RECORD_READER, parts.next().unwrap_or_default());
            for part in parts {
                let (name, value) = part.split_once('=').unwrap_or((part, ""));
                settings.set(&format!("stream.recordreader.{name}"), value);
            }
            format = Some("StreamInputFormat");
        }
        Some(_) => warn("-inputreader has no effect with this -inputformat\nhelp: leave one out"),
        None => {}
    }
    let format = match format {
        Some(class) if simple_name(class) == "StreamInputFormat" => {
            READERS.get(settings.get(names::RECORD_READER).unwrap_or("LineRecordReader"))?
        }
        Some("") => bail!("-inputformat is empty"),
        class => class.unwrap_or(formats::TEXT),
    };
    settings.set(names::INPUT_FORMAT, format);
    Ok(())
}
