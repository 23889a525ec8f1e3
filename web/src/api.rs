//! The JSON behind the pages, and the changes that their buttons make.

use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use millrun::model::{AttemptId, JobId};
use millrun_protocol::command::{Command, Duty};
use millrun_protocol::job::Priority;
use serde::Deserialize;

use crate::Refusal;
use crate::charts::{Partitions, Timeline};
use crate::source::{AttemptQuery, Attempts, JobQuery, Patience, Source};

type Asked = State<Arc<Source>>;

pub fn routes() -> Router<Arc<Source>> {
    Router::new()
        .route("/cluster", get(async |source: Asked| source.cluster().await.map(Json)))
        .route("/jobs", get(jobs))
        .route("/jobs/{id}", get(async |source: Asked, Path(id)| source.job(id).await.map(Json)))
        .route("/jobs/{id}/settings", get(settings))
        .route("/jobs/{id}/attempts", get(attempts))
        .route("/jobs/{id}/timeline", get(timeline))
        .route("/jobs/{id}/partitions", get(partitions))
        .route("/attempts/{id}", get(attempt))
        .route("/attempts/{id}/log", get(log))
        .route("/jobs/{id}/kill", post(kill_job))
        .route("/jobs/{id}/priority", post(set_priority))
        .route("/attempts/{id}/kill", post(kill_attempt))
        .route("/attempts/{id}/fail", post(fail_attempt))
        .route("/trackers/duty", post(set_duty))
}

async fn jobs(source: Asked, query: Query<JobQuery>) -> Result<impl IntoResponse, Refusal> {
    Ok(Json(query.select(&source.jobs().await?)))
}

async fn settings(source: Asked, Path(job): Path<JobId>) -> Result<impl IntoResponse, Refusal> {
    source.job(job).await?;
    source.settings(job).await.map(Json)
}

async fn study<T: Send + 'static>(
    source: Asked,
    job: JobId,
    study: impl FnOnce(&Attempts) -> T + Send + 'static,
) -> Result<Json<T>, Refusal> {
    source.job(job).await?;
    source.study(job, Patience::Endless, study).await.map(Json)
}

async fn attempts(
    source: Asked,
    Path(job): Path<JobId>,
    query: Query<AttemptQuery>,
) -> impl IntoResponse {
    study(source, job, move |attempts| query.select(attempts)).await
}

async fn timeline(source: Asked, Path(job): Path<JobId>) -> impl IntoResponse {
    study(source, job, |attempts| Timeline::of(attempts.iter())).await
}

async fn partitions(source: Asked, Path(job): Path<JobId>) -> impl IntoResponse {
    study(source, job, |attempts| Partitions::of(attempts.iter())).await
}

async fn attempt(source: Asked, Path(id): Path<AttemptId>) -> impl IntoResponse {
    source.attempt(id).await.map(Json)
}

async fn log(source: Asked, Path(id): Path<AttemptId>) -> Result<impl IntoResponse, Refusal> {
    let log = source.log(id).await?;
    log.map(Json).ok_or_else(|| (StatusCode::NOT_FOUND, format!("there is no log of {id}")))
}

async fn kill_job(source: Asked, Path(job): Path<JobId>) -> impl IntoResponse {
    source.kill(job).await.map(|()| StatusCode::NO_CONTENT)
}

async fn obey(source: Asked, command: Command) -> Result<StatusCode, Refusal> {
    source.command(command).await.map(|()| StatusCode::NO_CONTENT)
}

#[derive(Deserialize)]
struct NewPriority {
    to: Priority,
}

async fn set_priority(
    source: Asked,
    Path(job): Path<JobId>,
    new: Query<NewPriority>,
) -> impl IntoResponse {
    obey(source, Command::SetPriority(job, new.to)).await
}

async fn kill_attempt(source: Asked, Path(id): Path<AttemptId>) -> impl IntoResponse {
    obey(source, Command::KillAttempt(id)).await
}

async fn fail_attempt(source: Asked, Path(id): Path<AttemptId>) -> impl IntoResponse {
    obey(source, Command::FailAttempt(id)).await
}

/// The name is no part of the path, where `..` or a slash would mean something.
#[derive(Deserialize)]
struct NewDuty {
    name: String,
    to: Duty,
}

async fn set_duty(source: Asked, Query(new): Query<NewDuty>) -> impl IntoResponse {
    obey(source, Command::SetDuty(new.name, new.to)).await
}
