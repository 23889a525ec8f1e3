//! What Hadoop's configuration says about NameNodes and racks.

use std::net::ToSocketAddrs;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use millrun::Settings;
use millrun::model::settings;

use crate::hadoop;

const DEFAULT_PORT: u16 = 8020;
const TOPOLOGY_SCRIPT: &str = "net.topology.script.file.name";
const CONNECT_MILLIS: &str = "ipc.client.connect.timeout";
const RETRIES: &str = "dfs.client.failover.max.attempts";
const FIRST_PAUSE_MILLIS: &str = "dfs.client.failover.sleep.base.millis";
const LONGEST_PAUSE_MILLIS: &str = "dfs.client.failover.sleep.max.millis";

pub fn load() -> Result<Settings> {
    hadoop::load(&["core", "hdfs"])
}

/// `fs.defaultFS` of this machine's Hadoop configuration, if that is an HDFS.
pub fn configured_default() -> Result<Option<String>> {
    let uri = load()?.remove(settings::DEFAULT_FS);
    Ok(uri.map(|uri| uri.trim().to_owned()).filter(|uri| uri.starts_with("hdfs://")))
}

/// What Hadoop's topology script says of `host`, if there is such a script.
pub fn rack_of(host: &str) -> Result<Option<String>> {
    let Some(script) = load()?.remove(TOPOLOGY_SCRIPT) else { return Ok(None) };
    let script = script.trim();
    // Scripts are written for the NameNode, which asks by address.
    let address = (host, 0).to_socket_addrs().into_iter().flatten().min_by_key(|it| it.is_ipv6());
    let argument = address.map_or_else(|| host.into(), |it| it.ip().to_string());
    let output = (Command::new(script).arg(argument).stderr(Stdio::inherit()).output())
        .with_context(|| format!("cannot run the topology script {script}"))?;
    ensure!(output.status.success(), "the topology script {script} ended with {}", output.status);
    let answer = String::from_utf8_lossy(&output.stdout);
    let rack = (answer.split_whitespace().next())
        .with_context(|| format!("the topology script {script} names no rack for {host}"))?;
    Ok(Some(format!("/{}", rack.trim_matches('/'))))
}

/// How to reach one HDFS.
pub struct Service {
    /// A name service that has several NameNodes, or else the one address.
    pub name: String,
    pub is_replicated: bool,
    pub addresses: Vec<String>,
    /// The configuration, with the defaults that Millrun changes.
    pub settings: Settings,
    pub retries: u32,
    pub connect_timeout: Duration,
    pauses: [Duration; 2],
}

impl Service {
    pub fn find(name: &str, configured: &Settings) -> Result<Self> {
        let address_of =
            |id: &str| configured.get(&format!("dfs.namenode.rpc-address.{id}")).map(str::trim);
        let ids = configured.get(&format!("dfs.ha.namenodes.{name}")).unwrap_or_default();
        let mut addresses: Vec<String> = (ids.split(','))
            .filter_map(|id| address_of(&format!("{name}.{}", id.trim())).map(with_port))
            .collect();
        if configured.flag(&format!("dfs.client.failover.resolve-needed.{name}"))? == Some(true) {
            let resolved = addresses.iter().flat_map(|it| it.to_socket_addrs()).flatten();
            addresses = resolved.map(|it| it.to_string()).collect();
        }
        let is_replicated = !addresses.is_empty();
        if !is_replicated {
            addresses.push(with_port(address_of(name).unwrap_or(name)));
        }

        // Hadoop's defaults keep a user waiting for minutes. These give a lone NameNode some three
        // seconds, and a standby half a minute to take over.
        let mut settings = Settings::default();
        settings.set(RETRIES, if is_replicated { 30 * addresses.len() } else { 5 });
        settings.set(FIRST_PAUSE_MILLIS, 100);
        settings.set(LONGEST_PAUSE_MILLIS, 1000);
        settings.set(CONNECT_MILLIS, 5000);
        settings.overlay(configured);
        // An observer may not yet know what another process of the job has just written.
        settings.remove(&format!("dfs.client.failover.proxy.provider.{name}"));
        if is_replicated {
            // The library takes blanks for part of an id.
            settings.set(&format!("dfs.ha.namenodes.{name}"), ids.replace(char::is_whitespace, ""));
        }

        let millis = |name| anyhow::Ok(Duration::from_millis(settings.parse(name)?.unwrap_or(0)));
        Ok(Self {
            name: if is_replicated { name.into() } else { addresses[0].clone() },
            is_replicated,
            addresses,
            retries: settings.parse(RETRIES)?.unwrap_or(0),
            connect_timeout: millis(CONNECT_MILLIS)?,
            pauses: [millis(FIRST_PAUSE_MILLIS)?, millis(LONGEST_PAUSE_MILLIS)?],
            settings,
        })
    }

    /// How long to wait after failing for the `rounds`th time.
    pub fn pause(&self, rounds: u32) -> Duration {
        let [first, longest] = self.pauses;
        first.saturating_mul(2u32.saturating_pow(rounds)).min(longest)
    }
}

fn with_port(address: &str) -> String {
    hadoop::with_port(address, DEFAULT_PORT)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_a_name_service_or_else_a_host() {
        let mut settings = Settings::default();
        settings.set("dfs.ha.namenodes.pair", "a, b");
        settings.set("dfs.namenode.rpc-address.pair.a", "ash:1");
        settings.set("dfs.namenode.rpc-address.pair.b", "birch:2");
        settings.set("dfs.namenode.rpc-address.lone", "cedar:3");
        for (name, addresses) in [
            ("pair", "ash:1 birch:2"),
            ("lone", "cedar:3"),
            ("fir", "fir:8020"),
            ("fir:4", "fir:4"),
        ] {
            assert_eq!(Service::find(name, &settings).unwrap().addresses.join(" "), addresses);
        }
    }
}
