//! What a server's refusal means, and whether to ask again.

use std::io::{self, ErrorKind};

use reqwest::StatusCode;
use reqwest::header::HeaderMap;

use super::config::Config;
use super::xml;

/// Why one try has failed.
pub enum Fault {
    /// Throttling, or a connection that broke.
    Passing(String),
    Stalled,
    Unreachable(String),
    Final(io::Error),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Final(error)
    }
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        let is_unreachable = error.is_connect();
        let cause = anyhow::Error::from(error).root_cause().to_string();
        if is_unreachable { Self::Unreachable(cause) } else { Self::Passing(cause) }
    }
}

/// Shows only the code and the message of `body`, whose other parts may echo credentials.
///
/// A condition that does not hold is `AlreadyExists`, and a range past the end is `UnexpectedEof`.
pub fn interpret(config: &Config, status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Fault {
    let Config { bucket, region, .. } = config;
    let field = |name| xml::parse(body, |root| Ok(xml::text(root, name)?.to_owned())).ok();
    let code = field("Code").unwrap_or_else(|| status.to_string());
    let said = field("Message").map_or(code.clone(), |message| format!("{code}: {message}"));
    let home = headers.get("x-amz-bucket-region").and_then(|value| value.to_str().ok());
    let (kind, message) = match (status.as_u16(), &*code) {
        (408 | 429 | 500 | 502..=504, _)
        | (_, "SlowDown" | "InternalError" | "ServiceUnavailable" | "RequestTimeout")
        | (_, "ConditionalRequestConflict" | "OperationAborted") => return Fault::Passing(said),
        (_, "NoSuchBucket") => (
            ErrorKind::Other,
            format!(
                "there is no bucket named {bucket}\nhelp: check its name, and AWS_ENDPOINT_URL"
            ),
        ),
        (301 | 307 | 400, _) if let Some(home) = home.filter(|home| home != region) => (
            ErrorKind::Other,
            format!("bucket {bucket} is not in {region}\nhelp: set AWS_REGION={home}"),
        ),
        (401 | 403, _) | (_, "ExpiredToken" | "InvalidToken") => (
            ErrorKind::PermissionDenied,
            format!(
                "S3 denies access ({said})\n\
                 help: check the AWS credentials, and what they may do in bucket {bucket}"
            ),
        ),
        (404, "NoSuchUpload") => (ErrorKind::NotFound, "its upload has been aborted".into()),
        (404, _) => (ErrorKind::NotFound, "there is no such object".into()),
        (412, _) => (ErrorKind::AlreadyExists, "another object of that name exists".into()),
        (416, _) => (ErrorKind::UnexpectedEof, said),
        _ => (ErrorKind::Other, format!("S3 refuses ({said})")),
    };
    Fault::Final(io::Error::new(kind, message))
}
