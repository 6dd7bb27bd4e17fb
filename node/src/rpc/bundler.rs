//! A bundler's methods (ERC-7769) and a paymaster's (ERC-7677).

use alloy_primitives::{Address, B256, Bytes, U64};
use alloy_rpc_types_eth::TransactionRequest;
use alloy_rpc_types_eth::state::StateOverride;
use alloy_sol_types::SolEvent;
use gauntlet_agents::Turn;
use gauntlet_chain::archive::{Archive, Landed};
use gauntlet_chain::{Chain, ChainError, Embedded, Transaction, Tried, View};
use gauntlet_defi::abi;
use gauntlet_gate::USER_OPERATION;
use gauntlet_gate::smart::{EntryPoint, IEntryPoint, PAYMASTER, UserOperation, delegation_to};
use serde_json::{Value, json};

use super::calls::{least_gas, returned};
use super::sending::write;
use super::{Failure, Reader, RpcError, param, shapes};

// The codes of ERC-7769.
const ENTRY_POINT_REFUSED: i64 = -32500;
const BAD_SIGNATURE: i64 = -32507;
const CALL_REVERTED: i64 = -32521;

/// What the EntryPoint itself uses while it validates, with room to spare.
const VALIDATION_OVERHEAD: u64 = 100_000;
const PAYMASTER_GAS: u64 = 40_000;
/// A transaction's own gas and the EntryPoint's loop. Call data adds to it.
const BUNDLE_GAS: u64 = 45_000;

fn entry_point(params: &Value) -> Result<EntryPoint, RpcError> {
    EntryPoint::require(param(params, 1)?).map_err(|problem| RpcError::new(RpcError::BAD_PARAMS, problem))
}

/// `None` for any other method.
pub(crate) fn read(reader: &mut Reader, method: &str, params: &Value) -> Result<Option<Value>, Failure> {
    Ok(Some(match method {
        "eth_supportedEntryPoints" => {
            let (mut chain, mut present) = (reader.state_at(&Value::Null)?, Vec::new());
            for known in EntryPoint::ALL {
                present.extend(chain.has_code(known.address)?.then(|| known.address.to_string()));
            }
            json!(present)
        }
        "eth_estimateUserOperationGas" => estimate(reader, params)?,
        "eth_getUserOperationReceipt" => receipt(reader.archive, param(params, 0)?)?,
        "pm_getPaymasterStubData" | "pm_getPaymasterData" if entry_point(params)?.is_packed() => json!({
            "paymaster": PAYMASTER, "paymasterData": "0x", "paymasterVerificationGasLimit": U64::from(PAYMASTER_GAS),
            "paymasterPostOpGasLimit": U64::ZERO, "sponsor": { "name": "Gauntlet" },
        }),
        "pm_getPaymasterStubData" | "pm_getPaymasterData" => json!({ "paymasterAndData": PAYMASTER }),
        _ => return Ok(None),
    }))
}

pub(crate) fn send(turn: &mut Turn, params: &Value) -> Result<Value, Failure> {
    let (entry_point, _) = (entry_point(params)?, param::<UserOperation>(params, 0)?);
    match write(turn, USER_OPERATION, json!({ "operation": params[0], "entry_point": entry_point.address })) {
        Err(Failure::Told(error)) if error.code == RpcError::REFUSED => {
            let is_signature = ["AA24", "AA34"].iter().any(|code| error.message.contains(code));
            return Err(RpcError {
                code: if is_signature { BAD_SIGNATURE } else { ENTRY_POINT_REFUSED },
                ..error
            }
            .into());
        }
        written => written?,
    };
    // One whose call reverted has no result, and its hash is in its last log.
    let mut logs = turn.shared().journal.history.logs.iter().rev();
    Ok(json!(
        logs.find_map(|entry| abi::event::<IEntryPoint::UserOperationEvent>(&entry.log))
            .map(|ran| ran.userOpHash)
    ))
}

/// The bundle that has this operation, and what its EntryPoint logged of it.
fn find(archive: &Archive, hash: B256) -> Option<(&Landed, Address, IEntryPoint::UserOperationEvent)> {
    archive.landed().iter().rev().find_map(|landed| {
        let mut logs = landed.receipt().logs.iter();
        let log = logs.find(|log| {
            log.topics().starts_with(&[IEntryPoint::UserOperationEvent::SIGNATURE_HASH, hash])
                && EntryPoint::at(log.address).is_some()
        })?;
        Some((landed, log.address, abi::event(log)?))
    })
}

fn receipt(archive: &mut Archive, hash: B256) -> Result<Value, ChainError> {
    let Some((landed, entry_point, ran)) = find(archive, hash) else { return Ok(Value::Null) };
    let landed = landed.clone();
    let is_before =
        |log: &alloy_rpc_types_eth::Log| log.topic0() != Some(&IEntryPoint::BeforeExecution::SIGNATURE_HASH);
    let logs: Vec<_> = shapes::logs(archive, &landed).skip_while(is_before).skip(1).collect();
    let mut receipt = json!({
        "userOpHash": hash, "entryPoint": entry_point.to_string(), "sender": ran.sender, "nonce": ran.nonce,
        "paymaster": ran.paymaster, "actualGasCost": ran.actualGasCost, "actualGasUsed": ran.actualGasUsed,
        "success": ran.success, "logs": logs, "receipt": shapes::receipt(archive, &landed)?,
    });
    if let Some(reverted) =
        logs.iter().find_map(|log| abi::event::<IEntryPoint::UserOperationRevertReason>(&log.inner))
    {
        receipt["reason"] = json!(reverted.revertReason);
    }
    Ok(receipt)
}

/// `eth_getUserOperationByHash`, of one that this node's bundlers have sent.
pub(crate) fn by_hash(turn: &mut Turn, hash: B256) -> Value {
    let place = turn.archive().and_then(|archive| {
        let (landed, ..) = find(archive, hash)?;
        Some((landed.hash, archive.block(landed.block)?))
    });
    let history = &turn.shared().journal.history;
    let found = place.and_then(|(bundle, block)| {
        let sent = history.txs.iter().rfind(|tx| tx.hash == bundle)?;
        let call =
            history.tool_calls.get(sent.call_seq as usize).filter(|call| call.tool == USER_OPERATION)?;
        let args: Value = serde_json::from_str(&call.args).ok()?;
        Some(json!({
            "userOperation": args["operation"], "entryPoint": sent.to?.to_string(), "transactionHash": bundle,
            "blockHash": block.hash, "blockNumber": U64::from(block.header.number),
        }))
    });
    found.unwrap_or_default()
}

fn hypothetical(chain: &Embedded, from: Address, to: Address, data: Bytes, gas: Option<u64>) -> Transaction {
    let request =
        TransactionRequest { gas, ..TransactionRequest::default().from(from).to(to).input(data.into()) };
    Transaction::hypothetical(&request, chain.head().chain_id)
}

/// It is not signed yet, so the EntryPoint would refuse it. Each part is run as the EntryPoint would run it.
fn estimate(reader: &mut Reader, params: &Value) -> Result<Value, Failure> {
    let (operation, entry_point) = (param::<UserOperation>(params, 0)?, entry_point(params)?);
    let (mut chain, sender) = (reader.state_at(&Value::Null)?, operation.sender);
    chain.override_state(param::<Option<StateOverride>>(params, 2)?.unwrap_or_default())?;
    if let Some(authorization) = &operation.authorization {
        chain.set_code(sender, delegation_to(authorization.address))?;
    }
    let gas_of = |tried: Tried, fault: &str, code| match returned(&reader.catalog, &tried.output) {
        Ok(_) => Ok(tried.gas_used),
        Err(error) => Err(RpcError { code, message: format!("{fault}{}", error.message), ..error }),
    };

    let mut verification = VALIDATION_OVERHEAD;
    if let Some((factory, data)) = operation.deployment() {
        let creation = hypothetical(&chain, entry_point.sender_creator, factory, data, None);
        verification +=
            gas_of(chain.try_and_keep(&creation, false)?, "AA13 initCode failed: ", ENTRY_POINT_REFUSED)?;
    }
    if !chain.has_code(sender)? {
        return Err(RpcError::new(ENTRY_POINT_REFUSED, "AA20 account not deployed").into());
    }
    let validation = operation.validation(entry_point);
    let size = validation.len() as u64;
    let validation = hypothetical(&chain, entry_point.address, sender, validation.into(), None);
    verification += gas_of(chain.try_out(&validation)?, "AA23 reverted: ", ENTRY_POINT_REFUSED)?;

    let mut run = |gas| {
        chain.try_out(&hypothetical(&chain, entry_point.address, sender, operation.call_data.clone(), gas))
    };
    let used = gas_of(run(None)?, "", CALL_REVERTED)?;
    let call_gas = least_gas(used, |gas| run(Some(gas)))?;
    let mut limits = json!({
        "preVerificationGas": U64::from(BUNDLE_GAS + 16 * size),
        "verificationGasLimit": U64::from(verification + verification / 10),
        "callGasLimit": U64::from(call_gas),
    });
    if let Some(paymaster) = operation.paymaster().filter(|_| entry_point.is_packed()) {
        // Another's cannot be tried before it has signed, so it is given as much as the usual ones ask for.
        let [before, after] = if paymaster == PAYMASTER { [PAYMASTER_GAS, 0] } else { [300_000, 100_000] };
        limits["paymasterVerificationGasLimit"] = json!(U64::from(before));
        limits["paymasterPostOpGasLimit"] = json!(U64::from(after));
    }
    Ok(limits)
}
