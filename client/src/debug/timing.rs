//! Says where a slow job's time went, and which key held it up.

use std::collections::BTreeMap;
use std::time::Duration;

use millrun::model::{Settings, TaskKind, settings};
use millrun_protocol::report::{AttemptRecord, AttemptState, JobReport};
use millrun_protocol::rpc::Link;

use crate::jobs::{Stage, ended_attempts};
use crate::render::{self, printable, seconds};

const DEFAULT_SLOW_MS: u64 = 10_000;

/// The job has succeeded, so its client does not wait long for a JobTracker that has gone.
const PATIENCE: Duration = Duration::from_secs(5);

/// A group of fewer records holds up nothing.
const MIN_SKEWED_RECORDS: u64 = 100;

pub async fn explain_if_slow(link: &Link, report: &JobReport, given: &Settings) {
    let slow_ms = given.parse(settings::SLOW_JOB_MS).unwrap_or_else(|error| {
        say!("warning: {error:#}");
        None
    });
    if report.job.elapsed_ms >= slow_ms.unwrap_or(DEFAULT_SLOW_MS)
        && let Ok(Ok(attempts)) =
            tokio::time::timeout(PATIENCE, ended_attempts(link, report.job.id)).await
    {
        say!("{}", explain(report, &attempts));
    }
}

fn explain(report: &JobReport, attempts: &[AttemptRecord]) -> String {
    let total_ms = report.job.elapsed_ms;
    let share = |ms: u64| format!("{}%", (ms * 100 + total_ms / 2) / total_ms.max(1));
    // Each part lasts from the end of the one before it, so that they add up.
    let (mut rows, mut reached_ms) = (Vec::new(), 0);
    let mut add = |name: &str, end_ms: u64, note: String| {
        let ms = end_ms.min(total_ms).saturating_sub(reached_ms);
        reached_ms += ms;
        rows.push([name.into(), seconds(ms), share(ms), note]);
    };
    let stages = Stage::all(attempts, report);
    let working: Vec<_> = stages.iter().filter(|it| matches!(it.name, "map" | "reduce")).collect();
    add("wait", working.first().map_or(0, |first| first.start_ms), String::new());
    for Stage { name, succeeded, end_ms, median_ms, longest_ms, .. } in working {
        let (median, longest) = (seconds(*median_ms), seconds(*longest_ms));
        add(name, *end_ms, format!("{succeeded}: median {median}, longest {longest}"));
    }
    add("commit", total_ms, String::new());

    let table = render::table(["PHASE", ">TIME", ">SHARE", "TASKS"], rows.into_iter());
    let mut parts = vec![format!("Where the time went:\n  {}", table.replace('\n', "\n  "))];
    let wasted =
        attempts.iter().filter(|it| matches!(it.state, AttemptState::Failed | AttemptState::Lost));
    if let count @ 1.. = wasted.clone().count() {
        let time = seconds(wasted.map(|record| record.elapsed_ms).sum());
        parts.push(format!("Attempts that failed or were lost: {count}, which ran for {time}"));
    }
    parts.extend(skew(attempts));
    parts.join("\n")
}

/// Names the key with the most records, if it has at least half a reduce's even share, and more
/// reduces would therefore not help.
pub fn skew(attempts: &[AttemptRecord]) -> Option<String> {
    let is_reduce = |it: &&AttemptRecord| it.attempt.task.kind == TaskKind::Reduce;
    let succeeded =
        attempts.iter().filter(is_reduce).filter(|it| it.state == AttemptState::Succeeded);
    // A task's last success is the one that counts.
    let reduces: BTreeMap<_, _> = succeeded.map(|it| (it.attempt.task.index, it)).collect();
    let total: u64 = reduces.values().map(|reduce| reduce.input_records).sum();
    let even_share = total / reduces.len().max(1) as u64;
    let hottest = reduces.values().filter_map(|reduce| Some((reduce, reduce.hot_keys.first()?)));
    let (reduce, hot) = hottest.max_by_key(|(_, hot)| hot.records)?;
    let is_overloaded = reduces.len() == 1 || reduce.input_records * 4 > even_share * 5;
    let is_skewed = hot.records * 2 > even_share && is_overloaded;
    (is_skewed && hot.records >= MIN_SKEWED_RECORDS).then(|| {
        format!(
            "Skew: the key \"{}\" has {} of the reduces' {total} records ({}%); its reduce, number \
             {}, took {}\nhelp: one key goes to one reduce: add a combiner, or split the key",
            printable(&hot.key),
            hot.records,
            hot.records * 100 / total.max(1),
            reduce.attempt.task.index,
            seconds(reduce.elapsed_ms),
        )
    })
}

#[cfg(test)]
mod tests {
    use millrun::model::JobId;
    use millrun::runner::protocol::HotKey;

    use super::*;

    fn ran(kind: TaskKind, index: u32, started_ms: u64, elapsed_ms: u64) -> AttemptRecord {
        AttemptRecord {
            attempt: JobId::default().task(kind, index).attempt(0),
            tracker: String::new(),
            state: AttemptState::Succeeded,
            started_ms,
            elapsed_ms,
            progress: 1.0,
            input_bytes: 0,
            input_records: 0,
            hot_keys: Vec::new(),
            note: String::new(),
        }
    }

    #[test]
    fn the_phases_add_up_to_the_job() {
        let mut report = JobReport::default();
        report.job.elapsed_ms = 20_000;
        let attempts = [
            AttemptRecord { state: AttemptState::Failed, ..ran(TaskKind::Map, 0, 2_000, 500) },
            ran(TaskKind::Map, 0, 2_500, 4_500),
            ran(TaskKind::Reduce, 0, 7_100, 11_900),
        ];
        let expected = "Where the time went:
  PHASE      TIME  SHARE  TASKS
  wait     2.00 s    10%
  map      5.00 s    25%  1: median 4.50 s, longest 4.50 s
  reduce  12.00 s    60%  1: median 11.90 s, longest 11.90 s
  commit   1.00 s     5%
Attempts that failed or were lost: 1, which ran for 0.50 s";
        assert_eq!(explain(&report, &attempts), expected);
    }

    #[test]
    fn only_a_key_that_overloads_its_reduce_is_skewed() {
        let is_skewed = |reduces: &[(u64, u64)]| {
            let reduce = |(&(input_records, records), index)| AttemptRecord {
                input_records,
                hot_keys: vec![HotKey { key: "k".into(), records }],
                ..ran(TaskKind::Reduce, index, 0, 0)
            };
            skew(&reduces.iter().zip(0..).map(reduce).collect::<Vec<_>>()).is_some()
        };
        assert!(is_skewed(&[(9_000, 8_000), (1_000, 10)]) && is_skewed(&[(9_000, 8_000)]));
        assert!(!is_skewed(&[(5_000, 5_000), (5_000, 5_000)]), "one key for each reduce");
        assert!(!is_skewed(&[(9_000, 200), (1_000, 10)]), "the partitioner's doing");
        assert!(!is_skewed(&[(9, 8)]) && !is_skewed(&[]));
    }
}
