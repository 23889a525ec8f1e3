//! `millrun job --jobtracker yarn`. Each job's application has a JobTracker of its own.

use anyhow::Result;
use millrun::Settings;
use millrun::model::JobId;
use millrun_protocol::rpc::Disconnected;
use millrun_yarn::{Application, Cluster};
use tokio::sync::mpsc;

use super::{Verb, perform, status};
use crate::reporting::Options;
use crate::yarn;

pub async fn run(verb: Verb, mut options: Options) -> Result<()> {
    let Some(job) = subject(&verb) else { return perform(verb, &options).await };
    let (report_breakdown, mut breakdowns) = mpsc::unbounded_channel();
    let cluster = Cluster::find(&Settings::default())?;
    let application = Application::of_job(cluster, job, yarn::listeners(report_breakdown))?;
    options.endpoint = Some(application.endpoint.clone());
    tokio::select! {
        outcome = ask(&application, verb, &options) => outcome,
        Some(error) = breakdowns.recv() => Err(error),
    }
}

async fn ask(application: &Application, verb: Verb, options: &Options) -> Result<()> {
    match verb {
        Verb::Status { .. } => {
            if let Some(report) = application.report_if_waiting().await? {
                return options.print(&report, || status(&report));
            }
        }
        Verb::Kill { id } => {
            if let Some(job) = application.kill().await? {
                return options.print(&job, || format!("Killed {id}"));
            }
        }
        Verb::SetPriority { id, priority } if application.set_priority(priority).await? => {
            return options.confirm(&format!("{id} has priority {priority}"));
        }
        _ => {}
    }
    loop {
        match perform(verb.clone(), options).await {
            // Its ApplicationMaster has just ended.
            Err(error) if error.is::<Disconnected>() => {}
            outcome => return outcome,
        }
    }
}

fn subject(verb: &Verb) -> Option<JobId> {
    match verb {
        // What a replay needs is with the job's client.
        Verb::List { .. } | Verb::Replay(_) => None,
        Verb::History { id } => *id,
        Verb::Status { id }
        | Verb::Wait { id }
        | Verb::Kill { id }
        | Verb::Counter { id, .. }
        | Verb::Events { id, .. }
        | Verb::SetPriority { id, .. } => Some(*id),
        Verb::Logs(arguments) => Some(arguments.id.0),
        Verb::Attempts(arguments) => Some(arguments.id),
        Verb::KillTask { attempt } | Verb::FailTask { attempt } => Some(attempt.task.job),
    }
}
