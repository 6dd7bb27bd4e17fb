//! JSON-RPC over HTTP and WebSockets, by jsonrpsee. Every call is handed to a [`Client`].

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::Request as HttpRequest;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use gauntlet_agents::llm::calls::exact_json;
use gauntlet_model::text::decode;
use jsonrpsee::core::middleware::{Batch, BatchEntry, Notification, RpcServiceBuilder, RpcServiceT};
use jsonrpsee::server::middleware::rpc::RpcService;
use jsonrpsee::server::{
    BatchRequestConfig, BatchResponseBuilder, IdProvider, MethodResponse, Methods, PendingSubscriptionSink,
    ResponsePayload, RpcModule, ServerConfig, StopHandle,
};
use jsonrpsee::types::{ErrorObjectOwned, Params, Request, SubscriptionId};
use serde_json::{Value, json};
use tower_service::Service;

use crate::rpc::{NEWS, SUBSCRIBE};
use crate::{Client, MAX_BODY_BYTES, RpcError};

const MAX_BATCH: u32 = 1_000;
const MAX_REPLY_BYTES: usize = 512 << 20;
const MAX_SUBSCRIPTIONS: u32 = 100;

/// Serves at `/`, until `stop` says to close the sockets.
pub(crate) fn routes(client: Client, stop: StopHandle) -> Router {
    let endpoint = Endpoint { subscriptions: subscriptions(client.clone()), client, stop };
    let sockets = endpoint.clone();
    let open_socket = |request: HttpRequest| async move {
        if request.headers().contains_key(header::UPGRADE) {
            sockets.serve(request).await
        } else {
            (StatusCode::METHOD_NOT_ALLOWED, "POST JSON-RPC here, or open a WebSocket.\n").into_response()
        }
    };
    let post = |headers: HeaderMap, body: Bytes| async move {
        match tidied(&body) {
            Ok(body) => endpoint.serve(posted(headers, &body)).await,
            Err(error) => {
                let reply = json!({ "jsonrpc": "2.0", "id": null, "error": error });
                ([(header::CONTENT_TYPE, "application/json")], reply.to_string()).into_response()
            }
        }
    };
    Router::new().route("/", get(open_socket).post(post))
}

/// People who type a request leave out its `jsonrpc` and its `id`, and still want an answer.
fn tidied(body: &[u8]) -> Result<Value, RpcError> {
    let mut body = exact_json(&decode(body))
        .map_err(|error| RpcError::new(-32700, format!("the body is not JSON: {error}")))?;
    let requests = match &mut body {
        Value::Array(batch) if !(1..=MAX_BATCH as usize).contains(&batch.len()) => {
            return Err(RpcError::new(
                RpcError::BAD_REQUEST,
                format!("a batch has from 1 to {MAX_BATCH} requests"),
            ));
        }
        Value::Array(batch) => batch.as_mut_slice(),
        one if one["method"].is_string() => std::slice::from_mut(one),
        _ => return Err(RpcError::new(RpcError::BAD_REQUEST, "a request has a `method`")),
    };
    for request in requests.iter_mut().filter_map(Value::as_object_mut) {
        request.insert("jsonrpc".to_owned(), "2.0".into());
        request.entry("id").or_insert(Value::Null);
    }
    Ok(body)
}

fn posted(mut headers: HeaderMap, body: &Value) -> HttpRequest {
    headers.remove(header::CONTENT_LENGTH);
    headers.insert(header::CONTENT_TYPE, header::HeaderValue::from_static("application/json"));
    let mut request = HttpRequest::new(Body::from(body.to_string()));
    (*request.method_mut(), *request.headers_mut()) = (Method::POST, headers);
    request
}

#[derive(Clone)]
struct Endpoint {
    client: Client,
    subscriptions: Methods,
    stop: StopHandle,
}

impl Endpoint {
    async fn serve(self, request: HttpRequest) -> Response {
        let is_socket = request.method() == Method::GET;
        let user_agent: Option<Arc<str>> =
            request.headers().get(header::USER_AGENT).and_then(|name| name.to_str().ok()).map(Arc::from);
        let client = self.client;
        let forward =
            move |inner| Forward { inner, client: client.clone(), user_agent: user_agent.clone(), is_socket };
        let config = ServerConfig::builder()
            // A body has been held to the limit already, and tidying may have added to it.
            .max_request_body_size(if is_socket { MAX_BODY_BYTES as u32 } else { u32::MAX })
            .max_response_body_size(MAX_REPLY_BYTES as u32)
            .max_subscriptions_per_connection(MAX_SUBSCRIPTIONS)
            .set_batch_request_config(BatchRequestConfig::Limit(MAX_BATCH))
            .set_id_provider(HexIds::default());
        let mut service = jsonrpsee::server::Server::builder()
            .set_config(config.build())
            .set_rpc_middleware(RpcServiceBuilder::new().layer_fn(forward))
            .to_service_builder()
            .connection_id(next_connection())
            .build(self.subscriptions, self.stop);
        match service.call(request).await {
            Ok(response) => response.map(Body::new),
            Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
        }
    }
}

/// A subscription is known by its connection and its id.
fn next_connection() -> u32 {
    static COUNT: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
    COUNT.fetch_add(1, Ordering::Relaxed)
}

#[derive(Debug, Default)]
struct HexIds(AtomicU64);

impl IdProvider for HexIds {
    fn next_id(&self) -> SubscriptionId<'static> {
        format!("{:#x}", self.0.fetch_add(1, Ordering::Relaxed) + 1).into()
    }
}

/// Leaves subscriptions to jsonrpsee, and passes every other call on, so that an unknown one is told what to use.
#[derive(Clone)]
struct Forward {
    inner: RpcService,
    client: Client,
    user_agent: Option<Arc<str>>,
    is_socket: bool,
}

fn params_of(params: &Params) -> Result<Value, RpcError> {
    exact_json(params.as_str().unwrap_or("null")).map_err(|error| RpcError::new(RpcError::BAD_PARAMS, error))
}

impl From<RpcError> for ErrorObjectOwned {
    fn from(RpcError { code, message, data }: RpcError) -> Self {
        Self::owned(code as i32, message, Some(data).filter(|data| !data.is_null()))
    }
}

impl RpcServiceT for Forward {
    type MethodResponse = MethodResponse;
    type NotificationResponse = MethodResponse;
    type BatchResponse = MethodResponse;

    fn call<'a>(&self, request: Request<'a>) -> impl Future<Output = MethodResponse> + Send + 'a {
        let Self { inner, client, user_agent, is_socket } = self.clone();
        async move {
            if is_socket && matches!(request.method_name(), "eth_subscribe" | "eth_unsubscribe") {
                return inner.call(request).await;
            }
            let answer = match params_of(&request.params()) {
                Ok(params) => client.ask_as(user_agent, request.method_name(), params).await,
                Err(error) => Err(error),
            };
            match answer {
                Ok(result) => {
                    MethodResponse::response(request.id, ResponsePayload::success(result), MAX_REPLY_BYTES)
                }
                Err(error) => MethodResponse::error(request.id, ErrorObjectOwned::from(error)),
            }
        }
    }

    fn batch<'a>(&self, batch: Batch<'a>) -> impl Future<Output = MethodResponse> + Send + 'a {
        let forward = self.clone();
        async move {
            let mut replies = BatchResponseBuilder::new_with_limit(MAX_REPLY_BYTES);
            for entry in batch {
                let reply = match entry {
                    Ok(BatchEntry::Call(request)) => forward.call(request).await,
                    Ok(BatchEntry::Notification(_)) => continue,
                    Err(malformed) => {
                        let (error, id) = malformed.into_parts();
                        MethodResponse::error(id, error)
                    }
                };
                if let Err(too_large) = replies.append(reply) {
                    return too_large;
                }
            }
            MethodResponse::from_batch(replies.finish())
        }
    }

    fn notification<'a>(&self, notice: Notification<'a>) -> impl Future<Output = MethodResponse> + Send + 'a {
        self.inner.notification(notice)
    }
}

fn subscriptions(client: Client) -> Methods {
    let mut module = RpcModule::new(client);
    // It fails only for a name that is taken.
    let _ = module.register_subscription(
        "eth_subscribe",
        "eth_subscription",
        "eth_unsubscribe",
        |params, pending, client, _| async move { relay_news(&client, params_of(&params), pending).await },
    );
    module.into()
}

/// A subscription is a filter whose next changes are always being waited for.
async fn relay_news(client: &Client, params: Result<Value, RpcError>, pending: PendingSubscriptionSink) {
    let filter = match async { client.ask(SUBSCRIBE, params?).await }.await {
        Ok(id) => json!([id]),
        Err(error) => return pending.reject(error).await,
    };
    if let Ok(sink) = pending.accept().await {
        let relay = async {
            while let Ok(Value::Array(news)) = client.ask(NEWS, filter.clone()).await {
                for item in news.iter().filter_map(|item| serde_json::value::to_raw_value(item).ok()) {
                    // It fails only once the sink is closed, which ends this.
                    let _ = sink.send(item).await;
                }
            }
        };
        tokio::select! { () = relay => {}, () = sink.closed() => {} }
    }
    let _ = client.ask("eth_uninstallFilter", filter).await;
}
