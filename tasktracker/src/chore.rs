//! A job's setup and cleanup tasks.

use anyhow::Result;
use millrun::model::Location;
use millrun::runner::protocol::Failure;
use millrun_protocol::heartbeat::{Chore, Outcome, Success};
use millrun_storage::{Destination, stores};

use crate::access::ClientFiles;
use crate::site::Site;

pub struct Errand {
    pub destination: Destination,
    pub staging_dir: Option<Location>,
    pub epoch: u64,
    pub client: ClientFiles,
}

impl Errand {
    /// Blocks.
    pub fn run(&self, step: &Chore, site: &Site) -> Outcome {
        match self.perform(step) {
            Ok(()) => Outcome::Succeeded(Success::default()),
            Err(error) => site.outcome_of(Failure::from(&error), String::new()),
        }
    }

    fn perform(&self, step: &Chore) -> Result<()> {
        let Self { destination, epoch, client, .. } = self;
        if matches!(step, Chore::SetUp) {
            return client.committer(destination)?.set_up(*epoch);
        }
        if let Some(dir) = &self.staging_dir {
            // An earlier attempt may have removed it, and the output matters more.
            let _ = stores::open(dir).and_then(|system| system.remove(dir.path(), true));
        }
        // A cleanup that has run before has removed the directory that shows what is shared.
        let is_own = !destination.output.is_local()
            || destination.is_mounted()
            || !client.is_there(destination);
        let committer =
            if is_own { destination.committer()? } else { client.committer(destination)? };
        match step {
            Chore::Commit(manifest) => committer.commit(*epoch, manifest),
            _ => committer.abort(*epoch),
        }
    }
}
