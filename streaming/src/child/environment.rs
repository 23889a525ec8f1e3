//! A command's environment: the job's settings, the task's facts, and the user's own variables.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::{Context, Result};
use millrun::Settings;
use millrun::model::expansion::expand;
use millrun::model::settings::OLD_NAMES;
use millrun::model::{CacheKind, TaskKind};

use crate::names;
use crate::step::Attempt;

/// Linux takes no longer variable.
const MAX_VARIABLE_BYTES: usize = 128 << 10;

/// Well below what `exec` takes, so that a command has room for its own programs' arguments.
const MAX_SETTINGS_BYTES: usize = 256 << 10;

pub struct Environment {
    /// Settings under their variables' names.
    settings: Vec<(String, String)>,
    own: BTreeMap<String, OsString>,
}

impl Environment {
    pub fn new(attempt: Attempt) -> Result<Self> {
        let work_dir = std::env::current_dir().context("cannot find the working directory")?;
        let all = expand(&task_settings(attempt, &work_dir)?);
        let limit = all.parse::<i64>(names::TRUNCATE_LIMIT)?.and_then(|n| n.try_into().ok());

        let old_names = OLD_NAMES.iter().filter_map(|&(old, new)| Some((old, all.get(new)?)));
        let mut settings: Vec<(String, String)> = (all.iter().chain(old_names))
            .filter(|(name, _)| !name.is_empty() && !name.starts_with(names::COMMAND_ENV_PREFIX))
            .filter(|(_, value)| !value.contains('\0'))
            .map(|(name, value)| {
                let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
                (name, value.chars().take(limit.unwrap_or(usize::MAX)).collect())
            })
            .collect();
        leave_out_longest(&mut settings);

        // Beside the working directory, so that the tracker removes it and `ls` does not show it.
        let temp_dir = attempt.task.scratch_dir().join("tmp");
        std::fs::create_dir_all(&temp_dir).context("cannot create its temporary directory")?;
        let mut own =
            BTreeMap::from([("TMPDIR".into(), temp_dir.into()), ("PWD".into(), work_dir.into())]);
        let variables = user_variables(&all, attempt.task.attempt().task.kind, |name| {
            let inherited = || std::env::var_os(name);
            own.get(name)
                .cloned()
                .or_else(inherited)
                .and_then(|value: OsString| value.into_string().ok())
        });
        own.extend(variables.into_iter().map(|(name, value)| (name, value.into())));
        Ok(Self { settings, own })
    }

    pub fn search_path(&self) -> Option<OsString> {
        self.own.get("PATH").cloned().or_else(|| std::env::var_os("PATH"))
    }

    pub fn variables(&self) -> impl Iterator<Item = (&String, &OsStr)> {
        let settings = self.settings.iter().map(|(name, value)| (name, value.as_ref()));
        settings.chain(self.own.iter().map(|(name, value)| (name, value.as_os_str())))
    }
}

fn leave_out_longest(variables: &mut Vec<(String, String)>) {
    // With the `=`, the closing NUL and the pointer.
    let cost = |(name, value): &(String, String)| name.len() + value.len() + 10;
    variables.sort_by_key(cost);
    let mut total = 0;
    variables.retain(|variable| {
        total += cost(variable);
        let fits = cost(variable) <= MAX_VARIABLE_BYTES && total <= MAX_SETTINGS_BYTES;
        if !fits {
            let (name, value) = variable;
            eprintln!("warning: ${name} is left unset: its {} bytes do not fit", value.len());
        }
        fits
    });
}

/// The job's settings with what Hadoop adds for each task.
fn task_settings(Attempt { task, split, .. }: Attempt, work_dir: &Path) -> Result<Settings> {
    let mut settings = task.settings().clone();
    let id = task.attempt();
    settings.set("mapreduce.job.id", id.task.job);
    settings.set("mapreduce.task.id", id.task);
    settings.set("mapreduce.task.attempt.id", id);
    settings.set("mapreduce.task.partition", task.index());
    settings.set("mapreduce.task.ismap", id.task.kind == TaskKind::Map);
    settings.set("mapreduce.task.output.dir", task.output_dir()?.display());
    settings.set("mapreduce.job.local.dir", work_dir.display());
    if let Some(range) = split.and_then(|split| split.ranges.first())
        && let Some(file) = &range.file
    {
        settings.set("mapreduce.map.input.file", file.location.uri().display());
        settings.set("mapreduce.map.input.start", range.start);
        settings.set("mapreduce.map.input.length", range.len);
    }
    for (kind, name) in [
        (CacheKind::Plain, "mapreduce.job.cache.local.files"),
        (CacheKind::Archive, "mapreduce.job.cache.local.archives"),
    ] {
        let files = task.context().cache.iter().filter(|file| file.kind == kind);
        let paths: Vec<_> =
            files.map(|file| work_dir.join(&file.name).display().to_string()).collect();
        if !paths.is_empty() {
            settings.set(name, paths.join(","));
        }
    }
    Ok(settings)
}

/// The variables from `mapreduce.map.env` and its like, in which `$NAME` is looked up, and then
/// those from `-cmdenv`.
pub fn user_variables(
    settings: &Settings,
    kind: TaskKind,
    inherited: impl Fn(&str) -> Option<String>,
) -> BTreeMap<String, String> {
    let list_name = if kind == TaskKind::Map { names::MAP_ENV } else { names::REDUCE_ENV };
    let list = settings.get(list_name).or(settings.get(names::CHILD_ENV)).unwrap_or_default();
    let listed = list.split(',').filter_map(|pair| pair.trim().split_once('='));
    let prefixed = |prefix: String| {
        settings.iter().filter_map(move |(name, value)| Some((name.strip_prefix(&prefix)?, value)))
    };
    let mut variables = BTreeMap::<String, String>::new();
    for (name, value) in listed.chain(prefixed(format!("{list_name}."))) {
        let mut pieces = value.split('$');
        let mut value = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let end = piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            let (used, rest) = piece.split_at(end.unwrap_or(piece.len()));
            let known = variables.get(used).cloned().or_else(|| inherited(used));
            value += if used.is_empty() { "$" } else { known.as_deref().unwrap_or_default() };
            value += rest;
        }
        variables.insert(name.into(), value);
    }
    let given = prefixed(names::COMMAND_ENV_PREFIX.into());
    variables.extend(given.map(|(name, value)| (name.into(), value.into())));
    variables
}
