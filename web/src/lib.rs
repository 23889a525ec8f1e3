//! Millrun's pages, JSON API and metrics.
//!
//! This crate is a client of the JobTracker: `source` asks it through its ordinary RPC, in the same
//! process or not. `pages` (with their `charts`), `api` and `metrics` present the answers, and
//! `server` decides who gets them. A [`report`] is a job's page with no server.

mod api;
mod charts;
mod metrics;
mod pages;
mod server;
mod source;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use millrun_protocol::net::Endpoint;
use millrun_protocol::report::Vitals;

pub use self::pages::report;
pub use self::server::{Certificate, Server, Tokens, link};
use self::source::Source;

/// A JobTracker that takes longer to answer is unhealthy.
const HEALTH_PATIENCE: Duration = Duration::from_secs(5);

/// A status and its reason, which `pages::frame` turns into a page or into JSON.
type Refusal = (StatusCode, String);

/// What a daemon serves.
pub struct Site {
    /// The only route that needs no token, so it tells nothing but yes or no.
    health: axum::routing::MethodRouter,
    guarded: Router,
    /// Where the front page needs no token either, the JobTracker that it glimpses.
    glimpsed: Option<Arc<Source>>,
}

impl Site {
    /// Connects to `jobtracker` at the first request.
    pub fn of_jobtracker(jobtracker: Endpoint) -> Self {
        let source = Arc::new(Source::new(jobtracker));
        let health = async |State(source): State<Arc<Source>>| {
            let answer = tokio::time::timeout(HEALTH_PATIENCE, source.ping()).await;
            verdict(matches!(answer, Ok(Ok(()))))
        };
        let guarded = (pages::routes().nest("/api", api::routes()))
            .route("/metrics", get(metrics::of_jobtracker));
        Self {
            health: get(health).with_state(source.clone()),
            guarded: guarded.with_state(source),
            glimpsed: None,
        }
    }

    pub fn of_application_master(jobtracker: Endpoint) -> Self {
        let glimpsed = Some(Arc::new(Source::new(jobtracker.clone())));
        Self { glimpsed, ..Self::of_jobtracker(jobtracker) }
    }

    pub fn of_tasktracker(vitals: impl Fn() -> Vitals + Clone + Send + Sync + 'static) -> Self {
        let probe = vitals.clone();
        let health = async move || {
            let vitals = probe();
            verdict(vitals.is_connected && vitals.is_healthy)
        };
        let metrics = async move || metrics::of_tasktracker(&vitals());
        Self {
            health: get(health),
            guarded: Router::new().route("/metrics", get(metrics)),
            glimpsed: None,
        }
    }
}

fn verdict(is_healthy: bool) -> (StatusCode, &'static str) {
    match is_healthy {
        true => (StatusCode::OK, "ok\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "unhealthy\n"),
    }
}
