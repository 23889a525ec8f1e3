//! Lets a health check or a scrape look at a tracker.

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock, Weak};
use std::time::SystemTime;

use millrun_protocol::report::Vitals;

use crate::site::Site;

#[derive(Clone, Default)]
pub struct Monitor(Arc<OnceLock<(Weak<Site>, SystemTime)>>);

impl Monitor {
    pub(crate) fn watch(&self, site: &Arc<Site>) {
        self.0.get_or_init(|| (Arc::downgrade(site), SystemTime::now()));
    }

    /// A tracker that has not started, or has stopped, is neither connected nor healthy.
    pub fn vitals(&self) -> Vitals {
        let read = |(site, started): &(Weak<Site>, SystemTime)| {
            let site = site.upgrade()?;
            let of_ledger = site.ledger().vitals();
            Some(Vitals {
                started_ms: started.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_millis() as u64,
                slots: site.config.slots,
                shuffle_bytes: site.shuffle_bytes.load(Ordering::Relaxed),
                ..of_ledger
            })
        };
        self.0.get().and_then(read).unwrap_or_default()
    }
}
