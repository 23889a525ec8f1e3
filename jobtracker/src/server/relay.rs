//! Joins trackers to a job's client, for files that only the client has. A client need not be
//! reachable: it keeps one connection on offer, and opens the next when that is taken.

use std::collections::HashMap;
use std::io;
use std::sync::Mutex;
use std::time::Duration;

use millrun::model::JobId;
use millrun_protocol::data::DataConnection;
use tokio::sync::{Notify, oneshot};

/// Long enough for a client to come back after this master's start.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Relay {
    offers: Mutex<HashMap<JobId, oneshot::Sender<DataConnection>>>,
    offered: Notify,
}

impl Relay {
    /// Lasts until the client or the tracker that takes the offer hangs up.
    pub async fn offer(&self, job: JobId, mut client: DataConnection) -> io::Result<()> {
        let (sender, taken) = oneshot::channel();
        self.offers().insert(job, sender);
        self.offered.notify_waiters();
        let tracker = tokio::select! {
            tracker = taken => tracker.ok(),
            _ = client.receive::<()>() => None,
        };
        let Some(mut tracker) = tracker else {
            self.offers().retain(|_, offer| !offer.is_closed());
            return Ok(());
        };
        client.send(&()).await?;
        tracker.send(&true).await?;
        client.splice(tracker).await
    }

    /// Tells `tracker` whether it has been joined to the client.
    pub async fn call(&self, job: JobId, mut tracker: DataConnection) -> io::Result<()> {
        loop {
            let offered = self.offered.notified();
            let offer = self.offers().remove(&job);
            if let Some(offer) = offer {
                match offer.send(tracker) {
                    Ok(()) => return Ok(()),
                    Err(unsent) => tracker = unsent,
                }
            }
            let for_this_job = async {
                offered.await;
                loop {
                    let offered = self.offered.notified();
                    if self.offers().contains_key(&job) {
                        return;
                    }
                    offered.await;
                }
            };
            if tokio::time::timeout(PATIENCE, for_this_job).await.is_err() {
                tracker.send(&false).await?;
                return tracker.flush().await;
            }
        }
    }

    fn offers(&self) -> std::sync::MutexGuard<'_, HashMap<JobId, oneshot::Sender<DataConnection>>> {
        self.offers.lock().expect("nothing panics under this lock")
    }
}
