//! Every value that each account and slot has had. It is worked out only as far as someone asks.

use std::sync::Arc;
use std::time::Duration;

use alloy_primitives::map::{AddressMap, HashMap};
use alloy_primitives::{Address, B256, U256};
use parking_lot::RwLock;

use super::{ArchivedBlock, Change};
use crate::{Account, Block, Chain, ChainError, Embedded, Hardfork, Head, State, StateKey, View, World};

/// Values in order, each with the number of changes after which it held.
type Versions<T> = Vec<(usize, T)>;

#[derive(Default)]
struct History {
    accounts: AddressMap<Versions<Account>>,
    slots: HashMap<(Address, U256), Versions<U256>>,
}

pub(super) struct Mirror {
    world: Arc<dyn World>,
    start: Arc<State>,
    history: Arc<RwLock<History>>,
    /// The positions that `history` is exact at, with the chain's block there.
    marks: Versions<Block>,
}

/// A clone may go another way, so it works its history out afresh.
impl Clone for Mirror {
    fn clone(&self) -> Self {
        Self {
            world: self.world.clone(),
            start: self.start.clone(),
            history: Arc::default(),
            marks: self.marks[..1].to_vec(),
        }
    }
}

impl Mirror {
    pub fn new(world: Arc<dyn World>, start: State, block: Block) -> Self {
        Self { world, start: Arc::new(start), history: Arc::default(), marks: vec![(0, block)] }
    }

    /// A chain on which the first `position` changes have been made.
    pub fn chain_at(
        &mut self,
        position: usize,
        changes: &[Change],
        blocks: &[ArchivedBlock],
    ) -> Result<Embedded, ChainError> {
        let known = self.marks[self.marks.len() - 1].0;
        let ends = blocks[blocks.partition_point(|block| block.end <= known)..].iter().map(|block| block.end);
        for end in ends.take_while(|end| *end <= position) {
            if end > self.marks[self.marks.len() - 1].0 {
                let chain = self.replayed(end, changes)?;
                self.mark(end, chain)?;
            }
        }
        self.replayed(position, changes)
    }

    fn replayed(&self, position: usize, changes: &[Change]) -> Result<Embedded, ChainError> {
        let (mark, block) = self.marks[self.marks.partition_point(|(mark, _)| *mark <= position) - 1];
        let past = Past {
            world: self.world.clone(),
            start: self.start.clone(),
            history: self.history.clone(),
            mark,
        };
        let mut chain = Embedded::new(Arc::new(past));
        chain.set_block(block)?;
        for change in &changes[mark..position] {
            match change {
                Change::Block(block) => chain.set_block(*block)?,
                Change::Account(address, account) => chain.set_account(*address, account.clone())?,
                Change::Storage(address, slot, value) => chain.set_storage(*address, *slot, *value)?,
                Change::Sent(sent) => drop(chain.send(&sent.transaction)?),
                Change::BlockClosed => {}
            }
        }
        Ok(chain)
    }

    #[allow(clippy::iter_over_hash_type, reason = "each write is to a key of its own")]
    fn mark(&mut self, position: usize, mut chain: Embedded) -> Result<(), ChainError> {
        let State { accounts, slots, .. } = chain.changes()?;
        let mut history = self.history.write();
        for (address, account) in accounts {
            history.accounts.entry(address).or_default().push((position, account));
        }
        for (key, value) in slots {
            history.slots.entry(key).or_default().push((position, value));
        }
        self.marks.push((position, chain.block()));
        Ok(())
    }
}

/// The episode's state at one mark, as a world.
struct Past {
    world: Arc<dyn World>,
    start: Arc<State>,
    history: Arc<RwLock<History>>,
    mark: usize,
}

impl Past {
    fn then<T: Clone>(&self, versions: Option<&Versions<T>>) -> Option<T> {
        let versions = versions?;
        let known = versions.partition_point(|(position, _)| *position <= self.mark);
        versions[..known].last().map(|(_, value)| value.clone())
    }
}

impl World for Past {
    fn head(&self) -> &Head {
        self.world.head()
    }

    fn hardfork(&self) -> Hardfork {
        self.world.hardfork()
    }

    fn account(&self, address: Address) -> Result<Account, ChainError> {
        let changed = self.then(self.history.read().accounts.get(&address));
        changed
            .or_else(|| self.start.accounts.get(&address).cloned())
            .map_or_else(|| self.world.account(address), Ok)
    }

    fn storage(&self, address: Address, slot: U256) -> Result<U256, ChainError> {
        let key = (address, slot);
        let changed = self.then(self.history.read().slots.get(&key));
        changed
            .or_else(|| self.start.slots.get(&key).copied())
            .map_or_else(|| self.world.storage(address, slot), Ok)
    }

    fn block_hash(&self, number: u64) -> Result<B256, ChainError> {
        self.world.block_hash(number)
    }

    fn prefetch(&self, keys: &[StateKey]) {
        self.world.prefetch(keys);
    }

    fn time_waited(&self) -> Duration {
        self.world.time_waited()
    }
}
