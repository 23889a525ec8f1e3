//! The object by which one job holds an output on S3, and one master holds the job.

use std::io::ErrorKind;

use anyhow::{Context, Result, bail, ensure};
use millrun::model::JobId;
use millrun_remote::s3::{Bucket, Condition, if_found};
use serde::{Deserialize, Serialize};

use super::SUPERSEDED;

pub const CLAIM: &str = "_millrun-claim";

/// Only ever moves down this list, and `Committed` and `Aborting` exclude each other.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Phase {
    Running,
    Committing,
    /// Every part is in place. This is what `_SUCCESS` is to say.
    Committed(String),
    Aborting,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Holder {
    pub job: JobId,
    pub epoch: u64,
    pub phase: Phase,
}

pub struct Claim {
    bucket: Bucket,
    key: String,
}

impl Claim {
    /// `prefix` is the output's.
    pub fn new(bucket: &Bucket, prefix: &str) -> Self {
        Self { bucket: bucket.clone(), key: format!("{prefix}{CLAIM}") }
    }

    /// Returns the job that holds the claim afterwards, if any does.
    pub async fn take(&self, job: JobId) -> Result<Option<JobId>> {
        let holder = Holder { job, epoch: 0, phase: Phase::Running };
        if self.write(&holder, Condition::Nothing).await? {
            return Ok(Some(job));
        }
        Ok(self.holder().await?.map(|holder| holder.job))
    }

    pub async fn holder(&self) -> Result<Option<Holder>> {
        Ok(self.read().await?.map(|(holder, _)| holder))
    }

    /// Shuts out lower epochs, and moves on to `phase` if it may. Returns the phase that results, or
    /// `None` if `job` does not hold the claim.
    pub async fn advance(&self, job: JobId, epoch: u64, phase: Phase) -> Result<Option<Phase>> {
        loop {
            let found = self.read().await?.filter(|(holder, _)| holder.job == job);
            let Some((holder, tag)) = found else { return Ok(None) };
            ensure!(holder.epoch <= epoch, SUPERSEDED);
            let phase = match &holder.phase {
                Phase::Committed(_) => holder.phase.clone(),
                earlier => earlier.max(&phase).clone(),
            };
            let next = Holder { job, epoch, phase };
            if next == holder || self.write(&next, Condition::Tagged(&tag)).await? {
                return Ok(Some(next.phase));
            }
        }
    }

    pub async fn is_held_by(&self, job: JobId) -> Result<bool> {
        Ok(self.holder().await?.is_some_and(|holder| holder.job == job))
    }

    /// A job that was held up may find that its claim has been cleared, and taken by another.
    pub async fn release(&self, job: JobId) -> Result<()> {
        if self.is_held_by(job).await? {
            self.bucket.delete(&self.key).await?;
        }
        Ok(())
    }

    async fn read(&self) -> Result<Option<(Holder, String)>> {
        let Some((json, tag)) = if_found(self.bucket.get(&self.key).await)? else {
            return Ok(None);
        };
        let holder =
            serde_json::from_slice(&json).with_context(|| format!("{CLAIM} is damaged"))?;
        Ok(Some((holder, tag)))
    }

    /// Returns whether `condition` held.
    async fn write(&self, holder: &Holder, condition: Condition<'_>) -> Result<bool> {
        match self.bucket.put(&self.key, serde_json::to_vec(holder)?, condition).await {
            Ok(()) => Ok(true),
            Err(it) if matches!(it.kind(), ErrorKind::AlreadyExists | ErrorKind::NotFound) => {
                Ok(false)
            }
            Err(cause) => bail!(cause),
        }
    }
}
