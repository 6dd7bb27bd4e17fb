//! The HTTP client and the runtime that all networking shares.

use std::sync::OnceLock;
use std::time::Duration;

use reqwest::Url;
use tokio::runtime::Runtime;

use crate::ChainError;

/// A client for one endpoint.
pub fn client(url: &Url, timeout: Duration) -> Result<reqwest::Client, ChainError> {
    let mut builder =
        reqwest::Client::builder().timeout(timeout).redirect(reqwest::redirect::Policy::custom(|attempt| {
            // A key in a header of its own would follow a redirect to any host.
            let is_near = attempt.previous().len() < 5
                && attempt.previous().first().is_some_and(|first| first.host() == attempt.url().host());
            if is_near { attempt.follow() } else { attempt.stop() }
        }));
    choose_tls();
    if url.scheme() == "http" {
        // Spares reading the system's certificates.
        builder = builder.tls_certs_only([]);
    }
    if matches!(url.host_str(), Some("127.0.0.1" | "localhost" | "[::1]")) {
        builder = builder.no_proxy();
    }
    builder.build().map_err(|error| ChainError::Engine(describe(error)))
}

/// Must come before any HTTP client is built.
pub fn choose_tls() {
    // An error means that the embedding program has chosen a provider already.
    #[allow(deprecated, reason = "ring lacks only post-quantum key exchange, and builds minutes sooner")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// The innermost cause, which never holds the URL.
pub fn describe(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return "the request timed out".to_owned();
    }
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

/// The runtime under all networking. Offline runs never start it.
pub fn runtime() -> Result<&'static Runtime, ChainError> {
    static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();
    let runtime = RUNTIME.get_or_init(|| tokio::runtime::Builder::new_multi_thread().enable_all().build());
    runtime.as_ref().map_err(|error| ChainError::Engine(format!("could not start networking: {error}")))
}
