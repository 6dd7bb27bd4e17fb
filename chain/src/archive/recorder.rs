//! A chain that notes in an archive each change that is not rolled back.

use std::sync::Arc;
use std::time::Duration;

use alloy_primitives::{Address, U256};
use gauntlet_model::record::Fees;

use super::{Archive, Change, Sent};
use crate::{
    Account, Block, Call, Chain, ChainError, Checkpoint, Departure, Frame, Hardfork, Head, Output, Receipt,
    State, StateKey, Transaction, View,
};

pub struct Archived {
    chain: Box<dyn Chain>,
    archive: Archive,
    /// How many changes there were at each open checkpoint.
    checkpoints: Vec<usize>,
}

impl Archived {
    /// `archive` must end where `chain` stands.
    pub fn new(chain: Box<dyn Chain>, archive: Archive) -> Self {
        Self { chain, archive, checkpoints: Vec::new() }
    }
}

impl View for Archived {
    fn head(&self) -> &Head {
        self.chain.head()
    }

    fn block(&self) -> Block {
        self.chain.block()
    }

    fn account(&mut self, address: Address) -> Result<Account, ChainError> {
        self.chain.account(address)
    }

    fn storage(&mut self, address: Address, slot: U256) -> Result<U256, ChainError> {
        self.chain.storage(address, slot)
    }

    fn call(&mut self, call: &Call) -> Result<Output, ChainError> {
        self.chain.call(call)
    }

    fn slots_read(&mut self, call: &Call) -> Result<Vec<(Address, U256)>, ChainError> {
        self.chain.slots_read(call)
    }

    fn embedded(&mut self) -> Option<&mut crate::Embedded> {
        self.chain.embedded()
    }

    fn hardfork(&self) -> Hardfork {
        self.chain.hardfork()
    }

    fn prefetch(&mut self, keys: &[StateKey]) {
        self.chain.prefetch(keys);
    }

    fn time_waited(&self) -> Duration {
        self.chain.time_waited()
    }

    fn world_has_code(&mut self, address: Address) -> Result<bool, ChainError> {
        self.chain.world_has_code(address)
    }

    fn world_storage(&mut self, address: Address, slot: U256) -> Result<U256, ChainError> {
        self.chain.world_storage(address, slot)
    }

    fn calls(&mut self, calls: &[Call]) -> Result<Vec<Output>, ChainError> {
        self.chain.calls(calls)
    }
}

impl Chain for Archived {
    fn set_block(&mut self, block: Block) -> Result<(), ChainError> {
        self.archive.changes.push(Change::Block(block));
        self.chain.set_block(block)
    }

    fn set_account(&mut self, address: Address, account: Account) -> Result<(), ChainError> {
        self.archive.changes.push(Change::Account(address, account.clone()));
        self.chain.set_account(address, account)
    }

    fn set_storage(&mut self, address: Address, slot: U256, value: U256) -> Result<(), ChainError> {
        self.archive.changes.push(Change::Storage(address, slot, value));
        self.chain.set_storage(address, slot, value)
    }

    fn send(&mut self, transaction: &Transaction) -> Result<Receipt, ChainError> {
        let nonce = if transaction.is_deposit() {
            self.chain.account(transaction.call().from)?.nonce
        } else {
            transaction.nonce()
        };
        let receipt = self.chain.send(transaction)?;
        let sent = Sent { transaction: transaction.clone(), stand_in: None, nonce, receipt: receipt.clone() };
        self.archive.changes.push(Change::Sent(Arc::new(sent)));
        Ok(receipt)
    }

    fn checkpoint(&mut self) -> Result<Checkpoint, ChainError> {
        let checkpoint = self.chain.checkpoint()?;
        self.checkpoints.resize(checkpoint.depth, self.archive.changes.len());
        self.checkpoints.push(self.archive.changes.len());
        Ok(checkpoint)
    }

    fn rollback(&mut self, checkpoint: Checkpoint) -> Result<(), ChainError> {
        let kept = *self.checkpoints.get(checkpoint.depth).ok_or_else(Checkpoint::ended)?;
        self.archive.changes.truncate(kept);
        self.checkpoints.truncate(checkpoint.depth);
        self.chain.rollback(checkpoint)
    }

    fn keep(&mut self, checkpoint: Checkpoint) {
        self.checkpoints.truncate(checkpoint.depth);
        self.chain.keep(checkpoint);
    }

    fn changes(&mut self) -> Result<State, ChainError> {
        self.chain.changes()
    }

    fn take_trace(&mut self) -> Vec<Frame> {
        self.chain.take_trace()
    }

    fn departures(
        &mut self,
        transaction: &Transaction,
        account: Address,
    ) -> Result<Vec<Departure>, ChainError> {
        self.chain.departures(transaction, account)
    }

    fn archive(&mut self) -> Option<&mut Archive> {
        Some(&mut self.archive)
    }

    fn close_block(&mut self) {
        self.archive.changes.push(Change::BlockClosed);
    }

    fn show_last_as(&mut self, stand_in: &Transaction, fees: Fees) {
        if let Some(Change::Sent(sent)) = self.archive.changes.last_mut() {
            let sent = Arc::make_mut(sent);
            (sent.stand_in, sent.receipt.fees) = (Some(stand_in.clone()), fees);
        }
    }
}
