//! Accounts and storage.

use std::fmt;

use alloy_primitives::map::{AddressMap, HashMap};
use alloy_primitives::{Address, B256, Bytes, KECCAK256_EMPTY, Keccak256, U256, keccak256};
use revm::bytecode::Bytecode;

/// A contract's code, analysed once and cheap to clone.
#[derive(Clone, Debug)]
pub struct Code {
    pub(crate) bytecode: Bytecode,
    pub(crate) hash: B256,
}

impl Code {
    pub fn new(bytes: Bytes) -> Self {
        let hash = keccak256(&bytes);
        // Bytes that only look like an EIP-7702 delegation are ordinary, if useless, code.
        let bytecode =
            Bytecode::new_raw_checked(bytes.clone()).unwrap_or_else(|_| Bytecode::new_legacy(bytes));
        Self { bytecode, hash }
    }

    pub fn bytes(&self) -> Bytes {
        self.bytecode.original_bytes()
    }

    pub fn hash(&self) -> B256 {
        self.hash
    }

    pub fn is_empty(&self) -> bool {
        self.hash == KECCAK256_EMPTY
    }
}

impl Default for Code {
    fn default() -> Self {
        Self { bytecode: Bytecode::default(), hash: KECCAK256_EMPTY }
    }
}

impl PartialEq for Code {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Account {
    pub balance: U256,
    pub nonce: u64,
    pub code: Code,
}

impl Account {
    pub fn is_empty(&self) -> bool {
        self.balance.is_zero() && self.nonce == 0 && self.code.is_empty()
    }
}

/// One thing that can be read from a world.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub enum StateKey {
    Account(Address),
    Slot(Address, U256),
    BlockHash(u64),
}

impl fmt::Display for StateKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Account(address) => write!(f, "account {address:#x}"),
            Self::Slot(address, slot) => write!(f, "slot {slot:#x} of account {address:#x}"),
            Self::BlockHash(number) => write!(f, "the hash of block {number}"),
        }
    }
}

/// Some of a chain's state: a whole world, or the changes made on top of one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    pub accounts: AddressMap<Account>,
    pub slots: HashMap<(Address, U256), U256>,
    pub block_hashes: HashMap<u64, B256>,
}

impl State {
    /// Lays `other` on top.
    pub fn extend(&mut self, other: Self) {
        self.accounts.extend(other.accounts);
        self.slots.extend(other.slots);
        self.block_hashes.extend(other.block_hashes);
    }

    pub fn contains(&self, key: StateKey) -> bool {
        match key {
            StateKey::Account(address) => self.accounts.contains_key(&address),
            StateKey::Slot(address, slot) => self.slots.contains_key(&(address, slot)),
            StateKey::BlockHash(number) => self.block_hashes.contains_key(&number),
        }
    }

    pub fn sorted_accounts(&self) -> Vec<(Address, &Account)> {
        let mut accounts: Vec<_> =
            self.accounts.iter().map(|(address, account)| (*address, account)).collect();
        accounts.sort_unstable_by_key(|(address, _)| *address);
        accounts
    }

    pub fn sorted_slots(&self) -> Vec<(Address, U256, U256)> {
        let mut slots: Vec<_> = self.slots.iter().map(|(key, value)| (key.0, key.1, *value)).collect();
        slots.sort_unstable();
        slots
    }

    /// A hash of the accounts and slots that are not empty.
    pub fn fingerprint(&self) -> B256 {
        let mut hash = Keccak256::new();
        for (address, account) in
            self.sorted_accounts().into_iter().filter(|(_, account)| !account.is_empty())
        {
            hash.update(address);
            hash.update(account.balance.to_be_bytes::<32>());
            hash.update(account.nonce.to_be_bytes());
            hash.update(account.code.hash);
        }
        for (address, slot, value) in self.sorted_slots().into_iter().filter(|(.., value)| !value.is_zero()) {
            hash.update(address);
            hash.update(slot.to_be_bytes::<32>());
            hash.update(value.to_be_bytes::<32>());
        }
        hash.finalize()
    }
}
