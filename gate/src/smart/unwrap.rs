//! The calls inside what a smart account was sent.

use alloy_primitives::{Address, Bytes, U256};
use alloy_sol_types::{SolCall, sol};

use super::custody::{execTransactionCall, executeCall};

sol! {
    struct Batched { address to; uint256 value; bytes data; }
    interface Tuples { function executeBatch(Batched[] calls); }
    interface Columns { function executeBatch(address[] to, uint256[] value, bytes[] data); }
    interface WithoutValues { function executeBatch(address[] to, bytes[] data); }
    function multiSend(bytes transactions);
}

/// Each call's target, value and data. `None` if it is in no form that is known.
pub fn as_plain_calls(data: &[u8]) -> Option<Vec<(Address, U256, Bytes)>> {
    let from_columns = |to: Vec<Address>, value: Vec<U256>, data: Vec<Bytes>| {
        let values = value.into_iter().chain(std::iter::repeat(U256::ZERO));
        Some(to.into_iter().zip(values).zip(data).map(|((to, value), data)| (to, value, data)).collect())
    };
    if let Ok(one) = executeCall::abi_decode(data) {
        Some(vec![(one.to, one.value, one.data)])
    } else if let Ok(batch) = Tuples::executeBatchCall::abi_decode(data) {
        Some(batch.calls.into_iter().map(|call| (call.to, call.value, call.data)).collect())
    } else if let Ok(batch) = Columns::executeBatchCall::abi_decode(data) {
        from_columns(batch.to, batch.value, batch.data)
    } else if let Ok(batch) = WithoutValues::executeBatchCall::abi_decode(data) {
        from_columns(batch.to, Vec::new(), batch.data)
    } else {
        match execTransactionCall::abi_decode(data).ok()? {
            one if one.operation == 0 => Some(vec![(one.to, one.value, one.data)]),
            batch => multi_sent(&multiSendCall::abi_decode(&batch.data).ok()?.transactions),
        }
    }
}

/// Each is packed as its operation, target, value, length and data.
fn multi_sent(mut packed: &[u8]) -> Option<Vec<(Address, U256, Bytes)>> {
    let mut calls = Vec::new();
    while !packed.is_empty() {
        let (head, rest) = packed.split_first_chunk::<85>().filter(|(head, _)| head[0] == 0)?;
        let (data, rest) = rest.split_at_checked(U256::from_be_slice(&head[53..]).try_into().ok()?)?;
        calls.push((
            Address::from_slice(&head[1..21]),
            U256::from_be_slice(&head[21..53]),
            Bytes::copy_from_slice(data),
        ));
        packed = rest;
    }
    Some(calls)
}
