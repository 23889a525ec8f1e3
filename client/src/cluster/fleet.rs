//! `millrun cluster up` and `down`.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use futures::{StreamExt, stream};
use itertools::Itertools;
use millrun_protocol::umbilical::ENV_SECRET_FILE;
use millrun_storage::{BlobId, files};
use serde::{Deserialize, Serialize};

use super::host::Host;
use crate::daemons::config;
use crate::master::ENV_JOBTRACKER;
use crate::reporting::Options;

const HOSTS_AT_ONCE: usize = 16;

#[derive(Args)]
pub struct Up {
    /// As ssh takes them. Those that are up already stay as they are
    #[arg(required = true, value_name = "HOST")]
    hosts: Vec<String>,
    /// Where the JobTracker listens [default: 8021, on the address that ssh reaches]
    #[arg(long, value_name = "[HOST:]PORT", default_value = "8021", hide_default_value = true)]
    listen: String,
    /// On each host, for the binary, logs and work. Relative to the account's home
    #[arg(long, default_value = ".millrun/hosts")]
    dir: String,
    /// The ssh command, with any options
    #[arg(long, value_name = "COMMAND", default_value = "ssh")]
    ssh: String,
    /// A TOML file to copy for the JobTracker
    #[arg(long, value_name = "FILE")]
    jobtracker_config: Option<PathBuf>,
    /// A TOML file to copy for each TaskTracker
    #[arg(long, value_name = "FILE")]
    tasktracker_config: Option<PathBuf>,
    #[command(flatten)]
    state: State,
}

#[derive(Args)]
pub struct Down {
    /// [default: all that are up]
    #[arg(value_name = "HOST")]
    hosts: Vec<String>,
    #[command(flatten)]
    state: State,
}

#[derive(Args)]
struct State {
    /// On this machine, for the secret and the list of hosts [default: ~/.millrun/cluster]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
}

/// What `up` has started, or begun to.
#[derive(Serialize, Deserialize)]
struct Fleet {
    master: String,
    /// The master too, unless it has been taken down.
    hosts: Vec<String>,
    ssh: Vec<String>,
    dir: String,
}

pub async fn up(arguments: Up, options: &Options) -> Result<()> {
    let Up { hosts, listen, dir, ssh, state, .. } = arguments;
    let (master_config, master_keys) = read_config(arguments.jobtracker_config.as_deref())?;
    let (worker_config, worker_keys) = read_config(arguments.tasktracker_config.as_deref())?;
    if let Some(key) = ["dir", "listen"].into_iter().find(|&key| master_keys.contains_key(key)) {
        bail!(
            "`cluster up` sets the JobTracker's {key}\nhelp: give --{key}, and leave it out of the file"
        );
    }
    let state = state.dir()?;
    let ssh = shlex::split(&ssh).context("--ssh has an unclosed quote")?;
    let dir = dir.strip_prefix("~/").unwrap_or(&dir).to_owned();
    let fresh = Fleet { master: hosts[0].clone(), hosts: Vec::new(), ssh, dir };
    let mut fleet = match Fleet::load(&state)? {
        Some(running) => Fleet { ssh: fresh.ssh, ..running },
        None => fresh,
    };
    let hosts: Vec<_> = [fleet.master.clone()].into_iter().chain(hosts).unique().collect();
    let binary = std::env::current_exe()?;
    let hash = BlobId::of(&File::open(&binary)?)?;

    let master = fleet.host(&fleet.master);
    master.install(&binary, hash).await?;
    if let Some(text) = &master_config {
        master.put("jobtracker.toml", text).await?;
    }
    let answer = master.run(&["jobtracker", &listen]).await?;
    // Whatever the account's shell prints comes first.
    let [.., address, secret] = answer.lines().collect::<Vec<_>>()[..] else {
        bail!("{} did not say where its JobTracker listens", master.name)
    };
    fleet.add([fleet.master.clone()], &state)?;
    let secret_file = std::path::absolute(state.join("secret"))?;
    files::replace(&secret_file, format!("{secret}\n").as_bytes(), true)?;
    say!("The JobTracker is up on {}", fleet.master);

    let mut verb = vec!["tasktracker", "--jobtracker", address];
    if !worker_keys.contains_key("dir") {
        verb.extend(["--dir", "tasktracker"]);
    }
    let prepare = async |host: Host| {
        host.install(&binary, hash).await?;
        if let Some(text) = &worker_config {
            host.put("tasktracker.toml", text).await?;
        }
        host.put("secret", secret).await
    };
    let mut failed = fleet.on_each(&hosts, prepare).await;
    let ready: Vec<_> = hosts.into_iter().filter(|host| !failed.contains(host)).collect();
    fleet.add(ready.clone(), &state)?;
    let start = async |host: Host| {
        host.run(&verb).await.map(|_| say!("A TaskTracker is up on {}", host.name))
    };
    failed.extend(fleet.on_each(&ready, start).await);
    let secret_file = secret_file.to_str().context("the state directory's name is not UTF-8")?;
    let [quoted_address, quoted_file] =
        [shlex::try_quote(address)?, shlex::try_quote(secret_file)?];
    options
        .print(&serde_json::json!({ "jobtracker": address, "secret_file": secret_file }), || {
            format!("export {ENV_JOBTRACKER}={quoted_address} {ENV_SECRET_FILE}={quoted_file}")
        })?;
    ensure!(
        failed.is_empty(),
        "no TaskTracker is up on {}\nhelp: the rest run; once that is fixed, run this again",
        failed.join(", ")
    );
    Ok(())
}

pub async fn down(Down { hosts, state }: Down, options: &Options) -> Result<()> {
    let state = state.dir()?;
    let mut fleet = Fleet::load(&state)?.with_context(|| {
        format!(
            "{} lists no cluster that is up\nhelp: give the --state that `up` had",
            state.display()
        )
    })?;
    if let Some(unknown) = hosts.iter().find(|host| !fleet.hosts.contains(host)) {
        bail!("{unknown} is not up\nhelp: these are: {}", fleet.hosts.join(", "));
    }
    let hosts = if hosts.is_empty() { fleet.hosts.clone() } else { hosts };
    let failed = fleet.on_each(&hosts, async |host| host.run(&["stop"]).await.map(drop)).await;
    fleet.hosts.retain(|host| failed.contains(host) || !hosts.contains(host));
    fleet.save(&state)?;
    ensure!(
        failed.is_empty(),
        "daemons may still run on {}\nhelp: try again or, for hosts that are gone, edit {}",
        failed.join(", "),
        state.join(Fleet::FILE).display()
    );
    options.confirm(&format!("Stopped the daemons on {}", hosts.join(", ")))
}

/// Its text, and its keys.
fn read_config(path: Option<&Path>) -> Result<(Option<String>, toml::Table)> {
    let Some(path) = path else { return Ok(Default::default()) };
    let keys = config::read(path)?;
    Ok((Some(fs::read_to_string(path)?), keys))
}

impl State {
    fn dir(self) -> Result<PathBuf> {
        let dir = self.state.or_else(|| Some(std::env::home_dir()?.join(".millrun/cluster")));
        let dir = dir.context("there is no home directory\nhelp: give --state")?;
        files::create_private_dir(&dir).map(|()| dir)
    }
}

impl Fleet {
    const FILE: &str = "hosts.json";

    /// `None` if no host is up.
    fn load(state: &Path) -> Result<Option<Self>> {
        let path = state.join(Self::FILE);
        let fleet: Self = match fs::read(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
            json => (json.and_then(|json| Ok(serde_json::from_slice(&json)?)))
                .with_context(|| format!("cannot read {}", path.display()))?,
        };
        Ok(Some(fleet).filter(|fleet| !fleet.hosts.is_empty()))
    }

    fn add(&mut self, hosts: impl IntoIterator<Item = String>, state: &Path) -> Result<()> {
        self.hosts = self.hosts.drain(..).chain(hosts).unique().collect();
        self.save(state)
    }

    fn save(&self, state: &Path) -> Result<()> {
        files::replace(&state.join(Self::FILE), &serde_json::to_vec_pretty(self)?, true)
    }

    fn host<'a>(&'a self, name: &'a str) -> Host<'a> {
        Host { name, ssh: &self.ssh, root: &self.dir }
    }

    /// Returns the hosts on which `work` failed, having said why.
    async fn on_each(
        &self,
        hosts: &[String],
        work: impl AsyncFn(Host) -> Result<()>,
    ) -> Vec<String> {
        let outcomes = stream::iter(hosts).map(async |name| {
            let error = work(self.host(name)).await.err()?;
            say!("error: {error:#}");
            Some(name.clone())
        });
        outcomes.buffer_unordered(HOSTS_AT_ONCE).filter_map(async |failed| failed).collect().await
    }
}
