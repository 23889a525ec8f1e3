//! The largest job and message that the daemons take. `docs/operating.md` lists all limits.

use anyhow::{Result, ensure};
use millrun::model::Settings;

use crate::job::JobSpec;

/// Fits the splits, the locations or the manifest of the largest job.
pub const MAX_MESSAGE_BYTES: usize = 512 << 20;

/// Settings travel to every tracker and every task.
const MAX_SETTINGS: usize = 10_000;
const MAX_SETTINGS_BYTES: usize = 16 << 20;

pub fn check_settings(settings: &Settings) -> Result<()> {
    const HELP: &str = "help: ship large data as a file, with -files";
    let count = settings.iter().count();
    ensure!(
        count <= MAX_SETTINGS,
        "the job has {count} settings; the limit is {MAX_SETTINGS}\n{HELP}"
    );
    let bytes: usize = settings.iter().map(|(name, value)| name.len() + value.len()).sum();
    ensure!(
        bytes <= MAX_SETTINGS_BYTES,
        "the job's settings take {bytes} bytes; the limit is {} MiB\n{HELP}",
        MAX_SETTINGS_BYTES >> 20
    );
    Ok(())
}

pub fn check_job(spec: &JobSpec) -> Result<()> {
    check_settings(&spec.brief.context.settings)?;
    let bytes = bincode::serialized_size(spec)?;
    // The margin is for the request that carries it.
    ensure!(
        bytes + 64 <= MAX_MESSAGE_BYTES as u64,
        "the job's list of splits takes {} MiB; the limit is {} MiB\n\
         help: give it fewer input files, or run it in parts",
        bytes >> 20,
        MAX_MESSAGE_BYTES >> 20
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use millrun::model::Location;

    use super::*;
    use crate::job::{JobBrief, Policy};
    use crate::splits::Splits;

    #[test]
    fn a_job_too_large_for_a_message_is_refused() {
        let brief = JobBrief {
            id: Default::default(),
            context: Default::default(),
            policy: Policy::new(&Settings::default()).unwrap(),
            output: Location::local_root(),
            program: Default::default(),
            shipments: Vec::new(),
            staging_root: None,
        };
        // Zeroed pages are never touched, so this is cheap.
        let mut bytes = vec![0; 4 + MAX_MESSAGE_BYTES];
        bytes[..4].copy_from_slice(&(MAX_MESSAGE_BYTES as u32).to_le_bytes());
        let splits = Splits::from_bytes(bytes).unwrap();
        let refusal = check_job(&JobSpec { brief: brief.into(), user: String::new(), splits });
        assert!(refusal.unwrap_err().to_string().contains("the limit is 512 MiB"));
    }
}
