//! A world that notes what is read from it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use alloy_primitives::map::HashSet;
use alloy_primitives::{Address, B256, U256};
use parking_lot::{Mutex, RwLock};

use crate::{Account, ChainError, Hardfork, Head, State, StateKey, World};

/// What episodes read of a world is all that is needed of it to run them again.
pub struct Recording {
    world: Arc<dyn World>,
    read: RwLock<HashSet<StateKey>>,
    untaken: Mutex<State>,
}

impl Recording {
    pub fn new(world: Arc<dyn World>) -> Self {
        Self { world, read: RwLock::default(), untaken: Mutex::default() }
    }

    /// Everything read so far.
    pub fn keys(&self) -> BTreeSet<StateKey> {
        self.read.read().iter().copied().collect()
    }

    /// What was first read since the last time this was called.
    pub fn take_new(&self) -> State {
        std::mem::take(&mut self.untaken.lock())
    }

    /// As `take_new`, but it is left to be taken.
    pub fn peek_new(&self) -> State {
        self.untaken.lock().clone()
    }

    fn note(&self, key: StateKey, keep: impl FnOnce(&mut State)) {
        if !self.read.read().contains(&key) {
            // In this order, an episode that finds the key noted can count on `take_new` having it.
            keep(&mut self.untaken.lock());
            self.read.write().insert(key);
        }
    }
}

impl World for Recording {
    fn head(&self) -> &Head {
        self.world.head()
    }

    fn hardfork(&self) -> Hardfork {
        self.world.hardfork()
    }

    fn account(&self, address: Address) -> Result<Account, ChainError> {
        let account = self.world.account(address)?;
        self.note(StateKey::Account(address), |state| drop(state.accounts.insert(address, account.clone())));
        Ok(account)
    }

    fn storage(&self, address: Address, slot: U256) -> Result<U256, ChainError> {
        let value = self.world.storage(address, slot)?;
        self.note(StateKey::Slot(address, slot), |state| state.slots.extend([((address, slot), value)]));
        Ok(value)
    }

    fn prefetch(&self, keys: &[StateKey]) {
        self.world.prefetch(keys);
    }

    fn sequel(&self) -> Option<&dyn crate::Sequel> {
        self.world.sequel()
    }

    fn prequel(&self) -> Option<&dyn crate::Prequel> {
        self.world.prequel()
    }

    fn time_waited(&self) -> Duration {
        self.world.time_waited()
    }

    fn block_hash(&self, number: u64) -> Result<B256, ChainError> {
        let hash = self.world.block_hash(number)?;
        self.note(StateKey::BlockHash(number), |state| state.block_hashes.extend([(number, hash)]));
        Ok(hash)
    }
}
