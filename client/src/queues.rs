//! `millrun queue`.

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use millrun_protocol::report::QueueStatus;

use crate::reporting::Options;
use crate::{jobs, render};

#[derive(Args)]
pub struct Arguments {
    #[command(subcommand)]
    verb: Option<Verb>,
    #[command(flatten)]
    options: Options,
}

#[derive(Subcommand)]
enum Verb {
    /// Lists the queues with their shares, limits and use (the default)
    List,
    /// Shows one queue, and the jobs that wait or run in it
    Info { name: String },
}

pub async fn run(Arguments { verb, options }: Arguments) -> Result<()> {
    let link = options.connect().await?.link;
    let queues = link.call(|client, context| client.cluster_status(context)).await?.queues;
    let Some(Verb::Info { name }) = verb else { return options.print(&queues, || table(&queues)) };
    let queue = (queues.iter().find(|queue| queue.name == name))
        .with_context(|| format!("there is no queue {name:?}\nhelp: `millrun queue` lists them"))?;
    let mut jobs = link.call(|client, context| client.list_jobs(context)).await?;
    jobs.retain(|job| job.queue == name && !job.state.has_ended());
    options.print(&serde_json::json!({ "queue": queue, "jobs": jobs }), || {
        format!("{}\n\n{}", table(std::slice::from_ref(queue)), jobs::table(&jobs))
    })
}

pub fn table(queues: &[QueueStatus]) -> String {
    let rows = queues.iter().map(|queue| {
        let rules = &queue.rules;
        let limits = [
            rules.max_jobs.map(|limit| format!("{limit} jobs")),
            rules.max_running_jobs.map(|limit| format!("{limit} running")),
            rules.user_max_running_jobs.map(|limit| format!("{limit} running a user")),
            (rules.user_maximum_share < 100.0)
                .then(|| format!("{}% a user", rules.user_maximum_share)),
        ];
        [
            queue.name.clone(),
            queue.running_jobs.to_string(),
            queue.waiting_jobs.to_string(),
            queue.busy_slots.to_string(),
            format!("{} ({}%)", queue.guaranteed_slots, rules.guaranteed_share),
            format!("{} ({}%)", queue.maximum_slots, rules.maximum_share),
            rules.weight.to_string(),
            rules.order.to_string(),
            limits.into_iter().flatten().collect::<Vec<_>>().join(", "),
        ]
    });
    let header = [
        "QUEUE",
        ">RUNNING",
        ">WAITING",
        ">SLOTS",
        ">GUARANTEED",
        ">MAXIMUM",
        ">WEIGHT",
        "ORDER",
        "LIMITS",
    ];
    render::table(header, rows)
}
