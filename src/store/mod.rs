//! The one interface to files, wherever they are.
//!
//! A job's program reads its own machine's files directly. All else it asks of the Millrun process
//! that started it, through a [`Proxy`]: so it links no network code and holds no credentials.

mod concurrent;
pub mod glob;
mod local;
mod proxy;
mod system;
pub mod wire;

use std::collections::BTreeMap;
use std::io;
use std::os::unix::net::{SocketAddr, UnixStream};
use std::sync::{Arc, Mutex, OnceLock};

pub use self::concurrent::ask_all;
pub use self::local::Local;
pub use self::proxy::Proxy;
pub use self::system::{
    Block, Change, Creating, FileSystem, Reading, Space, Status, Upload, changed,
};
use crate::model::Location;
use crate::task::lock;

/// Names the socket on which Millrun serves files to a job's program and to its children.
pub const ENV_FILES: &str = "MILLRUN_FILES";

/// The file system of `location`, as a job's program reaches it.
pub fn of(location: &Location) -> Arc<dyn FileSystem> {
    if location.is_local() { Arc::new(Local) } else { served(location) }
}

/// The file system of `location`, as Millrun serves it. To a task, the local one is its client's.
pub fn served(location: &Location) -> Arc<dyn FileSystem> {
    let Some(open) = OPENER.get() else { return through_socket(location) };
    open(location).unwrap_or_else(|cause| {
        let fail = move || Err(io::Error::other(cause.to_string()));
        Arc::new(Proxy::new(location.clone(), fail))
    })
}

type Opener = fn(&Location) -> io::Result<Arc<dyn FileSystem>>;

static OPENER: OnceLock<Opener> = OnceLock::new();

/// For a job's code that runs within Millrun's own process, and so needs no socket.
pub fn serve_from(open: Opener) {
    OPENER.get_or_init(|| open);
}

pub fn through_socket(location: &Location) -> Arc<dyn FileSystem> {
    static PROXIES: Mutex<BTreeMap<Location, Arc<Proxy>>> = Mutex::new(BTreeMap::new());
    let dial = || {
        let name = std::env::var(ENV_FILES)
            .map_err(|_| io::Error::other("Millrun did not start this program"))?;
        Ok(Box::new(UnixStream::connect_addr(&socket_address(&name)?)?) as _)
    };
    let root = location.with_path("/");
    lock(&PROXIES).entry(root.clone()).or_insert_with(|| Proxy::new(root, dial).into()).clone()
}

/// On Linux the socket is no file, so a process that is killed leaves nothing behind.
pub fn socket_address(name: &str) -> io::Result<SocketAddr> {
    #[cfg(target_os = "linux")]
    return <SocketAddr as std::os::linux::net::SocketAddrExt>::from_abstract_name(name);
    #[cfg(not(target_os = "linux"))]
    return SocketAddr::from_pathname(std::path::Path::new("/tmp").join(name));
}
