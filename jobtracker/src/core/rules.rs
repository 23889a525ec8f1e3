//! What an operator decides about who gets the cluster.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use millrun_protocol::report::QueueRules;

/// Always exists, and takes the jobs that name no queue.
pub const DEFAULT_QUEUE: &str = "default";

#[derive(Clone, Debug, PartialEq)]
pub struct Rules {
    /// While there are none, every job goes to the default queue, whichever it names.
    pub queues: BTreeMap<String, QueueRules>,
    /// Running and waiting, in all queues.
    pub max_jobs: u32,
}

impl Default for Rules {
    fn default() -> Self {
        Self { queues: BTreeMap::new(), max_jobs: 10_000 }
    }
}

impl Rules {
    pub fn check(&self) -> Result<()> {
        for (name, queue) in &self.queues {
            let is_plain = |it: char| it.is_alphanumeric() || "._-".contains(it);
            ensure!(
                !name.is_empty() && name.chars().all(is_plain) && !name.starts_with("root."),
                "{name:?} cannot name a queue\n\
                 help: use letters, digits, `.`, `_` and `-`, and leave out a leading `root.`"
            );
            ensure!(
                queue.weight.is_finite() && queue.weight > 0.0,
                "the weight of queue {name} must be above 0"
            );
            let shares = [queue.guaranteed_share, queue.maximum_share, queue.user_maximum_share];
            ensure!(
                shares.iter().all(|share| (0.0..=100.0).contains(share)),
                "the shares of queue {name} must be percentages, from 0 to 100"
            );
            ensure!(
                queue.guaranteed_share <= queue.maximum_share,
                "queue {name} is guaranteed more than its maximum share"
            );
        }
        let guaranteed: f64 = self.queues.values().map(|queue| queue.guaranteed_share).sum();
        // Thirds may be rounded up.
        ensure!(guaranteed < 100.1, "the guaranteed shares add up to {guaranteed}%, over 100%");
        Ok(())
    }
}
