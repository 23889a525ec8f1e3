//! A daemon's `--http`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use millrun_protocol::net::{Credentials, Endpoint};
use millrun_storage::files;
use millrun_tasktracker::Monitor;
use millrun_web::{Certificate, Server, Site, Tokens};
use tokio_util::task::AbortOnDropHandle;

/// In a daemon's directory. It holds the port's URL, and no token.
const URL_FILE: &str = "http";

const OFF: &str = "off";

#[derive(Args)]
pub struct HttpArguments {
    /// Where to serve /health, /metrics and a JobTracker's pages, with TLS beyond loopback
    /// [default: a free port of 127.0.0.1 for a JobTracker, and `off` for a tracker]
    #[arg(long, value_name = "HOST:PORT")]
    http: Option<String>,
    /// The certificate chain for --http, as PEM [default: a self-signed one, beyond loopback]
    #[arg(long, value_name = "FILE", requires = "http_key")]
    http_cert: Option<PathBuf>,
    /// Its private key, as PEM
    #[arg(long, value_name = "FILE", requires = "http_cert")]
    http_key: Option<PathBuf>,
}

pub struct HttpPort {
    server: Server,
    dir: PathBuf,
}

impl HttpArguments {
    pub async fn bind_for_jobtracker(self, dir: &Path) -> Result<Option<HttpPort>> {
        if self.http.is_some() {
            return self.bind_as_given(dir).await;
        }
        // The same port as last time if it can be had, so that open pages and links go on working.
        if let Some(port) = last_port(dir)
            && let Ok(bound) = self.bind(&format!("127.0.0.1:{port}"), dir).await
        {
            return Ok(Some(bound));
        }
        self.bind("127.0.0.1:0", dir).await.map(Some)
    }

    pub async fn bind_as_given(self, dir: &Path) -> Result<Option<HttpPort>> {
        match self.http.as_deref() {
            None | Some(OFF) => Ok(None),
            Some(address) => self.bind(address, dir).await.map(Some),
        }
    }

    async fn bind(&self, address: &str, dir: &Path) -> Result<HttpPort> {
        let pair = self.http_cert.clone().zip(self.http_key.clone());
        let certificate = pair.map(|(chain, key)| Certificate { chain, key });
        Ok(HttpPort { server: Server::bind(address, certificate, dir).await?, dir: dir.into() })
    }
}

fn last_port(dir: &Path) -> Option<u16> {
    let url = std::fs::read_to_string(dir.join(URL_FILE)).ok()?;
    url.trim().trim_end_matches('/').rsplit_once(':')?.1.parse().ok()
}

/// Each serves until its result is dropped.
impl HttpPort {
    pub fn url(&self) -> String {
        self.server.url().into()
    }

    pub fn serve_jobtracker(
        self,
        jobtracker: Endpoint,
        credentials: &Credentials,
    ) -> Result<AbortOnDropHandle<()>> {
        let tokens = Tokens::of(credentials);
        // More people read a log than hold the secret, so this is not the token that changes things.
        log::info!("the pages are at {}", millrun_web::link(self.server.url(), &tokens.view));
        self.serve(Site::of_jobtracker(jobtracker), tokens)
    }

    pub fn serve_tasktracker(
        self,
        monitor: Monitor,
        credentials: &Credentials,
    ) -> Result<AbortOnDropHandle<()>> {
        log::info!("serving {0}health and {0}metrics", self.server.url());
        self.serve(Site::of_tasktracker(move || monitor.vitals()), Tokens::of(credentials))
    }

    fn serve(self, site: Site, tokens: Tokens) -> Result<AbortOnDropHandle<()>> {
        files::create_private_dir(&self.dir)?;
        files::replace(&self.dir.join(URL_FILE), format!("{}\n", self.url()).as_bytes(), false)?;
        Ok(AbortOnDropHandle::new(tokio::spawn(self.server.serve(site, tokens))))
    }
}
