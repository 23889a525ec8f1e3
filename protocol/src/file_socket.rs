//! The socket on which a job's program, and whatever it starts, asks Millrun for files.

use std::io;
use std::sync::Arc;

use millrun::store::socket_address;
use millrun_storage::Gatekeeper;
use tokio::net::UnixListener;
use tokio_util::task::AbortOnDropHandle;

use crate::rpc::RETRY_PAUSE;

/// Takes no more callers once it is dropped.
pub struct FileSocket {
    /// For [`ENV_FILES`](millrun::store::ENV_FILES).
    pub name: String,
    _accepting: AbortOnDropHandle<()>,
}

impl FileSocket {
    pub fn listen(gatekeeper: Arc<Gatekeeper>) -> io::Result<Self> {
        let random = getrandom::u64().map_err(|cause| io::Error::other(cause.to_string()))?;
        let name = format!("millrun-{random:016x}");
        let listener = std::os::unix::net::UnixListener::bind_addr(&socket_address(&name)?)?;
        listener.set_nonblocking(true)?;
        let accepting = tokio::spawn(accept_all(UnixListener::from_std(listener)?, gatekeeper));
        Ok(Self { name, _accepting: AbortOnDropHandle::new(accepting) })
    }
}

async fn accept_all(listener: UnixListener, gatekeeper: Arc<Gatekeeper>) {
    loop {
        if let Err(cause) = accept(&listener, gatekeeper.clone()).await {
            // Most likely out of descriptors, which takes a moment to pass.
            log::warn!("cannot serve files to a task: {cause}");
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }
}

async fn accept(listener: &UnixListener, gatekeeper: Arc<Gatekeeper>) -> io::Result<()> {
    let (stream, _) = listener.accept().await?;
    // Anyone on this machine can connect, and this process lends its credentials.
    if stream.peer_cred()?.uid() == rustix::process::geteuid().as_raw() {
        let mut stream = stream.into_std()?;
        stream.set_nonblocking(false)?;
        std::thread::Builder::new()
            .spawn(move || millrun_storage::serve(&mut stream, &*gatekeeper))?;
    }
    Ok(())
}
