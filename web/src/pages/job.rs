//! The pages of one job, and its report.

use std::sync::Arc;

use askama::Template;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use millrun::model::{AttemptId, JobId, Settings, counters};
use millrun_protocol::net::Endpoint;
use millrun_protocol::report::{
    AttemptLog, AttemptRecord, AttemptState, JobReport, JobState, JobSummary,
};
use serde::Deserialize;

use super::frame::{Page, render};
use super::links::Links;
use super::text::{Figure, Label};
use crate::Refusal;
use crate::charts::{Partitions, Timeline};
use crate::source::{AttemptOrder, AttemptQuery, Listing, Patience, Source};

const SLOWEST_SHOWN: usize = 5;

/// How much of its tasks' logs a report holds for each job.
const REPORT_LOG_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
pub struct Which<Id> {
    id: Id,
}

#[derive(Template)]
#[template(path = "job.html")]
struct JobView {
    report: JobReport,
    settings: Arc<Settings>,
    timeline: Timeline,
    partitions: Partitions,
    slowest: Vec<AttemptRecord>,
    has_all_attempts: bool,
    /// A report has no other pages to link to, so it holds the logs itself.
    has_links: bool,
    logs: Vec<AttemptLog>,
    has_all_logs: bool,
}

impl JobView {
    async fn fetch(source: &Arc<Source>, id: JobId, patience: Patience) -> Result<Self, Refusal> {
        // Before the attempts, so that a page that stops refreshing has them all.
        let report = source.job(id).await?;
        let study = source.study(id, patience, |attempts| {
            let slowest = AttemptQuery { order: Some(AttemptOrder::Slowest), ..Default::default() };
            let charts = (Timeline::of(attempts.iter()), Partitions::of(attempts.iter()));
            (charts, slowest.select(attempts).items, attempts.is_whole)
        });
        let (settings, study) = tokio::try_join!(source.settings(id), study)?;
        let ((timeline, partitions), mut slowest, has_all_attempts) = study;
        slowest.truncate(SLOWEST_SHOWN);
        Ok(Self {
            report,
            settings,
            timeline,
            partitions,
            slowest,
            has_all_attempts,
            has_links: true,
            logs: Vec::new(),
            has_all_logs: true,
        })
    }

    fn counter(&self, name: counters::Name) -> i64 {
        self.report.counters.get(name)
    }

    fn records_written(&self) -> i64 {
        match self.report.job.reduces.total {
            0 => self.counter(counters::MAP_OUTPUT_RECORDS),
            _ => self.counter(counters::REDUCE_OUTPUT_RECORDS),
        }
    }
}

pub async fn job(source: State<Arc<Source>>, which: Query<Which<JobId>>) -> Result<Page, Refusal> {
    let view = JobView::fetch(&source, which.id, Patience::Brief).await?;
    let is_live = !(view.report.job.state.has_ended() && view.has_all_attempts);
    Ok(Page::new(&view.report.job.name, "jobs", render(&view)).live_if(is_live))
}

/// One HTML file that needs no other, with the page of each of `jobs` that the master knows.
pub async fn report(jobtracker: Endpoint, jobs: &[JobId]) -> anyhow::Result<String> {
    let source = Arc::new(Source::new(jobtracker));
    let (mut title, mut body) = (String::new(), String::new());
    for &job in jobs {
        let fetched = tokio::try_join!(
            JobView::fetch(&source, job, Patience::Endless),
            source.logs(job, REPORT_LOG_BYTES)
        );
        let (view, (logs, has_all_logs)) = match fetched {
            Ok(fetched) => fetched,
            Err((StatusCode::NOT_FOUND, _)) => continue,
            Err((_, cause)) => anyhow::bail!(cause),
        };
        title.clone_from(&view.report.job.name);
        body += &render(&JobView { has_links: false, logs, has_all_logs, ..view });
    }
    anyhow::ensure!(!body.is_empty(), "no job has run");
    Ok(Page::new(title, "", body).into_file())
}

#[derive(Template)]
#[template(path = "attempts.html")]
struct AttemptList<'a> {
    job: &'a JobSummary,
    listing: Listing<AttemptRecord>,
    links: Links,
    has_all_attempts: bool,
}

pub async fn attempts(
    source: State<Arc<Source>>,
    which: Query<Which<JobId>>,
    Query(query): Query<AttemptQuery>,
) -> Result<Page, Refusal> {
    let job = &source.job(which.id).await?.job;
    let links = Links::new("attempts", &query).and("id", job.id);
    let study = source.study(job.id, Patience::Brief, move |all| (query.select(all), all.is_whole));
    let (listing, has_all_attempts) = study.await?;
    let body = render(&AttemptList { job, listing, links, has_all_attempts });
    let is_live = !(job.state.has_ended() && has_all_attempts);
    Ok(Page::new(format!("Attempts of {}", job.name), "jobs", body).live_if(is_live))
}

#[derive(Template)]
#[template(path = "attempt.html")]
struct AttemptView<'a> {
    job: &'a JobSummary,
    record: &'a AttemptRecord,
    log: Option<AttemptLog>,
}

pub async fn attempt(
    source: State<Arc<Source>>,
    which: Query<Which<AttemptId>>,
) -> Result<Page, Refusal> {
    let job = &source.job(which.id.task.job).await?.job;
    let record = &source.attempt(which.id).await?;
    let body = render(&AttemptView { job, record, log: source.log(which.id).await? });
    Ok(Page::new(which.id, "jobs", body).live_if(record.state == AttemptState::Running))
}
