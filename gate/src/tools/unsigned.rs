//! What an agent signed, as calls of the tool `call`, which hold under any nonce.

use alloy_primitives::{Address, Bytes, U256};
use serde_json::{Value, json};

use super::operation::Operation;
use super::raw::Raw;
use crate::smart::as_plain_calls;
use crate::{RAW_TRANSACTION, USER_OPERATION, parse_args};

fn call_args((to, value, data): (Address, U256, Bytes)) -> Value {
    json!({ "to": to, "function": data, "value": gauntlet_model::format_units(value, 18) })
}

/// The arguments of a `call` that does what a recorded raw transaction did.
pub fn raw_as_call(args: &Value) -> Option<Value> {
    let call = parse_args::<Raw>(args).ok()?.decode().ok()?.call();
    Some(call_args((call.to?, call.value, call.data)))
}

/// The same for either tool that takes a signature. What is sent to `account`, the agent's own, is taken apart.
#[doc(hidden)]
pub fn as_unsigned_calls(tool: &str, args: &Value, account: Address) -> Option<Vec<Value>> {
    let inside = match tool {
        USER_OPERATION => parse_args::<Operation>(args).ok()?.decode().ok()?.0.call_data,
        RAW_TRANSACTION => match parse_args::<Raw>(args).ok()?.decode().ok()?.call() {
            call if call.to == Some(account) && !call.data.is_empty() => call.data,
            _ => return raw_as_call(args).map(|call| vec![call]),
        },
        _ => return None,
    };
    Some(as_plain_calls(&inside)?.into_iter().map(call_args).collect())
}
