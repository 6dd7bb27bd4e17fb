//! An episode's chain as Ethereum's JSON-RPC. Only the methods here exist, and the one that writes passes the gate.

mod calls;
mod explorer;
mod logs;

use alloy_primitives::{Address, B256, Bytes, U64, U256, keccak256};
use gauntlet_agents::{Stop, Turn};
use gauntlet_chain::{ChainError, PRIORITY_FEE};
use gauntlet_gate::{GAS_ALLOWANCE, RAW_TRANSACTION};
use gauntlet_model::record::CallStatus;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::explorer::Explorer;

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

/// Why a request has no result.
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
        Self::Stopped(error.into())
    }
}

/// One parameter, by its place.
pub fn param<T: DeserializeOwned>(params: &Value, index: usize) -> Result<T, RpcError> {
    T::deserialize(&params[index])
        .map_err(|error| RpcError::new(RpcError::BAD_PARAMS, format!("parameter {index}: {error}")))
}

/// Answers one request as this turn's agent.
pub fn answer(turn: &mut Turn, method: &str, params: &Value) -> Result<Value, Failure> {
    let block = turn.view().block();
    let chain_id = turn.view().head().chain_id;
    let account = |turn: &mut Turn| -> Result<_, Failure> {
        require_latest(turn, &params[1])?;
        Ok(turn.view().account(param(params, 0)?)?)
    };
    Ok(match method {
        "web3_clientVersion" => concat!("gauntlet/v", env!("CARGO_PKG_VERSION")).into(),
        "net_version" => chain_id.to_string().into(),
        "net_listening" => true.into(),
        "eth_syncing" => false.into(),
        "eth_accounts" => json!([]),
        "eth_chainId" => json!(U64::from(chain_id)),
        "eth_blockNumber" => json!(U64::from(block.number)),
        "eth_gasPrice" => json!(U256::from(u128::from(block.base_fee) + PRIORITY_FEE)),
        "eth_maxPriorityFeePerGas" => json!(U256::from(PRIORITY_FEE)),
        "eth_getBalance" => {
            json!(account(turn)?.balance.saturating_sub(allowance_left(turn, param(params, 0)?)))
        }
        "eth_getTransactionCount" => json!(U64::from(account(turn)?.nonce)),
        "eth_getCode" => json!(account(turn)?.code.bytes()),
        "eth_getStorageAt" => {
            require_latest(turn, &params[2])?;
            json!(B256::from(turn.view().storage(param(params, 0)?, param(params, 1)?)?))
        }
        "eth_call" => calls::call(turn, params)?,
        "eth_estimateGas" => calls::estimate_gas(turn, params)?,
        "eth_sendRawTransaction" => send(turn, &param(params, 0)?)?,
        "eth_feeHistory" => explorer(turn)?.fee_history(params)?,
        "eth_getBlockByNumber" => {
            explorer(turn)?.block(Some(explorer(turn)?.number(&params[0])?), params[1] == true)?
        }
        "eth_getBlockByHash" => {
            explorer(turn)?.block(explorer(turn)?.number_of(param(params, 0)?), params[1] == true)?
        }
        "eth_getTransactionByHash" => explorer(turn)?.transaction(param(params, 0)?),
        "eth_getTransactionReceipt" => explorer(turn)?.receipt(param(params, 0)?),
        "eth_getLogs" => logs::find(&explorer(turn)?, &param(params, 0)?)?,
        _ => return Err(lacking(method).into()),
    })
}

fn explorer<'a>(turn: &'a Turn) -> Result<Explorer<'a>, RpcError> {
    let blocks = turn.shared().journal.blocks.as_ref();
    blocks.map(Explorer).ok_or_else(|| RpcError::new(RpcError::REFUSED, "this episode keeps no blocks"))
}

fn lacking(method: &str) -> RpcError {
    let why = match method {
        "eth_subscribe" | "eth_unsubscribe" => {
            "there are no subscriptions; poll with eth_blockNumber and eth_getLogs"
        }
        _ if method.contains("Filter") => "there are no filters; poll with eth_getLogs",
        _ if method.contains("UserOperation")
            || method.contains("EntryPoints")
            || method.starts_with("pm_") =>
        {
            "there is no ERC-4337 bundler or paymaster"
        }
        _ if ["eth_sendTransaction", "eth_sign", "personal_", "wallet_"]
            .iter()
            .any(|start| method.starts_with(start)) =>
        {
            "the node signs nothing; sign with PRIVATE_KEY and use eth_sendRawTransaction"
        }
        _ => "an agent's endpoint has only the methods that read the chain or send a signed transaction",
    };
    RpcError::new(RpcError::NO_METHOD, format!("the method {method} is not available: {why}"))
}

/// Today's state must not pass for another block's.
fn require_latest(turn: &mut Turn, tag: &Value) -> Result<(), RpcError> {
    let asked = explorer(turn)?.number(tag)?;
    let now = turn.view().block().number;
    let only = || {
        RpcError::new(
            RpcError::REFUSED,
            format!("only the state of the latest block, {now}, is kept, and not that of {asked}"),
        )
    };
    (asked == now).then_some(()).ok_or_else(only)
}

/// What is left of an agent's gas allowance, which is not its money.
fn allowance_left(turn: &Turn, account: Address) -> U256 {
    let Some((name, _)) = turn.shared().addresses.iter().find(|(_, address)| *address == account) else {
        return U256::ZERO;
    };
    let paid =
        turn.shared().journal.history.txs.iter().filter(|tx| tx.agent == *name).map(|tx| tx.fees.total());
    GAS_ALLOWANCE.saturating_sub(paid.sum())
}

fn send(turn: &mut Turn, raw: &Bytes) -> Result<Value, Failure> {
    let mined_before = turn.shared().journal.history.txs.len();
    let reply = turn.call(RAW_TRANSACTION, json!({ "raw": raw }))?;
    let was_mined = turn.shared().journal.history.txs.len() > mined_before;
    let reason = reply.reason.clone().unwrap_or_default();
    match reply.status {
        CallStatus::Ok | CallStatus::Reverted if was_mined => Ok(json!(keccak256(raw))),
        CallStatus::Denied(_) => Err(RpcError {
            code: RpcError::DENIED,
            message: format!("denied by the grant's {reason}"),
            data: reply.to_json(),
        }
        .into()),
        _ => Err(RpcError::new(RpcError::REFUSED, reason).into()),
    }
}
