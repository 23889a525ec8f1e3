//! What must hold whatever happens.

use std::collections::BTreeSet;

use millrun::model::counters::Name;
use millrun_jobtracker::core::{Ending, Entry};
use millrun_protocol::heartbeat::{Action, BeatReply, Chore, Work};
use millrun_protocol::report::{JobReport, JobState};

use super::Sim;
use super::jobs::Job;

/// Each successful map adds one to the first, and each reduce to the second.
pub const TASKS_COUNTED: [Name; 2] = [("test", "maps"), ("test", "reduces")];

/// Below this many, failed fetches are no reason for a job to fail.
const FETCH_FAILURES_TOLERATED: u32 = 10;

impl Sim {
    pub(super) fn check_promises(&self) {
        for node in &self.nodes {
            let running = node.process.iter().flat_map(|process| process.running.values());
            let busy = running.filter(|attempt| attempt.uses_slot() && !attempt.is_syncing).count();
            assert!(busy <= node.info.slots as usize, "{} has too many tasks", node.info.name);
        }
        for (id, job) in &self.jobs {
            if let Some(end) = &job.end {
                let has_output = job.output.committed.is_some();
                assert_eq!(has_output, end.job.state == JobState::Succeeded, "the output of {id}");
            }
        }
    }

    /// A commit cannot be undone, so the decision is on disk before any tracker hears of it.
    pub(super) fn check_reply(&self, reply: &BeatReply) {
        let BeatReply::Actions(actions) = reply else { return };
        for action in actions {
            if let Action::Launch(attempt, Work::Chore { step: Chore::Commit(_), .. }) = action
                && let Some(journal) = self.master.synced_entries(attempt.task.job)
            {
                let is_decided = |entry| matches!(entry, &Entry::Ending(Ending::Commit(_)));
                assert!(journal.iter().any(is_decided), "{attempt} comes before its journal entry");
            }
        }
    }

    pub(super) fn check_end(&self, report: &JobReport) {
        let job = &self.jobs[&report.job.id];
        assert!(job.end.is_none(), "{} ends twice", report.job.id);
        assert!(report.failure_count <= job.failures.values().sum(), "a task is blamed unjustly");
        match report.job.state {
            JobState::Succeeded => check_output(job, report),
            JobState::Killed => assert!(job.was_told_to_die),
            _ => assert!(
                hopeless_tasks(job) > 0 || job.failed_fetches > FETCH_FAILURES_TOLERATED,
                "the job fails for no reason: {:?}",
                report.reason
            ),
        }
    }

    /// Once all jobs have ended, trackers drop all that they have of them.
    pub fn run_until_clean(&mut self) {
        self.run_until("the trackers' clean-up", |sim| {
            let mut processes = sim.nodes.iter().flat_map(|node| &node.process);
            processes.all(|it| {
                it.jobs.is_empty()
                    && it.running.is_empty()
                    && it.map_outputs.is_empty()
                    && it.copies.is_empty()
            })
        });
    }
}

fn hopeless_tasks(job: &Job) -> u32 {
    let policy = &job.spec.brief.policy;
    let failures = job.failures.iter();
    failures.filter(|(task, count)| **count >= policy.of(task.kind).max_attempts).count() as u32
}

fn check_output(job: &Job, report: &JobReport) {
    let files = job.output.committed.as_ref().expect("success comes after the commit");
    let [maps, reduces] = [report.job.maps, report.job.reduces];
    assert!(maps.given_up + reduces.given_up <= hopeless_tasks(job), "a task is given up early");
    let [maps, reduces] = [maps, reduces].map(|tasks| (tasks.total - tasks.given_up) as usize);
    let has_reduces = report.job.reduces.total > 0;

    let writers: BTreeSet<_> = files.keys().map(|attempt| attempt.task).collect();
    assert_eq!(writers.len(), files.len(), "two attempts of a task are committed");
    assert_eq!(files.len(), if has_reduces { reduces } else { maps }, "a part is missing");
    let inputs: BTreeSet<_> = files.values().collect();
    assert!(inputs.len() <= 1, "reduces read different versions of a map's output: {inputs:?}");
    if has_reduces {
        assert!(inputs.iter().all(|input| input.len() == maps), "a map's output is missing");
    }
    let counted = TASKS_COUNTED.map(|name| report.counters.get(name) as usize);
    assert_eq!(counted, [maps, reduces], "tasks are not counted once each");
}
