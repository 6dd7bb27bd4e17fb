//! One exchange of JSON-RPC over HTTP, for synchronous callers.
//!
//! alloy supplies the wire types. Its HTTP transport is not used, because that hides the status of a
//! reply whose body is a JSON-RPC error, and a spent quota (402) must be told from a throttle.

use std::sync::OnceLock;
use std::time::Duration;

use alloy_json_rpc::{Id, Request, ResponsePacket};
use reqwest::Url;
use serde_json::Value;
use tokio::runtime::Runtime;

use crate::ChainError;

/// A method and its parameters.
pub(crate) type Question = (&'static str, Value);

pub(crate) struct Reply {
    pub status: u16,
    pub retry_after: Option<Duration>,
    /// Nothing if the body is not JSON-RPC. Ids are the questions' positions.
    pub packet: Option<ResponsePacket<Value, Value>>,
}

pub(crate) struct Endpoint {
    client: reqwest::Client,
    url: Url,
}

impl Endpoint {
    pub fn new(url: Url, timeout: Duration) -> Result<Self, ChainError> {
        let mut builder = reqwest::Client::builder().timeout(timeout);
        // An error means that the embedding program has chosen a provider already.
        #[allow(deprecated, reason = "ring lacks only post-quantum key exchange, and builds minutes sooner")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        if url.scheme() == "http" {
            // Spares reading the system's certificates.
            builder = builder.tls_certs_only([]);
        }
        if matches!(url.host_str(), Some("127.0.0.1" | "localhost" | "[::1]")) {
            builder = builder.no_proxy();
        }
        let client = builder.build().map_err(|error| ChainError::Engine(describe(error)))?;
        Ok(Self { client, url })
    }

    /// Sends one question, or several as a batch. The error is why no whole reply came.
    pub fn exchange(&self, questions: &[&Question]) -> Result<Reply, String> {
        let requests: Vec<_> = (0..)
            .zip(questions)
            .map(|(id, (method, params))| Request::new(*method, Id::Number(id), params))
            .collect();
        let post = self.client.post(self.url.clone());
        let post = if let [single] = requests.as_slice() { post.json(single) } else { post.json(&requests) };
        runtime().map_err(|error| error.to_string())?.block_on(async {
            let response = post.send().await.map_err(describe)?;
            let status = response.status().as_u16();
            let wait = response.headers().get(reqwest::header::RETRY_AFTER);
            let retry_after =
                wait.and_then(|wait| wait.to_str().ok()?.trim().parse().ok()).map(Duration::from_secs);
            let body = response.bytes().await.map_err(describe)?;
            Ok(Reply { status, retry_after, packet: serde_json::from_slice(&body).ok() })
        })
    }
}

/// The innermost cause, which never holds the URL.
fn describe(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return "the request timed out".to_owned();
    }
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

/// The runtime under all of this crate's networking. Offline runs never start it.
pub(crate) fn runtime() -> Result<&'static Runtime, ChainError> {
    static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();
    let runtime = RUNTIME.get_or_init(|| tokio::runtime::Builder::new_multi_thread().enable_all().build());
    runtime.as_ref().map_err(|error| ChainError::Engine(format!("could not start networking: {error}")))
}
