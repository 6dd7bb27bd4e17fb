//! HTTP on loopback. Each endpoint has a path that cannot be guessed, with JSON-RPC there and MCP under `/mcp`.

use std::sync::mpsc::Sender;

use alloy_primitives::hex;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Request as HttpRequest};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::serve::ListenerExt;
use axum::{Router, middleware};
use gauntlet_agents::llm::calls::exact_json;
use gauntlet_chain::{ChainError, net};
use gauntlet_model::text::decode;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::{Client, Request, RpcError, mcp};

pub const MAX_BODY_BYTES: usize = 2 << 20;
const MAX_BATCH: usize = 1_000;

/// Listens until it is dropped. Answers that are on their way then still go out.
pub struct Server {
    /// One for each endpoint.
    pub urls: Vec<String>,
    _open: oneshot::Sender<()>,
}

impl Server {
    /// Its requests go to `inbox`.
    pub fn open(endpoints: usize, inbox: &Sender<Request>) -> Result<Self, ChainError> {
        let routes = (0..endpoints).map(|endpoint| {
            let client = Client::Near(inbox.clone(), endpoint);
            let rpc = post({
                let client = client.clone();
                |body: Bytes| async move {
                    ([(header::CONTENT_TYPE, "application/json")], reply_to(&client, &body).await.to_string())
                }
            });
            let no_sockets = || async {
                (
                    StatusCode::METHOD_NOT_ALLOWED,
                    "POST JSON-RPC here. There is no WebSocket, and so no eth_subscribe.\n",
                )
            };
            mcp::routes(client).route("/", rpc.get(no_sockets))
        });
        listen(0, routes)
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
    let router =
        router.layer(DefaultBodyLimit::max(MAX_BODY_BYTES)).layer(middleware::from_fn(only_from_here));
    let (open, closed) = oneshot::channel();
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    runtime.spawn(async {
        drop(axum::serve(listener, router).with_graceful_shutdown(async { drop(closed.await) }).await)
    });
    Ok(Server { urls, _open: open })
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

async fn reply_to(client: &Client, body: &[u8]) -> Value {
    match exact_json(&decode(body)) {
        Err(error) => refusal(&Value::Null, &RpcError::new(-32700, format!("the body is not JSON: {error}"))),
        Ok(Value::Array(batch)) if !(1..=MAX_BATCH).contains(&batch.len()) => refusal(
            &Value::Null,
            &RpcError::new(RpcError::BAD_REQUEST, format!("a batch has from 1 to {MAX_BATCH} requests")),
        ),
        Ok(Value::Array(batch)) => {
            let mut replies = Vec::new();
            for request in &batch {
                replies.push(reply_to_one(client, request).await);
            }
            replies.into()
        }
        Ok(request) => reply_to_one(client, &request).await,
    }
}

async fn reply_to_one(client: &Client, request: &Value) -> Value {
    let answer = match request["method"].as_str() {
        Some(method) => client.ask(method, request["params"].clone()).await,
        None => Err(RpcError::new(RpcError::BAD_REQUEST, "a request has a `method`")),
    };
    answer.map_or_else(
        |error| refusal(&request["id"], &error),
        |result| json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }),
    )
}

fn refusal(id: &Value, error: &RpcError) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": error })
}
