//! Serves a job's local input and output, and nothing else, to workers that do not have them.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::Component;
use std::sync::{Arc, Once};

use millrun::model::{JobId, Location};
use millrun::store::FileSystem;
use millrun::store::wire::{Request, Verb};
use millrun_protocol::data::{DataConnection, StagingRequest};
use millrun_protocol::job::JobSpec;
use millrun_protocol::net::Endpoint;
use millrun_protocol::rpc::RETRY_PAUSE;
use millrun_storage::{Destination, Posix};
use tokio_util::task::AbortOnDropHandle;

/// What the workers may use.
pub struct Loan {
    inputs: BTreeSet<Location>,
    destination: Destination,
    /// For the input, and for the output.
    notices: [Once; 2],
}

impl Loan {
    pub fn new(spec: &JobSpec, destination: Destination) -> Self {
        let files = spec.splits.iter().flat_map(|it| it.ranges).flat_map(|it| it.file);
        let inputs = files.filter(|it| it.location.is_local()).map(|it| it.location);
        Self { inputs: inputs.collect(), destination, notices: [Once::new(), Once::new()] }
    }

    /// Whether the job has any path that a worker might not see.
    pub fn is_needed(&self) -> bool {
        !self.inputs.is_empty() || self.destination.output.is_local()
    }

    /// Lasts until the result is dropped, through any restart of the JobTracker.
    pub fn offer(self, jobtracker: Endpoint) -> Option<AbortOnDropHandle<()>> {
        let is_needed = self.is_needed();
        let (job, loan) = (self.destination.job, Arc::new(self));
        let offering = async move {
            loop {
                let loan = loan.clone();
                let serve = |connection: DataConnection| {
                    let mut channel = connection.into_blocking();
                    std::thread::Builder::new().spawn(move || {
                        millrun_storage::serve(&mut channel, &move |request| loan.admit(request));
                    })
                };
                if await_caller(job, &jobtracker).await.and_then(serve).is_err() {
                    tokio::time::sleep(RETRY_PAUSE).await;
                }
            }
        };
        is_needed.then(|| AbortOnDropHandle::new(tokio::spawn(offering)))
    }

    fn admit(&self, request: &Request) -> io::Result<Arc<dyn FileSystem>> {
        if !self.allows(request) {
            let text = "the client serves only its job's input and output";
            return Err(io::Error::new(ErrorKind::PermissionDenied, text));
        }
        let Request { location, verb } = request;
        let notice = match verb {
            // A file that has changed is refused, wherever the worker is.
            Verb::Open(reading) => (Posix.stat(location.path()).ok().map(|it| it.tag)
                == reading.tag)
                .then_some((0, "serving the input")),
            Verb::Create(_) => Some((1, "receiving the output")),
            _ => None,
        };
        if let Some((which, doing)) = notice {
            self.notices[which].call_once(|| {
                say!("note: a worker cannot see this machine's files, so this client is {doing}; keep it running");
            });
        }
        Ok(Arc::new(Posix))
    }

    fn allows(&self, Request { location, verb }: &Request) -> bool {
        let (hidden, output) = (self.destination.hidden_dir(), &self.destination.output);
        let is_within = |place: &Location, dir: &Location| {
            dir.is_local()
                && place.is_local()
                && place.path().strip_prefix(dir.path()).is_ok_and(|rest| {
                    rest.components().all(|part| matches!(part, Component::Normal(_)))
                })
        };
        match verb {
            Verb::Open(_) => self.inputs.contains(location),
            Verb::Stat => is_within(location, &hidden) || is_within(location, output),
            Verb::Sync if Some(location.path()) == hidden.path().parent() => hidden.is_local(),
            Verb::Rename { to, replace: false } if to == output => is_within(location, &hidden),
            Verb::Rename { to, .. } => is_within(location, &hidden) && is_within(to, &hidden),
            Verb::List
            | Verb::Create(_)
            | Verb::Mkdir { .. }
            | Verb::Remove { .. }
            | Verb::Sync => is_within(location, &hidden),
            _ => false,
        }
    }
}

async fn await_caller(job: JobId, jobtracker: &Endpoint) -> io::Result<DataConnection> {
    let mut connection = DataConnection::open(jobtracker).await.map_err(io::Error::other)?;
    connection.send(&StagingRequest::OfferFiles(job)).await?;
    connection.receive::<()>().await.map(|()| connection)
}

#[cfg(test)]
mod tests {
    use millrun::store::{Creating, Reading};

    use super::*;

    #[test]
    fn only_the_jobs_own_paths_are_served() {
        let at = |path| Location::local_root().with_path(path);
        let destination = Destination { output: at("/data/out"), job: JobId::default() };
        let notices = [Once::new(), Once::new()];
        let loan = Loan { inputs: [at("/data/in/a")].into(), destination, notices };
        let open = || Verb::Open(Reading::from(0));
        let create = || Verb::Create(Creating { overwrite: true, parents: true });
        let rename = |to| Verb::Rename { to: at(to), replace: false };
        let cases = [
            ("/data/in/a", open(), true),
            ("/data/in/b", open(), false),
            ("/data/in/a", create(), false),
            ("/data/in", Verb::List, false),
            ("/data/.millrun-job_0_0000/x", create(), true),
            ("/data/.millrun-job_0_0000/../x", create(), false),
            ("/data/.millrun-job_0_0000/x", rename("/data/out"), true),
            ("/data/.millrun-job_0_0000/x", rename("/data/other"), false),
            ("/data/in/a", rename("/data/.millrun-job_0_0000/x"), false),
            ("/data/out", Verb::Remove { recursive: true }, false),
        ];
        for (path, verb, is_allowed) in cases {
            let request = Request { location: at(path), verb };
            assert_eq!(loan.allows(&request), is_allowed, "{request:?}");
        }
    }
}
