//! The way to a JobTracker that may move, as it does on YARN.

use std::sync::Arc;

use tokio::sync::{Notify, watch};

use super::Endpoint;

/// Whoever can find the JobTracker holds one of these, and all callers share another.
#[derive(Clone)]
pub struct Guide {
    whereabouts: watch::Sender<Option<Endpoint>>,
    missed: Arc<Notify>,
}

impl Guide {
    pub fn new() -> (Self, Endpoint) {
        let guide = Self { whereabouts: watch::Sender::new(None), missed: Arc::default() };
        (guide.clone(), Endpoint::Guided(Arc::new(guide)))
    }

    /// With `None`, callers wait.
    pub fn point_to(&self, endpoint: Option<Endpoint>) {
        self.whereabouts.send_replace(endpoint);
    }

    /// Says that the JobTracker may no longer be where this points.
    pub fn miss(&self) {
        self.missed.notify_one();
    }

    pub async fn missed(&self) {
        self.missed.notified().await;
    }

    pub(super) fn current(&self) -> Option<Endpoint> {
        self.whereabouts.borrow().clone()
    }

    pub(super) async fn find(&self) -> Endpoint {
        let mut changes = self.whereabouts.subscribe();
        loop {
            if let Some(endpoint) = self.current() {
                return endpoint;
            }
            changes.changed().await.expect("this is a sender");
        }
    }
}
