//! What an ApplicationMaster shows without a token. Anyone who can see YARN's pages can follow its
//! tracking URL, so this has only ids, states and progress.

use std::sync::Arc;

use askama::Template;
use axum::extract::{Request, State};
use axum::http::header;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use millrun_protocol::report::JobSummary;

use super::frame::{Page, render};
use crate::source::Source;

#[derive(Template)]
#[template(path = "glimpse.html")]
struct Glimpse<'a> {
    jobs: &'a [JobSummary],
}

/// Answers a bare request for the front page, and passes any other on.
pub async fn glimpse(State(source): State<Arc<Source>>, request: Request, next: Next) -> Response {
    if request.uri() != "/" || request.headers().contains_key(header::AUTHORIZATION) {
        return next.run(request).await;
    }
    let page = |jobs: &[JobSummary]| Page::new("Progress", "", render(&Glimpse { jobs }));
    source.jobs().await.map(|jobs| page(&jobs)).into_response()
}
