//! The immutable state that episodes start from.

use std::time::Duration;

use alloy_primitives::{Address, B256, U256, address, keccak256};
use serde::{Deserialize, Serialize};

use crate::rules::GENESIS_TIME;
use crate::{Account, BASE, Block, ChainError, Hardfork, Prequel, Sequel, State, StateKey};

/// State at one block, shared by every worker. It never changes, and never answers with a guess.
pub trait World: Send + Sync {
    fn head(&self) -> &Head;
    fn account(&self, address: Address) -> Result<Account, ChainError>;
    fn storage(&self, address: Address, slot: U256) -> Result<U256, ChainError>;
    fn block_hash(&self, number: u64) -> Result<B256, ChainError>;

    /// The rules that hold for a whole episode: by default, those of the opening block.
    fn hardfork(&self) -> Hardfork {
        self.head().hardfork()
    }

    /// Says that these are about to be read, so that a fork can fetch them together.
    fn prefetch(&self, _keys: &[StateKey]) {}

    /// The real time so far in which anyone was waiting for its provider.
    fn time_waited(&self) -> Duration {
        Duration::ZERO
    }

    /// What came after its block, if it is of a real chain.
    fn sequel(&self) -> Option<&dyn Sequel> {
        None
    }

    /// What came before its block, if it is of a real chain.
    fn prequel(&self) -> Option<&dyn Prequel> {
        None
    }

    /// Reads one key into `state`.
    fn read_into(&self, key: StateKey, state: &mut State) -> Result<(), ChainError> {
        match key {
            StateKey::Account(address) => state.accounts.extend([(address, self.account(address)?)]),
            StateKey::Slot(address, slot) => {
                state.slots.extend([((address, slot), self.storage(address, slot)?)])
            }
            StateKey::BlockHash(number) => state.block_hashes.extend([(number, self.block_hash(number)?)]),
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WorldKind {
    Replica,
    Fork,
    State,
}

/// Which world this is. It holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    pub kind: WorldKind,
    /// Where it came from: a file's path, a provider's host, or the replica's parts.
    pub origin: String,
    pub chain_id: u64,
    pub block: Block,
    /// A fork's block hash; for other worlds, a hash of the block and all the state.
    pub hash: B256,
}

impl Head {
    /// Base on 2026-01-01 at midnight: the block of a world that has none of its own.
    pub fn offline(origin: &str) -> Self {
        let time = 1_767_225_600;
        let block = Block {
            number: (time - GENESIS_TIME) / 2,
            time,
            base_fee: 5_000_000,
            gas_limit: 400_000_000,
            coinbase: address!("0x4200000000000000000000000000000000000011"),
            prevrandao: B256::ZERO,
        };
        Self { kind: WorldKind::State, origin: origin.to_owned(), chain_id: BASE, block, hash: B256::ZERO }
    }

    /// The rules of the opening block, by Base's calendar.
    pub fn hardfork(&self) -> Hardfork {
        Hardfork::at(self.chain_id, self.block.time)
    }

    /// The block so many seconds after the opening one.
    pub fn block_after(&self, seconds: u64) -> Block {
        self.block.after(seconds, self.hardfork())
    }

    /// The stand-in for a block hash that the world does not have.
    pub fn invented_hash(number: u64) -> B256 {
        keccak256(number.to_be_bytes())
    }
}

impl std::fmt::Display for Head {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.kind {
            WorldKind::Replica => f.write_str("the replica of Base")?,
            WorldKind::Fork => write!(f, "a fork of chain {} from {}", self.chain_id, self.origin)?,
            WorldKind::State => write!(f, "the state file {}", self.origin)?,
        }
        let time = gauntlet_model::format_time(self.block.time);
        write!(f, " at block {} ({time} UTC, {:?})", self.block.number, self.hardfork())
    }
}

/// A complete world in memory: what it lacks is empty.
#[derive(Debug)]
pub struct FixedWorld {
    head: Head,
    state: State,
}

impl FixedWorld {
    /// Sets the head's hash from the contents.
    pub fn new(mut head: Head, state: State) -> Self {
        let Block { number, time, base_fee, gas_limit, coinbase, prevrandao } = head.block;
        let numbers = [head.chain_id, number, time, base_fee, gas_limit].map(u64::to_be_bytes).concat();
        head.hash = keccak256([&numbers, &coinbase[..], &prevrandao[..], &state.fingerprint()[..]].concat());
        Self { head, state }
    }

    pub fn state(&self) -> &State {
        &self.state
    }
}

impl World for FixedWorld {
    fn head(&self) -> &Head {
        &self.head
    }

    fn account(&self, address: Address) -> Result<Account, ChainError> {
        Ok(self.state.accounts.get(&address).cloned().unwrap_or_default())
    }

    fn storage(&self, address: Address, slot: U256) -> Result<U256, ChainError> {
        Ok(self.state.slots.get(&(address, slot)).copied().unwrap_or_default())
    }

    fn block_hash(&self, number: u64) -> Result<B256, ChainError> {
        Ok(self.state.block_hashes.get(&number).copied().unwrap_or_else(|| Head::invented_hash(number)))
    }
}
