//! Reads what is kept of a job for people to look at.

use std::io::ErrorKind;

use anyhow::{Context, Result, ensure};
use millrun::model::{AttemptId, JobId, Settings};
use millrun_protocol::job::JobSpec;
use millrun_protocol::report::{AttemptLog, AttemptPage, LogPage};
use serde::de::DeserializeOwned;

use super::layout::{ATTEMPTS, LOGS, Layout, SETTINGS, SPEC, read_spec};
use super::records::RecordReader;

const PAGE_BYTES: u64 = 1 << 20;

impl Layout {
    pub fn read_settings(&self, job: JobId) -> Result<Settings> {
        let json = std::fs::read(self.job_dir(job).join(SETTINGS));
        let json = json.with_context(|| format!("the settings of {job} are not kept"))?;
        serde_json::from_slice(&json).with_context(|| format!("the settings of {job} are damaged"))
    }

    pub fn read_case(&self, job: JobId) -> Result<JobSpec> {
        let dir = self.job_dir(job);
        ensure!(
            dir.join(SPEC).exists(),
            "the JobTracker keeps nothing to replay {job} from\n\
             help: it does so if an attempt has failed, within half of its --history-mb"
        );
        read_spec(&dir, job)
    }

    pub fn read_attempts(&self, job: JobId, offset: u64) -> Result<AttemptPage> {
        let (ended, next_offset) = self.read_page(job, ATTEMPTS, offset)?;
        Ok(AttemptPage { ended, next_offset })
    }

    pub fn read_logs(&self, job: JobId, offset: u64) -> Result<LogPage> {
        let (logs, next_offset) = self.read_page(job, LOGS, offset)?;
        Ok(LogPage { logs, next_offset })
    }

    pub fn find_log(&self, attempt: AttemptId) -> Result<Option<AttemptLog>> {
        let Some(mut reader) = self.open(attempt.task.job, LOGS, 0)? else { return Ok(None) };
        Ok(reader.next_starting(&format!(r#"{{"attempt":"{attempt}""#))?)
    }

    fn read_page<T: DeserializeOwned>(
        &self,
        job: JobId,
        name: &str,
        offset: u64,
    ) -> Result<(Vec<T>, u64)> {
        let mut page = Vec::new();
        let Some(mut reader) = self.open(job, name, offset)? else { return Ok((page, offset)) };
        while (page.is_empty() || reader.offset - offset < PAGE_BYTES)
            && let Some(record) = reader.next()?
        {
            page.push(record);
        }
        Ok((page, reader.offset))
    }

    fn open(&self, job: JobId, name: &str, offset: u64) -> Result<Option<RecordReader>> {
        match RecordReader::open(&self.job_dir(job).join(name), offset) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            reader => Ok(Some(reader?)),
        }
    }
}
