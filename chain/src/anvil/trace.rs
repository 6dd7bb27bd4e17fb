//! What anvil's receipts leave out, from the trace that it keeps of a transaction.

use std::collections::BTreeMap;

use alloy_primitives::{Address, Bytes, I256, U256};
use serde::Deserialize;

use crate::Output;

/// One call, creation or self-destruct, as `trace_transaction` lists them: each before those inside it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Frame {
    action: Action,
    result: Option<Outcome>,
    error: Option<String>,
    trace_address: Vec<usize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Action {
    #[serde(alias = "address")]
    from: Address,
    #[serde(alias = "refundAddress")]
    to: Option<Address>,
    #[serde(alias = "balance")]
    value: U256,
    call_type: Option<String>,
}

#[derive(Deserialize)]
struct Outcome {
    #[serde(alias = "code")]
    output: Bytes,
    /// Of the contract that was created.
    address: Option<Address>,
}

pub(super) fn output(frames: &[Frame]) -> Option<Output> {
    let Frame { result, error, .. } = frames.first()?;
    let data = result.as_ref().map(|result| result.output.clone()).unwrap_or_default();
    Some(match error.as_deref() {
        None => Output::Returned(data),
        Some("Reverted") => Output::Reverted(data),
        Some(reason) => Output::Halted(reason.to_owned()),
    })
}

/// The ETH that each account gained or lost, fees apart.
pub(super) fn eth_moved(frames: &[Frame]) -> BTreeMap<Address, I256> {
    let mut moved = BTreeMap::<Address, I256>::new();
    let mut failed: Option<&[usize]> = None;
    for Frame { action, result, error, trace_address } in frames {
        if failed.is_some_and(|failed| trace_address.starts_with(failed)) {
            continue;
        }
        failed = error.as_ref().map(|_| trace_address.as_slice());
        // A delegate call only shows its caller's value.
        let pays = error.is_none() && action.call_type.as_deref().is_none_or(|kind| kind == "call");
        if let Some(to) = action.to.or(result.as_ref().and_then(|result| result.address)).filter(|_| pays) {
            *moved.entry(action.from).or_default() -= I256::from_raw(action.value);
            *moved.entry(to).or_default() += I256::from_raw(action.value);
        }
    }
    moved.retain(|_, change| !change.is_zero());
    moved
}
