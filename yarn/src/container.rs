//! How this binary is started in a container, and what it finds there.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, anyhow};
use hadoop_native::security::user::{Credentials as Wallet, SerializedFormat};
use millrun::Settings;
use millrun::model::{Location, Store};
use millrun_protocol::heartbeat::TrackerId;
use millrun_protocol::net::{Credentials, Endpoint};
use millrun_remote::{hadoop, hdfs, s3};
use millrun_storage::stores;
use millrun_tasktracker::{Config, Container};
use serde::{Deserialize, Serialize};

use crate::api::ContainerId;
use crate::api::messages::{Launch, LocalResource, Resource, Url};
use crate::home::Home;

/// The subcommand of `millrun` that containers run.
pub const COMMAND: &str = "run-container";

pub const TOKEN_FILE: &str = "HADOOP_TOKEN_FILE_LOCATION";

const DEFAULT_RACK: &str = "/default-rack";
const BINARY: &str = "millrun";
const KIT: &str = "millrun";

/// What all of an application's containers are told. It travels among YARN's credentials, which
/// no report or launch script shows.
#[derive(Clone, Serialize, Deserialize)]
pub struct Kit {
    pub secret: String,
    pub user: String,
    /// Of the client's Hadoop configuration, what leads to HDFS and the ResourceManager.
    pub site: Settings,
    /// Empty unless the first job uses S3.
    pub s3_variables: BTreeMap<String, String>,
    pub home: Home,
    pub binary: Location,
    pub master_size: Resource,
    /// Whether the ApplicationMaster runs tasks too.
    pub is_small: bool,
}

impl Kit {
    pub fn add_to(&self, mut wallet: Wallet) -> Result<Wallet> {
        wallet.add_secret_key(KIT, serde_json::to_vec(self)?);
        Ok(wallet)
    }

    /// Lacks the command. Blocks.
    pub fn launch(&self, wallet: &Wallet) -> Result<Launch> {
        let environment = [
            // Without Kerberos, a container runs under the NodeManager's account.
            ("HADOOP_USER_NAME", &*self.user),
            // Each thread takes address space, which YARN limits, and a node has many cores.
            ("TOKIO_WORKER_THREADS", "2"),
        ];
        Ok(Launch {
            files: [(BINARY.into(), LocalResource::at(&self.binary, LocalResource::PRIVATE)?)]
                .into(),
            credentials: wallet.to_bytes(SerializedFormat::Writable),
            environment: environment.map(|(name, value)| (name.into(), value.into())).into(),
            command: Vec::new(),
        })
    }
}

impl Launch {
    /// A shell reads `arguments`, so they hold no text of a user's.
    pub fn running(self, arguments: &str) -> Self {
        let line =
            format!("./{BINARY} {COMMAND} {arguments} 1><LOG_DIR>/stdout 2><LOG_DIR>/stderr");
        Self { command: vec![format!("exec {line}")], ..self }
    }
}

impl LocalResource {
    /// Blocks.
    pub fn at(place: &Location, visibility: u32) -> Result<Self> {
        let Store::Hdfs(name) = place.store() else { anyhow::bail!("{place} is not on HDFS") };
        let status = stores::open(place)?.stat(place.path());
        let status = status.with_context(|| format!("cannot find {place}"))?;
        let with_port = name.rsplit_once(':').and_then(|(host, it)| Some((host, it.parse().ok()?)));
        Ok(Self {
            url: Url {
                scheme: "hdfs".into(),
                host: with_port.map_or(&**name, |(host, _)| host).into(),
                port: with_port.map(|(_, port)| port),
                path: place.path().to_string_lossy().into(),
            },
            len: status.len,
            modified_millis: status.modified.duration_since(UNIX_EPOCH)?.as_millis() as u64,
            kind: Self::FILE,
            visibility,
        })
    }
}

impl ContainerId {
    pub fn tracker(self) -> TrackerId {
        TrackerId(self.number ^ u64::from(self.attempt.number).reverse_bits())
    }
}

/// The container that this process runs in.
pub struct Here {
    pub id: ContainerId,
    pub host: String,
    pub kit: Kit,
    pub wallet: Wallet,
    pub credentials: Credentials,
    /// One on each disk. The NodeManager removes them when the container ends.
    pub dirs: Vec<PathBuf>,
    log_dir: PathBuf,
}

impl Here {
    /// From here on, HDFS and S3 are reached as the client reaches them.
    pub fn enter() -> Result<Self> {
        let variable = |name| {
            std::env::var(name)
                .map_err(|_| anyhow!("{name} is not set: only YARN runs this command"))
        };
        let id = variable("CONTAINER_ID")?;
        let wallet = Wallet::read_token_file(variable(TOKEN_FILE)?.as_ref());
        let wallet = wallet.context("cannot read the container's credentials")?;
        let kit = wallet.secret_key(KIT).context("the container's credentials lack the secret")?;
        let kit: Kit = serde_json::from_slice(kit)?;
        hadoop::adopt(kit.site.clone());
        s3::adopt(kit.s3_variables.clone());
        let own = |dir: &str| [dir, &id, "millrun-files"].iter().collect();
        Ok(Self {
            id: id.parse().map_err(|()| anyhow!("{id} is not a container's id"))?,
            host: variable("NM_HOST")?,
            credentials: Credentials::derive(kit.secret.as_bytes())?,
            dirs: variable("LOCAL_DIRS")?.split(',').map(own).collect(),
            log_dir: variable("LOG_DIRS")?.split(',').take(1).collect(),
            kit,
            wallet,
        })
    }

    /// A container runs one task at a time, or with no memory none.
    pub fn tracker(&self, jobtracker: Endpoint, memory_mb: u64) -> Tracker {
        let rack = hdfs::rack_of(&self.host).inspect_err(|error| log::warn!("{error:#}"));
        let config = Config {
            name: self.host.clone(),
            rack: rack.ok().flatten().unwrap_or_else(|| DEFAULT_RACK.into()),
            slots: (memory_mb > 0).into(),
            memory_mb: Some(memory_mb),
            listen: Some(hadoop::with_port(&self.host, 0)),
            ..Tracker::for_chores(jobtracker, self.dirs.clone()).config
        };
        let (id, log_dir) = (self.id.tracker(), self.log_dir.clone());
        Tracker { config, container: Some(Container { id, blob_dir: ".".into(), log_dir }) }
    }
}

pub struct Tracker {
    pub config: Config,
    container: Option<Container>,
}

impl Tracker {
    /// It only sets jobs up, and commits or aborts them.
    pub fn for_chores(jobtracker: Endpoint, dirs: Vec<PathBuf>) -> Self {
        let config = Config {
            jobtracker,
            dirs,
            name: "client".into(),
            rack: DEFAULT_RACK.into(),
            slots: 0,
            memory_mb: Some(0),
            listen: None,
            advertise: None,
            health_script: None,
            health_interval: Duration::from_secs(10),
        };
        Self { config, container: None }
    }

    pub async fn run(self) -> Result<()> {
        millrun_tasktracker::run_in(self.container, self.config).await
    }
}
