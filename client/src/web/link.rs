//! `millrun cluster ui`.

use anyhow::{Context, Result, bail};
use clap::Args;
use millrun_protocol::net::Endpoint;
use millrun_web::Tokens;
use serde_json::json;

use crate::reporting::Options;

#[derive(Args)]
pub struct LinkArguments {
    /// With the token that may also kill jobs and attempts, set priorities and drain trackers
    #[arg(long)]
    control: bool,
    /// Prints the token alone, as Prometheus and scripts need it
    #[arg(long)]
    token: bool,
}

pub async fn print_link(arguments: LinkArguments, options: &Options) -> Result<()> {
    let master = options.connect().await?;
    let Endpoint::Remote { credentials, address } = &master.endpoint else {
        bail!("only a cluster's own JobTracker has a link\nhelp: name it with --jobtracker");
    };
    let tokens = Tokens::of(credentials);
    let token = if arguments.control { tokens.control } else { tokens.view };
    if arguments.token {
        return options.print(&json!({ "token": token }), || token.clone());
    }
    let status = master.link.call(|client, context| client.cluster_status(context)).await?;
    let url = status.pages_url.with_context(|| {
        format!("the JobTracker at {address} serves no pages\nhelp: give it --http HOST:PORT")
    })?;
    let link = millrun_web::link(&url, &token);
    options.print(&json!({ "link": link, "url": url, "token": token }), || link.clone())?;
    let is_here = master.link.local_ip.is_some_and(|ip| ip.is_loopback());
    if let Some(tunnel) = tunnel(address, &url).filter(|_| !is_here) {
        say!("It opens only on the JobTracker's machine. From another, first run: {tunnel}");
    }
    Ok(())
}

/// The command that brings pages that are served on the JobTracker's loopback to this machine.
fn tunnel(jobtracker: &str, url: &str) -> Option<String> {
    // Plain HTTP is served nowhere else.
    let pages = url.strip_prefix("http://")?.trim_end_matches('/');
    let (host, port) = (jobtracker.rsplit_once(':')?.0, pages.rsplit_once(':')?.1);
    Some(format!("ssh -NL {port}:{pages} {}", host.trim_matches(['[', ']'])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_pages_on_loopback_need_a_tunnel() {
        let command = tunnel("oak:8021", "http://127.0.0.1:4000/").unwrap();
        assert_eq!(command, "ssh -NL 4000:127.0.0.1:4000 oak");
        assert_eq!(tunnel("oak:8021", "https://oak:4000/"), None);
    }
}
