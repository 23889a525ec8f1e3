//! Tells the JobTracker when this machine should get no tasks.

use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use millrun_protocol::blocking;
use tokio::process::Command;

use crate::runner::Family;
use crate::site::Site;

const SCRIPT_PATIENCE: Duration = Duration::from_secs(60);

pub async fn watch<Never>(site: &Arc<Site>) -> Never {
    // With no other tracker to turn to, a failing task says more than a job that waits.
    if site.config.is_embedded() {
        return std::future::pending().await;
    }
    loop {
        let prober = site.clone();
        let mut sickness = blocking(move || prober.disks.check()).await;
        if let (None, Some(script)) = (&sickness, &site.config.health_script) {
            sickness = ask(script).await;
        }
        if site.ledger().set_sickness(sickness.clone()) {
            match sickness {
                Some(cause) => log::warn!("this tracker takes no tasks: {cause}"),
                None => log::info!("this tracker is healthy again"),
            }
            site.news.notify_one();
        }
        tokio::time::sleep(site.config.health_interval).await;
    }
}

/// As in Hadoop, the exit status does not count: a broken script would stop the whole cluster.
async fn ask(script: &Path) -> Option<String> {
    let run = async {
        let mut command = Command::new(script);
        millrun::sys::start_in_new_session(command.as_std_mut());
        let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
        let mut family = Family::led_by(&child);
        let output = child.wait_with_output().await;
        family.disarm();
        output
    };
    match tokio::time::timeout(SCRIPT_PATIENCE, run).await {
        Err(_) => Some(format!("the health script did not end within {SCRIPT_PATIENCE:?}")),
        Ok(Err(cause)) => Some(format!("cannot run {}: {cause}", script.display())),
        Ok(Ok(output)) => {
            let text = String::from_utf8_lossy(&output.stdout);
            let line = text.lines().find(|line| line.starts_with("ERROR"))?;
            Some(line[..line.floor_char_boundary(1_000)].to_owned())
        }
    }
}
