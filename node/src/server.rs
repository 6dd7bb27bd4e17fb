//! HTTP on loopback. Each endpoint has a path that cannot be guessed, with JSON-RPC there and MCP under `/mcp`.

use std::sync::mpsc::Sender;

use alloy_primitives::hex;
use axum::extract::{DefaultBodyLimit, Request as HttpRequest};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use axum::{Router, middleware};
use gauntlet_chain::{ChainError, net};
use tokio::sync::oneshot;

use crate::{Client, Request, mcp, models, transport};

pub const MAX_BODY_BYTES: usize = 2 << 20;

/// Listens until it is dropped. Answers that are on their way then still go out.
pub struct Server {
    /// One for each endpoint.
    pub urls: Vec<String>,
    _open: oneshot::Sender<()>,
    _sockets: Option<jsonrpsee::server::ServerHandle>,
}

impl Server {
    /// Its requests go to `inbox`.
    pub fn open(endpoints: usize, inbox: &Sender<Request>) -> Result<Self, ChainError> {
        let (stop, sockets) = jsonrpsee::server::stop_channel();
        let routes = (0..endpoints).map(|endpoint| {
            let client = Client::Near(inbox.clone(), endpoint);
            mcp::routes(client.clone())
                .merge(models::routes(client.clone()))
                .merge(transport::routes(client, stop.clone()))
        });
        Ok(Self { _sockets: Some(sockets), ..listen(0, routes)? })
    }
}

/// Serves each router under a secret path of its own. Port 0 is any that is free.
pub fn listen(port: u16, endpoints: impl IntoIterator<Item = Router>) -> Result<Server, ChainError> {
    let failed =
        |error: &dyn std::fmt::Display| ChainError::Engine(format!("could not listen on loopback: {error}"));
    let runtime = net::runtime()?;
    let listener = runtime
        .block_on(tokio::net::TcpListener::bind(("127.0.0.1", port)))
        .map_err(|error| failed(&error))?;
    let address = listener.local_addr().map_err(|error| failed(&error))?;
    let (mut router, mut urls) = (Router::new(), Vec::new());
    for routes in endpoints {
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(|error| failed(&error))?;
        let path = format!("/{}", hex::encode(secret));
        urls.push(format!("http://{address}{path}"));
        router = router.nest(&path, routes);
    }
    let lost =
        || async { (StatusCode::NOT_FOUND, "Use the whole address that Gauntlet gave, with its secret.\n") };
    let router = router
        .fallback(lost)
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn(only_from_here));
    let (open, closed) = oneshot::channel();
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    runtime.spawn(async {
        drop(axum::serve(listener, router).with_graceful_shutdown(async { drop(closed.await) }).await)
    });
    Ok(Server { urls, _open: open, _sockets: None })
}

/// Keeps out web pages, even one whose own name has been pointed at loopback.
async fn only_from_here(request: HttpRequest, next: Next) -> Response {
    let headers = request.headers();
    let is_loopback = |name, scheme: &str| {
        let url =
            reqwest::Url::parse(&format!("{scheme}{}", headers.get(name)?.to_str().unwrap_or_default())).ok();
        Some(url.is_some_and(|url| matches!(url.host_str(), Some("127.0.0.1" | "localhost" | "[::1]"))))
    };
    if is_loopback(header::HOST, "http://") != Some(true) || is_loopback(header::ORIGIN, "") == Some(false) {
        return (StatusCode::FORBIDDEN, "The Host and any Origin must be loopback.\n").into_response();
    }
    next.run(request).await
}
