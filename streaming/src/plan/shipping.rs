//! The files that tasks will find in their working directory.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use millrun::Settings;
use millrun::model::{CacheFile, CacheKind, Location};

use super::{Arguments, BAD_USAGE, FILE_NOT_FOUND, exit_with};
use crate::names;

pub struct Shipping {
    files: Vec<CacheFile>,
    bundle_dir: Option<Location>,
}

impl Shipping {
    /// Adds the files that streaming's options and the settings name to the `generic` ones.
    pub fn new(
        generic: Vec<CacheFile>,
        bundle_dir: Option<Location>,
        arguments: &Arguments,
        settings: &Settings,
    ) -> Result<Self> {
        let mut shipping = Self { files: Vec::new(), bundle_dir };
        let single = arguments.texts("file")?.into_iter();
        let single = single.map(|text| CacheFile::parse(text, CacheKind::Plain));
        for file in generic.into_iter().map(Ok).chain(single) {
            file.and_then(|file| shipping.add(file)).map_err(exit_with(BAD_USAGE))?;
        }
        for (kind, option, shared, local) in [
            (CacheKind::Plain, "cacheFile", names::CACHE_FILES, "tmpfiles"),
            (CacheKind::Archive, "cacheArchive", names::CACHE_ARCHIVES, "tmparchives"),
        ] {
            // Plain paths in all but the `local` list are in the default file system.
            let lists = settings.get(shared).into_iter().chain(arguments.texts(option)?);
            let no_settings = Settings::default();
            let lists =
                lists.map(|it| (it, settings)).chain(settings.get(local).zip(Some(&no_settings)));
            for (list, settings) in lists {
                for text in list.split(',').filter(|text| !text.is_empty()) {
                    let file = CacheFile::resolve(text, kind, settings)?;
                    shipping.add(file).map_err(exit_with(FILE_NOT_FOUND))?;
                }
            }
        }
        Ok(shipping)
    }

    fn add(&mut self, file: CacheFile) -> Result<()> {
        let location = &file.location;
        let found = millrun::store::of(location).stat(location.path());
        found.map_err(|cause| anyhow!("cannot ship {location}: {cause}"))?;
        if !self.files.contains(&file) {
            self.files.push(file);
        }
        Ok(())
    }

    /// Ships the client's file `path`, unless that is done already, and returns its name in a task.
    pub fn add_script(&mut self, path: &Path) -> Result<String> {
        let own_name = path.file_name().and_then(OsStr::to_str);
        let mut name = own_name
            .with_context(|| format!("cannot ship {path:?}: its name is not UTF-8"))?
            .to_owned();
        while let Some(taken) = self.source(Path::new(&name)) {
            if is_same_file(&taken, path) {
                return Ok(name);
            }
            name.insert(0, '_');
        }
        super::say(format!("note: shipping {}, which a command names", path.display()));
        let location = Location::parse(std::path::absolute(path)?)?;
        self.add(CacheFile { location, name: name.clone(), kind: CacheKind::Plain })?;
        Ok(name)
    }

    pub fn has_file(&self, path: &Path) -> bool {
        self.files.iter().filter_map(|it| it.location.local_path()).any(|it| is_same_file(it, path))
    }

    /// What a task will find at `path`, as a path on the client. `None` if `path` does not start
    /// with a shipped name. Nothing exists here at a path that leads into an archive, or to a file
    /// that is not local.
    pub fn source(&self, path: &Path) -> Option<PathBuf> {
        let mut parts = path.components().filter(|&part| part != Component::CurDir);
        let Component::Normal(first) = parts.next()? else { return None };
        let root = match self.files.iter().find(|file| *file.name == *first) {
            Some(file) if file.location.is_local() => file.location.path().to_owned(),
            Some(file) => file.location.uri().into(),
            None => Some(self.bundle_dir.as_ref()?.path().join(first)).filter(|p| p.exists())?,
        };
        Some(root.components().chain(parts).collect())
    }

    /// Lists the files in the settings, as Hadoop does.
    pub fn finish(self, settings: &mut Settings) -> Vec<CacheFile> {
        for (kind, name) in
            [(CacheKind::Plain, names::CACHE_FILES), (CacheKind::Archive, names::CACHE_ARCHIVES)]
        {
            let files = self.files.iter().filter(|file| file.kind == kind);
            let uri =
                |file: &CacheFile| format!("{}#{}", String::from(file.location.clone()), file.name);
            let uris: Vec<String> = files.map(uri).collect();
            if !uris.is_empty() {
                settings.set(name, uris.join(","));
            }
        }
        self.files
    }
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    matches!((a.canonicalize(), b.canonicalize()), (Ok(a), Ok(b)) if a == b)
}
