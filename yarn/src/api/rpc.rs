//! Calls to a server that may restart, or hand over to a standby.

use std::time::{Duration, Instant};

use anyhow::Result;
use hadoop_native::HadoopError;
use hadoop_native::config::Configuration;
use hadoop_native::rpc::{RpcConnection, RpcConnectionSettings};
use hadoop_native::security::KerberosServerPrincipal;
use hadoop_native::security::user::Token;
use millrun::Settings;
use millrun_remote::hadoop;
use prost::Message;
use tokio::runtime::Handle;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// How long a call goes on trying once the ResourceManager has been seen.
const OUTAGE_MILLIS: &str = "yarn.resourcemanager.connect.max-wait.ms";
pub const PRINCIPAL: &str = "yarn.resourcemanager.principal";

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error(
        "cannot reach the {role} at {addresses}: {cause}\n\
         help: check that YARN is running, and yarn-site.xml in HADOOP_CONF_DIR"
    )]
    Unreachable { role: &'static str, addresses: String, cause: String },
    #[error("cannot log in to the {role}: {cause}\nhelp: {}", hadoop::LOGIN_HELP)]
    Login { role: &'static str, cause: String },
    /// `class` is the Java exception's, without its package.
    #[error("the {role} refuses: {message}")]
    Refused { role: &'static str, class: String, message: String },
}

impl CallError {
    pub fn is(&self, exception: &str) -> bool {
        matches!(self, Self::Refused { class, .. } if class == exception)
    }
}

/// One protocol of a server.
pub struct Service {
    pub role: &'static str,
    pub protocol: &'static str,
    /// With none, this process logs in as its user.
    pub token: Option<Token>,
}

pub struct Peer {
    pub service: Service,
    /// How long a call goes on trying.
    pub patience: Duration,
    /// The first is the one that answered last.
    addresses: Vec<String>,
    configuration: Configuration,
    connection: Option<RpcConnection<()>>,
}

impl Peer {
    pub fn new(service: Service, addresses: Vec<String>, site: &Settings) -> Result<Self> {
        let mut settings = Settings::default();
        settings.set("ipc.client.connect.timeout", 5_000);
        settings.overlay(site);
        Ok(Self {
            service,
            patience: outage(site)?,
            addresses,
            configuration: hadoop::for_library(&settings)?,
            connection: None,
        })
    }

    /// The call must be one that may be repeated.
    pub async fn call<T: Message + Default>(
        &mut self,
        method: &str,
        request: &impl Message,
    ) -> Result<T, CallError> {
        let request = request.encode_length_delimited_to_vec();
        let (start, mut pause) = (Instant::now(), FIRST_PAUSE);
        loop {
            let mut causes = Vec::new();
            for _ in 0..self.addresses.len() {
                match self.call_once(method, &request).await {
                    Ok(reply) => return Ok(reply),
                    Err(error) => causes.push(self.cause_of_absence(error)?),
                }
                self.addresses.rotate_left(1);
            }
            causes.dedup();
            let error = CallError::Unreachable {
                role: self.service.role,
                addresses: self.addresses.join(" or "),
                cause: causes.join("; "),
            };
            if start.elapsed() >= self.patience {
                return Err(error);
            } else if pause == FIRST_PAUSE {
                log::warn!("{error}");
            }
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    async fn call_once<T: Message + Default>(
        &mut self,
        method: &str,
        request: &[u8],
    ) -> Result<T, HadoopError> {
        let connection = match self.connection.take().filter(RpcConnection::is_alive) {
            Some(connection) => connection,
            None => self.connect().await?,
        };
        let reply = connection.call(method, request).await.map_err(|it| it.into_error())?;
        self.connection = Some(connection);
        Ok(T::decode_length_delimited(reply)?)
    }

    async fn connect(&self) -> Result<RpcConnection<()>, HadoopError> {
        let (address, configuration) = (&self.addresses[0], &self.configuration);
        let principal = configuration.get(PRINCIPAL).map(|it| it.trim().to_owned());
        let settings = RpcConnectionSettings {
            protocol: &format!("org.apache.hadoop.yarn.api.{}", self.service.protocol),
            token_kind: "RM_DELEGATION_TOKEN",
            token_service: &configuration.token_service(address),
            token_service_aliases: &[],
            effective_user: None,
            auth: None,
            token: self.service.token.clone(),
            server_principal: principal.map(KerberosServerPrincipal::Configured),
        };
        RpcConnection::connect(address, settings, None, configuration, &Handle::current()).await
    }

    /// An error if the server is there, so that another try would not help.
    fn cause_of_absence(&self, error: HadoopError) -> Result<String, CallError> {
        let role = self.service.role;
        let (class, text) = match error {
            HadoopError::IOError(cause) => return Ok(cause.to_string()),
            HadoopError::RPCError(class, text) | HadoopError::FatalRPCError(class, text) => {
                (class, text)
            }
            other => return Err(CallError::Login { role, cause: other.to_string() }),
        };
        // A stack trace follows.
        let message = text.lines().next().unwrap_or_default().to_owned();
        match class.rsplit(['.', '$']).next().unwrap_or_default() {
            "StandbyException" | "RetriableException" => Ok(message),
            _ if hadoop::is_login_refusal(&message) => {
                Err(CallError::Login { role, cause: message })
            }
            class => Err(CallError::Refused { role, class: class.into(), message }),
        }
    }
}

pub fn outage(site: &Settings) -> Result<Duration> {
    // Hadoop writes -1 for no limit.
    let millis = site.parse::<i64>(OUTAGE_MILLIS)?.unwrap_or(15 * 60_000);
    Ok(u64::try_from(millis).map_or(Duration::MAX, Duration::from_millis))
}

/// Where each ResourceManager serves `setting`, which is what follows `yarn.resourcemanager.`.
pub fn resource_managers(site: &Settings, setting: &str, port: u16) -> Result<Vec<String>> {
    let get = |name: &str| site.get(&format!("yarn.resourcemanager.{name}")).map(str::trim);
    let is_replicated = site.flag("yarn.resourcemanager.ha.enabled")? == Some(true);
    let suffixes = match get("ha.rm-ids").filter(|_| is_replicated) {
        Some(ids) => ids.split(',').map(|id| format!(".{}", id.trim())).collect(),
        None => vec![String::new()],
    };
    let address = |suffix: &String| {
        let address = get(&format!("{setting}{suffix}")).or(get(&format!("hostname{suffix}")));
        address.map(|it| hadoop::with_port(it, port)).ok_or_else(|| {
            anyhow::anyhow!(
                "no ResourceManager is configured: yarn.resourcemanager.hostname{suffix} is not set\n\
                 help: set HADOOP_CONF_DIR to the folder with the cluster's yarn-site.xml"
            )
        })
    };
    suffixes.iter().map(address).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_resource_manager_has_an_address_or_else_a_host() {
        let mut site = Settings::default();
        assert!(resource_managers(&site, "address", 8032).is_err());
        site.set("yarn.resourcemanager.hostname", "ash");
        site.set("yarn.resourcemanager.ha.rm-ids", "a, b");
        site.set("yarn.resourcemanager.hostname.a", "birch");
        site.set("yarn.resourcemanager.address.b", "cedar:1");
        assert_eq!(resource_managers(&site, "address", 8032).unwrap(), ["ash:8032"]);
        site.set("yarn.resourcemanager.ha.enabled", true);
        assert_eq!(resource_managers(&site, "address", 8032).unwrap(), ["birch:8032", "cedar:1"]);
    }
}
