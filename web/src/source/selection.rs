//! Filters, orders and pages for long lists. Pages and the API take the same parameters.

use std::cmp::Reverse;
use std::num::NonZeroUsize;

use millrun::model::TaskKind;
use millrun_protocol::report::{
    AttemptRecord, AttemptState, JobState, JobSummary, TrackerState, TrackerStatus,
};
use serde::{Deserialize, Serialize};

use super::Attempts;

const PAGE_ROWS: usize = 100;

/// One page of a list.
#[derive(Serialize)]
pub struct Listing<T> {
    /// In all pages.
    pub total: usize,
    /// From 1.
    pub page: usize,
    pub pages: usize,
    pub items: Vec<T>,
}

impl<T: Clone> Listing<T> {
    /// A page past the last is empty.
    fn of<Key: Ord>(mut all: Vec<(Key, &T)>, page: Option<NonZeroUsize>) -> Self {
        let (total, page) = (all.len(), page.map_or(1, NonZeroUsize::get));
        let end = page.saturating_mul(PAGE_ROWS);
        if end < total {
            all.select_nth_unstable_by(end, |a, b| a.0.cmp(&b.0));
            all.truncate(end);
        }
        all.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let items = all.into_iter().skip(end - PAGE_ROWS).map(|(_, item)| item.clone()).collect();
        Self { total, page, pages: total.div_ceil(PAGE_ROWS), items }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct JobQuery {
    /// Part of an id, name, user or queue.
    pub search: Option<String>,
    pub state: Option<JobState>,
    pub page: Option<NonZeroUsize>,
}

impl JobQuery {
    pub fn select(&self, jobs: &[JobSummary]) -> Listing<JobSummary> {
        let wanted = self.search.as_ref().map(|text| text.trim().to_lowercase());
        let matches = |job: &&JobSummary| {
            let has = |wanted: &String| {
                let fields = [&job.id.to_string(), &job.name, &job.user, &job.queue];
                fields.iter().any(|field| field.to_lowercase().contains(wanted))
            };
            self.state.is_none_or(|state| state == job.state) && wanted.as_ref().is_none_or(has)
        };
        Listing::of(jobs.iter().filter(matches).enumerate().collect(), self.page)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TrackerQuery {
    pub page: Option<NonZeroUsize>,
}

impl TrackerQuery {
    /// Those that need attention come first.
    pub fn select(&self, trackers: &[TrackerStatus]) -> Listing<TrackerStatus> {
        let numbered = trackers.iter().enumerate();
        let keyed = numbered.map(|(place, it)| ((it.state == TrackerState::Healthy, place), it));
        Listing::of(keyed.collect(), self.page)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AttemptOrder {
    #[default]
    Latest,
    Slowest,
    /// By input.
    Largest,
    Task,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct AttemptQuery {
    /// As [`kind_name`] gives it.
    pub kind: Option<String>,
    pub state: Option<AttemptState>,
    pub tracker: Option<String>,
    pub order: Option<AttemptOrder>,
    pub page: Option<NonZeroUsize>,
}

pub fn kind_name(kind: TaskKind) -> &'static str {
    match kind {
        TaskKind::Setup => "setup",
        TaskKind::Map => "map",
        TaskKind::Reduce => "reduce",
        TaskKind::Cleanup => "cleanup",
    }
}

impl AttemptQuery {
    pub fn select(&self, attempts: &Attempts) -> Listing<AttemptRecord> {
        let matches = |record: &&AttemptRecord| {
            self.kind.as_ref().is_none_or(|kind| kind == kind_name(record.attempt.task.kind))
                && self.state.is_none_or(|state| state == record.state)
                && self.tracker.as_ref().is_none_or(|tracker| *tracker == record.tracker)
        };
        let key = |record: &AttemptRecord| {
            let measure = match self.order.unwrap_or_default() {
                AttemptOrder::Latest => record.started_ms,
                AttemptOrder::Slowest => record.elapsed_ms,
                AttemptOrder::Largest => record.input_bytes,
                AttemptOrder::Task => 0,
            };
            let id = record.attempt;
            (Reverse(measure), id.task.kind, id.task.index, id.number)
        };
        Listing::of(attempts.iter().filter(matches).map(|it| (key(it), it)).collect(), self.page)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_hold_each_item_once_and_in_order() {
        let items: Vec<u32> = (0..250).map(|index| index * 77 % 250).collect();
        let page = |page| {
            Listing::of(items.iter().map(|item| (*item, item)).collect(), NonZeroUsize::new(page))
        };
        let all: Vec<u32> = (1..=page(1).pages).flat_map(|number| page(number).items).collect();
        assert_eq!(all, Vec::from_iter(0..250));
        assert!(page(4).items.is_empty() && page(usize::MAX).items.is_empty());
    }
}
