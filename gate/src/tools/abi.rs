//! From names and JSON values to call data.

use std::sync::LazyLock;

use alloy_dyn_abi::{DynSolType, DynSolValue, Specifier};
use alloy_json_abi::{Function, JsonAbi, Param};
use alloy_primitives::{Address, Bytes, I256, U256};
use gauntlet_defi::Names;
use gauntlet_defi::token::IErc20;
use gauntlet_model::{Decimal, Problem};
use serde_json::Value;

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
    if let Some(data) =
        signature.strip_prefix("0x").filter(|_| args.is_empty()).and_then(|digits| digits.parse().ok())
    {
        return Ok(Encoded { to, function: None, data });
    }
    let function =
        find_function(names, to, signature, args.len()).map_err(|problem| problem.at("function"))?;
    let data = [&function.selector()[..], &encode_arguments(names, &function.inputs, args)?].concat();
    Ok(Encoded { to, function: Some(function), data: data.into() })
}

/// Encodes the arguments of a function or a constructor. Problems are at the key `args`.
pub fn encode_arguments(names: &Names, inputs: &[Param], args: &[Value]) -> Result<Vec<u8>, Problem> {
    encode_arguments_with(&|name| names.address(name), inputs, args)
}

/// What the name of an account stands for.
type AddressOf<'a> = &'a dyn Fn(&str) -> Result<Address, Problem>;

/// As [`encode_arguments`], where there is no catalog to ask.
pub fn encode_arguments_with(names: AddressOf, inputs: &[Param], args: &[Value]) -> Result<Vec<u8>, Problem> {
    let types = inputs
        .iter()
        .map(Specifier::resolve)
        .collect::<Result<Vec<_>, _>>()
        .map_err(|error| Problem::new(error.to_string()));
    let values =
        types.and_then(|types| abi_values(&types, args, names)).map_err(|problem| problem.at("args"))?;
    Ok(DynSolValue::Tuple(values).abi_encode_params())
}

fn find_function(names: &Names, to: Address, written: &str, arguments: usize) -> Result<Function, Problem> {
    static TOKEN: LazyLock<JsonAbi> = LazyLock::new(IErc20::abi::contract);
    let declared = names.catalog().contracts().iter().find(|contract| contract.address == to);
    let own = declared.map(|contract| &*contract.abi);
    let abi = own.or(names.catalog().token_at(to).map(|_| &*TOKEN));
    if let Ok(function) = Function::parse(written) {
        // The contract's own declaration also says what it returns.
        let declared = own.and_then(|abi| {
            abi.function(&function.name)?.iter().find(|known| known.selector() == function.selector())
        });
        return Ok(declared.filter(|_| function.outputs.is_empty()).cloned().unwrap_or(function));
    }
    let Some(abi) = abi.filter(|_| !written.contains('(')) else {
        let help = "write its argument types too, as in \"transfer(address,uint256)\"";
        return Err(Problem::new(format!("`{written}` is not a function's signature")).help(help));
    };
    let overloads =
        abi.function(written).ok_or_else(|| Problem::unknown("function", written, abi.functions.keys()))?;
    match overloads
        .iter()
        .filter(|function| overloads.len() == 1 || function.inputs.len() == arguments)
        .collect::<Vec<_>>()[..]
    {
        [function] => Ok(function.clone()),
        _ => {
            let signatures: Vec<_> = overloads.iter().map(Function::signature).collect();
            Err(Problem::new(format!("`{written}` is overloaded"))
                .help(format!("write one of {}", signatures.join(", "))))
        }
    }
}

fn abi_values(types: &[DynSolType], values: &[Value], names: AddressOf) -> Result<Vec<DynSolValue>, Problem> {
    if types.len() != values.len() {
        return Err(Problem::new(format!("expected {} values, but there are {}", types.len(), values.len())));
    }
    let each = types.iter().zip(values).enumerate();
    each.map(|(index, (kind, value))| abi_value(kind, value, names).map_err(|problem| problem.at(index)))
        .collect()
}

fn abi_value(kind: &DynSolType, value: &Value, names: AddressOf) -> Result<DynSolValue, Problem> {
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
        (DynSolType::Address, Value::String(name)) => names(name).map(DynSolValue::Address),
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
