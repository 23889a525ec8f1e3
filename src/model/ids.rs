//! Ids of jobs, tasks and attempts. They print as Hadoop's do.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct JobId {
    /// Grows with each start of the JobTracker, so that no id is used twice.
    pub epoch: u64,
    pub number: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum TaskKind {
    Setup,
    Map,
    Reduce,
    Cleanup,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TaskId {
    pub job: JobId,
    pub kind: TaskKind,
    pub index: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AttemptId {
    pub task: TaskId,
    pub number: u32,
}

impl JobId {
    pub fn task(self, kind: TaskKind, index: u32) -> TaskId {
        TaskId { job: self, kind, index }
    }
}

impl TaskId {
    pub fn attempt(self, number: u32) -> AttemptId {
        AttemptId { task: self, number }
    }

    fn write_unprefixed(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            TaskKind::Setup => 's',
            TaskKind::Map => 'm',
            TaskKind::Reduce => 'r',
            TaskKind::Cleanup => 'c',
        };
        write!(f, "{}_{:04}_{kind}_{:06}", self.job.epoch, self.job.number, self.index)
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "job_{}_{:04}", self.epoch, self.number)
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("task_")?;
        self.write_unprefixed(f)
    }
}

impl fmt::Display for AttemptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("attempt_")?;
        self.task.write_unprefixed(f)?;
        write!(f, "_{}", self.number)
    }
}

impl FromStr for JobId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let (epoch, number) = text.strip_prefix("job_")?.split_once('_')?;
            Some(Self { epoch: epoch.parse().ok()?, number: number.parse().ok()? })
        };
        parse().ok_or_else(|| "a job id looks like job_1798913058123_0001".to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_print_as_hadoops_do() {
        let job: JobId = "job_17_0003".parse().unwrap();
        assert_eq!(job.to_string(), "job_17_0003");
        let task = job.task(TaskKind::Map, 42);
        assert_eq!(task.to_string(), "task_17_0003_m_000042");
        assert_eq!(task.attempt(1).to_string(), "attempt_17_0003_m_000042_1");
    }
}
