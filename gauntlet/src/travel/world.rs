//! The world of a stored episode: what was stored of it, and the original only for what that lacks.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use alloy_primitives::{Address, B256, U256};
use gauntlet_chain::{Account, ChainError, Hardfork, Head, Sequel, State, StateKey, World, WorldKind};
use gauntlet_episode::Inputs;
use parking_lot::Mutex;

use crate::worlds::Reopen;

pub(crate) struct StoredWorld {
    head: Head,
    hardfork: Hardfork,
    state: State,
    reopen: Reopen,
    original: OnceLock<Result<Arc<dyn World>, String>>,
    /// What is said to be needed soon. It is fetched only once some of it is, so that a replay fetches nothing.
    expected: Mutex<BTreeSet<StateKey>>,
}

impl StoredWorld {
    pub fn new(inputs: &Inputs, state: State, reopen: Reopen) -> Self {
        let head = inputs.world.clone();
        Self {
            hardfork: inputs.hardfork.unwrap_or(head.hardfork()),
            head,
            state,
            reopen,
            original: OnceLock::new(),
            expected: Mutex::default(),
        }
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
        if let Some(stored) = stored {
            return Ok(stored);
        }
        let original = self.original.get_or_init(&self.reopen).as_ref().map_err(|why| missing(why))?;
        let expected = std::mem::take(&mut *self.expected.lock());
        original.prefetch(&Vec::from_iter(expected));
        match read(&**original) {
            Err(ChainError::Missing { .. }) if self.head.kind == WorldKind::Fork => {
                Err(missing("fetching it needs --fork-url or GAUNTLET_FORK_URL"))
            }
            read => read,
        }
    }
}

impl World for StoredWorld {
    fn head(&self) -> &Head {
        &self.head
    }

    fn hardfork(&self) -> Hardfork {
        self.hardfork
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

    fn prefetch(&self, keys: &[StateKey]) {
        self.expected.lock().extend(keys.iter().filter(|key| !self.state.contains(**key)));
    }

    fn sequel(&self) -> Option<&dyn Sequel> {
        self.original.get_or_init(&self.reopen).as_ref().ok()?.sequel()
    }

    fn prequel(&self) -> Option<&dyn gauntlet_chain::Prequel> {
        (self.head.kind == gauntlet_chain::WorldKind::Fork).then_some(self)
    }

    fn time_waited(&self) -> Duration {
        self.original
            .get()
            .and_then(|original| original.as_ref().ok())
            .map_or(Duration::ZERO, |world| world.time_waited())
    }

    fn block_hash(&self, number: u64) -> Result<B256, ChainError> {
        self.or_original(
            self.state.block_hashes.get(&number).copied(),
            StateKey::BlockHash(number),
            |world| world.block_hash(number),
        )
    }
}

impl gauntlet_chain::Prequel for StoredWorld {
    fn ask(
        &self,
        questions: &[(&'static str, serde_json::Value)],
    ) -> Result<Vec<serde_json::Value>, ChainError> {
        let original = self
            .original
            .get_or_init(&self.reopen)
            .as_ref()
            .map_err(|why| ChainError::Upstream(why.clone()))?;
        let lacking = || ChainError::Upstream("the fork's earlier blocks cannot be had".to_owned());
        original.prequel().ok_or_else(lacking)?.ask(questions)
    }
}
