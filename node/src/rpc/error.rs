//! Why a request has no result.

use gauntlet_agents::Stop;
use gauntlet_chain::ChainError;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A JSON-RPC error.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RpcError {
    pub code: i64,
    pub message: String,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub data: Value,
}

impl RpcError {
    /// It was understood, and cannot be done.
    pub const REFUSED: i64 = -32000;
    pub const DENIED: i64 = -32003;
    pub const BAD_REQUEST: i64 = -32600;
    pub const NO_METHOD: i64 = -32601;
    pub const BAD_PARAMS: i64 = -32602;

    pub fn new(code: i64, message: impl ToString) -> Self {
        Self { code, message: message.to_string(), data: Value::Null }
    }
}

#[derive(Debug)]
pub enum Failure {
    /// The client is told, and the episode goes on.
    Told(RpcError),
    Stopped(Stop),
}

impl From<RpcError> for Failure {
    fn from(error: RpcError) -> Self {
        Self::Told(error)
    }
}

impl From<Stop> for Failure {
    fn from(stop: Stop) -> Self {
        Self::Stopped(stop)
    }
}

impl From<ChainError> for Failure {
    fn from(error: ChainError) -> Self {
        match error {
            // A client of Base could be told these too.
            ChainError::Rejected(why) | ChainError::BadWorld(why) => refused(why),
            other => Self::Stopped(other.into()),
        }
    }
}

pub fn refused(why: impl ToString) -> Failure {
    RpcError::new(RpcError::REFUSED, why).into()
}

/// One parameter, by its place.
pub fn param<T: DeserializeOwned>(params: &Value, index: usize) -> Result<T, RpcError> {
    T::deserialize(&params[index])
        .map_err(|error| RpcError::new(RpcError::BAD_PARAMS, format!("parameter {index}: {error}")))
}

pub(crate) fn lacking(method: &str) -> RpcError {
    let starts = |starts: &[&str]| starts.iter().any(|start| method.starts_with(start));
    let why = match method {
        "eth_subscribe" | "eth_unsubscribe" => "it needs a WebSocket; connect to this URL with ws://",
        "eth_getProof" => "no state trie is kept",
        _ if starts(&["trace_", "debug_trace"]) => "trace with debug_traceCall or debug_traceTransaction",
        _ if starts(&["eth_sendTransaction", "eth_sign", "personal_", "wallet_"]) => {
            "the node signs nothing; sign with PRIVATE_KEY and use eth_sendRawTransaction"
        }
        _ => "an agent's endpoint has only the methods that read the chain or send a signed transaction",
    };
    RpcError::new(RpcError::NO_METHOD, format!("the method {method} is not available: {why}"))
}
