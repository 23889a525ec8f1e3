//! A client's connection to a JobTracker.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use millrun_protocol::net::{ConnectError, Credentials, Endpoint, Listener};
use millrun_protocol::rpc::{Disconnected, Link, RETRY_PAUSE};
use millrun_protocol::umbilical::ENV_SECRET_FILE;

pub const ENV_JOBTRACKER: &str = "MILLRUN_JOBTRACKER";

/// The cluster that the options or the environment name. `local`, as in Hadoop, names none.
pub fn cluster(address: Option<String>, secret_file: Option<PathBuf>) -> Result<Option<Endpoint>> {
    let address = address.or_else(|| std::env::var(ENV_JOBTRACKER).ok());
    let Some(address) = address.filter(|it| !matches!(it.trim(), "" | "local")) else {
        return Ok(None);
    };
    let address = check_address(address)?;
    let from_environment = std::env::var_os(ENV_SECRET_FILE).filter(|path| !path.is_empty());
    let secret_file = secret_file.or(from_environment.map(PathBuf::from)).with_context(|| {
        format!(
            "the JobTracker at {address} needs the cluster's secret\n\
             help: give --secret-file or set {ENV_SECRET_FILE}; it is `secret` in that \
             JobTracker's --dir"
        )
    })?;
    Ok(Some(Endpoint::Remote { address, credentials: Credentials::load(&secret_file)? }))
}

pub fn check_address(address: String) -> Result<String> {
    let address = address.trim();
    let port = address.rsplit_once(':').map(|(_, port)| port.parse::<u16>());
    ensure!(
        matches!(port, Some(Ok(_))) && !address.contains('/'),
        "{address:?} is not a JobTracker's address\nhelp: write it as HOST:PORT"
    );
    Ok(address.into())
}

pub struct Master {
    pub endpoint: Endpoint,
    pub link: Link,
}

impl Master {
    pub async fn connect(endpoint: Endpoint) -> Result<Self> {
        // An application may have no JobTracker yet. The link starts out closed, and `insist` waits.
        let closed = matches!(endpoint, Endpoint::Guided(_)).then(|| Listener::embedded().1);
        match Link::open(closed.as_ref().unwrap_or(&endpoint)).await {
            Ok(link) => Ok(Self { endpoint, link }),
            Err(ConnectError::Unreachable { address, cause }) => Err(anyhow!(
                "cannot reach the JobTracker at {address}: {cause}\n\
                 help: start one with `millrun jobtracker`, or name none to run a job here"
            )),
            Err(error) => Err(error.into()),
        }
    }

    /// Repeats `call` until it is answered, however long the JobTracker is away.
    pub async fn insist<T>(&mut self, call: impl AsyncFn(&Link) -> Result<T, Disconnected>) -> T {
        loop {
            match call(&self.link).await {
                Ok(answer) => return answer,
                Err(cause) => self.reconnect(&cause).await,
            }
        }
    }

    pub async fn reconnect(&mut self, cause: &Disconnected) {
        if matches!(self.endpoint, Endpoint::Embedded(_)) {
            // It never comes back, and reports its own failure.
            return std::future::pending().await;
        }
        if matches!(self.endpoint, Endpoint::Guided(_)) {
            // Its guide tells what there is to tell.
            return self.reach().await;
        }
        say!("warning: {cause}; waiting for it to come back");
        self.reach().await;
        say!("The JobTracker is back");
    }

    /// Opens a new link, however long that takes.
    pub async fn reach(&mut self) {
        let mut has_complained = false;
        self.link = loop {
            match Link::open(&self.endpoint).await {
                Ok(link) => break link,
                Err(ConnectError::Unreachable { .. }) => {}
                Err(error) if !std::mem::replace(&mut has_complained, true) => {
                    say!("warning: {error}");
                }
                Err(_) => {}
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        };
    }
}
