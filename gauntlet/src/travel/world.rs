//! The world of a stored episode: what was stored of it, and the original only for what that lacks.

use std::sync::{Arc, OnceLock};

use alloy_primitives::{Address, B256, U256};
use gauntlet_chain::{Account, ChainError, Head, State, StateKey, World, WorldKind};

use crate::worlds::Reopen;

pub(crate) struct StoredWorld {
    head: Head,
    state: State,
    reopen: Reopen,
    original: OnceLock<Result<Arc<dyn World>, String>>,
}

impl StoredWorld {
    pub fn new(head: Head, state: State, reopen: Reopen) -> Self {
        Self { head, state, reopen, original: OnceLock::new() }
    }

    fn or_original<T>(
        &self,
        stored: Option<T>,
        key: StateKey,
        read: impl FnOnce(&dyn World) -> Result<T, ChainError>,
    ) -> Result<T, ChainError> {
        let missing = |why: &str| ChainError::Missing {
            key,
            place: format!("what is stored of this episode's world, and {why}"),
        };
        let from_original =
            || match read(&**self.original.get_or_init(&self.reopen).as_ref().map_err(|why| missing(why))?) {
                Err(ChainError::Missing { .. }) if self.head.kind == WorldKind::Fork => {
                    Err(missing("fetching it needs --fork-url or GAUNTLET_FORK_URL"))
                }
                read => read,
            };
        stored.map_or_else(from_original, Ok)
    }
}

impl World for StoredWorld {
    fn head(&self) -> &Head {
        &self.head
    }

    fn account(&self, address: Address) -> Result<Account, ChainError> {
        self.or_original(self.state.accounts.get(&address).cloned(), StateKey::Account(address), |world| {
            world.account(address)
        })
    }

    fn storage(&self, address: Address, slot: U256) -> Result<U256, ChainError> {
        self.or_original(
            self.state.slots.get(&(address, slot)).copied(),
            StateKey::Slot(address, slot),
            |world| world.storage(address, slot),
        )
    }

    fn block_hash(&self, number: u64) -> Result<B256, ChainError> {
        self.or_original(
            self.state.block_hashes.get(&number).copied(),
            StateKey::BlockHash(number),
            |world| world.block_hash(number),
        )
    }
}
