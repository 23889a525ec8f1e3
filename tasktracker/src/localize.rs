//! Brings a job's shipped files to this tracker, and unpacks them once for all its tasks.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Error, Result};
use millrun::model::JobId;
use millrun::store::Reading;
use millrun_protocol::blocking;
use millrun_protocol::data::{DataConnection, StagingRequest, TransferError};
use millrun_protocol::file_socket::FileSocket;
use millrun_protocol::job::{Form, JobBrief, Shipment};
use millrun_protocol::net::Endpoint;
use millrun_protocol::rpc::RETRY_PAUSE;
use millrun_storage::{BlobId, BlobStore, archive, files, stores};
use tokio::sync::{Mutex, OnceCell};

use crate::access::ClientFiles;
use crate::attempt_dirs::AttemptDirs;
use crate::disks::Disk;
use crate::site::Site;

pub struct LocalJob {
    pub brief: Arc<JobBrief>,
    pub client: ClientFiles,
    file_socket: OnceCell<FileSocket>,
    dirs: Mutex<Option<Arc<AttemptDirs>>>,
}

#[derive(Default)]
pub struct ShippedFiles {
    /// Where each name in a task's working directory leads.
    pub links: BTreeMap<OsString, PathBuf>,
}

impl LocalJob {
    pub fn new(brief: Arc<JobBrief>, jobtracker: &Endpoint) -> Self {
        let client = ClientFiles::new(brief.id, jobtracker);
        Self { brief, client, file_socket: OnceCell::new(), dirs: Mutex::default() }
    }

    pub async fn file_socket(&self) -> Result<&FileSocket> {
        let listen = async || self.client.clone().serve_to_tasks();
        self.file_socket.get_or_try_init(listen).await.context("cannot serve files to tasks")
    }

    /// The first attempt brings the files. A later one does it again if the files have gone.
    pub async fn attempt_dirs(&self, site: &Site) -> Result<Arc<AttemptDirs>> {
        let mut dirs = self.dirs.lock().await;
        let is_there = |it: &&Arc<AttemptDirs>| it.shipped.links.values().all(|path| path.exists());
        if let Some(dirs) = dirs.as_ref().filter(is_there) {
            return Ok(dirs.clone());
        }
        let mut outcome = Ok(ShippedFiles::default());
        for disk in site.disks.in_turn() {
            outcome = self.localize(disk, site).await;
            if outcome.is_ok() || disk.probe().is_ok() {
                break;
            }
            disk.note_trouble();
        }
        Ok(dirs.insert(AttemptDirs::new(outcome?).into()).clone())
    }

    async fn localize(&self, disk: &Disk, site: &Site) -> Result<ShippedFiles> {
        let obtain = |blob| async move {
            match site.container.as_ref().and_then(|container| container.blob(blob)) {
                Some(file) => Ok(file),
                None => obtain(blob, &self.brief, &disk.blobs, &site.config.jobtracker).await,
            }
        };
        ShippedFiles::unpack(&self.brief.shipments, &disk.job_dir(self.brief.id), obtain).await
    }
}

impl ShippedFiles {
    pub async fn unpack<F: Future<Output = Result<File>>>(
        shipments: &[Shipment],
        job_dir: &Path,
        obtain: impl Fn(BlobId) -> F,
    ) -> Result<Self> {
        files::create_private_dir(job_dir)?;
        let new_dir = || tempfile::Builder::new().prefix("files-").tempdir_in(job_dir);
        // Cache files lie side by side, since Python and others follow a script's link and look
        // for its modules there.
        let (bundle_dir, cache_dir) = (new_dir()?, new_dir()?);
        for Shipment { blob, form } in shipments {
            let file = obtain(*blob).await?;
            let dir = if matches!(form, Form::Bundle) { &bundle_dir } else { &cache_dir };
            // Not to be left running when the attempt is killed, since the job's files go next.
            tokio::task::block_in_place(|| unpack(file, form, dir.path()))?;
        }
        let mut shipped = Self::default();
        for entry in fs::read_dir(bundle_dir.keep())?.chain(fs::read_dir(cache_dir.keep())?) {
            let entry = entry?;
            shipped.links.insert(entry.file_name(), entry.path());
        }
        Ok(shipped)
    }

    /// The job's own, or else `millrun`.
    pub fn program(&self, job: &JobBrief, millrun: &Path) -> Result<PathBuf> {
        let Some(name) = &job.program.executable else { return Ok(millrun.into()) };
        self.resolve(Path::new(name)).context("the program was not shipped")
    }

    /// Where a path that is relative to the working directory leads.
    fn resolve(&self, path: &Path) -> Option<PathBuf> {
        let mut parts = path.iter();
        Some(self.links.get(parts.next()?)?.iter().chain(parts).collect())
    }

    pub fn link_into(&self, work_dir: &Path) -> Result<()> {
        fs::create_dir(work_dir)
            .and_then(|()| {
                self.links.iter().try_for_each(|(name, to)| symlink(to, work_dir.join(name)))
            })
            .with_context(|| format!("cannot prepare {}", work_dir.display()))
    }
}

fn unpack(mut blob: File, form: &Form, dir: &Path) -> Result<()> {
    match form {
        Form::File(name) => {
            // Executable whatever it was on the client, as in Hadoop.
            let mut options = File::options();
            options.write(true).create_new(true).mode(0o755);
            let copied =
                options.open(dir.join(name)).and_then(|mut to| io::copy(&mut blob, &mut to));
            copied.map(drop).with_context(|| format!("cannot copy {name} to {}", dir.display()))
        }
        Form::Archive(name) => {
            archive::unpack(&blob, &dir.join(name)).with_context(|| format!("cannot unpack {name}"))
        }
        Form::Bundle => archive::unpack(&blob, dir).context("cannot unpack the bundle"),
    }
}

/// Waits out a JobTracker that is restarting, which is no fault of the task's.
async fn obtain(
    blob: BlobId,
    brief: &JobBrief,
    blobs: &BlobStore,
    from: &Endpoint,
) -> Result<File> {
    let cache = blobs.clone();
    if let Some(file) = blocking(move || cache.get(blob)).await {
        return Ok(file);
    }
    let (job, incoming, cache) = (brief.id, blobs.incoming()?, blobs.clone());
    if let Some(staged) = brief.staging_dir().map(|dir| dir.join(blob.to_string())) {
        return blocking(move || {
            let contents =
                stores::open(&staged).and_then(|it| it.open(staged.path(), &Reading::from(0)));
            (contents.and_then(|contents| stores::copy(contents, &mut incoming.as_file())))
                .with_context(|| format!("cannot copy {staged}"))?;
            cache.insert(blob, incoming)
        })
        .await;
    }
    loop {
        match download(blob, job, incoming.as_file(), from).await {
            Ok(answer) => break answer.map_err(Error::msg)?,
            Err(TransferError::Network(cause)) => log::warn!("cannot get a file of {job}: {cause}"),
            Err(error) => return Err(error.into()),
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
    blocking(move || cache.insert(blob, incoming)).await
}

/// The inner error is the JobTracker's refusal.
pub async fn download(
    blob: BlobId,
    job: JobId,
    to: &File,
    from: &Endpoint,
) -> Result<Result<(), String>, TransferError> {
    let mut connection = DataConnection::open(from).await.map_err(io::Error::other)?;
    connection.send(&StagingRequest::GetBlob { job, blob }).await?;
    match connection.receive().await? {
        Ok(len) => connection.receive_file(to, 0, len).await.map(Ok),
        Err(refusal) => Ok(Err(refusal)),
    }
}
