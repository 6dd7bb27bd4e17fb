//! `call` and `read`: any function of any contract.

use alloy_dyn_abi::{DynSolType, DynSolValue, FunctionExt, JsonAbiExt, Specifier};
use alloy_json_abi::Function;
use alloy_primitives::{Address, Bytes, I256, U256};
use gauntlet_model::{Amount, Decimal, Problem};
use gauntlet_protocols::abi_to_json;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Arguments, ReadTool, Reader, WriteTool};
use crate::Names;
use crate::gate::{Refusal, Wallet};
use crate::names::raw_amount;

/// Sends a transaction to any contract that the grant lists.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Call {
    /// An address, or the name of a token or contract.
    #[schemars(extend("format" = "contract"))]
    to: String,
    /// A signature, such as "transfer(address,uint256)". Add "returns (uint256)" to have the result decoded.
    #[schemars(extend("format" = "function"))]
    function: Option<String>,
    /// Its arguments, in raw units. An address may be given by name, and the largest number as "max".
    #[serde(default)]
    args: Vec<Value>,
    /// ETH to send with it, in whole ETH.
    value: Option<Amount>,
}

/// A call, ready to send.
pub struct Encoded {
    pub to: Address,
    pub function: Option<Function>,
    pub data: Bytes,
}

/// Encodes a call as the `call` tool takes it. Problems are at the keys `to`, `function` and `args`.
pub fn encode_call(
    names: &Names,
    to: &str,
    function: Option<&str>,
    args: &[Value],
) -> Result<Encoded, Problem> {
    let to = names.address(to).map_err(|problem| problem.at("to"))?;
    let Some(signature) = function.map(str::trim).filter(|signature| !signature.is_empty()) else {
        let bare = args.is_empty().then_some(Encoded { to, function: None, data: Bytes::new() });
        return bare.ok_or_else(|| Problem::new("there are `args` but no `function`").at("args"));
    };
    let malformed = || {
        let help = "write its argument types too, as in \"transfer(address,uint256)\"";
        Problem::new(format!("`{signature}` is not a function's signature")).help(help).at("function")
    };
    let function = Function::parse(signature).map_err(|_| malformed())?;
    let types = function
        .inputs
        .iter()
        .map(Specifier::resolve)
        .collect::<Result<Vec<_>, _>>()
        .map_err(|_| malformed())?;
    let values = abi_values(&types, args, names).map_err(|problem| problem.at("args"))?;
    let data =
        function.abi_encode_input(&values).map_err(|error| Problem::new(error.to_string()).at("args"))?;
    Ok(Encoded { to, function: Some(function), data: data.into() })
}

fn abi_values(types: &[DynSolType], values: &[Value], names: &Names) -> Result<Vec<DynSolValue>, Problem> {
    if types.len() != values.len() {
        return Err(Problem::new(format!("expected {} values, but there are {}", types.len(), values.len())));
    }
    let each = types.iter().zip(values).enumerate();
    each.map(|(index, (kind, value))| abi_value(kind, value, names).map_err(|problem| problem.at(index)))
        .collect()
}

fn abi_value(kind: &DynSolType, value: &Value, names: &Names) -> Result<DynSolValue, Problem> {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let unfit = || Problem::new(format!("`{text}` is not a {kind}"));
    match (kind, value) {
        (DynSolType::Tuple(types), Value::Array(items)) => {
            abi_values(types, items, names).map(DynSolValue::Tuple)
        }
        (DynSolType::Array(kind), Value::Array(items)) => {
            abi_values(&vec![(**kind).clone(); items.len()], items, names).map(DynSolValue::Array)
        }
        (DynSolType::FixedArray(kind, length), Value::Array(items)) if *length == items.len() => {
            abi_values(&vec![(**kind).clone(); items.len()], items, names).map(DynSolValue::FixedArray)
        }
        (DynSolType::Address, Value::String(name)) => names.address(name).map(DynSolValue::Address),
        (DynSolType::String, Value::String(_)) => Ok(DynSolValue::String(text)),
        (DynSolType::Uint(bits), _) => {
            let number = if text == "max" { Some(U256::MAX >> (256 - bits)) } else { whole_number(&text) };
            let help = "arguments are whole numbers, in raw units";
            number
                .filter(|number| number.bit_len() <= *bits)
                .map(|number| DynSolValue::Uint(number, *bits))
                .ok_or_else(|| unfit().help(help))
        }
        (DynSolType::Int(bits), _) => {
            let (sign, size) =
                text.strip_prefix('-').map_or((alloy_primitives::Sign::Positive, &*text), |size| {
                    (alloy_primitives::Sign::Negative, size)
                });
            let number = whole_number(size).and_then(|size| I256::checked_from_sign_and_abs(sign, size));
            number
                .filter(|number| number.bits() as usize <= *bits)
                .map(|number| DynSolValue::Int(number, *bits))
                .ok_or_else(unfit)
        }
        _ => kind.coerce_str(&text).map_err(|_| unfit()),
    }
}

fn whole_number(text: &str) -> Option<U256> {
    match text.strip_prefix("0x") {
        Some(digits) => U256::from_str_radix(digits, 16).ok(),
        None => text.parse::<Decimal>().ok()?.to_raw(0).ok(),
    }
}

impl Call {
    /// `ether` is how much the agent has, of which `value` may be a share.
    fn resolve(&self, names: &Names, ether: U256) -> Result<(Encoded, gauntlet_chain::Call), Problem> {
        let encoded = encode_call(names, &self.to, self.function.as_deref(), &self.args)?;
        let value =
            self.value.map(|value| raw_amount(names.token("value", "ETH")?, value, ether)).transpose();
        let value = value.map_err(|problem| problem.moved_to("value"))?.unwrap_or_default();
        let call = gauntlet_chain::Call::new(names.me, encoded.to, encoded.data.clone()).with_value(value);
        Ok((encoded, call))
    }
}

impl Encoded {
    fn result(&self, data: &Bytes) -> Value {
        let declared = self.function.as_ref().filter(|function| !function.outputs.is_empty());
        let values: Option<Value> = match declared {
            Some(function) => {
                function.abi_decode_output(data).ok().map(|values| values.iter().map(abi_to_json).collect())
            }
            None => Some(data.chunks_exact(32).map(|word| U256::from_be_slice(word).to_string()).collect()),
        };
        json!({ "values": values, "data": data })
    }
}

impl Arguments for Call {
    const RETURNS: &str = "values (decoded, or else each 32-byte word as a number), data (hex)";

    fn check(&self, names: &Names) -> Result<(), Problem> {
        self.resolve(names, U256::ZERO).map(drop)
    }
}

impl WriteTool for Call {
    const CAN_UNWIND: bool = true;

    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        let names = wallet.names();
        let (encoded, call) = self.resolve(&names, wallet.balance(names.token("value", "ETH")?)?)?;
        let receipt =
            wallet.send_raw(encoded.to, call, encoded.function.as_ref().map(|function| &*function.name))?;
        Ok(encoded.result(receipt.output.returned().unwrap_or(&Bytes::new())))
    }
}

/// Runs any contract's function without sending a transaction. It costs nothing and changes nothing.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Read(Call);

impl Arguments for Read {
    const RETURNS: &str = Call::RETURNS;

    fn check(&self, names: &Names) -> Result<(), Problem> {
        self.0.check(names)
    }
}

impl ReadTool for Read {
    fn read(self, reader: &mut Reader) -> Result<Value, Refusal> {
        let ether = reader.actor.own_ether(reader.chain, U256::ZERO)?;
        let (encoded, call) = self.0.resolve(&reader.names(), ether)?;
        if !reader.chain.has_code(encoded.to)? {
            return Err(Problem::new(format!("there is no contract at {}", encoded.to)).at("to").into());
        }
        let output = reader.chain.call(&call)?;
        let data = output
            .returned()
            .ok_or_else(|| Refusal::Reverted(reader.scene.venue.decoder().explain(&output)))?;
        Ok(encoded.result(data))
    }
}
