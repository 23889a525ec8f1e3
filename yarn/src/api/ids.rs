//! YARN's ids, and the ids of the jobs that an application runs.

use std::fmt;
use std::str::FromStr;

use millrun::model::JobId;
use prost::Message;
use serde::{Deserialize, Serialize};

/// A later job's id has its serial number in this many more digits of its epoch.
const SERIALS: u64 = 1_000_000;

/// Above any time in milliseconds, and below any such time with a serial number.
const LEAST_WITH_SERIAL: u64 = 1_000_000_000_000_000;

/// A container's number has the count of the ResourceManager's restarts above this bit.
const RESTARTS_SHIFT: u32 = 40;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Message, Serialize, Deserialize)]
pub struct ApplicationId {
    /// When the ResourceManager started.
    #[prost(uint64, required, tag = 2)]
    pub cluster: u64,
    #[prost(uint32, required, tag = 1)]
    pub number: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Message)]
pub struct AttemptId {
    #[prost(message, required, tag = 1)]
    pub application: ApplicationId,
    /// From 1.
    #[prost(uint32, required, tag = 2)]
    pub number: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Message)]
pub struct ContainerId {
    #[prost(message, required, tag = 2)]
    pub attempt: AttemptId,
    #[prost(uint64, required, tag = 3)]
    pub number: u64,
}

impl ApplicationId {
    /// Has the application's two numbers, as Hadoop's job does.
    pub fn first_job(self) -> JobId {
        JobId { epoch: self.cluster, number: self.number }
    }

    /// `None` if the serial number is too large.
    pub fn later_job(self, serial: u64) -> Option<JobId> {
        (serial < SERIALS)
            .then(|| JobId { epoch: self.cluster * SERIALS + serial, number: self.number })
    }

    pub fn of_job(JobId { epoch, number }: JobId) -> Self {
        Self { cluster: if epoch < LEAST_WITH_SERIAL { epoch } else { epoch / SERIALS }, number }
    }
}

impl fmt::Display for ApplicationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "application_{}_{:04}", self.cluster, self.number)
    }
}

impl FromStr for ApplicationId {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let parse = || {
            let (cluster, number) = text.strip_prefix("application_")?.split_once('_')?;
            Some(Self { cluster: cluster.parse().ok()?, number: number.parse().ok()? })
        };
        parse().ok_or(())
    }
}

impl fmt::Display for ContainerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let AttemptId { application: ApplicationId { cluster, number }, number: attempt } =
            self.attempt;
        f.write_str("container_")?;
        if let restarts @ 1.. = self.number >> RESTARTS_SHIFT {
            write!(f, "e{restarts:02}_")?;
        }
        let own = self.number & ((1 << RESTARTS_SHIFT) - 1);
        write!(f, "{cluster}_{number:04}_{attempt:02}_{own:06}")
    }
}

impl FromStr for ContainerId {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let parse = || {
            let rest = text.strip_prefix("container_")?;
            let (restarts, rest) =
                rest.strip_prefix('e').map_or(Some(("0", rest)), |it| it.split_once('_'))?;
            let [cluster, number, attempt, own] = rest.split('_').collect::<Vec<_>>()[..] else {
                return None;
            };
            let application =
                ApplicationId { cluster: cluster.parse().ok()?, number: number.parse().ok()? };
            Some(Self {
                attempt: AttemptId { application, number: attempt.parse().ok()? },
                number: restarts.parse::<u64>().ok()? << RESTARTS_SHIFT
                    | own.parse::<u64>().ok()?,
            })
        };
        parse().ok_or(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_containers_id_prints_as_it_was_read() {
        for text in [
            "container_1798913058123_0007_01_000002",
            "container_e17_1798913058123_12345_02_000001",
        ] {
            assert_eq!(text.parse::<ContainerId>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn every_job_names_its_application() {
        let application: ApplicationId = "application_1798913058123_0007".parse().unwrap();
        assert_eq!(application.first_job().to_string(), "job_1798913058123_0007");
        for job in [application.first_job(), application.later_job(SERIALS - 1).unwrap()] {
            assert_eq!(ApplicationId::of_job(job), application);
        }
    }
}
