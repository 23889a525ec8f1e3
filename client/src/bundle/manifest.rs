//! `millrun.toml`, which says what a bundle runs.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use millrun::model::{Settings, settings};
use serde::Deserialize;
use toml::{Table, Value};

const FILE_NAME: &str = "millrun.toml";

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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    name: Option<String>,
    program: Option<String>,
    mapper: Option<String>,
    combiner: Option<String>,
    reducer: Option<String>,
    #[serde(default)]
    settings: Table,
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
        let Written { name, program, mapper, combiner, reducer, settings } = toml::from_str(text)
            .map_err(|cause| {
            let is_clash =
                cause.message().contains("dotted key") || cause.message().contains("duplicate");
            anyhow!(
                "{cause}{}",
                if is_clash { "help: put each setting's name in quotes" } else { "" }
            )
        })?;
        let commands = [("-mapper", mapper), ("-combiner", combiner), ("-reducer", reducer)];
        let commands = commands.into_iter().filter_map(|(flag, it)| Some([flag.into(), it?]));
        let commands: Vec<String> = commands.flatten().collect();
        let entry = match (program, commands.is_empty()) {
            (Some(program), true) => Entry::Program(program),
            (None, false) => Entry::Streaming(commands),
            _ => bail!("it needs either a `program`, or a `mapper` or `reducer`"),
        };
        let mut manifest = Self { entry, settings: Settings::default() };
        name.into_iter().for_each(|name| manifest.settings.set(settings::JOB_NAME, name));
        manifest.add_settings("", settings)?;
        Ok(manifest)
    }

    /// TOML reads a name with dots and no quotes as nested tables.
    fn add_settings(&mut self, prefix: &str, table: Table) -> Result<()> {
        for (name, value) in table {
            let name = format!("{prefix}{name}");
            match value {
                Value::Table(inner) => self.add_settings(&format!("{name}."), inner)?,
                Value::Array(_) => bail!("setting {name} is a list: write it as one string"),
                Value::String(text) => self.settings.set(&name, text),
                other => self.settings.set(&name, other),
            }
        }
        Ok(())
    }
}
