//! Decides which file system, and which path in it, a user's text names.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use millrun::model::{Location, Store, split_uri};
use millrun::store::FileSystem;
use millrun_storage::{Posix, stores};

use super::place::{Mount, Place, resolve};
use super::stand_in::StandIn;

/// The names of the setting that chooses the default file system.
pub const DEFAULT_FS: [&str; 2] = ["fs.defaultFS", "fs.default.name"];

#[derive(Clone)]
pub struct Namespace {
    local: Mount,
    /// Has every `hdfs:` path, if there is one.
    stand_in: Option<Mount>,
    /// Has the paths without a scheme.
    default: Mount,
}

/// The HDFS of the job that this process is a task of, or else of this machine's configuration.
pub fn configured_hdfs() -> Result<Option<String>> {
    match std::env::var("fs_defaultFS") {
        Ok(uri) if uri.starts_with("hdfs://") => Ok(Some(uri)),
        _ => Ok(millrun_remote::hdfs::configured_default()?),
    }
}

impl Namespace {
    /// Plain paths are local, unless an HDFS is configured.
    pub fn configured() -> Result<Self> {
        let mut names = Self::local()?;
        configured_hdfs()?.into_iter().try_for_each(|uri| names.set_default(uri.as_ref()))?;
        Ok(names)
    }

    fn local() -> Result<Self> {
        let home = std::env::current_dir().context("cannot find the current directory")?;
        let local = Mount { system: Arc::new(Posix), root: Location::local_root(), home };
        Ok(Self { default: local.clone(), local, stand_in: None })
    }

    /// Only `file:` URIs are local.
    pub fn with_stand_in(stand_in: StandIn) -> Result<Self> {
        let (root, home) = (Location::parse(stand_in.root())?, hadoop_home());
        // Someone who may only read has no home, as on HDFS.
        let _ = stand_in.mkdir(&home, true);
        let hdfs = Mount { system: Arc::new(stand_in), root, home };
        Ok(Self { default: hdfs.clone(), stand_in: Some(hdfs), ..Self::local()? })
    }

    pub fn has_stand_in(&self) -> bool {
        self.stand_in.is_some()
    }

    /// Whether `place` is a directory that a new HDFS lacks, but a stand-in has from the start.
    pub fn is_ready_made(&self, place: &Place) -> bool {
        self.stand_in.as_ref().is_some_and(|hdfs| {
            Arc::ptr_eq(&hdfs.system, &place.system)
                && (hdfs.home.starts_with(&place.path) || place.path == Path::new("/tmp"))
        })
    }

    /// The same names, except that those without a scheme are local.
    pub fn with_local_default(&self) -> Self {
        Self { default: self.local.clone(), ..self.clone() }
    }

    /// Takes the value of `-fs`, or of one of [`DEFAULT_FS`].
    pub fn set_default(&mut self, uri: &OsStr) -> Result<()> {
        self.default = match split_uri(uri)? {
            _ if uri == "local" => self.local.clone(),
            Some((store, _)) => self.mount(store)?,
            None => bail!("{uri:?} is not a file system's URI\nhelp: write it as in file:///"),
        };
        Ok(())
    }

    pub fn place(&self, text: &OsStr) -> Result<Place> {
        ensure!(!text.is_empty(), "a path is empty");
        let Some((store, path)) = split_uri(text)? else {
            // Scripts put side files there as if it were in HDFS, as it is under Hadoop.
            let task_dir =
                std::env::var_os("mapreduce_task_output_dir").filter(|it| !it.is_empty());
            let is_task_dir = task_dir
                .is_some_and(|dir| resolve(&self.default.home, text.as_ref()).starts_with(dir));
            let mount = if is_task_dir { &self.local } else { &self.default };
            return Ok(Place::new(mount, OsString::new(), Path::new(text)));
        };
        let scheme = text.to_string_lossy().split(':').next().unwrap_or_default().to_owned();
        let prefix = match &store {
            Store::Local => format!("{scheme}://"),
            Store::Hdfs(name) | Store::S3(name) => format!("{scheme}://{name}"),
        };
        Ok(Place::new(&self.mount(store)?, prefix.into(), path))
    }

    fn mount(&self, store: Store) -> Result<Mount> {
        let root = match (store, &self.stand_in) {
            (Store::Local, _) => return Ok(self.local.clone()),
            (Store::Hdfs(_), Some(stand_in)) => return Ok(stand_in.clone()),
            (Store::Hdfs(name), None) if name.is_empty() => match self.default.root.store() {
                Store::Hdfs(_) => self.default.root.clone(),
                _ => Location::parse(configured_hdfs()?.context(NO_HDFS)?)?.with_path("/"),
            },
            (store, _) => Location::root_of(store),
        };
        let system = stores::open(&root).with_context(|| format!("cannot use {root}"))?;
        Ok(Mount { system, root, home: hadoop_home() })
    }
}

const NO_HDFS: &str = "no HDFS is configured\n\
    help: set HADOOP_CONF_DIR, or write hdfs://HOST:PORT/PATH; `millrun shims` writes a `hadoop` \
    command that keeps such paths in a directory";

fn hadoop_home() -> std::path::PathBuf {
    resolve(Path::new("/user"), hadoop_user().as_ref())
}

/// Whose home relative paths are in. Within a task, that is whoever submitted the job.
pub fn hadoop_user() -> OsString {
    let of_job = std::env::var_os("mapreduce_job_user_name").filter(|name| !name.is_empty());
    let principal = || millrun_remote::hadoop::principal().ok()?.map(OsString::from);
    of_job.or_else(principal).unwrap_or_else(|| millrun::sys::user_name().into())
}
