//! Remembered answers to reads. Valuation asks the same questions at every step, and few answers change.
//!
//! An answer is reused only if all that the call read is as it was, so it is what the EVM would say again.

use alloy_primitives::map::HashMap;
use alloy_primitives::{Address, B256, U256};
use revm::Database;
use revm::state::EvmState;

use super::overlay::Overlay;
use super::retrace;
use crate::{Block, Call, ChainError, Output};

/// Past about this size all are forgotten: most must have been one-off questions.
const MAX_BYTES: usize = 48 << 20;

#[derive(Default)]
pub(super) struct Memo {
    answers: HashMap<Call, Answer>,
    bytes: usize,
}

struct Answer {
    output: Output,
    /// The block that it holds for, if the call asked about the block.
    block: Option<Block>,
    /// The overlay's version when it was last known to hold.
    version: u64,
    /// Its stamp then.
    code_stamp: u64,
    codes: Vec<(Address, B256)>,
    /// Address, balance and nonce.
    balances: Vec<(Address, U256, u64)>,
    slots: Vec<(Address, U256, U256)>,
}

impl Answer {
    fn bytes(&self, call: &Call) -> usize {
        let output = match &self.output {
            Output::Returned(data) | Output::Reverted(data) => data.len(),
            Output::Halted(why) => why.len(),
        };
        let basis = size_of_val(&*self.codes) + size_of_val(&*self.balances) + size_of_val(&*self.slots);
        size_of::<(Call, Self)>() + call.data.len() + output + basis
    }

    fn holds(&self, block: &Block, state: &mut Overlay) -> Result<bool, ChainError> {
        if self.block.is_some_and(|then| then != *block) {
            return Ok(false);
        }
        if self.version == state.version {
            return Ok(true);
        }
        for (address, slot, value) in &self.slots {
            if state.storage(*address, *slot)? != *value {
                return Ok(false);
            }
        }
        let code_stamp = state.code_stamp;
        for (address, hash) in self.codes.iter().take_while(|_| self.code_stamp != code_stamp) {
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
        Ok(true)
    }
}

impl Memo {
    /// The answer as it was, or else as a trace gives it now.
    pub fn recall(
        &mut self,
        call: &Call,
        block: &Block,
        state: &mut Overlay,
    ) -> Result<Option<Output>, ChainError> {
        let Some(answer) = self.answers.get_mut(call) else { return Ok(None) };
        let is_known = answer.holds(block, state)?
            || retrace::run(call, block, state, |trace| {
                answer.output = Output::Returned(trace.output());
                answer.block = trace.reads_block.then_some(*block);
                answer.balances.clear();
                answer.slots.splice(.., trace.slots_read());
                trace.codes_read().clone_into(&mut answer.codes);
            })?;
        Ok(is_known.then(|| {
            (answer.version, answer.code_stamp) = (state.version, state.code_stamp);
            answer.output.clone()
        }))
    }

    /// `loaded` is all that the call touched, whose original values are what it saw.
    pub fn remember(
        &mut self,
        call: &Call,
        output: &Output,
        block: Option<Block>,
        state: &Overlay,
        loaded: &EvmState,
    ) {
        if self.bytes >= MAX_BYTES {
            *self = Self::default();
        }
        let accounts = || loaded.iter().map(|(address, account)| (*address, &account.original_info));
        let slots = loaded.iter().flat_map(|(address, account)| {
            account.storage.iter().map(|(slot, value)| (*address, *slot, value.original_value))
        });
        let answer = Answer {
            output: output.clone(),
            block,
            version: state.version,
            code_stamp: state.code_stamp,
            codes: accounts().map(|(address, info)| (address, info.code_hash)).collect(),
            balances: accounts().map(|(address, info)| (address, info.balance, info.nonce)).collect(),
            slots: slots.collect(),
        };
        self.bytes += answer.bytes(call);
        let replaced = self.answers.insert(call.clone(), answer);
        self.bytes = self.bytes.saturating_sub(replaced.map_or(0, |old| old.bytes(call)));
    }
}
