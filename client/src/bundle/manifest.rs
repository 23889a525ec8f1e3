//! `millrun.toml`, which says what a bundle runs.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use millrun::model::{Settings, settings};
use millrun_streaming::{Pipeline, STAGES_OPTION, Stage};
use toml::{Table, Value};

const FILE_NAME: &str = "millrun.toml";

/// Each key of a streaming job with its option, and with that for further items if it is a list.
const OPTIONS: &[(&str, &str, Option<&str>)] = &[
    ("broadcast", "broadcast", Some("broadcast")),
    ("combiner", "combiner", None),
    ("env", "cmdenv", Some("cmdenv")),
    ("folder_by", "folderby", None),
    ("group_by", "groupby", None),
    ("input_format", "inputformat", None),
    ("io", "io", None),
    ("join", "join", None),
    ("mapper", "mapper", Some("aftermapper")),
    ("output_format", "outputformat", None),
    ("partitioner", "partitioner", None),
    ("reducer", "reducer", Some("afterreducer")),
    ("reduces", "numReduceTasks", None),
    ("right_input", "rightinput", Some("rightinput")),
    ("right_mapper", "rightmapper", None),
    ("sort_by", "sortby", None),
];
const STAGE_OPTIONS: &[(&str, &str, Option<&str>)] = &[
    ("files", "stagefiles", Some("stagefiles")),
    ("input", "input", Some("input")),
    ("output", "output", None),
];
const FLAGS: &[(&str, &str)] = &[("named_outputs", "namedoutputs"), ("total_order", "totalorder")];

pub struct Manifest {
    pub entry: Entry,
    pub settings: Settings,
}

pub enum Entry {
    /// The path of a Rust job's program.
    Program(String),
    /// Arguments for `millrun streaming`.
    Streaming(Vec<String>),
}

impl Manifest {
    pub fn read(dir: &Path) -> Result<Self> {
        let path = dir.join(FILE_NAME);
        let text = std::fs::read_to_string(&path).map_err(|cause| {
            anyhow!(
                "cannot read {}: {cause}\n\
                 help: a bundle needs this file, in UTF-8, with a `program` or a `mapper`",
                path.display()
            )
        })?;
        Self::parse(&text).with_context(|| format!("cannot use {}", path.display()))
    }

    fn parse(text: &str) -> Result<Self> {
        let mut table: Table = toml::from_str(text).map_err(|cause| {
            let is_clash =
                cause.message().contains("dotted key") || cause.message().contains("duplicate");
            anyhow!(
                "{cause}{}",
                if is_clash { "help: put each setting's name in quotes" } else { "" }
            )
        })?;
        let mut settings = Settings::default();
        if let Some(name) = take::<String>(&mut table, "name")? {
            settings.set(settings::JOB_NAME, name);
        }
        add_settings(&mut settings, "", take(&mut table, "settings")?.unwrap_or_default())?;
        let program = take(&mut table, "program")?;
        let stages: Vec<Table> = take(&mut table, "stage")?.unwrap_or_default();
        let options = options(table, &[], "name, program, settings, stage")?;
        let entry = match (program, options.is_empty(), stages.is_empty()) {
            (Some(program), true, true) => Entry::Program(program),
            (None, false, true) => {
                let words = |(name, value): (String, String)| {
                    let is_flag = FLAGS.iter().any(|(_, flag)| *flag == name);
                    [format!("-{name}")].into_iter().chain((!is_flag).then_some(value))
                };
                Entry::Streaming(options.into_iter().flat_map(words).collect())
            }
            (None, true, false) => {
                let stages = stages.into_iter().zip(1..).map(|(table, number)| {
                    stage(table).with_context(|| format!("in stage {number}"))
                });
                let pipeline =
                    Pipeline { stages: stages.collect::<Result<_>>()?, shared: settings.clone() };
                Entry::Streaming(vec![
                    STAGES_OPTION.into(),
                    serde_json::to_string(&pipeline.checked()?)?,
                ])
            }
            _ => bail!("it needs either a `program`, or a `mapper` or `reducer`, or [[stage]]s"),
        };
        Ok(Self { entry, settings })
    }
}

fn stage(mut table: Table) -> Result<Stage> {
    let mut settings = Settings::default();
    add_settings(&mut settings, "", take(&mut table, "settings")?.unwrap_or_default())?;
    Ok(Stage {
        name: take(&mut table, "name")?.context("it has no `name`")?,
        repeat: take(&mut table, "repeat")?,
        repeat_while: take(&mut table, "while")?,
        options: options(table, STAGE_OPTIONS, "name, repeat, settings, while")?,
        settings,
    })
}

fn take<T: serde::de::DeserializeOwned>(table: &mut Table, key: &str) -> Result<Option<T>> {
    let value = table.remove(key).map(Value::try_into).transpose();
    value.map_err(|cause| anyhow!("`{key}` has an {}", cause.message()))
}

/// Turns all that is left of `table` into options. `taken` lists the other keys that it may have.
fn options(
    mut table: Table,
    more: &[(&'static str, &'static str, Option<&'static str>)],
    taken: &str,
) -> Result<Vec<(String, String)>> {
    let mut options = Vec::new();
    for &(key, first, further) in OPTIONS.iter().chain(more) {
        let items = match table.remove(key) {
            None => continue,
            Some(Value::Array(items)) if further.is_some() => items,
            Some(value) => vec![value],
        };
        ensure!(!items.is_empty(), "`{key}` is an empty list");
        for (item, option) in
            items.into_iter().zip([first].into_iter().chain(further.into_iter().cycle()))
        {
            options.push(match item {
                Value::String(text) => (option.into(), text),
                Value::Integer(number) => (option.into(), number.to_string()),
                _ => bail!("`{key}` is a {}\nhelp: write it as one string", item.type_str()),
            });
        }
    }
    for &(key, option) in FLAGS {
        if take(&mut table, key)? == Some(true) {
            options.push((option.into(), String::new()));
        }
    }
    if let Some(unknown) = table.keys().next() {
        let known = OPTIONS.iter().chain(more).map(|it| it.0).chain(FLAGS.iter().map(|it| it.0));
        bail!("unknown field `{unknown}`\nhelp: use {taken}, {}", Vec::from_iter(known).join(", "));
    }
    Ok(options)
}

/// TOML reads a name with dots and no quotes as nested tables.
fn add_settings(settings: &mut Settings, prefix: &str, table: Table) -> Result<()> {
    for (name, value) in table {
        let name = format!("{prefix}{name}");
        match value {
            Value::Table(inner) => add_settings(settings, &format!("{name}."), inner)?,
            Value::Array(_) => bail!("setting {name} is a list: write it as one string"),
            Value::String(text) => settings.set(&name, text),
            other => settings.set(&name, other),
        }
    }
    Ok(())
}
