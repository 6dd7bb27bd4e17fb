//! One exchange of JSON-RPC over HTTP, for synchronous callers.
//!
//! alloy supplies the wire types. Its HTTP transport is not used, because that hides the status of a
//! reply whose body is a JSON-RPC error, and a spent quota (402) must be told from a throttle.

use std::time::Duration;

use alloy_json_rpc::{Id, Request, ResponsePacket};
use reqwest::Url;
use serde_json::Value;

use crate::ChainError;
use crate::net::{client, describe, runtime};

/// A method and its parameters.
pub(crate) type Question = (&'static str, Value);

pub(crate) struct Reply {
    pub status: u16,
    pub retry_after: Option<Duration>,
    /// `None` if the body is not JSON-RPC. Ids are the questions' positions.
    pub packet: Option<ResponsePacket<Value, Value>>,
    pub body: axum::body::Bytes,
}

pub(crate) struct Endpoint {
    client: reqwest::Client,
    url: Url,
}

impl Endpoint {
    pub fn new(url: Url, timeout: Duration) -> Result<Self, ChainError> {
        Ok(Self { client: client(&url, timeout)?, url })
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
            Ok(Reply { status, retry_after, packet: serde_json::from_slice(&body).ok(), body })
        })
    }
}
