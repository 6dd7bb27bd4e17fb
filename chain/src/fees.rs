//! Base's three fees, and where their parameters and proceeds are kept.

use alloy_primitives::{Address, I256, U256};
use gauntlet_model::record::Fees;
use op_revm::L1BlockInfo;
use op_revm::constants::{BASE_FEE_RECIPIENT, L1_FEE_RECIPIENT, OPERATOR_FEE_RECIPIENT};
use revm::context::Transaction as _;
use revm::database::InMemoryDB;

use crate::{Block, Chain, ChainError, Hardfork, Transaction, View};

/// The contract that holds the parameters of the L1 and operator fees.
pub const L1_BLOCK: Address = op_revm::constants::L1_BLOCK_CONTRACT;

/// The fee parameters since Ecotone.
#[derive(Clone, Copy, Debug, Default)]
pub struct L1Parameters {
    pub base_fee: u128,
    pub blob_base_fee: u128,
    pub base_fee_scalar: u32,
    pub blob_base_fee_scalar: u32,
    pub operator_fee_scalar: u32,
    pub operator_fee_constant: u64,
}

impl L1Parameters {
    /// Writes them where the sequencer would.
    pub fn store(&self, chain: &mut dyn Chain) -> Result<(), ChainError> {
        let scalars = u128::from(self.base_fee_scalar) << 96 | u128::from(self.blob_base_fee_scalar) << 64;
        let operator = u128::from(self.operator_fee_scalar) << 64 | u128::from(self.operator_fee_constant);
        [(1, self.base_fee), (3, scalars), (7, self.blob_base_fee), (8, operator)]
            .into_iter()
            .try_for_each(|(slot, value)| chain.set_storage(L1_BLOCK, U256::from(slot), U256::from(value)))
    }
}

/// What Base charges now for a transaction that uses so much gas.
pub(crate) fn due(
    chain: &mut dyn View,
    transaction: &Transaction,
    gas_used: u64,
) -> Result<Fees, ChainError> {
    Ok(charged(transaction, gas_used, &chain.block(), &parameters(chain)?, chain.hardfork()))
}

/// What is taken from a transaction's sender before it runs, and what the sender must have to cover its fee cap.
pub fn up_front(chain: &mut dyn View, transaction: &Transaction) -> Result<[U256; 2], ChainError> {
    let base = &transaction.0.base;
    let charged = due(chain, transaction, base.gas_limit)?;
    let at_cap = Fees { l2: U256::from(base.gas_limit) * U256::from(base.gas_price), ..charged };
    Ok([charged.total(), at_cap.total()])
}

/// The fields that Base adds to the receipt of a transaction that is mined now.
pub fn receipt_fields(
    chain: &mut dyn View,
    transaction: &Transaction,
    fees: &Fees,
) -> Result<serde_json::Value, ChainError> {
    let l1 = parameters(chain)?;
    Ok(serde_json::json!({
        "l1Fee": fees.l1, "l1GasPrice": l1.l1_base_fee, "l1GasUsed": l1.data_gas(transaction.raw(), chain.hardfork().spec()),
        "l1BaseFeeScalar": l1.l1_base_fee_scalar, "l1BlobBaseFee": l1.l1_blob_base_fee, "l1BlobBaseFeeScalar": l1.l1_blob_base_fee_scalar,
        "operatorFeeScalar": l1.operator_fee_scalar, "operatorFeeConstant": l1.operator_fee_constant,
    }))
}

fn parameters(chain: &mut dyn View) -> Result<L1BlockInfo, ChainError> {
    let (block, hardfork) = (chain.block(), chain.hardfork());
    let mut slots = InMemoryDB::default();
    for slot in [1, 3, 5, 6, 7, 8].map(U256::from) {
        let Ok(()) = slots.insert_account_storage(L1_BLOCK, slot, chain.storage(L1_BLOCK, slot)?);
    }
    let Ok(l1) = L1BlockInfo::try_fetch(&mut slots, U256::from(block.number), hardfork.spec());
    Ok(l1)
}

/// What a transaction was charged. Base's receipts have these; anvil's lack the L1 fee.
pub(crate) fn charged(
    transaction: &Transaction,
    gas_used: u64,
    block: &Block,
    l1: &L1BlockInfo,
    hardfork: Hardfork,
) -> Fees {
    if transaction.is_deposit() {
        return Fees::default();
    }
    let raw = transaction.raw();
    let spec = hardfork.spec();
    let gas = U256::from(gas_used);
    Fees {
        l2: gas * U256::from(transaction.0.effective_gas_price(block.base_fee.into())),
        l1: l1.clone().calculate_tx_l1_cost(raw, spec),
        operator: if hardfork >= Hardfork::Isthmus {
            l1.operator_fee_charge(raw, gas, spec)
        } else {
            U256::ZERO
        },
    }
}

/// Takes the fees out of a transaction's `(account, before, after)` balances, leaving the ETH that it moved.
pub(crate) fn eth_moved(
    balances: impl Iterator<Item = (Address, U256, U256)>,
    transaction: &Transaction,
    gas_used: u64,
    fees: &Fees,
    block: &Block,
) -> Vec<(Address, I256)> {
    let base = fees.l2.min(U256::from(gas_used) * U256::from(block.base_fee));
    let vaults = [
        (BASE_FEE_RECIPIENT, base),
        (block.coinbase, fees.l2 - base),
        (L1_FEE_RECIPIENT, fees.l1),
        (OPERATOR_FEE_RECIPIENT, fees.operator),
    ];
    let mut moved: Vec<_> = balances
        .map(|(address, before, after)| {
            let paid = if address == transaction.0.base.caller { fees.total() } else { U256::ZERO };
            let earned: U256 = vaults.iter().filter(|(vault, _)| *vault == address).map(|(_, fee)| fee).sum();
            (address, I256::from_raw(after.wrapping_sub(before).wrapping_add(paid).wrapping_sub(earned)))
        })
        .filter(|(_, change)| !change.is_zero())
        .collect();
    moved.sort_unstable();
    moved
}
