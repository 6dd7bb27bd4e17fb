//! The loopback proxy through which a program's own calls to a model reach the episode.

use axum::Router;
use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use gauntlet_agents::llm::{Relay, Relayed};
use gauntlet_agents::{Stop, Turn};
use gauntlet_chain::ChainError;
use gauntlet_model::text::decode;
use serde_json::json;

use crate::{Client, Request, RpcError};

/// Under an endpoint's own path.
pub(crate) const PATH: &str = "/models";
pub(crate) const METHOD: &str = "gauntlet_model";
/// As much as the makers' own APIs take.
const MAX_BODY_BYTES: usize = 32 << 20;

pub(crate) fn routes(client: Client) -> Router {
    let forward = |uri: Uri, headers: HeaderMap, body: Bytes| async move {
        let headers: Vec<_> =
            headers.iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?))).collect();
        let path = uri.to_string();
        let answer = client.ask(METHOD, json!([path.strip_prefix(PATH), headers, decode(&body)])).await;
        match answer.map(serde_json::from_value) {
            Ok(Ok((status, content_type, body))) => response(status, content_type, body),
            Ok(Err(error)) => refusal(&error.to_string()),
            Err(error) => refusal(&error.message),
        }
    };
    Router::new()
        .route(&format!("{PATH}/{{*path}}"), any(forward))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
}

fn response(status: u16, content_type: String, body: String) -> Response {
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
    (status, [(header::CONTENT_TYPE, content_type)], body).into_response()
}

/// With a status that no client tries again after.
fn refusal(why: &str) -> Response {
    response(400, "application/json".to_owned(), json!({ "error": { "message": why } }).to_string())
}

pub(crate) fn answer(relay: &Relay, turn: &mut Turn, request: Request) -> Result<(), Stop> {
    let Ok((path, headers, body)) =
        serde_json::from_value::<(String, Vec<(String, String)>, String)>(request.params.clone())
    else {
        request.answer(Err(RpcError::new(RpcError::BAD_PARAMS, "this takes a path, headers and a body")));
        return Ok(());
    };
    let Relayed { status, content_type, body } = relay.answer(turn, &path, &headers, body.as_bytes())?;
    // With the reply cached it would not have, so the two runs would differ.
    if request.reply.is_closed() {
        let why = "a program gave up on its request to a model; any reply is cached, so run it again";
        return Err(ChainError::Upstream(why.to_owned()).into());
    }
    request.answer(Ok(json!([status, content_type, body])));
    Ok(())
}
