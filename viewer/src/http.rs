//! Two routes: the page, and `/ask` for all its questions.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::Viewer;

const SCRIPT: &str = include_str!(concat!(env!("OUT_DIR"), "/main.js"));
const STYLE: &str = include_str!(concat!(env!("OUT_DIR"), "/main.css"));
const PAGE: &str = include_str!("page.html");

impl Viewer {
    /// They are to be served on loopback, under a secret path.
    pub fn routes(self) -> Router {
        let (before, after) = PAGE.split_once("<!-- bundle -->").unwrap_or((PAGE, ""));
        let page = format!("{before}<style>{STYLE}</style><script type=\"module\">{SCRIPT}</script>{after}");
        // The editor writes its styles as it runs. With nowhere to load from, a style can leak nothing.
        let policy = format!(
            "default-src 'none'; script-src 'sha256-{}'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'; \
             base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
            BASE64_STANDARD.encode(Sha256::digest(SCRIPT))
        );
        let show = async move |headers: HeaderMap| {
            let safely = [
                (header::CONTENT_SECURITY_POLICY, policy),
                (header::REFERRER_POLICY, "same-origin".to_owned()),
            ];
            refusal(&headers)
                .unwrap_or_else(|| (safely, sent_as("text/html; charset=utf-8", page)).into_response())
        };
        Router::new().route("/", get(show)).route("/ask", post(ask)).with_state(Arc::new(self))
    }
}

fn sent_as(kind: &'static str, body: String) -> Response {
    let headers = [
        (header::CONTENT_TYPE, kind),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, body).into_response()
}

/// Any other page is kept out, even one on loopback.
fn refusal(headers: &HeaderMap) -> Option<Response> {
    let host = headers.get(header::HOST).map(|host| host.as_bytes());
    let is_own = headers.get(header::ORIGIN)?.as_bytes().strip_prefix(b"http://") == host;
    (!is_own).then(|| (StatusCode::FORBIDDEN, "The Origin must be the viewer's own.\n").into_response())
}

/// A mistake in a query or a setting is an answer like any other, and no failure of the request.
async fn ask(State(viewer): State<Arc<Viewer>>, headers: HeaderMap, body: String) -> Response {
    if let Some(refusal) = refusal(&headers) {
        return refusal;
    }
    let answer =
        move || match serde_json::from_str(&body).map_err(Into::into).and_then(|ask| viewer.answer(ask)) {
            Ok(answer) => format!("{{\"answer\":{answer}}}"),
            Err(error) => json!({ "error": gauntlet_model::redact_urls(&error.to_string()) }).to_string(),
        };
    match tokio::task::spawn_blocking(answer).await {
        Ok(json) => sent_as("application/json", json),
        Err(panic) => (StatusCode::INTERNAL_SERVER_ERROR, panic.to_string()).into_response(),
    }
}
