//! `millrun cluster`.

mod fleet;
mod host;

use anyhow::{Error, Result};
use clap::{Args, Subcommand};
use millrun_protocol::command::{Command, Duty};
use millrun_protocol::report::{ClusterStatus, TrackerState};
use millrun_protocol::rpc::RETRY_PAUSE;

use crate::render::printable;
use crate::reporting::Options;
use crate::{queues, render, web};

#[derive(Args)]
pub struct Arguments {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    options: Options,
}

#[derive(Subcommand)]
enum Verb {
    /// Shows the trackers, their health and the queues
    Status,
    /// Prints a link to the JobTracker's pages, with a token
    Ui(web::LinkArguments),
    /// Gives a tracker no more tasks, and lets it finish those it has
    Drain {
        tracker: String,
        /// Return only when it can be stopped at no cost
        #[arg(long)]
        wait: bool,
    },
    /// Takes a tracker out at once. Its work runs again elsewhere
    Exclude { tracker: String },
    /// Puts a draining or excluded tracker back to work
    Resume { tracker: String },
    /// Has the JobTracker read its queues and limits from its file again
    Reload,
    /// Starts a cluster over ssh: a tracker on each host, and the JobTracker on the first
    Up(fleet::Up),
    /// Stops the daemons that `up` started, and keeps their files
    Down(fleet::Down),
}

pub async fn run(Arguments { verb, options }: Arguments) -> Result<()> {
    let set_duty = async |tracker: &str, duty, now: &str| {
        let done = format!("Tracker {} is {now}", printable(tracker));
        options.order(Command::SetDuty(tracker.into(), duty), done).await
    };
    match verb {
        Verb::Status => {
            let link = options.connect().await?.link;
            let status = link.call(|client, context| client.cluster_status(context)).await?;
            options.print(&status, || text(&status))
        }
        Verb::Ui(arguments) => web::print_link(arguments, &options).await,
        Verb::Drain { tracker, wait } => {
            set_duty(&tracker, Duty::Draining, "draining").await?;
            if wait { await_drained(&tracker, &options).await } else { Ok(()) }
        }
        Verb::Exclude { tracker } => set_duty(&tracker, Duty::Excluded, "excluded").await,
        Verb::Resume { tracker } => set_duty(&tracker, Duty::Working, "back at work").await,
        Verb::Reload => {
            let link = options.connect().await?.link;
            link.call(|client, context| client.reload(context)).await?.map_err(Error::msg)?;
            options
                .confirm("Reloaded the queues, max_jobs and history_*; other keys need a restart")
        }
        Verb::Up(arguments) => fleet::up(arguments, &options).await,
        Verb::Down(arguments) => fleet::down(arguments, &options).await,
    }
}

async fn await_drained(name: &str, options: &Options) -> Result<()> {
    let mut master = options.connect().await?;
    loop {
        let status = master
            .insist(async |link| link.call(|client, context| client.cluster_status(context)).await);
        let mut trackers = status.await.trackers.into_iter();
        if !trackers.any(|it| it.name == name && it.state == TrackerState::Draining) {
            return Ok(());
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}

fn text(status: &ClusterStatus) -> String {
    let rows = status.trackers.iter().map(|tracker| {
        [
            tracker.name.clone(),
            tracker.state.to_string(),
            format!("{}/{}", tracker.busy_slots, tracker.slots),
            format!("{}/{} MB", tracker.reserved_mb, tracker.memory_mb),
            tracker.rack.clone(),
            tracker.address.clone(),
            tracker.note.clone().unwrap_or_default(),
        ]
    });
    let header = ["TRACKER", "STATE", ">SLOTS", ">MEMORY", "RACK", "ADDRESS", "NOTE"];
    format!(
        "Millrun {}, up since {}, with {} slots\n\n{}\n\n{}",
        printable(&status.version),
        render::moment(status.started_ms),
        status.slots,
        render::table(header, rows),
        queues::table(&status.queues)
    )
}
