//! One episode's changes on top of the shared world, with a journal to undo them.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use alloy_primitives::map::{AddressMap, Entry, HashMap};
use alloy_primitives::{Address, B256, U256};
use gauntlet_model::limits::MAX_TOUCHED_BYTES;
use revm::bytecode::Bytecode;
use revm::state::{AccountInfo, EvmState};
use revm::{Database, DatabaseRef};

use crate::{Account, ChainError, Code, Hardfork, Head, State, World};

/// As they count towards [`MAX_TOUCHED_BYTES`].
const BYTES_A_SLOT: usize = 128;
const BYTES_AN_ACCOUNT: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
struct SlotKey(Address, U256);

/// Looking slots up is much of what a read costs, and a derived hash takes several times as long.
impl Hash for SlotKey {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let [a, b, c, d] = self.1.into_limbs();
        let account = self.0.last_chunk().copied().map_or(0, u128::from_le_bytes);
        hasher.write_u128(account ^ (u128::from(c) << 64 | u128::from(d)));
        hasher.write_u128(u128::from(a) << 64 | u128::from(b));
    }
}

/// An account or a slot, as it is now.
#[derive(Clone)]
struct Known<T> {
    value: T,
    is_written: bool,
}

/// What a write replaced; nothing, if that had never been read.
enum Undo {
    Account(Address, Option<Known<Account>>),
    Slot(SlotKey, Option<Known<U256>>),
}

pub(super) struct Overlay {
    pub world: Arc<dyn World>,
    pub hardfork: Hardfork,
    /// The changes that it began with.
    inherited: State,
    /// All that has been read or written, so that a read is one lookup and takes none of the world's locks.
    accounts: AddressMap<Known<Account>>,
    slots: HashMap<SlotKey, Known<U256>>,
    /// Kept only while there is a checkpoint to go back to.
    journal: Option<Vec<Undo>>,
    /// Set when running code asks about the block.
    pub block_was_read: bool,
    /// Goes up with each write and each undoing.
    pub version: u64,
    /// Is new whenever an account's code may have changed. No two overlays ever have the same.
    pub code_stamp: u64,
    /// Of what has been read of the world, and of the code that transactions have deployed, kept or not.
    touched_bytes: usize,
}

fn new_stamp() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed) + 1
}

impl Overlay {
    pub fn new(world: Arc<dyn World>, changes: State) -> Self {
        Self {
            hardfork: world.hardfork(),
            world,
            inherited: changes,
            accounts: AddressMap::default(),
            slots: HashMap::default(),
            journal: None,
            block_was_read: false,
            version: 0,
            code_stamp: new_stamp(),
            touched_bytes: 0,
        }
    }

    /// All that differs from the world.
    pub fn changes(&self) -> State {
        let mut changes = self.inherited.clone();
        let accounts = self.accounts.iter().filter(|(_, known)| known.is_written);
        changes.accounts.extend(accounts.map(|(address, known)| (*address, known.value.clone())));
        let slots = self.slots.iter().filter(|(_, known)| known.is_written);
        changes.slots.extend(slots.map(|(key, known)| ((key.0, key.1), known.value)));
        changes
    }

    pub fn account(&mut self, address: Address) -> Result<&Account, ChainError> {
        let unread = match self.accounts.entry(address) {
            Entry::Occupied(known) => return Ok(&known.into_mut().value),
            Entry::Vacant(unread) => unread,
        };
        let value = match self.inherited.accounts.get(&address) {
            Some(account) => account.clone(),
            None => self.hardfork.refuse_native(address).and_then(|()| self.world.account(address))?,
        };
        self.touched_bytes += BYTES_AN_ACCOUNT;
        Ok(&unread.insert(Known { value, is_written: false }).value)
    }

    #[cold]
    fn first_read(&mut self, key: SlotKey) -> Result<U256, ChainError> {
        let value = self.storage_ref(key.0, key.1)?;
        self.touched_bytes += BYTES_A_SLOT;
        self.slots.insert(key, Known { value, is_written: false });
        Ok(value)
    }

    pub fn set_account(&mut self, address: Address, account: Account) {
        let replaced = self.replace_account(address, Some(Known { value: account, is_written: true }));
        if let Some(journal) = &mut self.journal {
            journal.push(Undo::Account(address, replaced));
        }
    }

    fn replace_account(&mut self, address: Address, new: Option<Known<Account>>) -> Option<Known<Account>> {
        self.version += 1;
        let code = new.as_ref().map(|new| new.value.code.hash);
        let old = match new {
            Some(new) => self.accounts.insert(address, new),
            None => self.accounts.remove(&address),
        };
        if code != old.as_ref().map(|old| old.value.code.hash) {
            self.code_stamp = new_stamp();
        }
        old
    }

    pub fn set_storage(&mut self, address: Address, slot: U256, value: U256) {
        self.version += 1;
        let key = SlotKey(address, slot);
        let replaced = self.slots.insert(key, Known { value, is_written: true });
        if let Some(journal) = &mut self.journal {
            journal.push(Undo::Slot(key, replaced));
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
            self.touched_bytes += if is_new_code { code.bytecode.len() } else { 0 };
            self.set_account(address, Account { balance: info.balance, nonce: info.nonce, code });
        }
        Ok(balances)
    }

    /// A transaction reads each slot before it writes it, so this bounds its changes too.
    pub fn check_size(&self) -> Result<(), ChainError> {
        if self.touched_bytes <= MAX_TOUCHED_BYTES {
            return Ok(());
        }
        let limit = MAX_TOUCHED_BYTES >> 20;
        Err(ChainError::Engine(format!(
            "the state that it has read or made is over the limit of {limit} MiB"
        )))
    }

    /// Starts the journal if need be, and returns its length.
    pub fn mark(&mut self) -> usize {
        self.journal.get_or_insert_default().len()
    }

    pub fn undo_to(&mut self, mark: usize) {
        self.version += 1;
        while let Some(undo) = self.journal.as_mut().filter(|journal| journal.len() > mark).and_then(Vec::pop)
        {
            match undo {
                Undo::Account(address, old) => drop(self.replace_account(address, old)),
                Undo::Slot(key, Some(old)) => drop(self.slots.insert(key, old)),
                Undo::Slot(key, None) => drop(self.slots.remove(&key)),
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

    #[inline]
    fn storage(&mut self, address: Address, slot: U256) -> Result<U256, ChainError> {
        let key = SlotKey(address, slot);
        match self.slots.get(&key) {
            Some(known) => Ok(known.value),
            None => self.first_read(key),
        }
    }

    fn block_hash(&mut self, number: u64) -> Result<B256, ChainError> {
        self.block_hash_ref(number)
    }
}

/// For tracers, which look at accounts without the EVM.
impl DatabaseRef for Overlay {
    type Error = ChainError;

    fn basic_ref(&self, address: Address) -> Result<Option<AccountInfo>, ChainError> {
        let known =
            self.accounts.get(&address).map(|known| &known.value).or(self.inherited.accounts.get(&address));
        let account = known.cloned().map_or_else(|| self.world.account(address), Ok)?;
        Ok(info_of(&account))
    }

    fn code_by_hash_ref(&self, hash: B256) -> Result<Bytecode, ChainError> {
        // `basic` always hands over the code with the account.
        Err(ChainError::Engine(format!("code {hash} was asked for apart from its account")))
    }

    fn storage_ref(&self, address: Address, slot: U256) -> Result<U256, ChainError> {
        let known = self.slots.get(&SlotKey(address, slot)).map(|known| &known.value);
        let known = known.or(self.inherited.slots.get(&(address, slot)));
        known.copied().map_or_else(|| self.world.storage(address, slot), Ok)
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
