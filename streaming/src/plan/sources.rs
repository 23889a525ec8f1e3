//! A job's inputs, which in a pipeline may be the outputs of earlier stages.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use anyhow::{Context, Result, ensure};
use millrun::input::list_files;
use millrun::model::settings::{
    CSV_HEADER, CSV_SEPARATOR, CSV_SKIP_LINES, OUTPUT_CSV_HEADER, OUTPUT_CSV_SEPARATOR,
};
use millrun::model::{CacheFile, CacheKind};
use millrun::runner::protocol::PlanRequest;
use millrun::{OutputFormat, Settings};

use super::{Arguments, paths};
use crate::extras::join::table_prefix;
use crate::source::Source;

/// An earlier stage, as the options of this one may name it.
#[derive(Clone)]
pub struct Upstream {
    pub stage: u32,
    pub format: OutputFormat,
    /// If it writes CSV: the separator, and whether there is a header.
    csv: Option<(String, bool)>,
}

impl Upstream {
    /// `settings` are its own.
    pub fn new(stage: u32, format: OutputFormat, settings: &Settings) -> Result<Self> {
        let separator = settings.get(OUTPUT_CSV_SEPARATOR).unwrap_or(",").to_owned();
        let has_header = settings.flag(OUTPUT_CSV_HEADER)?.unwrap_or(true);
        Ok(Self {
            stage,
            format,
            csv: (format == OutputFormat::Csv).then_some((separator, has_header)),
        })
    }

    /// One job reads all its CSV with the same `settings`.
    fn check_reader(&self, settings: &Settings) -> Result<()> {
        let Some((separator, has_header)) = &self.csv else { return Ok(()) };
        ensure!(
            settings.flag(CSV_HEADER)?.unwrap_or(true) == *has_header
                && settings.get(CSV_SEPARATOR).is_none_or(|it| it == separator)
                && settings.get(CSV_SKIP_LINES).is_none(),
            "this stage's settings would misread the CSV of stage {}\n\
             help: give it {CSV_HEADER}={has_header} and {CSV_SEPARATOR}={separator:?}, and no \
             {CSV_SKIP_LINES}",
            self.stage + 1
        );
        Ok(())
    }
}

pub struct Sources<'a> {
    pub request: &'a PlanRequest,
    /// By name. Empty outside a pipeline, where `@` is not special.
    pub upstream: &'a BTreeMap<String, Upstream>,
    pub arguments: &'a Arguments<'a>,
}

/// The stage and the named output of `@STAGE` or `@STAGE/OUTPUT`.
pub fn reference(value: &OsStr) -> Option<(&str, Option<&str>)> {
    let text = value.to_str()?.strip_prefix('@')?;
    Some(text.split_once('/').map_or((text, None), |(stage, name)| (stage, Some(name))))
}

impl<'a> Sources<'a> {
    fn stage(&self, value: &'a OsStr) -> Option<(&'a Upstream, Option<&'a str>)> {
        reference(value).and_then(|(stage, name)| Some((self.upstream.get(stage)?, name)))
    }

    fn paths(&self, value: &'a OsStr, settings: &Settings) -> Result<Vec<OsString>> {
        let Some((upstream, name)) = self.stage(value) else {
            return Ok(paths::list(value, settings));
        };
        upstream.check_reader(settings)?;
        self.request.paths_of(upstream.stage, name)
    }

    /// The kind of each value of `option`.
    pub fn kinds(&self, option: &'static str) -> Vec<(&'a OsStr, Source)> {
        // A stage that names a format, and has no file to use it on, says how to take its text.
        let mut all =
            ["input", "rightinput", "broadcast"].iter().flat_map(|it| self.arguments.all(it));
        let parses_text =
            self.arguments.has("inputformat") && all.all(|it| self.stage(it).is_some());
        let kind = |value: &'a OsStr| {
            let format = self.stage(value).map(|(upstream, _)| upstream.format);
            let is_parsed = parses_text && option != "broadcast";
            let written_as = format.filter(|&it| !(is_parsed && it == OutputFormat::Text));
            (value, Source { written_as, is_right: option == "rightinput" })
        };
        self.arguments.all(option).map(kind).collect()
    }

    /// In order, with the paths of each run of one kind together.
    pub fn inputs(&self, settings: &mut Settings) -> Result<Vec<(Source, Vec<OsString>)>> {
        let mut inputs = vec![(Source::default(), paths::preset_inputs(self.arguments, settings)?)];
        for option in ["input", "rightinput"] {
            for (value, source) in self.kinds(option) {
                let paths = self.paths(value, settings)?;
                match inputs.last_mut() {
                    Some((last, earlier)) if *last == source => earlier.extend(paths),
                    _ => inputs.push((source, paths)),
                }
            }
        }
        inputs.retain(|(_, paths)| !paths.is_empty());
        paths::note_inputs(inputs.iter().flat_map(|(_, paths)| paths), settings)?;
        Ok(inputs)
    }

    /// The files of a broadcast table, and the stages' outputs that tasks find as directories.
    pub fn cache(&self, settings: &Settings) -> Result<Vec<CacheFile>> {
        let mut cache = Vec::new();
        for (place, (value, source)) in self.kinds("broadcast").into_iter().enumerate() {
            let bundled = self.request.bundle_dir.as_ref().map(|dir| dir.join(value));
            let paths = match bundled.filter(|it| self.stage(value).is_none() && it.path().exists())
            {
                Some(file) => vec![file.uri()],
                None => self.paths(value, settings)?,
            };
            let files = list_files(&paths, settings).context("cannot broadcast the table")?;
            cache.extend(CacheFile::numbered(&table_prefix(place, source), files));
        }
        for value in self.arguments.all("stagefiles") {
            let (name, (upstream, _)) = (reference(value).filter(|(_, output)| output.is_none()))
                .map(|(name, _)| name)
                .zip(self.stage(value))
                .with_context(|| format!("{value:?} is not @STAGE"))?;
            let location = self.request.outputs.get(&upstream.stage).cloned();
            cache.extend(location.map(|location| CacheFile {
                location,
                name: name.into(),
                kind: CacheKind::Plain,
            }));
        }
        Ok(cache)
    }
}
