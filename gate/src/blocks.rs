//! An episode's blocks and receipts, kept for a node to serve. Each step is one block, which fills as agents act.

use alloy_primitives::{Address, B256, keccak256};
use gauntlet_chain::{Block, ChainError, Hardfork, Head, Receipt, Transaction, View, fees};
use serde_json::Value;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Blocks {
    pub head: Head,
    pub hardfork: Hardfork,
    /// The first block that is known, and then each step's. Those between steps are empty.
    pub opened: Vec<Block>,
    pub mined: Vec<Mined>,
}

/// A transaction that landed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Mined {
    /// That of its block.
    pub number: u64,
    pub hash: B256,
    /// Its place among the block's signed transactions.
    pub index: usize,
    /// The place of its first log in the block.
    pub first_log: usize,
    /// The block's gas up to and including it.
    pub gas_so_far: u64,
    pub receipt: Receipt,
    /// `None` for the market's and the keeper's, which nobody signs.
    pub signed: Option<Signed>,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Signed {
    pub from: Address,
    pub transaction: Transaction,
    pub gas_price: u128,
    /// The fields that Base adds to a receipt, which depend on the chain's state at the time.
    pub fee_fields: Value,
}

impl Blocks {
    pub fn new(chain: &dyn View) -> Self {
        Self {
            head: chain.head().clone(),
            hardfork: chain.hardfork(),
            opened: vec![chain.block()],
            mined: Vec::new(),
        }
    }

    pub fn latest(&self) -> u64 {
        self.opened.last().map_or(0, |block| block.number)
    }

    pub(crate) fn add(&mut self, receipt: &Receipt) {
        let number = self.latest();
        let before = self.mined.last().filter(|last| last.number == number);
        self.mined.push(Mined {
            number,
            hash: keccak256(format!("unsigned/{}", self.mined.len())),
            index: before.map_or(0, |last| last.index + usize::from(last.signed.is_some())),
            first_log: before.map_or(0, |last| last.first_log + last.receipt.logs.len()),
            gas_so_far: before.map_or(0, |last| last.gas_so_far) + receipt.gas_used,
            receipt: receipt.clone(),
            signed: None,
        });
    }

    /// Says that the last receipt was that of an agent's transaction.
    pub(crate) fn sign_last(
        &mut self,
        chain: &mut dyn View,
        from: Address,
        transaction: &Transaction,
    ) -> Result<(), ChainError> {
        let Some(mined) = self.mined.last_mut() else { return Ok(()) };
        mined.hash = transaction.hash();
        mined.signed = Some(Signed {
            from,
            transaction: transaction.clone(),
            gas_price: transaction.gas_price(chain.block().base_fee),
            fee_fields: fees::receipt_fields(chain, transaction, &mined.receipt.fees)?,
        });
        Ok(())
    }
}
