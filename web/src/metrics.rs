//! Prometheus metrics. Each scrape reads the daemon's state afresh, so they cost nothing between.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use millrun_protocol::report::{QueueStatus, TrackerState, TrackerStatus, Vitals};
use prometheus_client::encoding::text;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;

use crate::Refusal;
use crate::source::Source;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

const TRACKER_STATES: [TrackerState; 7] = [
    TrackerState::Healthy,
    TrackerState::Unhealthy,
    TrackerState::Blacklisted,
    TrackerState::Draining,
    TrackerState::Drained,
    TrackerState::Excluded,
    TrackerState::Lost,
];

type Label = [(&'static str, String); 1];

struct Scrape(Registry);

impl Scrape {
    fn new(prefix: &str, started_ms: u64) -> Self {
        let mut scrape = Self(Registry::with_prefix(prefix));
        let release = Info::new([("version", env!("CARGO_PKG_VERSION"))]);
        scrape.0.register("build", "The daemon's release", release);
        scrape.gauge("start_time_seconds", "When it started, since 1970", started_ms / 1_000);
        scrape
    }

    fn gauge(&mut self, name: &str, help: &str, value: impl Into<u64>) {
        self.0.register(name, help, ConstGauge::new(value.into()));
    }

    fn counter(&mut self, name: &str, help: &str, value: u64) {
        self.0.register(name, help, ConstCounter::new(value));
    }

    fn gauges(&mut self, name: &str, help: &str, values: impl IntoIterator<Item = (Label, u64)>) {
        let family = Family::<Label, Gauge<u64, AtomicU64>>::default();
        for (label, value) in values {
            family.get_or_create(&label).set(value);
        }
        self.0.register(name, help, family);
    }

    fn outcomes(&mut self, name: &str, help: &str, [succeeded, failed, killed]: [u64; 3]) {
        let family = Family::<Label, Counter>::default();
        for (outcome, value) in [("succeeded", succeeded), ("failed", failed), ("killed", killed)] {
            family.get_or_create(&[("outcome", outcome.into())]).inc_by(value);
        }
        self.0.register(name, help, family);
    }

    fn finish(self) -> Response {
        let mut body = String::new();
        text::encode(&mut body, &self.0).expect("a string takes any text");
        ([(header::CONTENT_TYPE, OPEN_METRICS)], body).into_response()
    }
}

pub async fn of_jobtracker(source: State<Arc<Source>>) -> Result<Response, Refusal> {
    let cluster = source.cluster().await?;
    let mut scrape = Scrape::new("millrun_jobtracker", cluster.started_ms);

    let in_state = |state| cluster.trackers.iter().filter(|it| it.state == state).count() as u64;
    let states = TRACKER_STATES.map(|state| ([("state", state.to_string())], in_state(state)));
    scrape.gauges("trackers", "Trackers in each state", states);
    let present = || cluster.trackers.iter().filter(|it| it.state != TrackerState::Lost);
    let sum = |part: fn(&TrackerStatus) -> u64| present().map(part).sum::<u64>();
    scrape.gauge("slots", "Slots of the trackers that take tasks", cluster.slots);
    scrape.gauge("busy_slots", "Slots that run a task", sum(|it| it.busy_slots.into()));
    scrape.gauge("memory_bytes", "The trackers' memory for tasks", sum(|it| it.memory_mb) << 20);
    let reserved = sum(|it| it.reserved_mb) << 20;
    scrape.gauge("reserved_memory_bytes", "What running tasks may use of it", reserved);

    let mut by_queue = |name, help, part: fn(&QueueStatus) -> u32| {
        let queues = cluster.queues.iter();
        scrape.gauges(name, help, queues.map(|it| ([("queue", it.name.clone())], part(it).into())));
    };
    by_queue("queue_running_jobs", "Jobs that have started", |it| it.running_jobs);
    by_queue("queue_waiting_jobs", "Jobs that have not", |it| it.waiting_jobs);
    by_queue("queue_busy_slots", "Slots that run the queue's tasks", |it| it.busy_slots);
    by_queue("queue_guaranteed_slots", "The queue's guaranteed share", |it| it.guaranteed_slots);
    by_queue("queue_maximum_slots", "The queue's maximum share", |it| it.maximum_slots);

    let totals = cluster.totals;
    scrape.counter("jobs_submitted", "Jobs accepted", totals.jobs_submitted);
    let ended = [totals.jobs_succeeded, totals.jobs_failed, totals.jobs_killed];
    scrape.outcomes("jobs_ended", "Jobs that have ended", ended);
    scrape.counter("attempts_launched", "Attempts given to trackers", totals.attempts_launched);
    scrape.counter("attempts_failed", "Attempts that failed", totals.attempts_failed);
    scrape.counter("heartbeats", "Heartbeats received", totals.heartbeats);
    scrape.counter("trackers_lost", "Trackers that went away", totals.trackers_lost);
    Ok(scrape.finish())
}

pub fn of_tasktracker(vitals: &Vitals) -> Response {
    let mut scrape = Scrape::new("millrun_tasktracker", vitals.started_ms);
    scrape.gauge("connected", "Whether the JobTracker answers", vitals.is_connected);
    scrape.gauge("healthy", "Whether its disks and health script pass", vitals.is_healthy);
    scrape.gauge("slots", "How many tasks may run at once", vitals.slots);
    scrape.gauge("running_attempts", "How many do", vitals.running_attempts);
    scrape.gauge("map_outputs", "Finished maps whose output it serves", vitals.map_outputs);
    let ended = [vitals.attempts_succeeded, vitals.attempts_failed, vitals.attempts_killed];
    scrape.outcomes("attempts_ended", "Attempts that have ended", ended);
    scrape.counter("shuffle_sent_bytes", "Map output sent to other trackers", vitals.shuffle_bytes);
    scrape.finish()
}
