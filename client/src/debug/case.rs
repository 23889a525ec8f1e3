//! What a replay needs of a job, in the user's cache directory.
//!
//! ```text
//! millrun/failed/JOB/HASH         its shipped files
//!                    case.json    its settings and splits; written last
//!                    ATTEMPT/     a replay
//! ```

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Error, Result, ensure};
use millrun::model::JobId;
use millrun_protocol::data::{DataConnection, StagingRequest};
use millrun_protocol::job::{JobBrief, JobSpec};
use millrun_protocol::net::Endpoint;
use millrun_storage::{BlobId, files};
use serde::{Deserialize, Serialize};

const FILE_NAME: &str = "case.json";

/// Whenever a case is added or used, the oldest of the others go until these hold.
const MAX_CASES: usize = 10;
const MAX_BYTES: u64 = 1 << 30;
const MAX_AGE: Duration = Duration::from_secs(7 * 24 * 3_600);

#[derive(Serialize, Deserialize)]
pub struct Case {
    pub spec: JobSpec,
    /// The client's directory, in which an embedded job's program starts.
    pub start_dir: Option<PathBuf>,
    #[serde(skip)]
    pub dir: PathBuf,
}

impl Case {
    /// `shipped` has each shipment's file. `spec` may lack its id.
    pub fn keep(id: JobId, spec: &JobSpec, shipped: &[&File]) -> Result<()> {
        let bytes = shipped.iter().map(|file| Ok(file.metadata()?.len())).sum::<Result<u64>>()?;
        ensure!(bytes <= MAX_BYTES, "the job ships more than {} MiB", MAX_BYTES >> 20);
        let spec =
            JobSpec { brief: JobBrief { id, ..(*spec.brief).clone() }.into(), ..spec.clone() };
        let case = Self { spec, start_dir: std::env::current_dir().ok(), dir: dir_of(id)? };
        files::create_private_dir(&case.dir)?;
        for (shipment, mut file) in case.spec.brief.shipments.iter().zip(shipped.iter().copied()) {
            let path = case.blob_path(shipment.blob);
            (file.rewind().and_then(|()| io::copy(&mut file, &mut File::create(&path)?)))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        case.save()
    }

    /// `None` if it is not on this machine.
    pub fn find(job: JobId) -> Result<Option<Self>> {
        let dir = dir_of(job)?;
        let json = fs::read(dir.join(FILE_NAME)).unwrap_or_default();
        let Ok(case) = serde_json::from_slice(&json) else { return Ok(None) };
        let case = Self { dir, ..case };
        // Saved again, to count as the newest.
        case.save().map(|()| Some(case))
    }

    /// Copies it from a JobTracker.
    pub async fn fetch(job: JobId, jobtracker: &Endpoint) -> Result<Self> {
        let mut connection = DataConnection::open(jobtracker).await?;
        connection.send(&StagingRequest::GetSpec(job)).await?;
        let spec = connection.receive::<Result<JobSpec, String>>().await?.map_err(Error::msg)?;
        let case = Self { spec, start_dir: None, dir: dir_of(job)? };
        let brief = &case.spec.brief;
        ensure!(
            brief.staging_root.is_none() || brief.shipments.is_empty(),
            "the files of {job} did not go through the JobTracker\n\
             help: replay it on the machine whose client saw it fail"
        );
        files::create_private_dir(&case.dir)?;
        for shipment in &brief.shipments {
            let path = case.blob_path(shipment.blob);
            let file = File::create(&path).with_context(|| format!("cannot write {path:?}"))?;
            let downloaded = millrun_tasktracker::download(shipment.blob, job, &file, jobtracker);
            downloaded.await?.map_err(Error::msg)?;
        }
        case.save().map(|()| case)
    }

    pub fn open_blob(&self, blob: BlobId) -> Result<File> {
        let path = self.blob_path(blob);
        let file = File::open(&path).with_context(|| format!("cannot open {}", path.display()))?;
        ensure!(
            BlobId::of(&file)? == blob,
            "one of the job's files has changed since it was shipped\nhelp: run the job again"
        );
        Ok(file)
    }

    fn blob_path(&self, blob: BlobId) -> PathBuf {
        self.dir.join(blob.to_string())
    }

    fn save(&self) -> Result<()> {
        // JSON cannot hold every path.
        let start_dir = self.start_dir.clone().filter(|dir| dir.to_str().is_some());
        let json = serde_json::to_vec(&Self { start_dir, spec: self.spec.clone(), dir: "".into() });
        files::replace(&self.dir.join(FILE_NAME), &json?, false)?;
        self.remove_old_ones()
    }

    fn remove_old_ones(&self) -> Result<()> {
        let age = |dir: &Path| {
            SystemTime::now().duration_since(dir.metadata().ok()?.modified().ok()?).ok()
        };
        let all = files::entries_named::<JobId>(&root()?)?.into_iter().map(|(_, dir)| dir);
        let mut others: Vec<_> = all
            .filter(|dir| *dir != self.dir)
            .map(|dir| (age(&dir).unwrap_or_default(), dir))
            .collect();
        others.sort_unstable();
        let mut bytes = size_of(&self.dir);
        for ((age, dir), count) in others.into_iter().zip(2..) {
            bytes += size_of(&dir);
            if count > MAX_CASES || bytes > MAX_BYTES || age > MAX_AGE {
                // Another client may be removing it too.
                let _ = files::remove_tree(&dir);
            }
        }
        Ok(())
    }
}

fn root() -> Result<PathBuf> {
    let named = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let usual = std::env::home_dir().map(|home| home.join(".cache"));
    let cache = named.into_iter().chain(usual).find(|dir| dir.is_absolute());
    Ok(cache
        .context("there is no home directory\nhelp: set XDG_CACHE_HOME")?
        .join("millrun/failed"))
}

fn dir_of(job: JobId) -> Result<PathBuf> {
    Ok(root()?.join(job.to_string()))
}

fn size_of(dir: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(dir).into_iter().flatten();
    entries.filter_map(|entry| entry.metadata().ok()).map(|metadata| metadata.len()).sum()
}
