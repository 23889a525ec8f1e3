//! S3, and servers that speak its protocol.
//!
//! `object_store` signs the requests and fetches a role's credentials. Its store is not used, since
//! that cannot name a directory's marker, list open uploads or tell one 404 from another.

mod config;
mod http;
mod multipart;
mod objects;
mod reader;
mod refusal;
mod system;
mod writer;
mod xml;

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use futures::{StreamExt, TryStreamExt};
use millrun::store::FileSystem;

use self::config::Config;
use self::http::Client;
pub use self::multipart::{Multipart, PartSender};
pub use self::objects::{Condition, Object};
pub use self::system::{key_of, prefix_of};

/// How many small requests one operation has under way.
const PARALLEL_REQUESTS: usize = 16;

/// Objects by key. Its futures need the [`runtime`](crate::runtime).
#[derive(Clone)]
pub struct Bucket(Arc<Client>);

impl Bucket {
    /// With this process's credentials. Sends nothing.
    pub fn open(name: &str) -> io::Result<Self> {
        // Shared, so that connections are.
        static OPEN: Mutex<BTreeMap<String, Bucket>> = Mutex::new(BTreeMap::new());
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        if !open.contains_key(name) {
            // Fails only if it has been done before.
            #[expect(deprecated, reason = "the post-quantum provider is a much larger C build")]
            let _ = rustls::crypto::ring::default_provider().install_default();
            let config = Config::load(name, &variable)?;
            open.insert(name.into(), Self(Client::new(config)?.into()));
        }
        Ok(open[name].clone())
    }
}

static ADOPTED: OnceLock<BTreeMap<String, String>> = OnceLock::new();

fn variable(name: &str) -> Option<String> {
    match ADOPTED.get().filter(|variables| !variables.is_empty()) {
        Some(variables) => variables.get(name).cloned(),
        None => std::env::var(name).ok(),
    }
}

/// The variables with which another machine, that lacks this one's profile files, reaches S3 alike.
pub fn resolved_variables() -> io::Result<BTreeMap<String, String>> {
    config::resolve(&variable)
}

/// Makes this process use such variables, if there are any, in place of its own.
pub fn adopt(variables: BTreeMap<String, String>) {
    ADOPTED.get_or_init(|| variables);
}

pub fn open(bucket: &str) -> io::Result<Arc<dyn FileSystem>> {
    Ok(Arc::new(Bucket::open(bucket)?))
}

/// Runs a few of `requests` at a time, until one fails. The results are in any order.
pub async fn in_parallel<T, E>(
    requests: impl IntoIterator<Item = impl Future<Output = Result<T, E>>>,
) -> Result<Vec<T>, E> {
    futures::stream::iter(requests).buffer_unordered(PARALLEL_REQUESTS).try_collect().await
}

/// Makes the lack of an object or an upload no error.
pub fn if_found<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn random() -> u64 {
    getrandom::u64().expect("the system has no random numbers")
}
