//! `call` and `read`: any function of any contract.

use alloy_dyn_abi::FunctionExt;
use alloy_primitives::{Bytes, U256};
use gauntlet_chain::{ChainError, Output};
use gauntlet_defi::{Names, abi_to_json, no_contract, raw_amount};
use gauntlet_model::{Amount, Problem};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Arguments, Encoded, ReadContext, ReadTool, Refusal, Wallet, WriteTool, encode_call};

/// Sends a transaction to any contract that the grant lists.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Call {
    /// An address, or the name of a token or contract.
    #[schemars(extend("format" = "contract"))]
    to: String,
    /// A signature, such as "transfer(address,uint256)". Add "returns (uint256)" to have the result decoded.
    /// For a token, or one of the scenario's contracts, a name will do. So will whole call data, in hex.
    #[schemars(extend("format" = "function"))]
    function: Option<String>,
    /// Its arguments, in raw units. An address may be given by name, and the largest number as "max".
    #[serde(default)]
    args: Vec<Value>,
    /// ETH to send with it, in whole ETH.
    value: Option<Amount>,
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
            wallet.send_if_listed(call, encoded.function.as_ref().map(|function| &*function.name))?;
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
    fn read(self, context: &mut ReadContext) -> Result<Value, Refusal> {
        let ether = context.account.ether_of(context.chain, context.account.address(), U256::ZERO)?;
        let (encoded, call) = self.0.resolve(&context.names(), ether)?;
        if !context.chain.has_code(encoded.to)? {
            return Err(no_contract(context.chain.head(), encoded.to).at("to").into());
        }
        let output = without_gas_allowance(context, call)?;
        let data = output
            .returned()
            .ok_or_else(|| Refusal::Reverted(context.shared.catalog.decoder().explain(&output)))?;
        Ok(encoded.result(data))
    }
}

/// Multicall3's `getEthBalance` would show the gas allowance, so for that it is first sent away.
fn without_gas_allowance(
    context: &mut ReadContext,
    call: gauntlet_chain::Call,
) -> Result<Output, ChainError> {
    const GET_ETH_BALANCE: [u8; 4] = [0x4d, 0x23, 0x01, 0xcc];
    if !call.data.windows(4).any(|bytes| bytes == GET_ETH_BALANCE) {
        return context.chain.call(&call);
    }
    let away =
        gauntlet_chain::Call::new(context.account.accounts.gas_payer(), gauntlet_defi::abi::READER, []);
    let away = away.with_value(context.account.gas_allowance_left());
    Ok(context.chain.calls(&[away, call])?.remove(1))
}
