//! Remembered answers to reads. Valuation asks the same questions at every step, and few answers change.
//!
//! An answer is reused only if all that the call read is as it was, so it is what the EVM would say again.

use alloy_primitives::map::HashMap;
use alloy_primitives::{Address, B256, U256};
use revm::Database;
use revm::state::EvmState;

use super::overlay::Overlay;
use crate::{Block, Call, ChainError, Output};

/// Past this many answers, all are forgotten: they must have been one-off questions.
const CAPACITY: usize = 16_384;

#[derive(Default)]
pub(super) struct Memo {
    answers: HashMap<Call, Answer>,
}

struct Answer {
    output: Output,
    /// The block that it holds for, if the call asked about the block.
    block: Option<Block>,
    /// The overlay's version when it was last known to hold.
    version: u64,
    /// Address, balance, nonce and code hash.
    accounts: Vec<(Address, U256, u64, B256)>,
    slots: Vec<(Address, U256, U256)>,
}

impl Memo {
    pub fn recall(
        &mut self,
        call: &Call,
        block: &Block,
        state: &mut Overlay,
    ) -> Result<Option<Output>, ChainError> {
        let Some(answer) =
            self.answers.get_mut(call).filter(|answer| answer.block.is_none_or(|then| then == *block))
        else {
            return Ok(None);
        };
        if answer.version == state.version {
            return Ok(Some(answer.output.clone()));
        }
        for (address, slot, value) in &answer.slots {
            if state.storage(*address, *slot)? != *value {
                return Ok(None);
            }
        }
        for (address, balance, nonce, code) in &answer.accounts {
            let now = state.account(*address)?;
            if (now.balance, now.nonce, now.code.hash) != (*balance, *nonce, *code) {
                return Ok(None);
            }
        }
        answer.version = state.version;
        Ok(Some(answer.output.clone()))
    }

    /// `loaded` is all that the call touched, whose original values are what it saw.
    pub fn remember(
        &mut self,
        call: &Call,
        output: &Output,
        block: Option<Block>,
        version: u64,
        loaded: &EvmState,
    ) {
        if self.answers.len() >= CAPACITY {
            self.answers.clear();
        }
        let accounts = loaded.iter().map(|(address, account)| {
            let info = &account.original_info;
            (*address, info.balance, info.nonce, info.code_hash)
        });
        let slots = loaded.iter().flat_map(|(address, account)| {
            account.storage.iter().map(|(slot, value)| (*address, *slot, value.original_value))
        });
        let answer = Answer {
            output: output.clone(),
            block,
            version,
            accounts: accounts.collect(),
            slots: slots.collect(),
        };
        self.answers.insert(call.clone(), answer);
    }
}
