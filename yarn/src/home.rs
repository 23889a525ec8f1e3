//! A user's directory on HDFS, which nobody else can enter. All calls block.
//!
//! ```text
//! binaries/HASH          millrun itself, kept for the next application
//! APP/secret             for the user's clients        ┐
//!     first-job          its settings and splits       │
//!     finale             when the application ends     ├ the staging directory, until it ends
//!     address            of a restarted master         │
//!     JOB/HASH           each job's bundle and files   ┘
//! history/APP/           see `mirror`
//! ```

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Seek};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use millrun::Settings;
use millrun::model::{JobId, Location, Store, settings};
use millrun::store::{Change, Creating, FileSystem, Reading};
use millrun_remote::hadoop;
use millrun_storage::{BlobId, stores};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::api::ApplicationId;

pub const SECRET: &str = "secret";
pub const FIRST_JOB: &str = "first-job";
pub const FINALE: &str = "finale";
pub const ADDRESS: &str = "address";

const DEFAULT_PARENT: &str = "/tmp/hadoop-yarn/staging";

/// How long history is kept, and a binary that is not used.
const KEEP: Duration = Duration::from_secs(30 * 24 * 3_600);

/// What a client says once it has no more jobs for its application.
#[derive(Serialize, Deserialize)]
pub enum Finale {
    After(JobId),
    Failed(String),
    Killed,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Home(Location);

impl Home {
    pub fn locate(settings: &Settings) -> Result<Self> {
        let parent = settings.get(settings::YARN_STAGING_DIR).unwrap_or(DEFAULT_PARENT);
        let parent = Location::resolve(parent.trim(), settings)?;
        ensure!(
            matches!(parent.store(), Store::Hdfs(_)),
            "a job on YARN is staged on HDFS, and {parent} is not there\n\
             help: set HADOOP_CONF_DIR, or {} to an hdfs:// URI",
            settings::YARN_STAGING_DIR
        );
        Ok(Self(parent.join(hadoop::user_name(settings)).join(".millrun")))
    }

    pub fn root(&self) -> &Location {
        &self.0
    }

    pub fn staging(&self, id: ApplicationId) -> Location {
        self.0.join(id.to_string())
    }

    pub fn history(&self, id: ApplicationId) -> Location {
        self.0.join("history").join(id.to_string())
    }

    pub fn system(&self) -> io::Result<Arc<dyn FileSystem>> {
        stores::open(&self.0)
    }

    pub fn create_staging(&self, id: ApplicationId) -> Result<()> {
        let (system, staging) = (self.system()?, self.staging(id));
        let create = || {
            system.mkdir(staging.path(), true)?;
            // Whoever owns the directory could read the secret, and replace the binary.
            let (found, own) = (system.stat(self.0.path())?, system.stat(staging.path())?);
            ensure!(found.owner == own.owner, "it belongs to {}, not {}", found.owner, own.owner);
            if found.mode != 0o700 {
                system.change(self.0.path(), Change::Mode(0o700))?;
            }
            Ok(())
        };
        create().map_err(|cause| {
            anyhow::anyhow!(
                "cannot stage the job in {}: {cause}\nhelp: set {} to another directory",
                self.0,
                settings::YARN_STAGING_DIR
            )
        })
    }

    /// Uploads this binary, unless it is there.
    pub fn put_binary(&self) -> Result<Location> {
        let mut file =
            File::open(std::env::current_exe()?).context("cannot read millrun itself")?;
        let (system, place) =
            (self.system()?, self.binaries().join(BlobId::of(&file)?.to_string()));
        // NodeManagers know a file by its time of modification, so that must stay.
        let used = Change::Times { modified: None, accessed: Some(SystemTime::now()) };
        if system.stat(place.path()).is_ok() {
            // A NameNode may be set to keep no such times.
            let _ = system.change(place.path(), used);
            return Ok(place);
        }
        file.rewind()?;
        let creating = Creating { overwrite: false, parents: true };
        match stores::put(&*system, place.path(), creating, file) {
            Err(cause) if cause.kind() != ErrorKind::AlreadyExists => {
                bail!("cannot write {place}: {cause}")
            }
            _ => Ok(place),
        }
    }

    pub fn write(&self, id: ApplicationId, name: &str, value: &impl Serialize) -> Result<()> {
        let (place, json) = (self.staging(id).join(name), serde_json::to_vec(value)?);
        let creating = Creating { overwrite: true, parents: false };
        stores::put(&*self.system()?, place.path(), creating, &*json)
            .with_context(|| format!("cannot write {place}"))
    }

    pub fn read<T: DeserializeOwned>(&self, id: ApplicationId, name: &str) -> Result<Option<T>> {
        let place = self.staging(id).join(name);
        let read = || match open(&place) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => anyhow::Ok(None),
            contents => Ok(Some(serde_json::from_reader(contents?)?)),
        };
        read().with_context(|| format!("cannot read {place}"))
    }

    pub fn has(&self, place: &Location) -> Result<bool> {
        match self.system()?.stat(place.path()) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(false),
            status => status.map(|_| true).with_context(|| format!("cannot look at {place}")),
        }
    }

    pub fn remove(&self, place: &Location) -> Result<()> {
        match self.system()?.remove(place.path(), true) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                bail!("cannot remove {place}: {cause}")
            }
            _ => Ok(()),
        }
    }

    /// The applications whose staging directory has not changed for as long as history is kept.
    pub fn stale(&self) -> Result<Vec<ApplicationId>> {
        let old = self.staged()?.into_iter().filter(|(_, time)| *time + KEEP < SystemTime::now());
        Ok(old.map(|(id, _)| id).collect())
    }

    fn staged(&self) -> Result<Vec<(ApplicationId, SystemTime)>> {
        let entries = self.system()?.list(self.0.path())?.into_iter();
        Ok(entries
            .filter_map(|(name, it)| Some((name.to_str()?.parse().ok()?, it.modified)))
            .collect())
    }

    /// Removes old history and binaries, but none that a staged application may still use.
    pub fn prune(&self) -> Result<()> {
        let times = self.staged()?.into_iter().map(|(_, modified)| modified);
        let horizon = times.min().unwrap_or_else(SystemTime::now) - KEEP;
        for dir in [self.binaries(), self.0.join("history")] {
            for (name, status) in self.system()?.list(dir.path())? {
                if status.modified.max(status.accessed) < horizon {
                    self.remove(&dir.join(name))?;
                }
            }
        }
        Ok(())
    }

    fn binaries(&self) -> Location {
        self.0.join("binaries")
    }
}

pub fn open(place: &Location) -> io::Result<impl Read + use<>> {
    Ok(BufReader::new(stores::open(place)?.open(place.path(), &Reading::from(0))?))
}
