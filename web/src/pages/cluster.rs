//! The pages of the whole cluster.

use std::sync::Arc;

use askama::Template;
use axum::extract::{Query, State};
use millrun_protocol::report::{
    ClusterStatus, JobState, JobSummary, QueueRules, TrackerState, TrackerStatus,
};

use super::frame::{Page, render};
use super::links::Links;
use super::text::{Figure, Label};
use crate::Refusal;
use crate::source::{JobQuery, Listing, Source, TrackerQuery};

const ACTIVE_SHOWN: usize = 20;
const ENDED_SHOWN: usize = 8;

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview<'a> {
    cluster: &'a ClusterStatus,
    /// The running ones first.
    active: Vec<&'a JobSummary>,
    ended: Vec<&'a JobSummary>,
    running: usize,
    waiting: usize,
}

impl Overview<'_> {
    fn sum(&self, part: fn(&TrackerStatus) -> u64) -> u64 {
        self.cluster.trackers.iter().filter(|it| it.state != TrackerState::Lost).map(part).sum()
    }

    fn busy_slots(&self) -> u64 {
        self.sum(|it| it.busy_slots.into())
    }

    fn memory_mb(&self) -> u64 {
        self.sum(|it| it.memory_mb)
    }

    fn reserved_mb(&self) -> u64 {
        self.sum(|it| it.reserved_mb)
    }

    fn healthy(&self) -> usize {
        self.cluster.trackers.iter().filter(|it| it.state == TrackerState::Healthy).count()
    }

    fn limits(&self, rules: &QueueRules) -> String {
        let share = rules.user_maximum_share;
        let limits = [
            rules.max_jobs.map(|jobs| jobs.counted("job")),
            rules.max_running_jobs.map(|jobs| format!("{jobs} running")),
            rules.user_max_running_jobs.map(|jobs| format!("{jobs} running per user")),
            (share < 100.0).then(|| format!("{share:.0}% per user")),
        ];
        Vec::from_iter(limits.into_iter().flatten()).join(", ")
    }
}

pub async fn overview(source: State<Arc<Source>>) -> Result<Page, Refusal> {
    let (cluster, jobs) = tokio::try_join!(source.cluster(), source.jobs())?;
    let (mut ended, mut active): (Vec<_>, Vec<_>) =
        jobs.iter().partition(|it| it.state.has_ended());
    let waiting = active.iter().filter(|job| job.state == JobState::Queued).count();
    let running = active.len() - waiting;
    active.sort_by_key(|job| (job.state == JobState::Queued, job.id));
    active.truncate(ACTIVE_SHOWN);
    ended.sort_by_key(|job| std::cmp::Reverse(job.submitted_ms + job.elapsed_ms));
    ended.truncate(ENDED_SHOWN);
    let view = Overview { cluster: &cluster, active, ended, running, waiting };
    Ok(Page::new("Overview", "./", render(&view)))
}

#[derive(Template)]
#[template(path = "jobs.html")]
struct Jobs {
    listing: Listing<JobSummary>,
    links: Links,
}

pub async fn jobs(source: State<Arc<Source>>, query: Query<JobQuery>) -> Result<Page, Refusal> {
    let listing = query.select(&source.jobs().await?);
    Ok(Page::new("Jobs", "jobs", render(&Jobs { listing, links: Links::new("jobs", &*query) })))
}

#[derive(Template)]
#[template(path = "trackers.html")]
struct Trackers {
    listing: Listing<TrackerStatus>,
    links: Links,
    now_ms: u64,
}

impl Trackers {
    fn silence(&self, tracker: &TrackerStatus) -> String {
        // An idle tracker's beats are held open for a few seconds.
        match self.now_ms.saturating_sub(tracker.last_heard_ms) {
            ..5_000 => "just now".into(),
            ms => format!("{} ago", (ms / 1_000 * 1_000).duration()),
        }
    }
}

pub async fn trackers(
    source: State<Arc<Source>>,
    query: Query<TrackerQuery>,
) -> Result<Page, Refusal> {
    let ClusterStatus { trackers, now_ms, .. } = source.cluster().await?;
    let (listing, links) = (query.select(&trackers), Links::new("trackers", &*query));
    Ok(Page::new("Trackers", "trackers", render(&Trackers { listing, links, now_ms })))
}
