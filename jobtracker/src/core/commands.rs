//! What users and operators may ask for, and what follows when they do.

use std::collections::BTreeMap;

use millrun::model::{AttemptId, JobId, TaskKind};
use millrun_protocol::command::{Command, Duty};
use millrun_protocol::heartbeat::TrackerId;
use millrun_protocol::job::JobSpec;

use super::Core;

impl Core {
    /// Why a job cannot be accepted.
    pub fn refusal_of_job(&self, spec: &JobSpec) -> Option<String> {
        let output = &spec.brief.output;
        if let Some(rival) = self.jobs.values().find(|job| job.brief().output == *output) {
            return Some(format!(
                "{} is already writing {output}\nhelp: name another directory, or kill that job",
                rival.id()
            ));
        }
        self.queues.refusal(self.queues.name_for(spec.brief.policy.queue.as_deref()))
    }

    /// Why a command would have no effect.
    pub fn refusal_of_command(&self, command: &Command) -> Option<String> {
        match command {
            Command::SetPriority(job, _) => self.why_inactive(*job),
            Command::KillAttempt(id) | Command::FailAttempt(id) => {
                self.why_inactive(id.task.job).or_else(|| self.why_unstoppable(*id))
            }
            Command::SetDuty(name, _) => (!self.cluster.trackers.has_heard_of(name)).then(|| {
                format!("there is no tracker {name:?}\nhelp: `millrun cluster status` lists them")
            }),
        }
    }

    pub fn duties(&self) -> &BTreeMap<String, Duty> {
        self.cluster.trackers.duties()
    }

    pub(super) fn on_command(&mut self, command: Command) {
        match command {
            Command::SetPriority(job, priority) => {
                self.with_job(job, |job, cluster| job.set_priority(priority, cluster));
            }
            Command::KillAttempt(id) | Command::FailAttempt(id) => {
                let is_charged = matches!(command, Command::FailAttempt(_));
                self.with_job(id.task.job, |job, cluster| {
                    job.stop_attempt(id, is_charged, cluster)
                });
            }
            Command::SetDuty(name, duty) => {
                log::info!("tracker {name} is now {}", format!("{duty:?}").to_lowercase());
                for tracker in self.cluster.trackers.set_duty(name, duty) {
                    self.evict_if_excluded(tracker);
                }
                self.on_trackers_changed();
            }
        }
    }

    pub(super) fn evict_if_excluded(&mut self, tracker: TrackerId) {
        if self.cluster.trackers[tracker].duty() == Duty::Excluded {
            for job in self.cluster.trackers[tracker].jobs.clone() {
                self.with_job(job, |job, cluster| job.evict(tracker, cluster));
            }
        }
    }

    fn why_inactive(&self, job: JobId) -> Option<String> {
        match self.history.get(&job) {
            Some(report) => Some(format!("{job} has already ended, as {}", report.job.state)),
            None => (!self.is_active(job)).then(|| format!("the JobTracker knows no {job}")),
        }
    }

    fn why_unstoppable(&self, id: AttemptId) -> Option<String> {
        if !matches!(id.task.kind, TaskKind::Map | TaskKind::Reduce) {
            return Some(format!("{id} is neither a map nor a reduce"));
        }
        (!self.jobs[&id.task.job].is_running(id)).then(|| {
            format!("{id} is not running\nhelp: `millrun job attempts {}` lists them", id.task.job)
        })
    }
}
