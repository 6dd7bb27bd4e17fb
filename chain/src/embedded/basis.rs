//! All that some answer was worked out from. While that is as it was, the answer holds.

use alloy_primitives::{Address, B256, U256};
use revm::Database;
use revm::state::EvmState;

use super::overlay::Overlay;
use super::retrace::Trace;
use crate::{Account, Block, ChainError};

#[derive(Default)]
pub(super) struct Basis {
    /// The block that it holds for, if the block was asked about.
    pub block: Option<Block>,
    /// The overlay's version and code stamp when it was last known to hold.
    checked: Option<(u64, u64)>,
    codes: Vec<(Address, B256)>,
    /// Address, balance and nonce.
    balances: Vec<(Address, U256, u64)>,
    slots: Vec<(Address, U256, U256)>,
}

impl Basis {
    /// `loaded` is all that a call has just touched, whose original values are what it saw.
    pub fn of_call(loaded: &EvmState, block: Option<Block>, state: &Overlay) -> Self {
        let accounts = || loaded.iter().map(|(address, account)| (*address, &account.original_info));
        let slots = loaded.iter().flat_map(|(address, account)| {
            account.storage.iter().map(|(slot, value)| (*address, *slot, value.original_value))
        });
        Self {
            block,
            checked: Some((state.version, state.code_stamp)),
            codes: accounts().map(|(address, info)| (address, info.code_hash)).collect(),
            balances: accounts().map(|(address, info)| (address, info.balance, info.nonce)).collect(),
            slots: slots.collect(),
        }
    }

    /// Becomes that of a trace which has just run.
    pub fn become_that_of(&mut self, trace: &Trace, block: &Block, state: &Overlay) {
        self.block = trace.reads_block.then_some(*block);
        self.checked = Some((state.version, state.code_stamp));
        trace.codes_read().clone_into(&mut self.codes);
        self.balances.clear();
        self.slots.clear();
        self.slots.extend(trace.slots_read());
    }

    pub fn add_slot(&mut self, address: Address, slot: U256, value: U256) {
        self.slots.push((address, slot, value));
    }

    pub fn add_account(&mut self, address: Address, account: &Account) {
        self.codes.push((address, account.code.hash));
        self.balances.push((address, account.balance, account.nonce));
    }

    pub fn add(&mut self, other: &Self) {
        self.codes.extend(&other.codes);
        self.balances.extend(&other.balances);
        self.slots.extend(&other.slots);
    }

    /// Leaves one of each thing that was added. All were read from one state, so their order does not matter.
    pub fn tidy(&mut self) {
        fn distinct<T: Ord>(items: &mut Vec<T>) {
            items.sort_unstable();
            items.dedup();
        }
        distinct(&mut self.codes);
        distinct(&mut self.balances);
        distinct(&mut self.slots);
    }

    pub fn holds(&mut self, block: &Block, state: &mut Overlay) -> Result<bool, ChainError> {
        let (version, code_stamp) = self.checked.unzip();
        if self.block.is_some_and(|then| then != *block) {
            return Ok(false);
        }
        if version == Some(state.version) {
            return Ok(true);
        }
        for (address, slot, value) in &self.slots {
            if state.storage(*address, *slot)? != *value {
                return Ok(false);
            }
        }
        let doubtful_codes = if code_stamp == Some(state.code_stamp) { &[] } else { &self.codes[..] };
        for (address, hash) in doubtful_codes {
            if state.account(*address)?.code.hash != *hash {
                return Ok(false);
            }
        }
        for (address, balance, nonce) in &self.balances {
            let now = state.account(*address)?;
            if (now.balance, now.nonce) != (*balance, *nonce) {
                return Ok(false);
            }
        }
        self.checked = Some((state.version, state.code_stamp));
        Ok(true)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.codes) + size_of_val(&*self.balances) + size_of_val(&*self.slots)
    }
}
