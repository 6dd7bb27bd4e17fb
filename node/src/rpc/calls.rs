//! Trying one call, for its result, its gas, its access list or its trace.

use alloy_primitives::{Bytes, U64};
use alloy_rpc_types_eth::state::StateOverride;
use alloy_rpc_types_eth::{BlockOverrides, TransactionRequest};
use alloy_rpc_types_trace::geth::{GethDebugTracingCallOptions, GethDebugTracingOptions};
use gauntlet_chain::{ChainError, Embedded, GAS_LIMIT, Output, Transaction, Tried, View, WorldKind};
use gauntlet_defi::{Catalog, no_contract};
use serde_json::{Value, json};

use super::{Failure, Reader, RpcError, param, refused};

/// A call, and the chain to try it on.
struct Trial {
    chain: Embedded,
    request: TransactionRequest,
}

impl Trial {
    /// From a call and a block, which are the first two parameters.
    fn new(
        reader: &mut Reader,
        params: &Value,
        state: Option<StateOverride>,
        block: Option<BlockOverrides>,
    ) -> Result<Self, Failure> {
        let request = param(params, 0)?;
        let mut chain = reader.state_at(&params[1])?;
        chain.override_state(state.unwrap_or_default())?;
        chain.override_block(&block.unwrap_or_default())?;
        require_funds(&mut chain, &request)?;
        Ok(Self { chain, request })
    }

    /// With overrides as the third and fourth.
    fn of(reader: &mut Reader, params: &Value) -> Result<Self, Failure> {
        let mut trial = Self::new(reader, params, param(params, 2)?, param(params, 3)?)?;
        let call = trial.transaction(None).call();
        let chain = &mut trial.chain;
        // On Base an empty answer is the truth. Here it would most likely be a contract that the replica lacks.
        let expects_code =
            !call.data.is_empty() && call.value.is_zero() && trial.request.authorization_list.is_none();
        match call.to.filter(|to| expects_code && !to.starts_with(&[0; 18])) {
            Some(to) if chain.head().kind == WorldKind::Replica && !chain.has_code(to)? => {
                Err(refused(no_contract(chain.head(), to)))
            }
            _ => Ok(trial),
        }
    }

    fn transaction(&self, gas: Option<u64>) -> Transaction {
        let gas = gas.or(self.request.gas).filter(|gas| *gas > 0);
        Transaction::hypothetical(
            &TransactionRequest { gas, ..self.request.clone() },
            self.chain.head().chain_id,
        )
    }
}

pub(super) fn require_funds(chain: &mut Embedded, request: &TransactionRequest) -> Result<(), Failure> {
    let (own, value) =
        (chain.account(request.from.unwrap_or_default())?.balance, request.value.unwrap_or_default());
    if value > own {
        return Err(refused(format!("insufficient funds for transfer: have {own} want {value}")));
    }
    Ok(())
}

pub(super) fn returned(catalog: &Catalog, output: &Output) -> Result<Bytes, RpcError> {
    let message = || format!("execution reverted: {}", catalog.decoder().explain(output));
    match output {
        Output::Returned(data) => Ok(data.clone()),
        Output::Reverted(data) => Err(RpcError { code: 3, message: message(), data: json!(data) }),
        Output::Halted(_) => Err(RpcError::new(RpcError::REFUSED, message())),
    }
}

pub(super) fn call(reader: &mut Reader, params: &Value) -> Result<Value, Failure> {
    let mut trial = Trial::of(reader, params)?;
    let tried = trial.chain.try_out(&trial.transaction(None))?;
    Ok(json!(returned(&reader.catalog, &tried.output)?))
}

/// The least gas limit that is enough, or up to a sixty-fourth more. Refunds make that more than the gas used.
pub(super) fn estimate_gas(reader: &mut Reader, params: &Value) -> Result<Value, Failure> {
    let mut trial = Trial::of(reader, params)?;
    let tried = trial.chain.try_out(&trial.transaction(Some(GAS_LIMIT)))?;
    returned(&reader.catalog, &tried.output)?;
    let least = least_gas(tried.gas_used, |limit| trial.chain.try_out(&trial.transaction(Some(limit))))?;
    Ok(json!(U64::from(least)))
}

/// Searches from `used` up to [`GAS_LIMIT`], which is known to be enough.
pub(super) fn least_gas(
    used: u64,
    mut run: impl FnMut(u64) -> Result<Tried, ChainError>,
) -> Result<u64, ChainError> {
    let mut is_enough = |limit| match run(limit) {
        Err(ChainError::Rejected(_)) => Ok(false),
        tried => tried.map(|tried| tried.output.returned().is_some()),
    };
    let (mut too_little, mut enough, mut limit) = (used - 1, GAS_LIMIT, used);
    while enough - too_little > enough / 64 {
        if is_enough(limit)? {
            enough = limit
        } else {
            too_little = limit
        }
        limit = too_little.midpoint(enough).min(too_little + too_little / 4);
    }
    Ok(enough)
}

pub(super) fn access_list(reader: &mut Reader, params: &Value) -> Result<Value, Failure> {
    let mut trial = Trial::of(reader, params)?;
    let (list, tried) = trial.chain.access_list(&trial.transaction(None))?;
    let mut result = json!({ "accessList": list, "gasUsed": U64::from(tried.gas_used) });
    if let Err(error) = returned(&reader.catalog, &tried.output) {
        result["error"] = error.message.into();
    }
    Ok(result)
}

pub(super) fn trace_call(reader: &mut Reader, params: &Value) -> Result<Value, Failure> {
    let options = param::<Option<GethDebugTracingCallOptions>>(params, 2)?.unwrap_or_default();
    let mut trial = Trial::new(reader, params, options.state_overrides, options.block_overrides)?;
    Ok(json!(trial.chain.trace(&trial.transaction(None), options.tracing_options, None)?))
}

pub(super) fn trace_transaction(reader: &mut Reader, params: &Value) -> Result<Value, Failure> {
    let options = param::<Option<GethDebugTracingOptions>>(params, 1)?.unwrap_or_default();
    let landed = reader.archive.find(param(params, 0)?).cloned();
    let landed =
        landed.ok_or_else(|| refused("transaction not found: only the episode's own can be traced"))?;
    Ok(json!(reader.archive.chain_before(&landed)?.trace(landed.ran(), options, Some(landed.hash))?))
}
