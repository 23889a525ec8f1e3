//! Who may see and who may change things.
//!
//! There are no cookies. A browser sends those to every port of a host, so any other user of the
//! machine could collect them, and it sends them on behalf of other sites. A page keeps its token in
//! its origin's storage, and its script adds it to each request.

use axum::extract::{Query, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use millrun_protocol::net::Credentials;
use serde::Deserialize;

use super::connections::Seat;
use crate::{Refusal, pages};

/// Each is a one-way function of the cluster secret, and says nothing of the other.
#[derive(Clone)]
pub struct Tokens {
    /// For pages, logs, the API's reports and metrics.
    pub view: String,
    /// Also for killing, draining and the like. Nothing over HTTP submits a job.
    pub control: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    View,
    Control,
}

/// The address that opens `url` for a holder of `token`.
pub fn link(url: &str, token: &str) -> String {
    format!("{url}{}token={token}", if url.contains('?') { '&' } else { '?' })
}

impl Tokens {
    pub fn of(credentials: &Credentials) -> Self {
        Self { view: credentials.token("view"), control: credentials.token("control") }
    }

    fn access(&self, offered: &str) -> Option<Access> {
        // Hashes compare in constant time.
        let offered = blake3::hash(offered.as_bytes());
        let known = [(&self.view, Access::View), (&self.control, Access::Control)];
        let found = known.into_iter().find(|(token, _)| blake3::hash(token.as_bytes()) == offered);
        found.map(|(_, access)| access)
    }

    fn admit(&self, request: &Request) -> Result<Access, Refusal> {
        let is_change = !request.method().is_safe();
        // Any site can make a browser post to an address, but not with a header of its choice.
        let in_address = || token_in_address(request).filter(|_| !is_change);
        let Some(offered) = token_in_header(request).or_else(in_address) else {
            return Err((StatusCode::UNAUTHORIZED, NO_TOKEN.into()));
        };
        let access = self.access(&offered).ok_or((StatusCode::UNAUTHORIZED, WRONG_TOKEN.into()))?;
        match access {
            _ if is_change && is_from_another_site(request) => {
                Err((StatusCode::FORBIDDEN, "another site's page may change nothing here".into()))
            }
            Access::View if is_change => Err((StatusCode::FORBIDDEN, VIEW_ONLY.into())),
            _ => Ok(access),
        }
    }
}

const NO_TOKEN: &str = "this needs a token\n\
    help: `millrun cluster ui` prints a link with one; programs send `Authorization: Bearer TOKEN`";
const WRONG_TOKEN: &str = "this token is not one of this cluster's\n\
    help: `millrun cluster ui` prints a link with the right one";
const VIEW_ONLY: &str = "this token is only for viewing\n\
    help: `millrun cluster ui --control` prints a link that may change things";

fn token_in_header(request: &Request) -> Option<String> {
    let value = request.headers().get(header::AUTHORIZATION)?.to_str().ok()?;
    let (scheme, token) = value.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().into())
}

fn token_in_address(request: &Request) -> Option<String> {
    #[derive(Deserialize)]
    struct Offer {
        token: String,
    }
    Query::<Offer>::try_from_uri(request.uri()).ok().map(|offer| offer.0.token)
}

/// Browsers say so themselves. Older ones only name the page's origin, and other programs neither.
fn is_from_another_site(request: &Request) -> bool {
    let header = |name: &str| request.headers().get(name).map(|it| it.to_str().unwrap_or_default());
    match (header("sec-fetch-site"), header("origin")) {
        (Some(site), _) => site != "same-origin",
        (None, Some(origin)) => {
            origin.split_once("://").is_none_or(|(_, host)| Some(host) != header("host"))
        }
        (None, None) => false,
    }
}

/// The response carries the [`Access`] that was granted.
pub async fn check(State(tokens): State<Tokens>, request: Request, next: Next) -> Response {
    match tokens.admit(&request) {
        Ok(access) => {
            request.extensions().get::<Seat>().iter().for_each(|seat| seat.upgrade());
            let mut response = next.run(request).await;
            response.extensions_mut().insert(access);
            response
        }
        Err(refusal) => ([(header::WWW_AUTHENTICATE, "Bearer")], refusal).into_response(),
    }
}

/// Tells browsers to run only our script, and to keep, pass on and embed nothing.
pub async fn confine(mut response: Response) -> Response {
    let rules = [
        (header::CONTENT_SECURITY_POLICY, pages::SERVED_POLICY.as_str()),
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    response.headers_mut().extend(rules.map(|(name, rule)| (name, HeaderValue::from_static(rule))));
    response
}
