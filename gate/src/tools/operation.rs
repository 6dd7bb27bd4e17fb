//! `user_operation`: what `eth_sendUserOperation` is recorded as.

use alloy_primitives::Address;
use gauntlet_defi::Names;
use gauntlet_model::{Problem, from_value};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::smart::{EntryPoint, UserOperation};
use crate::{Arguments, Refusal, Wallet, WriteTool};

/// Sends a user operation that the agent signed itself.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Operation {
    /// As ERC-7769 writes it.
    operation: Value,
    #[schemars(with = "String")]
    entry_point: Address,
}

impl Operation {
    pub fn decode(&self) -> Result<(UserOperation, EntryPoint), Problem> {
        let operation = from_value(&self.operation).map_err(|problem| problem.at("operation"))?;
        Ok((operation, EntryPoint::require(self.entry_point)?))
    }
}

impl Arguments for Operation {
    const RETURNS: &str = "hash (the operation's)";

    fn check(&self, _: &Names) -> Result<(), Problem> {
        self.decode().map(drop)
    }
}

impl WriteTool for Operation {
    const CAN_UNWIND: bool = true;

    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        let (operation, entry_point) = self.decode()?;
        wallet.send_operation(&operation, entry_point).map(|hash| json!({ "hash": hash }))
    }
}
