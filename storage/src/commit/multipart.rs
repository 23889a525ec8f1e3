//! Commits on S3, by completing multipart uploads that nobody could see until then.
//!
//! ```text
//! OUTPUT/_millrun-claim       the job, its master's epoch and its phase
//! OUTPUT/_millrun-ATTEMPT     the attempt's uploads, recorded before any part is sent
//! OUTPUT/_SUCCESS             written last; names the job and lists its files
//! ```
//!
//! An attempt writes its record and then reads the claim; the job's end changes the claim and then
//! reads the records. So one of them sees the other, and aborts an upload that comes too late.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use millrun::model::{AttemptId, JobId, Location, Store};
use millrun_remote::runtime::wait;
use millrun_remote::s3::{self, Bucket, Condition, Multipart, PartSender, if_found, in_parallel};
use serde::{Deserialize, Serialize};

use super::claim::{CLAIM, Claim, Phase};
use super::{
    Committer, Destination, FilesByName, Manifest, SUCCESS, Written, already_exists, cannot_use,
    crash_point, files_by_name,
};
use crate::stores;

/// What the names of the claim and the records start with.
const HIDDEN: &str = "_millrun-";

type Records = BTreeMap<AttemptId, Vec<Multipart>>;

#[derive(Serialize, Deserialize)]
struct Success {
    job: JobId,
    /// Each file's length.
    files: BTreeMap<String, u64>,
}

pub struct ByMultipart {
    bucket: Bucket,
    output: Location,
    prefix: String,
    job: JobId,
    claim: Claim,
}

impl Committer for ByMultipart {
    fn claim(&self) -> Result<()> {
        let (output, failure) = (&self.output, || cannot_use(&self.output));
        wait(async {
            self.bucket.check_parents(output.path(), true).await.with_context(failure)?;
            match self.claim.take(self.job).await.with_context(failure)? {
                Some(job) if job == self.job => {}
                Some(other) => return Err(claimed_by(other, output)),
                None => return Err(already_exists(output)),
            }
            // Another job may have finished since the client looked.
            let present = self.bucket.objects(&self.prefix, 2).await.with_context(failure)?;
            if present.iter().any(|object| object.key != self.key(CLAIM)) {
                self.claim.release(self.job).await.with_context(failure)?;
                return Err(already_exists(output));
            }
            Ok(())
        })
    }

    fn set_up(&self, epoch: u64) -> Result<()> {
        let phase = wait(self.claim.advance(self.job, epoch, Phase::Running));
        phase
            .with_context(|| cannot_use(&self.output))?
            .map(drop)
            .ok_or_else(|| self.claim_is_gone())
    }

    fn upload(&self, written: &Written) -> Result<()> {
        let Written { attempt, files, .. } = *written;
        if let Some(file) = files.iter().find(|file| file.name.starts_with(HIDDEN)) {
            bail!("{attempt} wrote {}, but names with {HIDDEN} in front are Millrun's", file.name);
        }
        let cannot_write = || format!("cannot write in {}", self.output);
        wait(self.check_running()).with_context(cannot_write)?;
        let start = async |name: &String| self.bucket.start_upload(&self.key(name)).await;
        let started = wait(in_parallel(files.iter().map(|file| start(&file.name))));
        let started = started.with_context(cannot_write)?;
        crash_point("started");

        let send = || {
            wait(self.record(attempt, &started)).with_context(cannot_write)?;
            crash_point("recorded");
            let by_key = BTreeMap::from_iter(started.iter().map(|upload| (&upload.key, upload)));
            let sent = files.iter().map(|file| {
                let upload = by_key[&self.key(&file.name)].clone();
                let mut sender = PartSender::new(&self.bucket, upload);
                let copied = written.open(file).and_then(|from| stores::copy(from, &mut sender));
                (copied.and_then(|_| sender.finish()))
                    .with_context(|| format!("cannot write {}", self.output.join(&file.name)))
            });
            let sent = sent.collect::<Result<Vec<_>>>()?;
            crash_point("sent");
            wait(self.record(attempt, &sent)).with_context(cannot_write)
        };
        // The record may not have been written, or be gone.
        send().inspect_err(|_| drop(wait(self.abort_all(&started))))
    }

    fn drop_attempt(&self, attempt: AttemptId) {
        let dropped = wait(async {
            self.abort_all(&self.read_record(attempt).await?).await?;
            anyhow::Ok(self.bucket.delete(&self.record_key(attempt)).await?)
        });
        dropped.unwrap_or_else(|error| log::warn!("cannot drop {attempt}'s uploads: {error:#}"));
    }

    fn commit(&self, epoch: u64, manifest: &Manifest) -> Result<()> {
        let files = files_by_name(manifest)?;
        let commit = async {
            let mut phase = self.claim.advance(self.job, epoch, Phase::Committing).await?;
            if phase == Some(Phase::Committing) {
                crash_point("fenced");
                self.complete(manifest, &files).await?;
                phase = self.claim.advance(self.job, epoch, self.committed(&files)?).await?;
                crash_point("decided");
            }
            match phase {
                Some(Phase::Committed(success)) => self.finish(success).await,
                // An earlier attempt may have done it all.
                None if self.has_succeeded().await? => Ok(()),
                None => Err(self.claim_is_gone()),
                Some(_) => bail!("the job is being aborted"),
            }
        };
        wait(commit).with_context(|| format!("cannot commit {}", self.output))
    }

    fn abort(&self, epoch: u64) -> Result<()> {
        let abort = async {
            match self.claim.advance(self.job, epoch, Phase::Aborting).await? {
                // Whoever got that far may yet write `_SUCCESS`, which has to be true.
                Some(Phase::Committed(success)) => self.finish(success).await,
                Some(_) => self.undo().await,
                None => self.remove_strays().await,
            }
        };
        wait(abort).with_context(|| format!("cannot clean up {}", self.output))
    }

    fn discard(&self) -> Result<()> {
        self.abort(u64::MAX)
    }
}

impl ByMultipart {
    pub fn new(destination: &Destination, bucket: &str) -> std::io::Result<Self> {
        let Destination { output, job } = destination.clone();
        let (bucket, prefix) = (Bucket::open(bucket)?, s3::prefix_of(output.path())?);
        Ok(Self { claim: Claim::new(&bucket, &prefix), bucket, output, prefix, job })
    }

    /// Why an output that exists cannot be used, if that is a job's claim.
    pub fn rival(output: &Location) -> Option<anyhow::Error> {
        let Store::S3(bucket) = output.store() else { return None };
        let claim = Claim::new(&Bucket::open(bucket).ok()?, &s3::prefix_of(output.path()).ok()?);
        Some(claimed_by(wait(claim.holder()).ok()??.job, output))
    }

    async fn record(&self, attempt: AttemptId, uploads: &[Multipart]) -> Result<()> {
        let json = serde_json::to_vec(uploads)?;
        self.bucket.put(&self.record_key(attempt), json, Condition::Anything).await?;
        self.check_running().await
    }

    async fn check_running(&self) -> Result<()> {
        let holder = self.claim.holder().await?.filter(|holder| holder.job == self.job);
        let holder = holder.ok_or_else(|| self.claim_is_gone())?;
        ensure!(holder.phase == Phase::Running, "the job has ended");
        Ok(())
    }

    /// Puts the winners' files in place. The losers' go first, in case a master that has been
    /// replaced is completing them.
    async fn complete(&self, manifest: &Manifest, files: &FilesByName<'_>) -> Result<()> {
        let mut records = self.records().await?;
        let mut winners = Vec::new();
        for won in manifest {
            let uploads = records.remove(&won.attempt).unwrap_or_default();
            ensure!(
                uploads.len() == won.files.len() && uploads.iter().all(|it| !it.parts.is_empty()),
                "what {} has uploaded is gone\n{LEAVE_ALONE}",
                won.attempt
            );
            winners.extend(uploads);
        }
        let losers: Vec<_> = records.into_values().flatten().collect();
        self.abort_all(&losers).await?;
        self.abort_unrecorded(&winners).await?;
        let name_of = |upload: &Multipart| upload.key[self.prefix.len()..].to_owned();
        let strays = losers.iter().filter(|it| !files.contains_key(Path::new(&name_of(it))));
        in_parallel(strays.map(|upload| self.bucket.take_back(upload))).await?;
        let complete = async |upload: &Multipart| {
            (self.bucket.complete(upload, Condition::Anything).await)
                .with_context(|| format!("cannot complete {}", name_of(upload)))?;
            crash_point("completed");
            anyhow::Ok(())
        };
        in_parallel(winners.iter().map(complete)).await.map(drop)
    }

    fn committed(&self, files: &FilesByName) -> Result<Phase> {
        let files = files.iter().map(|(name, &(_, len))| (name.display().to_string(), len));
        let success = Success { job: self.job, files: files.collect() };
        Ok(Phase::Committed(serde_json::to_string(&success)? + "\n"))
    }

    async fn finish(&self, success: String) -> Result<()> {
        match self.bucket.put(&self.key(SUCCESS), success, Condition::Nothing).await {
            Err(cause)
                if cause.kind() == ErrorKind::AlreadyExists && self.has_succeeded().await? => {}
            outcome => outcome?,
        }
        crash_point("succeeded");
        let tidy = async {
            self.delete_records(self.recorded_attempts().await?).await?;
            self.claim.release(self.job).await
        };
        tidy.await.unwrap_or_else(|error| log::warn!("cannot tidy {}: {error:#}", self.output));
        crash_point("finished");
        Ok(())
    }

    async fn has_succeeded(&self) -> Result<bool> {
        let found = if_found(self.bucket.get(&self.key(SUCCESS)).await)?;
        let success = found.and_then(|(json, _)| serde_json::from_slice::<Success>(&json).ok());
        Ok(success.is_some_and(|success| success.job == self.job))
    }

    /// Aborts before it deletes, which stops a commit that is still under way.
    async fn undo(&self) -> Result<()> {
        let records = self.records().await?;
        self.abort_all(records.values().flatten()).await?;
        self.abort_unrecorded(&[]).await?;
        let keys: Vec<_> = records.values().flatten().map(|upload| upload.key.clone()).collect();
        in_parallel(records.values().flatten().map(|upload| self.bucket.take_back(upload))).await?;
        self.delete_records(records.into_keys()).await?;
        self.claim.release(self.job).await?;
        if self.claim.holder().await?.is_none() && !self.has_objects(SUCCESS).await? {
            self.bucket.delete_folders(&self.prefix, &keys).await?;
        }
        Ok(())
    }

    /// Without the claim, the job may touch only what bears its id.
    async fn remove_strays(&self) -> Result<()> {
        let records = self.records().await?;
        self.abort_all(records.values().flatten()).await?;
        self.delete_records(records.into_keys()).await?;
        // Whoever removed the whole output took the records, but not the uploads.
        let open = self.bucket.open_uploads(&self.prefix).await.unwrap_or_default();
        if !open.is_empty() && !self.has_objects("").await? {
            self.abort_all(&open).await?;
        }
        Ok(())
    }

    async fn abort_all(&self, uploads: impl IntoIterator<Item = &Multipart>) -> Result<()> {
        in_parallel(uploads.into_iter().map(|upload| self.bucket.abort(upload))).await?;
        Ok(())
    }

    /// Those whose ids were lost to a crash or a broken connection. They do no harm, so it is no
    /// failure if this user may not list them.
    async fn abort_unrecorded(&self, kept: &[Multipart]) -> Result<()> {
        let kept: BTreeSet<_> = kept.iter().map(|upload| &upload.id).collect();
        let mut open = self.bucket.open_uploads(&self.prefix).await.unwrap_or_default();
        open.retain(|upload| !kept.contains(&upload.id));
        for upload in open {
            if self.is_own(&upload.key).await? {
                self.bucket.abort(&upload).await?;
            }
        }
        Ok(())
    }

    /// Whether the nearest claim above `key` is this job's. Another job may write in a subfolder.
    async fn is_own(&self, key: &str) -> Result<bool> {
        for (slash, _) in key.rmatch_indices('/').filter(|&(at, _)| at >= self.prefix.len()) {
            if Claim::new(&self.bucket, &key[..=slash]).holder().await?.is_some() {
                return Ok(false);
            }
        }
        self.claim.is_held_by(self.job).await
    }

    async fn has_objects(&self, name_start: &str) -> Result<bool> {
        Ok(!self.bucket.objects(&self.key(name_start), 1).await?.is_empty())
    }

    async fn records(&self) -> Result<Records> {
        let read = async |attempt| anyhow::Ok((attempt, self.read_record(attempt).await?));
        let attempts = self.recorded_attempts().await?;
        Ok(in_parallel(attempts.into_iter().map(read)).await?.into_iter().collect())
    }

    async fn recorded_attempts(&self) -> Result<Vec<AttemptId>> {
        let start = self.key(HIDDEN);
        let objects = self.bucket.objects(&start, usize::MAX).await?;
        let attempts = objects.iter().filter_map(|it| it.key.strip_prefix(&start)?.parse().ok());
        Ok(attempts.filter(|attempt: &AttemptId| attempt.task.job == self.job).collect())
    }

    async fn read_record(&self, attempt: AttemptId) -> Result<Vec<Multipart>> {
        let found = if_found(self.bucket.get(&self.record_key(attempt)).await)?;
        let Some((json, _)) = found else { return Ok(Vec::new()) };
        let uploads = serde_json::from_slice::<Vec<Multipart>>(&json).ok();
        let uploads = uploads.filter(|all| all.iter().all(|it| it.key.starts_with(&self.prefix)));
        uploads.with_context(|| format!("{HIDDEN}{attempt} is damaged"))
    }

    async fn delete_records(&self, attempts: impl IntoIterator<Item = AttemptId>) -> Result<()> {
        let delete = async |attempt| self.bucket.delete(&self.record_key(attempt)).await;
        in_parallel(attempts.into_iter().map(delete)).await?;
        Ok(())
    }

    fn key(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    fn record_key(&self, attempt: AttemptId) -> String {
        self.key(&format!("{HIDDEN}{attempt}"))
    }

    fn claim_is_gone(&self) -> anyhow::Error {
        anyhow!("the job's claim on {} is gone\n{LEAVE_ALONE}", self.output)
    }
}

const LEAVE_ALONE: &str = "help: leave the output directory alone while a job runs, and see that \
    all machines use the same S3";

fn claimed_by(job: JobId, output: &Location) -> anyhow::Error {
    anyhow!(
        "{job} is already writing {output}\n\
         help: name another directory or, if that job is dead, run `millrun fs -rm -r {output}`"
    )
}
