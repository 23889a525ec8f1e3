//! What a job needs of a container.

use anyhow::{Result, ensure};
use millrun::Settings;
use millrun::model::{TaskKind, settings};
use millrun_protocol::job::{JobBrief, JobSpec};

use crate::api::messages::Resource;

/// Hadoop's, and the least that most clusters give.
const DEFAULT_MB: u64 = 1_024;

const SMALL_BYTES: u64 = 16 << 20;
const SMALL_MAPS: u64 = 9;

impl Resource {
    /// Fits a map and a reduce alike. A container that holds map output cannot be given back, so a
    /// job could wait for ever for a larger one.
    pub fn of_job(brief: &JobBrief) -> Result<Self> {
        let of_kind = |kind, cores| {
            let policy = brief.policy.of(kind);
            anyhow::Ok(Self {
                memory_mb: policy.memory_mb.unwrap_or(DEFAULT_MB.max(2 * policy.reserved_mb)),
                cores: cores_of(&brief.context.settings, cores)?,
            })
        };
        let map = of_kind(TaskKind::Map, settings::MAP_CORES)?;
        match brief.context.reduces {
            0 => Ok(map),
            _ => Ok(map.covering(of_kind(TaskKind::Reduce, settings::REDUCE_CORES)?)),
        }
    }

    pub fn of_master(settings: &Settings) -> Result<Self> {
        let memory_mb = settings.number(settings::YARN_MASTER_MB, 1..=i32::MAX as u64)?;
        Ok(Self {
            memory_mb: memory_mb.unwrap_or(DEFAULT_MB),
            cores: cores_of(settings, settings::YARN_MASTER_CORES)?,
        })
    }

    pub fn covering(self, other: Self) -> Self {
        Self { memory_mb: self.memory_mb.max(other.memory_mb), cores: self.cores.max(other.cores) }
    }

    /// `settings` are those that give the memory, and the cores.
    pub fn check_within(self, largest: Self, who: &str, settings: [&str; 2]) -> Result<()> {
        let amounts = [
            (self.memory_mb, largest.memory_mb, "MB of memory"),
            (self.cores.into(), largest.cores.into(), "cores"),
        ];
        for ((needed, most, unit), setting) in amounts.into_iter().zip(settings) {
            ensure!(
                needed <= most,
                "{who} needs a container with {needed} {unit}, and this cluster's largest has \
                 {most}\nhelp: lower {setting}"
            );
        }
        Ok(())
    }
}

fn cores_of(settings: &Settings, name: &str) -> Result<u32> {
    Ok(settings.number(name, 1..=4_096)?.unwrap_or(1) as u32)
}

/// Whether the job is likely to end before other containers would have started.
pub fn is_small(spec: &JobSpec) -> Result<bool> {
    let settings = &spec.brief.context.settings;
    let most = |name, default| anyhow::Ok(settings.parse::<u64>(name)?.unwrap_or(default));
    let bytes: u64 = spec.splits.iter().map(|split| split.size()).sum();
    Ok(settings.flag(settings::UBER)?.unwrap_or(true)
        && spec.splits.len() as u64 <= most(settings::UBER_MAPS, SMALL_MAPS)?
        && bytes <= most(settings::UBER_BYTES, SMALL_BYTES)?)
}
