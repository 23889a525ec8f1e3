//! A container with a TaskTracker.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;
use millrun_protocol::blocking;
use millrun_protocol::net::{Endpoint, Guide};

use crate::container::Here;
use crate::home::ADDRESS;

/// Well within the time for which a new master waits for its predecessor's trackers.
const SEARCH_PAUSE: Duration = Duration::from_millis(500);

/// Runs until YARN ends it. `master` is where the ApplicationMaster is for now.
pub async fn run(master: String, memory_mb: u64) -> Result<()> {
    let here = Here::enter()?;
    let (guide, endpoint) = Guide::new();
    tokio::select! {
        outcome = here.tracker(endpoint, memory_mb).run() => outcome,
        never = follow(master, &here, guide) => match never {},
    }
}

async fn follow(mut address: String, here: &Here, guide: Guide) -> Infallible {
    loop {
        let credentials = here.credentials.clone();
        guide.point_to(Some(Endpoint::Remote { address: address.clone(), credentials }));
        tokio::time::sleep(SEARCH_PAUSE).await;
        guide.missed().await;
        let (home, application) = (here.kit.home.clone(), here.id.attempt.application);
        match blocking(move || home.read(application, ADDRESS)).await {
            Ok(found) => address = found.unwrap_or(address),
            Err(error) => log::warn!("{error:#}"),
        }
    }
}
