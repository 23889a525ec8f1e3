//! Ids of jobs, tasks and attempts. They print as Hadoop's do.

use std::fmt;
use std::str::FromStr;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AttemptId {
    pub task: TaskId,
    pub number: u32,
}

const KIND_LETTERS: [(TaskKind, &str); 4] = [
    (TaskKind::Setup, "s"),
    (TaskKind::Map, "m"),
    (TaskKind::Reduce, "r"),
    (TaskKind::Cleanup, "c"),
];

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
        let (_, kind) = KIND_LETTERS[self.kind as usize];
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

impl FromStr for AttemptId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let fields: Vec<&str> = text.split('_').collect();
            let ["attempt", epoch, job, letter, index, number] = fields[..] else { return None };
            let job = JobId { epoch: epoch.parse().ok()?, number: job.parse().ok()? };
            let (kind, _) = KIND_LETTERS.into_iter().find(|&(_, known)| known == letter)?;
            Some(job.task(kind, index.parse().ok()?).attempt(number.parse().ok()?))
        };
        parse().ok_or_else(|| "an attempt id looks like attempt_17_0001_m_000003_0".to_owned())
    }
}

/// JSON has ids as they print, which is how users see them elsewhere. Messages have their fields.
macro_rules! serde_as_text_or_fields {
    ($id:ident { $($field:ident),* }) => {
        impl Serialize for $id {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                match serializer.is_human_readable() {
                    true => serializer.collect_str(self),
                    false => ($(self.$field),*).serialize(serializer),
                }
            }
        }

        impl<'de> Deserialize<'de> for $id {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                if deserializer.is_human_readable() {
                    return String::deserialize(deserializer)?.parse().map_err(D::Error::custom);
                }
                Deserialize::deserialize(deserializer).map(|($($field),*)| Self { $($field),* })
            }
        }
    };
}

serde_as_text_or_fields!(JobId { epoch, number });
serde_as_text_or_fields!(AttemptId { task, number });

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
        assert_eq!("attempt_17_0003_m_000042_1".parse(), Ok(task.attempt(1)));
        let bytes = bincode::serialize(&task.attempt(1)).unwrap();
        assert_eq!(bincode::deserialize::<AttemptId>(&bytes).unwrap(), task.attempt(1));
    }
}
