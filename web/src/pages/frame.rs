//! What stands around each page. The style and the script are inside it, so that a page needs no
//! second request and a report no second file.

use std::sync::LazyLock;

use askama::Template;
use axum::Json;
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{SHA256, digest};

use crate::server::Access;

const STYLE: &str = include_str!("../../assets/style.css");
const SCRIPT: &str = include_str!("../../assets/live.js");

/// Nothing is loaded from anywhere, and no script runs.
const REPORT_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

pub static SERVED_POLICY: LazyLock<String> = LazyLock::new(|| {
    let hash = BASE64_STANDARD.encode(digest(&SHA256, SCRIPT.as_bytes()));
    format!(
        "{REPORT_POLICY}; script-src 'sha256-{hash}'; connect-src 'self'; form-action 'self'; \
         base-uri 'none'; frame-ancestors 'none'"
    )
});

#[derive(Clone, Template)]
#[template(path = "frame.html")]
pub struct Page {
    title: String,
    /// The address of the entry in the menu that it belongs to.
    section: &'static str,
    body: String,
    /// Whether it may still change.
    is_live: bool,
    /// Without it there is no menu.
    access: Option<Access>,
    is_served: bool,
}

#[derive(Template)]
#[template(path = "refusal.html")]
struct RefusalView<'a> {
    title: &'a str,
    cause: &'a str,
    help: &'a str,
    wants_token: bool,
}

pub fn render(template: &impl Template) -> String {
    template.render().expect("the templates print only what cannot fail")
}

impl Page {
    pub fn new(title: impl ToString, section: &'static str, body: String) -> Self {
        Self {
            title: title.to_string(),
            section,
            body,
            is_live: true,
            access: None,
            is_served: true,
        }
    }

    pub fn live_if(self, is_live: bool) -> Self {
        Self { is_live, ..self }
    }

    pub fn into_file(self) -> String {
        render(&Self { is_live: false, is_served: false, ..self })
    }

    fn is_in(&self, section: &str) -> bool {
        self.section == section
    }

    fn of_refusal(status: StatusCode, reason: &str) -> Self {
        let wants_token = status == StatusCode::UNAUTHORIZED;
        let title = if wants_token { Some("Sign in") } else { status.canonical_reason() };
        let title = title.unwrap_or_default();
        let (cause, help) = reason.split_once("\nhelp: ").unwrap_or((reason, ""));
        let view = RefusalView { title, cause, help, wants_token };
        Self::new(title, "", render(&view)).live_if(status.is_server_error())
    }
}

/// [`frame`] finishes it.
impl IntoResponse for Page {
    fn into_response(self) -> Response {
        axum::Extension(self).into_response()
    }
}

/// Frames pages. Turns every refusal, whoever made it, into a page or into JSON.
pub async fn frame(request: Request, next: Next) -> Response {
    let accepted = request.headers().get(header::ACCEPT).and_then(|value| value.to_str().ok());
    let wants_page = accepted.is_some_and(|kinds| kinds.contains("text/html"));
    let (mut head, body) = next.run(request).await.into_parts();
    let page = match head.extensions.remove::<Page>() {
        Some(page) => Ok(page),
        None if head.status.is_success() => return Response::from_parts(head, body),
        None => {
            let reason = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
            let reason = match String::from_utf8_lossy(&reason) {
                reason if reason.is_empty() => head.status.to_string(),
                reason => reason.into_owned(),
            };
            if wants_page { Ok(Page::of_refusal(head.status, &reason)) } else { Err(reason) }
        }
    };
    head.headers.remove(header::CONTENT_LENGTH);
    head.headers.remove(header::CONTENT_TYPE);
    match page {
        Ok(page) => {
            let page = Page { access: head.extensions.get().copied(), ..page };
            (head, Html(render(&page))).into_response()
        }
        Err(reason) => (head, Json(serde_json::json!({ "error": reason }))).into_response(),
    }
}
