//! `raw_transaction`: what `eth_sendRawTransaction` is recorded as.

use alloy_primitives::Bytes;
use gauntlet_chain::Transaction;
use gauntlet_defi::Names;
use gauntlet_model::Problem;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Arguments, Refusal, Wallet, WriteTool};

/// 5 gwei. A tip comes out of the gas allowance, which must not become a way to move money.
const MAX_TIP: u128 = 5_000_000_000;

/// Sends a transaction that the agent signed itself.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Raw {
    #[schemars(with = "String")]
    raw: Bytes,
}

impl Raw {
    pub fn decode(&self) -> Result<Transaction, Problem> {
        let transaction = Transaction::decode(&self.raw).map_err(|error| Problem::new(error.to_string()))?;
        match transaction.kind() {
            0..=2 | 4 => Ok(transaction),
            kind => Err(Problem::new(format!("Base takes no transaction of type {kind}"))),
        }
    }
}

impl Arguments for Raw {
    const RETURNS: &str = "hash, to, function";

    fn check(&self, _: &Names) -> Result<(), Problem> {
        self.decode().map(drop)
    }
}

impl WriteTool for Raw {
    const CAN_UNWIND: bool = true;

    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        let (names, key, view) = (wallet.names(), wallet.signer_address(), wallet.view());
        let transaction = self.decode()?;
        let (from, nonce) = (transaction.call().from, transaction.nonce());
        let next = view.account(key)?.nonce;
        let chain_id = view.head().chain_id;
        let base_fee = view.block().base_fee;
        // Clients know these faults by a node's words for them.
        let fault = match transaction.gas_price(base_fee).checked_sub(base_fee.into()) {
            _ if from != key => format!("it is signed by {from}, and this endpoint acts for {key} alone"),
            _ if transaction.chain_id() != Some(chain_id) => {
                format!("invalid chain id: it must be signed for {chain_id}")
            }
            _ if nonce < next => format!("nonce too low: next nonce {next}, tx nonce {nonce}"),
            _ if nonce > next => format!(
                "nonce too high: next nonce {next}, tx nonce {nonce}; it could wait with blocks = \"transaction\""
            ),
            None => format!("max fee per gas less than block base fee of {base_fee} wei"),
            Some(tip) if tip > MAX_TIP => {
                format!("its priority fee of {tip} wei is over the cap of {MAX_TIP}")
            }
            Some(_) => {
                let call = transaction.call();
                let to = call.to.map(|to| names.name_of(to).unwrap_or(to.to_string()));
                let result = json!({ "hash": transaction.hash(), "to": to, "function": names.catalog().decoder().function_name(&call.data) });
                return wallet.send_signed(transaction).map(|_| result);
            }
        };
        Err(Problem::new(fault).into())
    }
}
