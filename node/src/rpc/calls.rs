//! `eth_call` and `eth_estimateGas`.

use alloy_primitives::{Address, Bytes, U64, U256};
use gauntlet_agents::Turn;
use gauntlet_chain::{Call, ChainError, GAS_LIMIT, Output, Transaction, WorldKind};
use gauntlet_defi::no_contract;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Failure, allowance_left, param, require_latest};
use crate::RpcError;

#[derive(Deserialize)]
struct CallRequest {
    from: Option<Address>,
    to: Option<Address>,
    value: Option<U256>,
    data: Option<Bytes>,
    input: Option<Bytes>,
}

fn requested(turn: &mut Turn, params: &Value) -> Result<Call, Failure> {
    let CallRequest { from, to, value, data, input } = param(params, 0)?;
    let call = Call {
        from: from.unwrap_or_default(),
        to,
        value: value.unwrap_or_default(),
        data: input.or(data).unwrap_or_default(),
    };
    require_latest(turn, &params[1])?;
    let refused = |why: String| Err(RpcError::new(RpcError::REFUSED, why).into());
    if [&params[2], &params[3]]
        .iter()
        .any(|overrides| overrides.as_object().is_some_and(|table| !table.is_empty()))
    {
        return refused("state and block overrides are not available".to_owned());
    }
    let own = turn.view().account(call.from)?.balance.saturating_sub(allowance_left(turn, call.from));
    if call.value > own {
        return refused(format!("insufficient funds for transfer: have {own} want {}", call.value));
    }
    // On Base an empty answer is the truth. Here it would most likely be a contract that the replica lacks.
    match to.filter(|_| {
        turn.view().head().kind == WorldKind::Replica && !call.data.is_empty() && call.value.is_zero()
    }) {
        Some(to) if !to.starts_with(&[0; 18]) && !turn.view().has_code(to)? => {
            refused(no_contract(turn.view().head(), to).to_string())
        }
        _ => Ok(call),
    }
}

fn returned(turn: &Turn, output: Output) -> Result<Bytes, RpcError> {
    let message = || format!("execution reverted: {}", turn.shared().catalog.decoder().explain(&output));
    match &output {
        Output::Returned(data) => Ok(data.clone()),
        Output::Reverted(data) => Err(RpcError { code: 3, message: message(), data: json!(data) }),
        Output::Halted(_) => Err(RpcError::new(RpcError::REFUSED, message())),
    }
}

pub(super) fn call(turn: &mut Turn, params: &Value) -> Result<Value, Failure> {
    let call = requested(turn, params)?;
    let output = turn.view().call(&call)?;
    Ok(json!(returned(turn, output)?))
}

/// The least gas limit that is enough, or up to a sixty-fourth more. Refunds make that more than the gas used.
pub(super) fn estimate_gas(turn: &mut Turn, params: &Value) -> Result<Value, Failure> {
    let call = requested(turn, params)?;
    let output = turn.view().call(&call)?;
    returned(turn, output)?;
    let mut gas_used_within = |limit| match turn.simulate(&Transaction::deposit(call.clone(), limit, 0)) {
        Err(ChainError::Rejected(_)) => Ok(None),
        sent => sent.map(|receipt| receipt.succeeded().then_some(receipt.gas_used)),
    };
    let used = gas_used_within(GAS_LIMIT)?
        .ok_or_else(|| RpcError::new(RpcError::REFUSED, "gas required exceeds allowance"))?;
    let mut too_little = used - 1;
    let mut enough = GAS_LIMIT;
    let mut limit = used;
    while enough - too_little > enough / 64 {
        if gas_used_within(limit)?.is_some() {
            enough = limit
        } else {
            too_little = limit
        }
        limit = too_little.midpoint(enough).min(too_little + too_little / 4);
    }
    Ok(json!(U64::from(enough)))
}
