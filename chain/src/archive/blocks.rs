//! Dividing a chain's changes into numbered blocks.

use std::sync::Arc;

use alloy_primitives::map::{AddressMap, B256Map};
use alloy_primitives::{Address, B256, Bytes, U256, keccak256};

use super::{Change, Sent};
use crate::{Block, Hardfork, Head, Receipt, Transaction};

#[derive(Clone, Copy, Debug)]
pub struct ArchivedBlock {
    pub header: Block,
    pub hash: B256,
    /// How many changes had been made by its end.
    pub(super) end: usize,
}

/// A transaction in its block.
#[derive(Clone)]
pub struct Landed {
    pub hash: B256,
    /// The number of its block.
    pub block: u64,
    pub index: u64,
    /// The place of its first log in the block.
    pub first_log: u64,
    /// The block's gas up to and including it.
    pub gas_so_far: u64,
    /// How many changes came before it.
    pub(super) position: usize,
    /// Tells a deposit from others like it.
    source: B256,
    sent: Arc<Sent>,
}

impl Landed {
    /// What ran. Those of the market and the keeper are deposits, which nobody signs.
    pub fn ran(&self) -> &Transaction {
        &self.sent.transaction
    }

    pub fn shown(&self) -> &Transaction {
        self.sent.stand_in.as_ref().unwrap_or(&self.sent.transaction)
    }

    pub fn encoded(&self) -> Bytes {
        self.shown().encoded(self.source)
    }

    pub fn nonce(&self) -> u64 {
        self.sent.nonce
    }

    pub fn receipt(&self) -> &Receipt {
        &self.sent.receipt
    }
}

#[derive(Clone)]
pub(super) struct Index {
    pub block_each_transaction: bool,
    pub blocks: Vec<ArchivedBlock>,
    pub landed: Vec<Landed>,
    pub by_hash: B256Map<usize>,
    pub salt: u64,
    /// Who pays for a sender's gas, where that is another.
    pub payers: AddressMap<Address>,
    /// Each payer's fees in all, after each change that added to them.
    fees: AddressMap<Vec<(usize, U256)>>,
    /// How many changes have been placed.
    placed: usize,
    /// What the chain's block was last set to.
    current: Block,
    is_closed: bool,
}

impl Index {
    pub fn new(first: Block, world: &Head, block_each_transaction: bool) -> Self {
        let hash =
            if first.number == world.block.number { world.hash } else { Head::invented_hash(first.number) };
        Self {
            block_each_transaction,
            blocks: vec![ArchivedBlock { header: first, hash, end: 0 }],
            landed: Vec::new(),
            by_hash: B256Map::default(),
            salt: 0,
            payers: AddressMap::default(),
            fees: AddressMap::default(),
            placed: 0,
            current: first,
            is_closed: false,
        }
    }

    pub fn head(&self) -> &ArchivedBlock {
        &self.blocks[self.blocks.len() - 1]
    }

    fn head_mut(&mut self) -> &mut ArchivedBlock {
        let last = self.blocks.len() - 1;
        &mut self.blocks[last]
    }

    pub fn close(&mut self) {
        self.is_closed = self.block_each_transaction;
    }

    pub fn add_empty(&mut self, number: u64) {
        self.open(number);
        self.close();
    }

    fn open(&mut self, number: u64) {
        let number = number.max(self.head().header.number + 1);
        let hash = match self.salt {
            // That is what contracts are told, too.
            0 => Head::invented_hash(number),
            salt => keccak256([number, salt].map(u64::to_be_bytes).concat()),
        };
        self.blocks.push(ArchivedBlock { header: Block { number, ..self.current }, hash, end: self.placed });
        self.is_closed = false;
    }

    pub fn catch_up(&mut self, changes: &[Change]) {
        while let Some(change) = changes.get(self.placed) {
            match change {
                Change::BlockClosed => self.close(),
                Change::Block(block) => self.follow(*block),
                _ if self.is_closed => self.open(0),
                _ => {}
            }
            if let Change::Sent(sent) = change {
                self.land(sent.clone());
            }
            self.placed += 1;
            if !self.is_closed {
                self.head_mut().end = self.placed;
            }
        }
    }

    fn follow(&mut self, block: Block) {
        self.current = block;
        let head = self.head().header;
        // A transaction's own block has been opened by the time that contracts are told its number.
        let has_moved_on = block.time > head.time || !self.block_each_transaction;
        let is_new =
            (has_moved_on && block.number > head.number) || (self.is_closed && block.time > head.time);
        if is_new {
            self.open(block.number);
        } else if !self.is_closed {
            self.head_mut().header = Block { number: head.number, ..block };
        }
    }

    fn land(&mut self, sent: Arc<Sent>) {
        let block = self.head().header.number;
        let before = self.landed.last().filter(|last| last.block == block);
        let mut landed = Landed {
            hash: B256::ZERO,
            block,
            index: before.map_or(0, |last| last.index + 1),
            first_log: before.map_or(0, |last| last.first_log + last.receipt().logs.len() as u64),
            gas_so_far: before.map_or(0, |last| last.gas_so_far) + sent.receipt.gas_used,
            position: self.placed,
            source: keccak256([self.landed.len() as u64, self.salt].map(u64::to_be_bytes).concat()),
            sent,
        };
        landed.hash = keccak256(landed.encoded());
        let fee = landed.receipt().fees.total();
        if !fee.is_zero() {
            let sender = landed.shown().call().from;
            let paid = self.fees.entry(self.payers.get(&sender).copied().unwrap_or(sender)).or_default();
            paid.push((self.placed, paid.last().map_or(fee, |(_, so_far)| so_far + fee)));
        }
        self.by_hash.insert(landed.hash, self.landed.len());
        self.landed.push(landed);
    }

    /// In the first `end` changes.
    pub fn fees_paid(&self, payer: Address, end: usize) -> U256 {
        let paid = self.fees.get(&payer).map_or(&[][..], Vec::as_slice);
        paid[..paid.partition_point(|(position, _)| *position < end)].last().map_or(U256::ZERO, |last| last.1)
    }

    /// An empty block between two others keeps Base's pace, and has the fees of the earlier.
    pub fn block(&self, number: u64, hardfork: Hardfork) -> Option<ArchivedBlock> {
        let place = self.blocks.partition_point(|block| block.header.number < number);
        let next = *self.blocks.get(place)?;
        if next.header.number == number {
            return Some(next);
        }
        let earlier = place.checked_sub(1).map(|place| self.blocks[place]);
        let first = self.blocks[0].header;
        let seconds =
            (i128::from(number) - i128::from(first.number)) * 10 / i128::from(hardfork.blocks_in(10));
        let earliest = earlier.map_or(0, |block| block.header.time);
        let time = first.time.saturating_add_signed(seconds as i64).max(earliest).min(next.header.time);
        Some(ArchivedBlock {
            header: Block { number, time, ..earlier.unwrap_or(next).header },
            hash: Head::invented_hash(number),
            end: earlier.map_or(0, |block| block.end),
        })
    }
}
