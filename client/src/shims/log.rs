//! Under a shim, a job's messages take the form of Hadoop's log, which its clients parse.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use millrun::model::JobId;
use millrun_protocol::report::AttemptFailure;

use crate::render;

/// Set when a shim runs the job, to its stand-in if it uses one.
static STAND_IN: OnceLock<Option<PathBuf>> = OnceLock::new();

pub(super) fn start(stand_in: Option<&Path>) {
    STAND_IN.get_or_init(|| stand_in.map(Into::into));
}

pub fn is_on() -> bool {
    STAND_IN.get().is_some()
}

/// `message` as it is to be printed. Clients join its further lines to the first.
pub fn record(message: String) -> String {
    if !is_on() {
        return message;
    }
    let (level, text) = match message.split_once(": ") {
        Some(("error", text)) => ("ERROR", text),
        Some(("warning", text)) => ("WARN", text),
        _ => ("INFO", &*message),
    };
    let time = jiff::ZonedDateTime::now().strftime("%Y-%m-%d %H:%M:%S,%3f");
    format!("{time} {level} mapreduce.Job: {text}")
}

pub(super) fn announce(job: JobId) {
    say!("Submitted application {}", job.to_string().replacen("job_", "application_", 1));
}

/// Prints the record that mrjob shows as a failure's probable cause.
pub fn blame(failure: &AttemptFailure) {
    say!("Task Id : {}, Status : FAILED\n{}", failure.attempt, render::failure(failure));
}

/// A location, as the job's user knows it.
pub fn path(location: &str) -> String {
    let Some(stand_in) = STAND_IN.get().filter(|_| location.starts_with('/')) else {
        return location.into();
    };
    match stand_in.as_ref().and_then(|dir| Path::new(location).strip_prefix(dir).ok()) {
        Some(inside) => format!("hdfs:///{}", inside.display()),
        None => format!("file://{location}"),
    }
}
