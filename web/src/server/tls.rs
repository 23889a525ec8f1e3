//! The certificate that browsers and scrapers see.
//!
//! It is not the daemons' own: browsers do not take Ed25519, and every client of the cluster has
//! that key.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use millrun_storage::files;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

/// Two PEM files.
pub struct Certificate {
    pub chain: PathBuf,
    pub key: PathBuf,
}

impl Certificate {
    /// Kept from one start to the next, so that it has to be trusted only once.
    pub(super) fn self_signed(host: &str, dir: &Path) -> Result<Self> {
        let host = host.trim_matches(['[', ']']);
        let dir = dir.join("tls");
        let [chain, key] = ["crt", "key"].map(|ending| dir.join(format!("{host}.{ending}")));
        if !(chain.exists() && key.exists()) {
            let names = [host, "localhost", "127.0.0.1"].map(String::from);
            let mut fields = rcgen::CertificateParams::new(names)?;
            fields.distinguished_name.push(rcgen::DnType::CommonName, format!("Millrun on {host}"));
            let pair = rcgen::KeyPair::generate()?;
            files::create_private_dir(&dir)?;
            files::replace(&key, pair.serialize_pem().as_bytes(), true)?;
            files::replace(&chain, fields.self_signed(&pair)?.pem().as_bytes(), true)?;
        }
        log::info!(
            "HTTPS uses the self-signed certificate {}; --http-cert and --http-key name another",
            chain.display()
        );
        Ok(Self { chain, key })
    }

    pub(super) fn acceptor(&self) -> Result<TlsAcceptor> {
        let unreadable = |what: &str, path: &Path, cause| {
            anyhow!("cannot read {what} from {}: {cause}\nhelp: give a PEM file", path.display())
        };
        let chain = CertificateDer::pem_file_iter(&self.chain)
            .and_then(Iterator::collect)
            .map_err(|cause| unreadable("a certificate", &self.chain, cause))?;
        let key = PrivateKeyDer::from_pem_file(&self.key)
            .map_err(|cause| unreadable("a private key", &self.key, cause))?;
        #[expect(deprecated, reason = "the post-quantum provider is a much larger C build")]
        let provider = rustls::crypto::ring::default_provider();
        let config = ServerConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .context("cannot set up TLS")?
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .map_err(|cause| {
                anyhow!(
                    "cannot use the certificate {} with the key {}: {cause}\n\
                     help: --http-cert takes the server's certificate and then its issuers', and \
                     --http-key the key of the first",
                    self.chain.display(),
                    self.key.display()
                )
            })?;
        Ok(Arc::new(config).into())
    }
}
