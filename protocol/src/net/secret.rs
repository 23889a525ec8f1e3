//! Turns the cluster secret into TLS credentials.
//!
//! Everyone who has the secret derives the same Ed25519 key, and trusts only that key. So a
//! handshake proves to each side that the other has the secret, without sending it.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use millrun_storage::files;
use rustls::crypto::ring;
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};

/// The name in the certificate. Members prove their key, not their host name.
pub(super) const SERVER_NAME: &str = "millrun";

/// Anyone who can connect can test guesses offline, so a password will not do.
const MIN_SECRET_BYTES: usize = 32;

/// What precedes an Ed25519 seed in PKCS#8 (RFC 8410).
const PKCS8_PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

#[derive(Clone)]
pub struct Credentials {
    pub(super) client: Arc<ClientConfig>,
    pub(super) server: Arc<ServerConfig>,
    token_key: [u8; 32],
}

impl Credentials {
    /// Writes a random secret to `path` first, if there is none.
    pub fn load_or_create(path: &Path) -> Result<Self> {
        if !path.exists() {
            files::replace(path, format!("{}\n", Self::new_secret()?).as_bytes(), true)?;
        }
        Self::load(path)
    }

    pub fn new_secret() -> Result<String> {
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(|cause| anyhow!("no random numbers: {cause}"))?;
        Ok(blake3::Hash::from(random).to_string())
    }

    pub fn load(path: &Path) -> Result<Self> {
        const HELP: &str = "help: copy the file `secret` from the JobTracker's --dir";
        let text = std::fs::read(path).map_err(|cause| {
            anyhow!("cannot read the secret {}: {cause}\n{HELP}", path.display())
        })?;
        let secret = text.trim_ascii();
        ensure!(
            secret.len() >= MIN_SECRET_BYTES,
            "the secret {} is shorter than {MIN_SECRET_BYTES} characters\n{HELP}",
            path.display()
        );
        Self::derive(secret).context("cannot set up TLS")
    }

    pub fn derive(secret: &[u8]) -> Result<Self> {
        let seed = blake3::derive_key("Millrun cluster TLS key, version 1", secret);
        let key = PrivatePkcs8KeyDer::from([PKCS8_PREFIX, &seed].concat());
        let pair = rcgen::KeyPair::from_pkcs8_der_and_sign_algo(&key, &rcgen::PKCS_ED25519)?;
        let certificate =
            rcgen::CertificateParams::new([SERVER_NAME.into()])?.self_signed(&pair)?;
        let chain = vec![certificate.der().clone()];
        let mut roots = RootCertStore::empty();
        roots.add(certificate.der().clone())?;
        let roots = Arc::new(roots);

        #[expect(deprecated, reason = "the post-quantum provider is a much larger C build")]
        let mut provider = ring::default_provider();
        // The fastest suite where AES is in hardware, as it is on servers.
        provider.cipher_suites = vec![ring::cipher_suite::TLS13_AES_128_GCM_SHA256];
        let provider = Arc::new(provider);
        let mut client = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots.clone())
            .with_client_auth_cert(chain.clone(), key.clone_key().into())?;
        client.resumption = rustls::client::Resumption::disabled();
        let verifier = WebPkiClientVerifier::builder_with_provider(roots, provider.clone());
        let mut server = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier.build()?)
            .with_single_cert(chain, key.into())?;
        server.send_tls13_tickets = 0;
        let token_key = blake3::derive_key("Millrun HTTP token key, version 1", secret);
        Ok(Self { client: client.into(), server: server.into(), token_key })
    }

    /// A password for one `purpose`, from which neither the secret nor any other token follows.
    pub fn token(&self, purpose: &str) -> String {
        blake3::keyed_hash(&self.token_key, purpose.as_bytes()).to_hex()[..40].into()
    }
}
