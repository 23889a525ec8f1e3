//! Signs and sends requests, and repeats those that meet a passing fault.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::StreamExt;
use object_store::aws::AwsAuthorizer;
use object_store::client::HttpRequest;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{CONTENT_LENGTH, HeaderMap};
use reqwest::{Body, Certificate, Method, Response};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::config::Config;
use super::refusal::{self, Fault};
use super::{random, xml};

/// How long a request is repeated while it makes no progress.
const PATIENCE: Duration = Duration::from_secs(120);
/// A server that has never answered is more likely misnamed than busy.
const FIRST_CONTACT_TRIES: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// A body goes out in pieces, to tell a slow connection from a stalled one.
const PIECE_BYTES: usize = 256 << 10;

const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const IN_PATH: &AsciiSet = &IN_QUERY.remove(b'/');

pub struct Request {
    method: Method,
    key: String,
    query: Vec<String>,
    headers: Vec<(&'static str, String)>,
    body: Bytes,
}

impl Request {
    /// An empty `key` stands for the bucket.
    pub fn new(method: Method, key: &str) -> Self {
        Self { method, key: key.into(), query: Vec::new(), headers: Vec::new(), body: Bytes::new() }
    }

    pub fn query(mut self, name: &str, value: impl ToString) -> Self {
        self.query.push(format!("{name}={}", utf8_percent_encode(&value.to_string(), IN_QUERY)));
        self
    }

    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub fn body(self, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..self }
    }
}

pub struct Answer {
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> io::Result<&'a str> {
    headers.get(name).and_then(|value| value.to_str().ok()).ok_or_else(|| xml::malformed(name))
}

pub struct Client {
    config: Config,
    http: reqwest::Client,
    has_answered: AtomicBool,
}

impl Client {
    pub fn new(config: Config) -> io::Result<Self> {
        // Requests in parallel are meant to get a connection each, which HTTP/2 would deny them.
        let builder =
            reqwest::Client::builder().http1_only().redirect(reqwest::redirect::Policy::none());
        let builder = match &config.ca_bundle {
            // Loading the system's certificates takes time.
            _ if config.url.starts_with("http:") => builder.tls_certs_only([]),
            Some(path) => builder.tls_certs_only(certificates(path).map_err(|cause| {
                io::Error::other(format!("cannot read the certificates in {path}: {cause}"))
            })?),
            None => builder,
        };
        let http = builder.build().map_err(|cause| {
            io::Error::other(format!("cannot set up TLS: {:#}", anyhow::Error::from(cause)))
        })?;
        Ok(Self { config, http, has_answered: AtomicBool::new(false) })
    }

    /// How a copy names its source.
    pub fn source(&self, key: &str) -> String {
        format!("/{}/{}", self.config.bucket, utf8_percent_encode(key, IN_PATH))
    }

    /// For answers that are small. The request may take effect more than once.
    pub async fn call(&self, request: Request) -> io::Result<Answer> {
        let mut tries = Tries::new(self);
        loop {
            match tries.call(&request).await {
                Ok(answer) => return Ok(answer),
                Err(fault) => tries.pause_after(fault).await?,
            }
        }
    }

    async fn sign(&self, request: &Request) -> io::Result<reqwest::RequestBuilder> {
        let Request { method, key, query, headers, body } = request;
        // A URL would resolve them, and so name another object.
        if key.split('/').any(|name| name == "." || name == "..") {
            return Err(io::Error::other(format!("the key {key:?} has . or .. for a name")));
        }
        let mut url = format!("{}/{}", self.config.url, utf8_percent_encode(key, IN_PATH));
        if !query.is_empty() {
            url = format!("{url}?{}", query.join("&"));
        }
        let mut signed = HttpRequest::new(body.clone().into());
        *signed.method_mut() = method.clone();
        *signed.uri_mut() = url.parse().map_err(io::Error::other)?;
        for (name, value) in headers {
            signed.headers_mut().insert(*name, value.parse().map_err(io::Error::other)?);
        }
        let credential = self.config.credentials.get_credential().await.map_err(|cause| {
            io::Error::other(format!("cannot get the credentials of this machine's role: {cause}"))
        })?;
        let signer = AwsAuthorizer::new(&credential, "s3", &self.config.region);
        signer.try_authorize(&mut signed, None).map_err(io::Error::other)?;
        Ok(self.http.request(method.clone(), url).headers(signed.into_parts().0.headers))
    }
}

fn certificates(path: &str) -> anyhow::Result<Vec<Certificate>> {
    Ok(Certificate::from_pem_bundle(&std::fs::read(path)?)?)
}

/// The tries at one request, since it last made progress.
pub struct Tries<'a> {
    client: &'a Client,
    failures: u32,
    since: Instant,
    /// Doubles with each stall, since the server may only be slow.
    stall: Duration,
}

impl<'a> Tries<'a> {
    pub fn new(client: &'a Client) -> Self {
        Self { client, failures: 0, since: Instant::now(), stall: client.config.stall }
    }

    /// One try, up to the start of a successful answer.
    pub async fn start(&self, request: &Request) -> Result<Response, Fault> {
        let (mut builder, progress) = (self.client.sign(request).await?, Arc::new(Notify::new()));
        if [Method::PUT, Method::POST].contains(&request.method) {
            let body = in_pieces(request.body.clone(), progress.clone());
            builder = builder.header(CONTENT_LENGTH, request.body.len()).body(body);
        }
        let mut sending = std::pin::pin!(builder.send());
        let mut response = loop {
            tokio::select! {
                biased;
                response = &mut sending => break response?,
                () = progress.notified() => {}
                () = sleep(self.stall) => return Err(Fault::Stalled),
            }
        };
        self.client.has_answered.store(true, Ordering::Relaxed);
        if response.status().is_success() {
            return Ok(response);
        }
        let body = self.read_all(&mut response).await?;
        Err(self.refusal(&response, &body))
    }

    pub async fn read(&self, response: &mut Response) -> Result<Option<Bytes>, Fault> {
        Ok(timeout(self.stall, response.chunk()).await.map_err(|_| Fault::Stalled)??)
    }

    /// Waits until the next try is due, or gives up.
    pub async fn pause_after(&mut self, fault: Fault) -> io::Result<()> {
        let is_unheard = !self.client.has_answered.load(Ordering::Relaxed);
        let (cause, is_doubtful) = match fault {
            Fault::Final(error) => return Err(error),
            Fault::Passing(cause) => (cause, false),
            Fault::Unreachable(cause) => (cause, is_unheard),
            Fault::Stalled => {
                let waited = self.stall;
                self.stall *= 2;
                (format!("silence for {} s", waited.as_secs()), is_unheard)
            }
        };
        self.failures += 1;
        let url = &self.client.config.url;
        if self.since.elapsed() > PATIENCE || is_doubtful && self.failures >= FIRST_CONTACT_TRIES {
            return Err(io::Error::other(format!(
                "{url} has failed {} times in a row: {cause}\n\
                 help: check AWS_ENDPOINT_URL, AWS_REGION and the network",
                self.failures
            )));
        }
        log::debug!("trying {url} again after: {cause}");
        let longest = (FIRST_PAUSE * (1 << (self.failures - 1).min(16))).min(LONGEST_PAUSE);
        // Jittered, so that tasks that were throttled together do not return together.
        sleep(longest.mul_f64(0.25 + 0.75 * (random() as f64 / u64::MAX as f64))).await;
        Ok(())
    }

    async fn call(&self, request: &Request) -> Result<Answer, Fault> {
        let mut response = self.start(request).await?;
        let body = self.read_all(&mut response).await?;
        // A copy or a completion can fail after its status has been sent.
        if request.method != Method::GET
            && xml::parse(&body, |root| Ok(root.tag_name().name() == "Error")).unwrap_or(false)
        {
            return Err(self.refusal(&response, &body));
        }
        Ok(Answer { headers: std::mem::take(response.headers_mut()), body })
    }

    async fn read_all(&self, response: &mut Response) -> Result<Vec<u8>, Fault> {
        let mut body = Vec::new();
        while let Some(piece) = self.read(response).await? {
            body.extend_from_slice(&piece);
        }
        Ok(body)
    }

    fn refusal(&self, response: &Response, body: &[u8]) -> Fault {
        refusal::interpret(&self.client.config, response.status(), response.headers(), body)
    }
}

fn in_pieces(body: Bytes, progress: Arc<Notify>) -> Body {
    let starts = futures::stream::iter((0..body.len()).step_by(PIECE_BYTES));
    Body::wrap_stream(starts.map(move |start| {
        progress.notify_one();
        Ok::<_, Infallible>(body.slice(start..body.len().min(start + PIECE_BYTES)))
    }))
}
