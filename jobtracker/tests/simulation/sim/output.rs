//! A job's output directory, with the committer's rule that the newest epoch owns it.

use std::collections::BTreeMap;

use millrun::model::AttemptId;
use millrun_protocol::heartbeat::Chore;

/// The version of each map's output that went into a file.
pub type Contents = BTreeMap<u32, u64>;

#[derive(Default)]
pub struct Output {
    owner: Option<u64>,
    is_discarded: bool,
    pub attempts: BTreeMap<AttemptId, Contents>,
    pub committed: Option<BTreeMap<AttemptId, Contents>>,
}

impl Output {
    pub fn perform(&mut self, epoch: u64, step: &Chore) -> Result<(), &'static str> {
        if !self.is_discarded && self.owner.is_some_and(|owner| owner > epoch) {
            return Err("a newer JobTracker has taken this job over");
        }
        self.owner = Some(epoch);
        match step {
            Chore::Abort => self.is_discarded = true,
            Chore::Commit(manifest) if self.committed.is_some() => {
                let again = manifest.iter().map(|it| &it.attempt);
                assert!(again.eq(self.committed.iter().flat_map(|it| it.keys())), "two manifests");
            }
            _ if self.is_discarded => return Err("the job's files are gone"),
            Chore::SetUp => {}
            Chore::Commit(manifest) => {
                let files = manifest.iter().map(|it| {
                    let contents = self.attempts.get(&it.attempt);
                    (it.attempt, contents.expect("a winner has left no file").clone())
                });
                (self.committed, self.is_discarded) = (Some(files.collect()), true);
            }
        }
        Ok(())
    }
}
