//! Hadoop's spellings of `millrun job`, `queue` and `cluster`.

use anyhow::{Context, Result};
use millrun::model::JobId;

/// The arguments of the `millrun` command that does what `script` would with `words`.
pub fn translate(script: &str, words: &[&str]) -> Result<Option<Vec<String>>> {
    let job = |verb: &str, id: &str, rest: &[&str]| {
        let start = ["job".into(), verb.into(), job_id(id)?.to_string()];
        Ok(Some(start.into_iter().chain(rest.iter().map(|&word| word.into())).collect()))
    };
    let plain = |words: &[&str]| Ok(Some(words.iter().map(|&word| word.into()).collect()));
    match (script, words) {
        ("hadoop" | "mapred", ["job", rest @ ..])
        | ("yarn", ["application" | "app", rest @ ..]) => match rest {
            ["-list"] => plain(&["job", "list", "--active"]),
            ["-list", "all"] | ["-list", "-appStates", "ALL"] => plain(&["job", "list"]),
            ["-list-active-trackers" | "-list-blacklisted-trackers"] => {
                plain(&["cluster", "status"])
            }
            ["-list-attempt-ids", id, rest @ ..] => job("attempts", id, rest),
            ["-history", id] | ["-history", "all", id] => job("history", id, &[]),
            ["-logs", _, attempt] => plain(&["job", "logs", attempt]),
            [verb @ ("-kill-task" | "-fail-task"), attempt] => plain(&["job", &verb[1..], attempt]),
            [
                verb @ ("-status" | "-kill" | "-logs" | "-counter" | "-events" | "-set-priority"),
                id,
                rest @ ..,
            ] => job(&verb[1..], id, rest),
            _ => Ok(None),
        },
        ("yarn", ["logs", "-applicationId", id]) => job("logs", id, &[]),
        ("hadoop" | "mapred", ["queue", "-list"]) => plain(&["queue", "list"]),
        ("hadoop" | "mapred", ["queue", "-info", name] | ["queue", "-info", name, "-showJobs"])
        | ("yarn", ["queue", "-status", name]) => plain(&["queue", "info", name]),
        ("hadoop", ["mradmin", "-refreshQueues"]) | ("yarn", ["rmadmin", "-refreshQueues"]) => {
            plain(&["cluster", "reload"])
        }
        _ => Ok(None),
    }
}

pub fn job_id(text: &str) -> Result<JobId> {
    let id = text.replacen("application_", "job_", 1).parse().ok();
    id.with_context(|| format!("{text:?} is not the id of a job or an application"))
}
