//! One episode's changes on top of the shared world, with a journal to undo them.

use std::sync::Arc;

use alloy_primitives::{Address, B256, U256};
use gauntlet_model::limits::MAX_TOUCHED_BYTES;
use revm::bytecode::Bytecode;
use revm::state::{AccountInfo, EvmState};
use revm::{Database, DatabaseRef};

use crate::{Account, ChainError, Code, Hardfork, Head, State, World};

const BYTES_A_SLOT: usize = 128;
const BYTES_AN_ACCOUNT: usize = 256;

/// What a write replaced; nothing, if it was the first.
enum Undo {
    Account(Address, Option<Account>),
    Slot((Address, U256), Option<U256>),
}

pub(super) struct Overlay {
    pub world: Arc<dyn World>,
    pub hardfork: Hardfork,
    pub changes: State,
    /// The world's answers so far, which spare its locks.
    seen: State,
    /// Kept only while there is a checkpoint to go back to.
    journal: Option<Vec<Undo>>,
    /// Set when running code asks about the block.
    pub block_was_read: bool,
    /// Goes up with each write and each undoing.
    pub version: u64,
    /// Of the code that transactions have deployed, whether or not they were kept.
    code_bytes: usize,
}

impl Overlay {
    pub fn new(world: Arc<dyn World>, changes: State) -> Self {
        let hardfork = world.hardfork();
        Self {
            world,
            hardfork,
            changes,
            seen: State::default(),
            journal: None,
            block_was_read: false,
            version: 0,
            code_bytes: 0,
        }
    }

    pub fn account(&mut self, address: Address) -> Result<&Account, ChainError> {
        if let Some(account) = self.changes.accounts.get(&address) {
            return Ok(account);
        }
        match self.seen.accounts.entry(address) {
            alloy_primitives::map::Entry::Occupied(seen) => Ok(seen.into_mut()),
            alloy_primitives::map::Entry::Vacant(unseen) => {
                self.hardfork.refuse_native(address)?;
                Ok(unseen.insert(self.world.account(address)?))
            }
        }
    }

    pub fn set_account(&mut self, address: Address, account: Account) {
        self.version += 1;
        let replaced = self.changes.accounts.insert(address, account);
        if let Some(journal) = &mut self.journal {
            journal.push(Undo::Account(address, replaced));
        }
    }

    pub fn set_storage(&mut self, address: Address, slot: U256, value: U256) {
        self.version += 1;
        let replaced = self.changes.slots.insert((address, slot), value);
        if let Some(journal) = &mut self.journal {
            journal.push(Undo::Slot((address, slot), replaced));
        }
    }

    /// Applies a transaction's results, and returns each `(account, before, after)` whose balance changed.
    #[allow(clippy::iter_over_hash_type, reason = "each write is to a key of its own")]
    pub fn commit(&mut self, state: EvmState) -> Result<Vec<(Address, U256, U256)>, ChainError> {
        let mut balances = Vec::new();
        for (address, result) in state.into_iter().filter(|(_, result)| result.is_touched()) {
            let destroyed = result.is_selfdestructed();
            for (slot, value) in result.changed_storage_slots().filter(|_| !destroyed) {
                self.set_storage(address, *slot, value.present_value);
            }
            let old = self.account(address)?;
            let info = if destroyed { AccountInfo::default() } else { result.info };
            if old.balance != info.balance {
                balances.push((address, old.balance, info.balance));
            } else if old.nonce == info.nonce && old.code.hash == info.code_hash {
                continue;
            }
            let is_new_code = old.code.hash != info.code_hash;
            let code = Code { bytecode: info.code.unwrap_or_default(), hash: info.code_hash };
            self.code_bytes += if is_new_code { code.bytecode.len() } else { 0 };
            self.set_account(address, Account { balance: info.balance, nonce: info.nonce, code });
        }
        Ok(balances)
    }

    /// A transaction reads each slot before it writes it, so this bounds its changes too.
    pub fn check_size(&self) -> Result<(), ChainError> {
        let read = BYTES_A_SLOT * self.seen.slots.len() + BYTES_AN_ACCOUNT * self.seen.accounts.len();
        if read + self.code_bytes <= MAX_TOUCHED_BYTES {
            return Ok(());
        }
        let limit = MAX_TOUCHED_BYTES >> 20;
        Err(ChainError::Engine(format!("the state that it has read or made is over the limit of {limit} MiB")))
    }

    /// Starts the journal if need be, and returns its length.
    pub fn mark(&mut self) -> usize {
        self.journal.get_or_insert_default().len()
    }

    pub fn undo_to(&mut self, mark: usize) {
        self.version += 1;
        for undo in self.journal.iter_mut().flat_map(|journal| journal.drain(mark..).rev()) {
            match undo {
                Undo::Account(address, Some(old)) => drop(self.changes.accounts.insert(address, old)),
                Undo::Account(address, None) => drop(self.changes.accounts.remove(&address)),
                Undo::Slot(key, Some(old)) => drop(self.changes.slots.insert(key, old)),
                Undo::Slot(key, None) => drop(self.changes.slots.remove(&key)),
            }
        }
    }

    pub fn stop_journal(&mut self) {
        self.journal = None;
    }
}

impl Database for Overlay {
    type Error = ChainError;

    fn basic(&mut self, address: Address) -> Result<Option<AccountInfo>, ChainError> {
        self.account(address).map(info_of)
    }

    fn code_by_hash(&mut self, hash: B256) -> Result<Bytecode, ChainError> {
        self.code_by_hash_ref(hash)
    }

    fn storage(&mut self, address: Address, slot: U256) -> Result<U256, ChainError> {
        let key = (address, slot);
        if let Some(value) = self.changes.slots.get(&key).or_else(|| self.seen.slots.get(&key)) {
            return Ok(*value);
        }
        let value = self.world.storage(address, slot)?;
        self.seen.slots.insert(key, value);
        Ok(value)
    }

    fn block_hash(&mut self, number: u64) -> Result<B256, ChainError> {
        self.block_hash_ref(number)
    }
}

/// For tracers, which look at accounts without the EVM.
impl DatabaseRef for Overlay {
    type Error = ChainError;

    fn basic_ref(&self, address: Address) -> Result<Option<AccountInfo>, ChainError> {
        let account =
            self.changes.accounts.get(&address).cloned().map_or_else(|| self.world.account(address), Ok)?;
        Ok(info_of(&account))
    }

    fn code_by_hash_ref(&self, hash: B256) -> Result<Bytecode, ChainError> {
        // `basic` always hands over the code with the account.
        Err(ChainError::Engine(format!("code {hash} was asked for apart from its account")))
    }

    fn storage_ref(&self, address: Address, slot: U256) -> Result<U256, ChainError> {
        self.changes
            .slots
            .get(&(address, slot))
            .copied()
            .map_or_else(|| self.world.storage(address, slot), Ok)
    }

    fn block_hash_ref(&self, number: u64) -> Result<B256, ChainError> {
        if number > self.world.head().block.number {
            return Ok(Head::invented_hash(number));
        }
        self.world.block_hash(number)
    }
}

fn info_of(account: &Account) -> Option<AccountInfo> {
    let Account { balance, nonce, code } = account;
    (!account.is_empty()).then(|| AccountInfo::new(*balance, *nonce, code.hash, code.bytecode.clone()))
}
