//! Turns the options that Hadoop lacks into settings: sorting by fields, folders and joins.

use anyhow::{Context, Result, ensure};
use millrun::Settings;
use millrun::input::NamedFormat;
use millrun::model::settings::{INPUT_LINES, OUTPUT_SEPARATOR};

use super::Arguments;
use super::sources::Sources;
use crate::child::Wire;
use crate::classes::simple_name;
use crate::extras::join::Join;
use crate::keys::{Coding, PARTITIONERS, TOTAL_ORDER};
use crate::role::Role;
use crate::{formats, names};

pub fn is_total_order(arguments: &Arguments) -> bool {
    let class = arguments.first("partitioner").and_then(|class| class.to_str());
    arguments.has("totalorder") || class.is_some_and(names_total_order)
}

fn names_total_order(class: &str) -> bool {
    PARTITIONERS.find(class).is_some() && simple_name(class.trim()) == TOTAL_ORDER
}

pub fn apply_options(arguments: &Arguments, settings: &mut Settings) -> Result<()> {
    if let Some(fields) = arguments.text("sortby")? {
        sort_by(fields, arguments, settings)?;
    }
    ensure!(
        arguments.has("sortby") || !arguments.has("groupby"),
        "-groupby counts fields of -sortby\nhelp: write both, as in -sortby 1,2nr -groupby 1"
    );
    ensure!(
        !(arguments.has("partitioner")
            && (arguments.has("totalorder") || arguments.has("groupby"))),
        "-totalorder and -groupby choose the partitioner\nhelp: leave out -partitioner"
    );
    if is_total_order(arguments) {
        settings.set(names::PARTITIONER, TOTAL_ORDER);
    } else {
        ensure!(
            !settings.get(names::PARTITIONER).is_some_and(names_total_order),
            "a total order needs a sample first\nhelp: ask for it with -totalorder, not with a setting"
        );
    }
    if arguments.has("namedoutputs") {
        settings.set(names::NAMED_OUTPUTS, true);
    }
    if let Some(columns) = arguments.text("folderby")? {
        settings.set(names::FOLDER_COLUMNS, columns);
    }
    let (has_right, is_broadcast) = (arguments.has("rightinput"), arguments.has("broadcast"));
    ensure!(
        has_right != is_broadcast || !(has_right || arguments.has("join")),
        "a join has one right side\nhelp: give either -rightinput PATH or -broadcast PATH"
    );
    ensure!(has_right || !arguments.has("rightmapper"), "-rightmapper needs a -rightinput");
    if has_right || is_broadcast {
        settings.set(names::JOIN, arguments.text("join")?.unwrap_or("inner"));
        settings.set(names::JOIN_BROADCAST, is_broadcast);
    }
    // These work on the fields of lines, which only a command's output is cut into.
    if (has_right
        || is_broadcast
        || arguments.has("sortby")
        || arguments.has("folderby")
        || arguments.has("namedoutputs"))
        && Role::Mapper.processor(settings)?.is_none()
    {
        Role::Mapper.set_command(settings, b"cat");
    }
    Ok(())
}

/// `fields` is such as `1,3nr`.
fn sort_by(fields: &str, arguments: &Arguments, settings: &mut Settings) -> Result<()> {
    let (mut specs, mut last) = (Vec::new(), 1);
    for field in fields.split(',').map(str::trim) {
        let digits = field.trim_end_matches(['n', 'r']);
        let number =
            digits.parse::<u16>().ok().filter(|&number| number > 0).with_context(|| {
                format!(
                    "-sortby has no field {field:?}\n\
                 help: count from 1, with n for a number and r to descend, as in 1,3nr"
                )
            })?;
        specs.push(format!("-k{number},{number}{}", &field[digits.len()..]));
        last = last.max(number);
    }
    let key_fields = settings.parse::<u16>(names::MAP_KEY_FIELDS)?.unwrap_or(1);
    let is_join = arguments.has("rightinput") || arguments.has("broadcast");
    // Lines are sorted by their key alone, and a wider key would match other rows.
    ensure!(
        !is_join || last <= key_fields,
        "a join can sort only by its key, which ends at field {key_fields}, and not by field {last}\n\
         help: leave out -sortby, and sort the joined lines in a second job or stage"
    );
    settings.set(names::MAP_KEY_FIELDS, last.max(key_fields));
    // A line may end at the last field that it is sorted by, and must not gain a tab for that.
    settings.set(names::EXACT_LINES, !is_join);
    settings.set(names::COMPARATOR, "KeyFieldBasedComparator");
    settings.set(names::COMPARATOR_OPTIONS, specs.join(" "));
    if let Some(separator) = settings.get(names::MAP_OUTPUT_SEPARATOR).map(String::from) {
        settings.set(names::KEY_FIELD_SEPARATOR, &separator);
        // Lines that no reducer changes are to come out as they went in.
        if !arguments.has("reducer") && settings.get(OUTPUT_SEPARATOR).is_none() {
            settings.set(OUTPUT_SEPARATOR, separator);
        }
    }
    if let Some(count) = arguments.text("groupby")? {
        let grouped = count.parse().ok().filter(|&count| count > 0).and_then(|it| specs.get(..it));
        let grouped = grouped.with_context(|| {
            format!(
                "-groupby is {count:?}\nhelp: give how many of the fields of -sortby make a group"
            )
        })?;
        settings.set(names::PARTITIONER, "KeyFieldBasedPartitioner");
        settings.set(names::PARTITIONER_OPTIONS, grouped.join(" "));
    }
    Ok(())
}

/// Refuses to look for fields in a table's rows as JSON, where a whole row would be one field.
pub fn check_fields(sources: &Sources, has_mapper: bool, settings: &Settings) -> Result<()> {
    let has = |option: &str| sources.arguments.has(option);
    let has_folders = has("folderby") || has("namedoutputs");
    let has_reducer = sources.arguments.first("reducer").is_some_and(|it| it != "NONE");
    let needs_fields =
        has("rightinput") || has("broadcast") || has("sortby") || has_folders && !has_reducer;
    if !needs_fields || settings.get(INPUT_LINES).map(str::trim) == Some("tsv") {
        return Ok(());
    }
    let has_mapper = has_mapper || has("aftermapper");
    let sides = [
        ("input", has_mapper),
        ("rightinput", has_mapper || has("rightmapper")),
        ("broadcast", false),
    ];
    for (option, _) in sides.into_iter().filter(|&(_, is_mapped)| !is_mapped) {
        ensure!(
            !sources.kinds(option).iter().any(|(_, it)| formats::is_table(&it.settings(settings))),
            "the rows of -{option} come as JSON, but joins, sorts and folders need fields with tabs \
             between them\n\
             help: pass -D {INPUT_LINES}=tsv, and list the columns in order in -D millrun.input.columns=A,B"
        );
    }
    Ok(())
}

/// Refuses what cannot work together, once the commands are settled.
pub fn check(arguments: &Arguments, settings: &Settings, reduces: u32) -> Result<()> {
    for option in ["sortby", "totalorder", "rightinput"] {
        ensure!(
            reduces > 0 || !arguments.has(option),
            "-{option} needs reduces, and the job has none\nhelp: leave out the reducer to pass records on"
        );
    }
    let last = if reduces == 0 { Role::Mapper } else { Role::Reducer };
    ensure!(
        !(arguments.has("folderby") || arguments.has("namedoutputs"))
            || !matches!(Wire::out_of(last, settings)?, Wire::Binary(_)),
        "folders are named by the fields of lines\nhelp: have the {last} print text"
    );
    let Some(join) = Join::of(settings)? else { return Ok(()) };
    ensure!(
        Coding::of(settings)? == Coding::Text,
        "a join needs mappers that are commands, and that print lines of a key and a value"
    );
    if join.is_broadcast {
        ensure!(
            !matches!(formats::input_format(settings), Ok(NamedFormat::Auto)),
            "a broadcast table needs a definite format\nhelp: name one with -inputformat"
        );
        ensure!(
            !join.keeps.right,
            "no map knows which rows of a broadcast table match nothing\n\
             help: use -join inner or -join left, or give the table as -rightinput"
        );
    } else {
        ensure!(
            Role::Combiner.processor(settings)?.is_none(),
            "a combiner would mix the two sides of the join\nhelp: leave it out"
        );
    }
    Ok(())
}
