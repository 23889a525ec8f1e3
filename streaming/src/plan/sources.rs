//! A job's inputs, which in a pipeline may be the outputs of earlier stages.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use anyhow::{Context, Result};
use millrun::Settings;
use millrun::input::list_files;
use millrun::model::{CacheFile, CacheKind};
use millrun::runner::protocol::PlanRequest;

use super::{Arguments, paths};
use crate::extras::join::TABLE_PREFIX;
use crate::source::Source;

/// An earlier stage, as the options of this one may name it.
#[derive(Clone, Copy)]
pub struct Upstream {
    pub stage: u32,
    /// Whether it writes keys and values in binary.
    pub is_binary: bool,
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
    fn stage(&self, value: &'a OsStr) -> Option<(Upstream, Option<&'a str>)> {
        reference(value).and_then(|(stage, name)| Some((*self.upstream.get(stage)?, name)))
    }

    fn paths(&self, value: &'a OsStr, settings: &Settings) -> Result<(Vec<OsString>, bool)> {
        Ok(match self.stage(value) {
            Some((it, name)) => (self.request.paths_of(it.stage, name)?, it.is_binary),
            None => (paths::list(value, settings), false),
        })
    }

    /// In order, with the paths of each run of one kind together.
    pub fn inputs(&self, settings: &mut Settings) -> Result<Vec<(Source, Vec<OsString>)>> {
        let mut inputs = vec![(Source::default(), paths::preset_inputs(self.arguments, settings)?)];
        for (option, is_right) in [("input", false), ("rightinput", true)] {
            for value in self.arguments.all(option) {
                let (paths, is_interim) = self.paths(value, settings)?;
                let source = Source { is_interim, is_right };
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
        for (place, value) in self.arguments.all("broadcast").enumerate() {
            let bundled = self.request.bundle_dir.as_ref().map(|dir| dir.join(value));
            let paths = match bundled.filter(|it| self.stage(value).is_none() && it.path().exists())
            {
                Some(file) => vec![file.uri()],
                None => self.paths(value, settings)?.0,
            };
            let files = list_files(&paths, settings).context("cannot broadcast the table")?;
            cache.extend(CacheFile::numbered(&format!("{TABLE_PREFIX}{place:05}-"), files));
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
