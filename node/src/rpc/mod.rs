//! An episode's chain as Ethereum's JSON-RPC. Reads run on a chain apart, and what writes passes the gate.

mod blocks;
pub(crate) mod bundler;
mod calls;
mod error;
mod filters;
mod heads;
mod logs;
mod reader;
mod sending;
mod shapes;
mod simulation;

use alloy_primitives::{B256, U64, U256};
use gauntlet_chain::{PRIORITY_FEE, View};
use serde_json::{Value, json};

pub(crate) use self::error::lacking;
pub use self::error::{Failure, RpcError, param, refused};
pub(crate) use self::filters::{Filters, NEWS, SUBSCRIBE};
pub(crate) use self::heads::Heads;
pub(crate) use self::reader::Reader;
pub(crate) use self::sending::Outbox;

/// Answers what is the same at every block. `None` for any other method.
pub(crate) fn constant(method: &str, chain_id: u64) -> Option<Value> {
    Some(match method {
        "web3_clientVersion" => concat!("gauntlet/v", env!("CARGO_PKG_VERSION")).into(),
        "net_version" => chain_id.to_string().into(),
        "net_listening" => true.into(),
        "net_peerCount" => json!(U64::ZERO),
        "eth_syncing" => false.into(),
        "eth_accounts" => json!([]),
        "eth_chainId" => json!(U64::from(chain_id)),
        "eth_maxPriorityFeePerGas" => json!(U256::from(PRIORITY_FEE)),
        "eth_blobBaseFee" => json!(U64::ONE),
        _ => return None,
    })
}

/// Answers a request that only reads the chain.
pub(crate) fn read(reader: &mut Reader, method: &str, params: &Value) -> Result<Value, Failure> {
    let account = |reader: &mut Reader| -> Result<_, Failure> {
        Ok(reader.state_at(&params[1])?.account(param(params, 0)?)?)
    };
    Ok(match method {
        "eth_blockNumber" => json!(U64::from(reader.ask_for_head())),
        "eth_gasPrice" => json!(U256::from(u128::from(reader.archive.head().header.base_fee) + PRIORITY_FEE)),
        "eth_feeHistory" => blocks::fee_history(reader, params)?,
        "eth_getBalance" => json!(account(reader)?.balance),
        "eth_getTransactionCount" => json!(U64::from(account(reader)?.nonce)),
        "eth_getCode" => json!(account(reader)?.code.bytes()),
        "eth_getStorageAt" => {
            json!(B256::from(reader.state_at(&params[2])?.storage(param(params, 0)?, param(params, 1)?)?))
        }
        "eth_call" => calls::call(reader, params)?,
        "eth_estimateGas" => calls::estimate_gas(reader, params)?,
        "eth_createAccessList" => calls::access_list(reader, params)?,
        "debug_traceCall" => calls::trace_call(reader, params)?,
        "debug_traceTransaction" => calls::trace_transaction(reader, params)?,
        "eth_simulateV1" => simulation::simulate(reader, param(params, 0)?, &params[1])?,
        "eth_getBlockByNumber" | "eth_getBlockByHash" => {
            blocks::block(reader, &params[0], params[1] == true)?
        }
        "eth_getBlockReceipts" => blocks::receipts(reader, &params[0])?,
        "eth_getBlockTransactionCountByNumber" | "eth_getBlockTransactionCountByHash" => {
            json!(
                blocks::block(reader, &params[0], false)?["transactions"]
                    .as_array()
                    .map(|all| U64::from(all.len()))
            )
        }
        "eth_getTransactionByBlockNumberAndIndex" | "eth_getTransactionByBlockHashAndIndex" => {
            let index = param::<U64>(params, 1)?.saturating_to::<usize>();
            blocks::block(reader, &params[0], true)?["transactions"][index].clone()
        }
        "eth_getTransactionByHash" => blocks::transaction(reader, param(params, 0)?)?,
        "eth_getTransactionReceipt" => blocks::receipt(reader, param(params, 0)?)?,
        "eth_getRawTransactionByHash" => json!(reader.archive.find(param(params, 0)?).map(|it| it.encoded())),
        "eth_getUncleCountByBlockNumber" | "eth_getUncleCountByBlockHash" => {
            json!(blocks::block(reader, &params[0], false)?.is_object().then_some(U64::ZERO))
        }
        "eth_getLogs" => logs::find(reader, &param(params, 0)?)?,
        _ => bundler::read(reader, method, params)?.ok_or_else(|| lacking(method))?,
    })
}
