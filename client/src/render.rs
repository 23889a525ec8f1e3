//! Reports as people read them.

use std::fmt::{self, Display};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use millrun::model::Counters;
use millrun_protocol::report::{AttemptFailure, AttemptLog, JobSummary, TaskCounts};

/// Text from a job or its input, with the control characters that could drive a terminal escaped.
pub fn printable(text: &str) -> impl Display {
    fmt::from_fn(move |f| {
        text.chars().try_for_each(|character| match character {
            '\n' | '\t' => character.fmt(f),
            _ if character.is_control() => character.escape_default().fmt(f),
            _ => character.fmt(f),
        })
    })
}

pub fn percent(tasks: &TaskCounts) -> u32 {
    let most = if tasks.done == tasks.total { 100 } else { 99 };
    ((tasks.progress * 100.0) as u32).min(most)
}

pub fn progress(job: &JobSummary) -> String {
    format!("map {}% reduce {}%", percent(&job.maps), percent(&job.reduces))
}

pub fn seconds(ms: u64) -> String {
    format!("{:.2} s", ms as f64 / 1e3)
}

/// In this machine's time zone.
pub fn moment(ms: u64) -> String {
    let moment = Timestamp::from_millisecond(ms as i64).unwrap_or_default();
    TimeZone::system().to_datetime(moment).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// A column whose heading starts with `>` is aligned to the right. Cells stay text, on one line.
pub fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows = rows.map(|row| row.map(|it| printable(&it.replace(['\n', '\t'], " ")).to_string()));
    let headings = header.map(|heading| heading.trim_start_matches('>').to_owned());
    let rows: Vec<_> = [headings].into_iter().chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: [_; N] = std::array::from_fn(|column| width(column).unwrap_or(0).min(80));
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).zip(header).map(|((cell, width), heading)| {
            if heading.starts_with('>') {
                format!("{cell:>width$}")
            } else {
                format!("{cell:width$}")
            }
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// In Hadoop's layout, which its clients parse.
pub fn counters(counters: &Counters) -> impl Display {
    fmt::from_fn(move |f| {
        write!(f, "Counters: {}", counters.iter().count())?;
        for (group, members) in &counters.0 {
            write!(f, "\n\t{}", printable(group))?;
            for (name, value) in members {
                write!(f, "\n\t\t{}={value}", printable(name))?;
            }
        }
        Ok(())
    })
}

pub fn failure(failure: &AttemptFailure) -> impl Display {
    fmt::from_fn(move |f| {
        let AttemptFailure { attempt, tracker, input, message, status, log_tail } = failure;
        write!(f, "{attempt} failed on {}: {}", printable(tracker), printable(message))?;
        if let Some(input) = input {
            write!(f, "\n  input: {}", printable(input))?;
        }
        if !status.is_empty() {
            write!(f, "\n  status: {}", printable(status))?;
        }
        if !log_tail.is_empty() {
            write!(f, "\n  the end of its stderr:")?;
        }
        log_tail.lines().try_for_each(|line| write!(f, "\n    {}", printable(line)))
    })
}

pub fn log(log: &AttemptLog) -> impl Display {
    fmt::from_fn(move |f| {
        write!(f, "--- {} on {}, {}", log.attempt, printable(&log.tracker), log.outcome)?;
        if log.log.dropped_bytes > 0 {
            write!(f, ", after {} bytes that were not kept", log.log.dropped_bytes)?;
        }
        log.log.text.lines().try_for_each(|line| write!(f, "\n{}", printable(line)))
    })
}
