//! The pages. Their HTML is in `templates`, where whatever is inserted is escaped.
//!
//! All addresses are one level deep and all links relative, so the pages work under any prefix.

mod cluster;
mod frame;
mod glimpse;
mod job;
mod links;
mod text;

use std::sync::Arc;

use axum::Router;
use axum::routing::get;

pub use self::frame::{SERVED_POLICY, frame};
pub use self::glimpse::glimpse;
pub use self::job::report;
use crate::source::Source;

pub fn routes() -> Router<Arc<Source>> {
    Router::new()
        .route("/", get(cluster::overview))
        .route("/jobs", get(cluster::jobs))
        .route("/trackers", get(cluster::trackers))
        .route("/job", get(job::job))
        .route("/attempts", get(job::attempts))
        .route("/attempt", get(job::attempt))
}
