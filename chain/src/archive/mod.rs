//! All that has happened on one episode's chain, as the blocks that a node serves, with the state at each of them.
//!
//! The episode's own chain has only the present. [`Archived`] notes each change made to it, and the past is those
//! changes made again on a chain apart, so that nothing a client asks can touch the episode.

mod blocks;
mod mirror;
mod recorder;

use std::sync::Arc;

use alloy_primitives::{Address, B256, U256};

use self::blocks::Index;
pub use self::blocks::{ArchivedBlock, Landed};
use self::mirror::Mirror;
pub use self::recorder::Archived;
use crate::{Account, Block, Chain, ChainError, Embedded, Receipt, State, Transaction, View, World};

#[derive(Clone)]
enum Change {
    Block(Block),
    Account(Address, Account),
    Storage(Address, U256, U256),
    Sent(Arc<Sent>),
    /// What follows goes in a new block.
    BlockClosed,
}

#[derive(Clone)]
struct Sent {
    /// What ran.
    transaction: Transaction,
    /// What is shown in its place, for an account whose key is not at hand.
    stand_in: Option<Transaction>,
    nonce: u64,
    receipt: Receipt,
}

#[derive(Clone)]
pub struct Archive {
    world: Arc<dyn World>,
    changes: Vec<Change>,
    index: Index,
    mirror: Mirror,
    /// Each account that pays for gas out of ETH that is not its own, with how much of that it had at the start.
    allowances: Vec<(Address, U256)>,
}

impl Archive {
    /// Starts from a chain as it stands. With `block_each_transaction`, no block changes once it has been served.
    pub fn of(
        chain: &mut dyn Chain,
        world: Arc<dyn World>,
        block_each_transaction: bool,
        allowances: Vec<(Address, U256)>,
    ) -> Result<Self, ChainError> {
        let (start, block): (State, _) = (chain.changes()?, chain.block());
        Ok(Self {
            index: Index::new(block, world.head(), block_each_transaction),
            mirror: Mirror::new(world.clone(), start, block),
            world,
            changes: Vec::new(),
            allowances,
        })
    }

    pub fn world(&self) -> &Arc<dyn World> {
        &self.world
    }

    pub fn has_block_each_transaction(&self) -> bool {
        self.index.block_each_transaction
    }

    /// Puts all that has happened into blocks, and closes the last. Nothing may be left that can still be rolled back.
    pub fn seal(&mut self) {
        self.index.catch_up(&self.changes);
        self.index.close();
    }

    /// Adds a block with nothing in it. `number` is raised to the next if it is lower.
    pub fn add_empty_block(&mut self, number: u64) {
        self.seal();
        self.index.add_empty(number);
    }

    /// Gives the blocks to come other hashes than they would have had, so that clients see a reorganisation.
    pub fn diverge(&mut self, salt: u64) {
        self.seal();
        self.index.salt = salt;
    }

    /// Those up to the last [`Self::seal`], in order, less the empty ones between steps. There is always one.
    pub fn blocks(&self) -> &[ArchivedBlock] {
        &self.index.blocks
    }

    pub fn first(&self) -> u64 {
        self.index.blocks[0].header.number
    }

    pub fn head(&self) -> &ArchivedBlock {
        self.index.head()
    }

    /// `None` past the head. Those before the first are made up, and empty.
    pub fn block(&self, number: u64) -> Option<ArchivedBlock> {
        self.index.block(number, self.world.hardfork())
    }

    /// Only of a block in [`Self::blocks`], or the parent of one.
    pub fn number_of(&self, hash: B256) -> Option<u64> {
        let numbers = self.blocks().iter().rev().map(|block| block.header.number);
        numbers
            .flat_map(|number| [number, number.saturating_sub(1)])
            .find(|number| self.block(*number).is_some_and(|block| block.hash == hash))
    }

    /// Every transaction, in order.
    pub fn landed(&self) -> &[Landed] {
        &self.index.landed
    }

    pub fn landed_in(&self, blocks: std::ops::RangeInclusive<u64>) -> &[Landed] {
        let all = self.landed();
        let start = all.partition_point(|landed| landed.block < *blocks.start());
        &all[start..all.partition_point(|landed| landed.block <= *blocks.end()).max(start)]
    }

    pub fn find(&self, hash: B256) -> Option<&Landed> {
        self.index.by_hash.get(&hash).map(|place| &self.index.landed[*place])
    }

    /// A chain to try things on, as it was after a block from the first to the head. Gas allowances are left out.
    pub fn chain_after(&mut self, number: u64) -> Result<Embedded, ChainError> {
        let block = self.block(number).ok_or_else(|| ChainError::Engine(format!("no block {number} yet")))?;
        let mut chain = self.mirror.chain_at(block.end, &self.changes, &self.index.blocks)?;
        chain.set_block(block.header)?;
        for (payer, allowance) in &self.allowances {
            let left = allowance.saturating_sub(self.index.fees_paid(*payer, block.end));
            let balance = chain.account(*payer)?.balance;
            chain.set_balance(*payer, balance.saturating_sub(left))?;
        }
        Ok(chain)
    }

    /// A chain exactly as a transaction found it.
    pub fn chain_before(&mut self, landed: &Landed) -> Result<Embedded, ChainError> {
        self.mirror.chain_at(landed.position, &self.changes, &self.index.blocks)
    }

    /// Has the fees of what `sender` sends count against the allowance of `payer`.
    pub fn charge_to(&mut self, sender: Address, payer: Address) {
        self.index.payers.insert(sender, payer);
    }
}
