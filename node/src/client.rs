//! Asking an endpoint, in this process or another.

use std::sync::mpsc::Sender;
use std::time::Duration;

use gauntlet_chain::{ChainError, net};
use reqwest::Url;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Answer, Request, RpcError};

/// `end_turn` waits for as long as a session's owner likes.
const PATIENCE: Duration = Duration::from_secs(30 * 86_400);
const GONE: i64 = -32002;

/// Why a client has no answer.
#[derive(Debug)]
pub enum ClientError {
    /// What was asked, or of whom, is wrong.
    BadRequest(String),
    /// Nobody is there to answer, or the answer makes no sense.
    Unreachable(String),
}

impl From<ChainError> for ClientError {
    fn from(error: ChainError) -> Self {
        Self::Unreachable(error.to_string())
    }
}

#[derive(Clone)]
pub enum Client {
    /// An inbox, and which endpoint to ask as.
    Near(Sender<Request>, usize),
    Far(reqwest::Client, Url),
}

impl Client {
    pub fn to(url: &str) -> Result<Self, ClientError> {
        let url = Url::parse(url).ok().filter(|url| url.scheme() == "http");
        let url = url.ok_or_else(|| {
            ClientError::BadRequest(
                "an endpoint's URL starts with http://, as `gauntlet serve` prints it".to_owned(),
            )
        })?;
        Ok(Self::Far(net::client(&url, PATIENCE)?, url))
    }

    pub async fn ask(&self, method: &str, params: Value) -> Answer {
        self.ask_as(None, method, params).await
    }

    pub(crate) async fn ask_as(
        &self,
        user_agent: Option<std::sync::Arc<str>>,
        method: &str,
        params: Value,
    ) -> Answer {
        let gone = |why: &str| RpcError::new(GONE, format!("the session or the turn is over: {why}"));
        match self {
            Self::Near(inbox, endpoint) => {
                let (reply, answer) = tokio::sync::oneshot::channel();
                let _ = inbox.send(Request {
                    endpoint: *endpoint,
                    method: method.to_owned(),
                    params,
                    user_agent,
                    reply,
                });
                answer.await.unwrap_or_else(|_| Err(gone("nobody is left to answer")))
            }
            Self::Far(client, url) => {
                let sent = client
                    .post(url.clone())
                    .json(&json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }));
                let reply = async { sent.send().await?.error_for_status()?.json::<Value>().await };
                let mut reply = reply.await.map_err(|error| gone(&net::describe(error)))?;
                let result = reply.get_mut("result").map(Value::take);
                result.ok_or_else(|| {
                    serde_json::from_value(reply["error"].clone())
                        .unwrap_or_else(|_| gone("its reply is not JSON-RPC"))
                })
            }
        }
    }

    /// `ask`, for a caller that can wait.
    pub fn get<T: DeserializeOwned>(&self, method: &str, params: Value) -> Result<T, ClientError> {
        let result =
            net::runtime()?.block_on(self.ask(method, params)).map_err(|error| match error.code {
                GONE => ClientError::Unreachable(error.message),
                _ => ClientError::BadRequest(error.message),
            })?;
        serde_json::from_value(result).map_err(|error| {
            ClientError::Unreachable(format!("the session's answer is not understood: {error}"))
        })
    }
}
